"""A task that was written on the host, as the Compose stack's containers must read it.

There the task file lies in a volume, and the folder that it came from is mounted elsewhere, read-only.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_WRITTEN_FILES = ("web", "labellers_file"), ("web", "history_file"), ("kafka", "state_file")
_LOOPBACK = re.compile(r"(?<=\bhttp://)(?:localhost|127\.0\.0\.1|\[::1\])(?![\w.-])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stack:
    task_folder: Path
    host: str
    """The name by which a container reaches its host."""
    has_scorers: bool

    @classmethod
    def of(cls, environ: Mapping[str, str] = os.environ) -> "Stack | None":
        """None outside the stack."""
        if not (folder := environ.get("EPICAL_STACK_FOLDER")):
            return None
        return cls(Path(folder), environ["EPICAL_STACK_HOST"], bool(int(environ.get("EPICAL_SCORERS") or 0)))

    def adapt(self, document: dict[str, Any], volume: Path) -> None:
        """Keep the files that the service writes in the volume, and let localhost mean the host."""
        for name, key in _WRITTEN_FILES:
            if isinstance(table := document.get(name), dict) and isinstance(table.get(key), str):
                table[key] = table[key] and str(volume / os.path.expanduser(table[key]))  # noqa: PTH111
        oracles = document.get("oracles")
        callers = document.get("kafka"), *(oracles if isinstance(oracles, list) else [])
        for table in (each for each in callers if isinstance(each, dict)):
            for key, value in table.items():
                if key.endswith("url") and isinstance(value, str):
                    table[key] = _LOOPBACK.sub(self.host, value)

    def folder_of(self, path: str, volume: Path) -> Path:
        """Where a path that is only read starts. An override may have mounted the file into the volume."""
        for folder in (self.task_folder, volume):
            with suppress(ValueError):  # No file has such a name.
                if os.access(folder / path, os.R_OK):
                    return folder
        return self.task_folder


def mark_of(task_file: Path) -> Path:
    """An empty folder, which Docker makes on the host when the stack first runs this task."""
    return task_file.with_name(f"{task_file.name}.stack")
