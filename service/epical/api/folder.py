"""The state folder of a call. Without `state` it is a temporary one, so that a failure loses no answer."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from epical.api.journal import Journal

log = logging.getLogger(__name__)


@contextmanager
def state_folder(state: Path | None, has_committed_answers: Callable[[], bool]) -> Iterator[Path]:
    if state:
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
