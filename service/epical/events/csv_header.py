"""Finds a CSV file's delimiter and its header, which may stand below a title."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from epical.errors import UsageError
from epical.events.quantities import readings

LINES_TO_JUDGE_BY = 40

_DELIMITERS = ",;\t|"
_NAMES_SHOWN = 20

# The rows are bounded as they are read instead.
csv.field_size_limit(2**30)


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    """A column with no name, such as a data frame's index, has an empty one. The last always has a name."""
    cells: list[str]
    """As they were written, with any empty ones at the end."""


def header_by_names(
    lines: Sequence[str], named: Collection[str], required: Collection[str], delimiters: str = _DELIMITERS
) -> Header | None:
    """The last line as a header, if it holds enough of the task's fields to leave no doubt."""
    for delimiter in delimiters:
        last = next(csv.reader(lines[-1:], delimiter=delimiter, skipinitialspace=True), [])
        names = field_names(last, named)
        found = set(named).intersection(names)
        if found.issuperset(required) and (len(found) >= 2 or (found and len(names) >= 3)):
            # One name may be a value by chance, as `id` is for Indonesia. Then a wide row stands above it.
            above = [sum(map(bool, cells)) for cells, _ in _rows(lines[:-1], delimiter)]
            if len(found) >= 2 or max(above, default=0) < len(names) - 1:
                return _checked(Header(delimiter, names, last))
    return None


def header_by_shape(
    lines: Sequence[str], named: Collection[str], required: Collection[str], delimiters: str = _DELIMITERS
) -> tuple[Header, int]:
    """The first row that is as wide as most, and the index of its last line."""
    tables = {delimiter: _rows(lines, delimiter) for delimiter in delimiters}
    delimiter = max(tables, key=lambda delimiter: _regularity(tables[delimiter]))
    rows = tables[delimiter]
    if field_names(rows[0][0] if rows else [], named) == list(required) != []:
        # One column, whatever commas it holds.
        return Header(delimiter, list(required), rows[0][0]), rows[0][1]
    filled = [sum(map(bool, cells)) for cells, _ in rows]
    usual = sorted(filled)[len(filled) // 2] if rows else 0
    for (cells, at), count in zip(rows, filled, strict=True):
        if count >= usual - (not cells[0] and count > 1):
            header = _checked(Header(delimiter, field_names(cells, named), cells))
            require_columns(header.names, required)
            return header, at
    raise UsageError("found no header row")


def _rows(lines: Sequence[str], delimiter: str) -> list[tuple[list[str], int]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [(cells, reader.line_num - 1) for cells in reader if "".join(cells).strip(_DELIMITERS + " ")]


def _regularity(rows: list[tuple[list[str], int]]) -> tuple[bool, int, int]:
    """How many rows share one width. Decimal commas split the data evenly too, but never the header."""
    widths = Counter(len(cells) for cells, _ in rows)
    width, count = widths.most_common(1)[0] if rows else (0, 0)
    return width > 1, count, width


def field_names(cells: Sequence[str], named: Collection[str]) -> list[str]:
    """A column that differs from a field of the task only in case is that field."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    spelling = {name.casefold(): name for name in named if name not in names}
    return [spelling.get(name.casefold(), name) for name in names]


def _checked(header: Header) -> Header:
    names = [name for name in header.names if name]
    if re.search("[\ud800-\udfff]", "".join(names)):
        raise UsageError("the header is not UTF-8. Save the file as UTF-8, or set input.encoding")
    # Columns may be numbered, as pixels are, but no column is called 0.25.
    if any(readings(name) and not name.isdigit() for name in names):
        raise UsageError(f"the first row must name the columns, and it holds numbers: {_listed(names)}")
    require_distinct(names)
    return header


def require_distinct(names: Sequence[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"the header has more than one column called {_listed(twice)}")


def require_columns(names: Sequence[str], required: Collection[str]) -> None:
    if missing := [name for name in required if name not in names]:
        raise UsageError(f"input.text names {_listed(missing)}, but the columns are {_listed(names)}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
