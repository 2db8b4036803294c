"""Reads a table's ids alone, which is several times quicker than reading its rows."""

from array import array
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from epical.events.csv_parser import CsvError
from epical.events.files import open_table
from epical.events.settings import InputSettings
from epical.events.unpacking import naming


@runtime_checkable
class _HasColumns(Protocol):
    def column(self, name: str) -> Iterable[object] | None:
        """Its cells, with those of rows that would be left out. None if it cannot be read alone."""


def has_distinct_ids(path: Path, settings: InputSettings, hidden: Collection[str]) -> bool:
    """False also where only the whole rows can tell."""
    with naming(path), open_table(path, settings, hidden) as table:
        if (cells := table.column(settings.id) if isinstance(table, _HasColumns) else None) is None:
            return False
        try:
            hashes = array("q", (hash(text) for cell in cells if (text := str(cell).strip())))
        except CsvError:
            return False
    return len(np.unique(hashes)) == len(hashes)
