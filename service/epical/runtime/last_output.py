"""Remembers the last file that `--output` wrote from a state folder, to tell when it is out of date."""

import json
from contextlib import suppress
from pathlib import Path

from epical.transport.sqlite_store import glance

_NOTE = "last_output.json"


def note_output(folder: Path, output: Path, batches: int) -> None:
    """The `output` holds the folder's first `batches` of records."""
    with suppress(OSError):  # An export may read a folder that it cannot write to.
        (folder / _NOTE).write_text(json.dumps({"path": str(output.resolve()), "batches": batches}), "ascii")


def outdated_output(folder: Path) -> Path | None:
    """That file, if it is still there and records have been published since."""
    try:
        note = json.loads((folder / _NOTE).read_bytes())
    except (OSError, ValueError):
        return None
    path = Path(note["path"])
    return path if path.is_file() and note["batches"] != glance(folder).batches else None
