"""Finds the rows that name a table's columns, in a text file or a sheet. A title may stand above them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from epical.errors import UsageError
from epical.events.cell_kinds import (
    COLUMNS_TO_JUDGE_BY,
    Cells,
    Verdict,
    column,
    column_kind,
    has_value,
    judge,
    kind,
)
from epical.events.not_data import are_units, may_be_units
from epical.events.settings import InputSettings
from epical.events.table import column_names
from epical.events.table_rows import repeated_names

ROWS_TO_JUDGE_BY = 40

_NAMES_SHOWN = 20
_ROWS_FOR_A_DOUBT = 5
_UNNAMED = re.compile(r"column_\d+")
_QUALTRICS_NAME = re.compile(r"Q(ID)?\d")
_QUALTRICS_LAST_ROW = re.compile(r"""\{\s*["']ImportId["'].*""", re.S)
_MARKDOWN_RULE = re.compile(":?-{3,}:?")
# What SurveyMonkey writes below a question that has one column.
_OPEN_ANSWER, _CLOSED_ANSWER = "Open-Ended Response", "Response"


class Header(NamedTuple):
    names: list[str]
    """A column with no name, such as a data frame's index, has an empty one. The last always has a name."""
    columns: list[str]
    """For writing the table again: distinct, as they were written, and with any unnamed ones at the end."""
    rows: list[list[str]]
    start: int
    """How many rows stand above it, not counting empty ones."""
    has_units: bool = False
    """Whether the first row below it holds the columns' units."""

    def repeats(self) -> set[tuple[str, ...]]:
        """Its rows in lower case, as they would stand further down where two files were joined."""
        width = len(self.names)
        return {folded(row, width) for row in self.rows if width > 1}


class UnclearHeaderError(UsageError):
    def __init__(self, problem: str, *choices: tuple[int, str]):
        options = ", or ".join(f"to {height} for {meaning}" for height, meaning in choices)
        super().__init__(
            f"{problem}. Set input.header_rows {options}. Before there is a task file, "
            "give `epical init` that number in the environment variable EPICAL_INPUT__HEADER_ROWS"
        )


class Sample:
    """A table's first rows that are not empty. Those of a slow pipe are waited for only where needed."""

    def __init__(self, rows: Iterator[list[str]], *, is_slow: bool = False):
        self.is_slow, self._rows = is_slow, islice(rows, ROWS_TO_JUDGE_BY)
        self.written: list[list[str]] = []

    def row(self, at: int) -> list[str]:
        """Without the spaces around its cells. It is empty past the end."""
        self.written += islice(self._rows, max(at + 1 - len(self.written), 0))
        return [cell.strip() for cell in self.written[at]] if at < len(self.written) else []

    def rows(self, start: int = 0) -> list[list[str]]:
        self.row(start if self.is_slow else ROWS_TO_JUDGE_BY)
        return list(map(self.row, range(start, len(self.written))))


class HeaderSearch:
    def __init__(self, named: Collection[str], settings: InputSettings):
        self._named, self._settings = named, settings
        self._required, self.height = settings.text, settings.header_rows

    def is_named_by(self, cells: Cells, widths_above: Iterable[int]) -> bool:
        """Whether a row holds enough of the task's fields to leave no doubt that the header begins there."""
        names = field_names(cells, self._named)
        found = set(self._named).intersection(names)
        if self.height not in (None, 1) or not found.issuperset(self._required):
            return False
        widest_above = max(widths_above, default=0) if found else 0
        if widest_above > 1 and repeated_names(names):  # the row above may tell them apart
            return False
        # One name may be a value by chance, as `id` is for Indonesia. Then a wide row stands above it.
        return len(found) >= 2 or (bool(found) and len(names) >= 3 and widest_above < len(names) - 1)

    def is_only_name(self, cells: Cells) -> bool:
        return field_names(cells, self._named) == self._required != []

    def by_shape(self, sample: Sample) -> Header:
        """The first row that is as wide as most, unless that holds data."""
        if not (rows := sample.rows()):
            raise UsageError("found no header row")
        if self.has_no_header(rows):
            return self.without_names(sample)
        if self.is_only_name(rows[0]) or _is_beside_index(rows):
            return self.at(sample, 0)
        filled = [sum(map(bool, row)) for row in rows]
        usual = sorted(filled)[len(filled) // 2]
        full = next(at for at, count in enumerate(filled) if count >= usual - (not rows[at][0] and count > 1))
        sparse = [at for at in range(full) if filled[at] > 1 and len(rows[at]) >= usual]
        if self.height and self.height > 1:
            start = [*sparse, full][0]
            is_data = judge(sample.row(last := start + self.height - 1), rows[last + 1 :]) is Verdict.DATA
            return self.at(sample, start - (is_data and start > 0))
        for at in sparse:
            if _has_subheadings(sample, at) or _has_groups(sample, at):
                return self.at(sample, at)
        for at in (full, *reversed(sparse)):
            if self.holds_a_field(rows[at]):
                return self.at(sample, at)
        return self._by_cells(sample, full, sparse)

    def _by_cells(self, sample: Sample, full: int, sparse: Sequence[int]) -> Header:
        """If the first full row holds data, the header is a sparser row above it, or there is none."""
        rows = sample.rows()
        if (verdict := judge(rows[full], rows[full + 1 :])) is Verdict.DATA:
            for at in reversed(sparse):
                if self.height or judge(rows[at], rows[at + 1 :]) is Verdict.NAMES:
                    return self.at(sample, at)
        if verdict is Verdict.NAMES or self.height:
            return self.at(sample, full)
        # The task's text is in no column of that row, so it would not help to take it for names.
        if self._required or (verdict is Verdict.DATA and not _has_corner(rows[full:])):
            return self.without_names(sample)
        problem = f"cannot tell whether this row names the columns or is an event: {listed(rows[full])}"
        raise UnclearHeaderError(problem, (1, "names"), (0, "an event"))

    def at(self, sample: Sample, start: int) -> Header:
        height = self.height or _height(sample, start)
        stripped = [row for at in range(start, start + height) if (row := sample.row(at))]
        rows = sample.written[start : start + height]
        cells = rows[0] if height == 1 else _joined(stripped)
        header = Header(self._names(cells), column_names(cells), rows, start)
        first, below = sample.row(start + height), start + height + 1
        if may_be_units(first) and are_units(first, sample.rows(below)):
            return header._replace(has_units=True)
        is_settled = self.height or sample.is_slow or folded(first, len(header.names)) in header.repeats()
        if not is_settled and _may_be_names(first, sample.rows(below)):
            problem = f"cannot tell whether this row belongs to the header or is an event: {listed(first)}"
            raise UnclearHeaderError(problem, (height + 1, "the header"), (height, "an event"))
        return header

    def _names(self, cells: Cells) -> list[str]:
        names = field_names(cells, self._named)
        if re.search("[\ud800-\udfff]", "".join(names)):
            raise UsageError("the header is not UTF-8. Save the file as UTF-8, or set input.encoding")
        require_columns(names, self._required)
        # A join of two tables has two id columns. The first is the event's, and they must not become a list.
        distinct = zip(names, column_names(names), strict=True)
        return [own if name and name == self._settings.id else name for name, own in distinct]

    def without_names(self, sample: Sample) -> Header:
        names = column_names([""] * Counter(map(len, sample.rows())).most_common(1)[0][0])
        if missing := [name for name in self._required if name not in names]:
            raise UsageError(
                f"input.text names {listed(missing)}, so the first row must name the columns. "
                f"Without such a row, they are called {listed(names)}"
            )
        return Header(names, names, [], 0)

    def holds_a_field(self, row: Cells) -> bool:
        """The field `id` counts for nothing here, since every task has it unless it says otherwise."""
        return bool(set(field_names(row, self._named)) & set(self._named) - {"id"})

    def has_no_header(self, rows: Sequence[Cells]) -> bool:
        """Whether the task says so, or calls its text `column_2` or the like.

        The same task may also read a table that spells those names out, such as one that `--output` wrote.
        """
        is_unnamed = bool(self._required) and all(map(_UNNAMED.fullmatch, self._required))
        is_expected = is_unnamed if self.height is None else self.height == 0
        return is_expected and not any(map(self.holds_a_field, rows))


def _height(sample: Sample, start: int) -> int:
    top, second = sample.row(start), sample.row(start + 1)
    if _is_all(_QUALTRICS_LAST_ROW, second) or _is_rule_below(top, second):
        return 2
    # Qualtrics writes `Start Date` below `StartDate`, and each question below its name.
    pairs = zip(map(str.casefold, top), map(str.casefold, second), strict=False)
    restated = [name != cell for name, cell in pairs if _letters(name) == _letters(cell) != ""]
    is_worth_a_look = restated or not sample.is_slow or any(map(_QUALTRICS_NAME.match, top))
    if is_worth_a_look and _is_all(_QUALTRICS_LAST_ROW, sample.row(start + 2)):
        return 3
    return 2 if sum(restated) >= 2 or _has_subheadings(sample, start) or _has_groups(sample, start) else 1


def _is_rule_below(top: Cells, row: Cells) -> bool:
    return len(row) > 1 and _is_all(_MARKDOWN_RULE, row) and list(map(bool, top)) == list(map(bool, row))


def _is_beside_index(rows: Sequence[Cells]) -> bool:
    """A data frame with one column is saved with an index that has no name. A title has a header below it."""
    if len(rows[0]) != 2 or not _has_corner(rows):
        return False
    return rows[1][0].isdecimal() or judge(rows[1], rows[2:]) is not Verdict.NAMES


def _has_corner(rows: Sequence[Cells]) -> bool:
    """Whether the first row alone leaves the first column empty, as the names beside an index do."""
    return len(rows) > 1 and not rows[0][0] and all(row[0] for row in rows[1:])


def _has_subheadings(sample: Sample, start: int) -> bool:
    """SurveyMonkey writes a question above its first column alone, and each column's choice in a second row.

    That row is no respondent's, since it leaves the first column empty, which every respondent fills.
    """
    top, second = sample.row(start), sample.row(start + 1)
    if len(top) != len(second):
        return False
    if _OPEN_ANSWER in second or (second.count(_CLOSED_ANSWER) > 1 and not second[0]):
        return not any(_OPEN_ANSWER in row or _CLOSED_ANSWER in row for row in sample.rows(start + 2))
    if second[0]:
        return False
    # A data frame with two levels of columns repeats the upper name, beside an index that has none.
    spanned = [at for at in range(1, len(top)) if not top[at] or (not top[0] and top[at] == top[at - 1])]
    while spanned and spanned[-1] >= len(field_names(second, ())) and not top[spanned[-1]]:
        spanned.pop()
    are_filled = bool(spanned) and all(second[at - 1] and second[at] for at in spanned)
    is_marked = set(second) - {""} == {_CLOSED_ANSWER}
    return (are_filled or is_marked) and all(row[0] for row in sample.rows(start + 2))


def _has_groups(sample: Sample, start: int) -> bool:
    """Whether a row's few names tell apart the names that the next row repeats."""
    top, second = sample.row(start), sample.row(start + 1)
    if len(top) != len(second) or top.count("") <= second.count("") or not repeated_names(second):
        return False
    return not repeated_names(_joined([top, second])) and bool(_above_numbers(second, sample.rows(start + 2)))


def _may_be_names(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row has another word in each column of numbers or dates, and there are several of those."""
    cells = _above_numbers(row, below)
    is_like_an_event = any(cell in column(below, at) for at, cell in enumerate(row[:COLUMNS_TO_JUDGE_BY]))
    return len(set(cells)) == len(cells) > 1 and not is_like_an_event


def _above_numbers(row: Cells, below: Sequence[Cells]) -> list[str]:
    """A row's cells in the columns of numbers or dates, if all of those cells are words."""
    cells = []
    for place, cell in enumerate(row[:COLUMNS_TO_JUDGE_BY]):
        if len(values := column(below, place)) >= _ROWS_FOR_A_DOUBT and column_kind(values):
            if kind(cell) or not has_value(cell):
                return []
            cells.append(cell)
    return cells


def _joined(rows: Sequence[Cells]) -> list[str]:
    """The first row names the columns. Where a name spans several, the rows below tell them apart.

    >>> _joined([["id", "Why?", "", "Note"], ["", "Slow", "Dear", "Open-Ended Response"]])
    ['id', 'Why? - Slow', 'Why? - Dear', 'Note']
    """
    lower = [
        row for row in rows[1:] if not (_is_all(_QUALTRICS_LAST_ROW, row) or _is_all(_MARKDOWN_RULE, row))
    ]
    stacks = list(zip_longest(rows[0], *lower, fillvalue=""))
    tops: list[str] = []
    for top, *rest in stacks:
        tops.append(top or (tops[-1] if tops and any(rest) else ""))
    counts = Counter(tops)
    return [
        " - ".join(part for part in (top, *rest) if part and part not in (_OPEN_ANSWER, _CLOSED_ANSWER))
        if not top or counts[top] > 1
        else top
        for top, (_, *rest) in zip(tops, stacks, strict=True)
    ]


def _is_all(pattern: re.Pattern[str], row: Cells) -> bool:
    return any(row) and all(pattern.fullmatch(cell) for cell in row if cell)


def _letters(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell[:200])


def folded(row: Cells, width: int) -> tuple[str, ...]:
    return tuple(cell.strip().casefold() for cell in [*row, *[""] * width][:width])


def field_names(cells: Cells, named: Collection[str]) -> list[str]:
    """A column that differs from a field of the task only in case is that field."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    spelling = {name.casefold(): name for name in named if name not in names}
    return [spelling.get(name.casefold(), name) for name in names]


def require_columns(names: Sequence[str], required: Collection[str]) -> None:
    if missing := [name for name in required if name not in names]:
        raise UsageError(f"input.text names {listed(missing)}, but the columns are {listed(names)}")


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
