"""Shows the way to the labelling page, and in a notebook the page itself."""

import sys
from functools import cache, partial
from html import escape
from pathlib import Path

from epical.api.progress import is_in_notebook, tell
from epical.task.schema import Task
from epical.web.labellers import new_token
from epical.web.server import usual_or_any_port
from epical.web.usher import Usher

_FRAME = """<p>
<a href="{link}" target="_blank" rel="noopener noreferrer">Open the labelling page in a tab</a>. {note}</p>
<iframe src="{link}" title="Labelling page" referrerpolicy="no-referrer"
 style="width: 100%; height: 640px; border: 1px solid #8888; border-radius: 6px"></iframe>"""


def on_a_free_port(task: Task) -> Task:
    """Unless one was chosen. Another notebook may have the usual one."""
    if task.web.model_fields_set & {"port", "host", "public_url"}:
        return task
    return task.model_copy(update={"web": task.web.model_copy(update={"port": usual_or_any_port()})})


def usher(folder: Path) -> Usher:
    token, frame_key = _secrets(folder.absolute())
    note = (
        f"Your rows and answers stay in {folder} until you delete it. "
        "If you interrupt this, the same call goes on."
    )
    if is_in_notebook():
        return Usher(partial(_display, note), token, frame_key)
    return Usher(lambda link: tell(f"Labelling page: {link}\n{note}"), token)


@cache
def _secrets(folder: Path) -> tuple[str, str]:
    """They last as long as the process, so that a page which was left open goes on with the next call."""
    return new_token(), new_token()


def _display(note: str, link: str) -> None:
    forms = {
        "text/html": _FRAME.format(link=escape(link), note=escape(note)),
        "text/plain": f"Labelling page: {link}\n{note}",
    }
    sys.modules["IPython.display"].display(forms, raw=True)
