"""A local copy of the records in a state topic, so that memory need not hold them."""

from collections.abc import Iterable

from epical.transport.record_table import SCHEMA, RecordTable
from epical.transport.temporary import TemporaryDatabase


class StateCopy(RecordTable):
    def __init__(self) -> None:
        self._temporary = temporary = TemporaryDatabase("keep a copy of the state")
        super().__init__(temporary.connection, temporary.explained)
        with temporary.explained():
            temporary.connection.execute(SCHEMA)

    def write(self, changes: Iterable[tuple[str, bytes | None]]) -> None:
        super().write(changes)
        self._temporary.flush()

    def close(self) -> None:
        self._temporary.close()
