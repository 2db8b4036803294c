"""The only code that knows older formats. Each migration leads from one format to the next."""

from collections.abc import Callable

from epical.state.migrations import format_1
from epical.state.schemas import FORMAT
from epical.task.schema import Task

_MIGRATIONS: dict[int, Callable[[dict[str, bytes], Task], dict[str, bytes]]] = {1: format_1.migrate}


def migrate(values: dict[str, bytes], stored_format: int, task: Task) -> dict[str, bytes]:
    for each in range(stored_format, FORMAT):
        values = _MIGRATIONS[each](values, task)
    return values
