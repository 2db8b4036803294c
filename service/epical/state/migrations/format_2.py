"""From format 2 to format 3, whose records have only gained fields that have defaults."""

from epical.task.schema import Task


def migrate(values: dict[str, bytes], task: Task) -> dict[str, bytes]:
    return values
