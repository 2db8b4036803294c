"""Puts back the long values that a change has left out of its row."""

from collections.abc import Iterable
from typing import Any

from epical.events.envelopes import name_in_body
from epical.events.left_out import left_out
from epical.events.parsing import BadEventError
from epical.task.schema import Task
from epical.transport.kafka.earlier_rows import EarlierRows, EarlierRowsNeededError, Row


class WholeRows:
    def __init__(self, task: Task, named: set[str]):
        """`named` has every field that the task names."""
        settings, self._keeps_all = task.input, task.output.include_event
        self._ignored = set(map(name_in_body, settings.ignore))
        self._listed = _columns(named.difference(settings.ignore)) if settings.fields else None

    def missing(self, key: bytes, row: Row, earlier_rows: EarlierRows | None) -> dict[str, Any]:
        """The values of the columns that are left out, or null where the task has no use for one.

        It also notes the row for the next change.
        """
        values = dict.fromkeys(absent := left_out(row.columns))
        wanted = list(filter(self._is_kept, absent))
        if not earlier_rows:
            if wanted:
                raise EarlierRowsNeededError
            return values
        earlier = earlier_rows.get(key) if wanted else None
        known = earlier.columns if earlier and earlier.event_id == row.event_id else {}
        values |= {name: known[name] for name in wanted if name in known}
        gone = [name for name in wanted if name not in known]
        if key:
            kept = (name for name in row.columns if self._is_kept(name) and name not in gone)
            columns = {name: values.get(name, row.columns[name]) for name in kept}
            earlier_rows.put(key, Row(row.event_id, columns))
        if needed := list(filter(self._is_read, gone)):
            raise BadEventError(
                "bad_change",
                f"the database left out {needed[0]!r}, and the topic no longer holds it, so the label stays "
                "as it is; give the table REPLICA IDENTITY FULL",
            )
        return values

    def _is_kept(self, column: str) -> bool:
        return self._keeps_all or self._is_read(column)

    def _is_read(self, column: str) -> bool:
        return column not in self._ignored if self._listed is None else column in self._listed


def _columns(paths: Iterable[str]) -> set[str]:
    """A name with a dot is a column, or something inside one."""
    return {column for name in map(name_in_body, paths) for column in (name, name.partition(".")[0])}
