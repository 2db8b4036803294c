"""The state folder of a call that names none."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import orjson
from platformdirs import user_state_path
from xxhash import xxh3_64

from epical.api.columns import LABEL_COLUMNS
from epical.api.journal import Journal
from epical.api.rows import InputTable
from epical.errors import UsageError
from epical.events.table import messages_among
from epical.task.schema import Task

log = logging.getLogger(__name__)


def lasting_folder(table: InputTable, task: Task) -> Path:
    """People's answers outlast the call, and the same rows and question lead to them again.

    Labels such as yes and no serve many questions, so all the words that a person reads count.
    Where the rows have text or images, those alone count, so that results may be written beside them.
    """
    named = table.columns_under([*task.input.text, *task.input.images])
    others = {each for each in table.columns_without_results if each.casefold() not in LABEL_COLUMNS}
    asked = sorted((each.name, each.text, sorted(each.labels), each.multiple) for each in task.form.questions)
    digest = xxh3_64(orjson.dumps([task.name, asked, task.guidelines, sorted(task.descriptions.items())]))
    for payload in messages_among(table.messages(named or others)).fields[0]:
        digest.update(payload)
    (home := user_state_path("epical", appauthor=False)).mkdir(0o700, parents=True, exist_ok=True)
    return home / digest.hexdigest()


@contextmanager
def state_folder(state: Path | None, has_committed_answers: Callable[[], bool]) -> Iterator[Path]:
    """Without `state` it is a temporary one, so that a failure loses no answer."""
    if state:
        if state.exists() and not state.is_dir():
            raise UsageError(f"state must be a folder, and {state} is a file")
        yield state
        return
    folder = Path(mkdtemp(prefix="epical-"))  # Only its owner can read it.
    try:
        yield folder
    except BaseException as error:
        if has_committed_answers() or Journal(folder).answers():
            note = f"The answers so far are kept. To go on, make the same call with state={str(folder)!r}"
            error.add_note(note)
            log.warning("%s", note)  # Only a traceback shows a note, and the caller may print none.
        else:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)
