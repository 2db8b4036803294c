"""What a state folder knows of each of its inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from epical.transport.row_numbers import RowNumbers

RowIds = Mapping[int, str]
"""For an edit's rows that have no id: by row number, the id of the event that the row continues."""
StoredRowIds = Callable[[str], RowIds]
"""By an input's prefix. They are too many for the position, which every commit writes."""


@dataclass
class InputFile:
    rows: int = 0
    digest: str = ""
    is_inherited: bool = False
    """A migration could not convert its digest, as the rows were not stored."""
    first_row: str | None = None
    unfinished: tuple[int, str] | None = None
    """The size and hash of one more row, which had no line end and so may grow."""
    prefix: str = ""
    """What the ids of its rows begin with, where they have none. It is set when the input is first read."""
    namespace: str = ""
    """What the ids that it gives begin with, if an unrelated input gave them first."""
    is_first: bool = True
    is_edit: bool = False
    rows_compared: int = 0
    """With the other inputs. Those that it gains after these may have their ids."""
    path: str = ""
    """Where it was last read, unless that was a pipe."""
    was_overtaken: bool = False
    """Another input was read between two of its rows."""

    @property
    def rows_met(self) -> int:
        return self.rows + bool(self.unfinished)


@dataclass
class Position:
    inputs: list[InputFile] = field(default_factory=list)
    """The one being read is last."""
    numbers: RowNumbers = field(default_factory=RowNumbers)

    @property
    def last_file(self) -> Path | None:
        return Path(self.inputs[-1].path) if self.inputs and self.inputs[-1].path else None


_POSITION = TypeAdapter(Position)


def read_position(stored: bytes | None) -> Position:
    return _POSITION.validate_json(stored or b"{}")
