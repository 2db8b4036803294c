"""Finds a text file's delimiter, and the lines of its header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, dropwhile, islice
from typing import NamedTuple

from epical.events.cell_kinds import is_usual_name
from epical.events.csv_parser import Dialect
from epical.events.header import ROWS_TO_JUDGE_BY, Header, HeaderSearch, Sample
from epical.events.lines import Lines

_DELIMITERS = ",;\t|"
_DIALECTS = [*map(Dialect, _DELIMITERS), Dialect("\t", has_quoting=False)]
_ROWS_READ_WHOLE, _MOST_LINES = 4, 400
_REGULAR_SHARE = 0.75


class CsvHeader(NamedTuple):
    delimiter: str
    header: Header
    ends: list[int]
    """For each row of the header, how many lines of the header follow it."""
    lines_below: list[str]
    """Those that were read to find it."""
    is_quoted: bool
    """Whether its first name stands in quotes, as it does where a program quotes every text."""


class FirstLines:
    """A file's first lines, each read when it is first asked for, because a pipe may be slow."""

    def __init__(self, lines: Lines, longest: int, *, is_slow: bool):
        self._lines, self._rest, self._longest = lines, dropwhile(str.isspace, lines), longest
        self.is_slow = is_slow
        self._whole: list[str] = []
        self.seen: list[str] = []
        """Cut short where they are too long for a row."""

    def read(self, start: int = 0) -> Iterator[str]:
        for at in count(start):
            if at == len(self.seen):
                if (line := next(self._rest, None)) is None:
                    return
                self._whole.append(line)
                self.seen.append(line[: self._longest + 1])
            yield self.seen[at]

    def whole(self, at: int) -> str:
        return self._whole[at]

    def give_back(self, start: int = 0) -> None:
        self._lines.give_back(self._whole[start:])


class _CsvSample(Sample):
    def __init__(self, lines: FirstLines, dialect: Dialect, start: int = 0, *, is_slow: bool = False):
        self.dialect, self._lines, self._start = dialect, lines, start
        self._ends: list[int] = []
        super().__init__(self._parsed(), is_slow=is_slow)

    def take(self, header: Header) -> CsvHeader:
        """The file is left at the first line below the header."""
        ends = self._ends[header.start : header.start + len(header.rows)]
        self._lines.give_back(below := ends[-1] if ends else 0)
        seen = self._lines.seen
        is_quoted = bool(ends) and seen[ends[0] - 1].startswith('"')
        following = [below - end for end in ends]
        return CsvHeader(self.dialect.delimiter, header, following, seen[below:], is_quoted)

    def regularity(self) -> tuple[bool, int, int]:
        """How many rows share one width. Decimal commas split the data evenly too, but never the header."""
        widths = Counter(map(len, self.rows()))
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        return width > 1, rows, width

    def _parsed(self) -> Iterator[list[str]]:
        reader = self.dialect.reader(self._some_lines())
        for cells in reader:
            if "".join(cells).strip(_DELIMITERS + " "):
                self._ends.append(self._start + reader.line_num)
                yield cells

    def _some_lines(self) -> Iterator[str]:
        """The questions of a survey may take many lines, so the first few rows are followed further."""
        for number, line in enumerate(islice(self._lines.read(self._start), _MOST_LINES), 1):
            yield line
            if number >= ROWS_TO_JUDGE_BY and len(self._ends) >= _ROWS_READ_WHOLE:
                return


def header_by_names(lines: FirstLines, at: int, search: HeaderSearch) -> CsvHeader | None:
    """The header, if the task's fields show that it begins in this line."""
    for dialect in map(Dialect, _DELIMITERS):
        cells = next(dialect.reader([lines.seen[at]]), [])
        if search.is_named_by(cells, (sum(map(bool, row)) for row in dialect.reader(lines.seen[:at]))):
            sample = _CsvSample(lines, dialect, at, is_slow=lines.is_slow)
            return sample.take(search.at(sample, 0))
    return None


def header_by_shape(lines: FirstLines, search: HeaderSearch, suffix: str) -> CsvHeader:
    """The delimiter is empty for a file that has one text on each line, and no header."""
    samples = [_CsvSample(lines, dialect) for dialect in _DIALECTS]
    sample = max(samples, key=_CsvSample.regularity)
    if search.is_only_name(sample.row(0)):  # one column, whatever commas it holds
        sample = max(samples[:-1], key=lambda each: sum(len(row) == 1 for row in each.rows()))
    elif suffix not in (".csv", ".tsv") and _has_only_texts(sample, lines.seen, search, suffix):
        texts = search.without_names(Sample(iter([lines.seen[:1]])))
        return sample.take(texts)._replace(delimiter="")
    return sample.take(search.by_shape(sample))


def _has_only_texts(sample: _CsvSample, lines: Sequence[str], search: HeaderSearch, suffix: str) -> bool:
    is_wide, rows, _ = sample.regularity()
    if (is_wide and rows >= _REGULAR_SHARE * len(sample.rows())) or search.height:
        return False
    if search.has_no_header(sample.rows()):
        return True
    # A title lowers the share of regular rows too, but a table's commas have no space after them.
    is_prose = not is_wide or not re.search(rf"{re.escape(sample.dialect.delimiter)}[^\s\d]", "".join(lines))
    is_named = is_usual_name(lines[0].strip()) or any(map(search.holds_a_field, sample.rows()))
    return suffix == ".txt" and is_prose and not is_named
