"""Many programs write tab-separated files that quote nothing, so a quotation mark there may be plain text."""

import re
from collections.abc import Iterable, Sequence

from epical.events.csv_parser import CsvError, Dialect
from epical.events.lines import Lines

# A program that quotes its cells writes no single quotation mark in the middle of one.
_BARE_QUOTE = re.compile(r'[^"\s] *"[^"\t\n]')
_LINES_AHEAD = 3
_TABS = Dialect("\t")


class UnquotedTabs:
    """Decides row by row, since other programs quote only those cells that hold a tab or a line break."""

    def __init__(self, lines: Lines, widths: range, first_lines: Iterable[str]):
        self._lines, self._widths = lines, widths
        self._has_bare_quotes = any(map(_BARE_QUOTE.search, first_lines))

    def is_unquoted(self, line: str) -> bool:
        """Whether the line just read is a whole row, to be split at every tab."""
        if '"' not in line or not self._fits(line):
            return False
        self._has_bare_quotes = self._has_bare_quotes or bool(_BARE_QUOTE.search(line))
        if _is_well_quoted([line]):
            return self._has_bare_quotes and '""' not in line
        if not _is_well_quoted([line, '"']):
            return True
        # A quote stays open. The lines below are either rows, or the rest of its cell.
        below = self._peek()
        may_be_one_row = self._widths.start == 2 and len(below) == 1 and _is_well_quoted([line, *below])
        return all(map(self._fits, below)) and (self._has_bare_quotes or not may_be_one_row)

    def _fits(self, line: str) -> bool:
        return line.count("\t") + 1 in self._widths

    def _peek(self) -> list[str]:
        """The next lines that are not empty, up to one that could close the quote."""
        taken, filled = [], []
        for line in self._lines:
            taken.append(line)
            filled += [line] * bool(line.strip("\n"))
            if (
                len(filled) == _LINES_AHEAD
                or '"' in line.replace('""', "")
                or (filled and not self._fits(filled[-1]))
            ):
                break
        self._lines.give_back(taken)
        return filled


def _is_well_quoted(lines: Sequence[str]) -> bool:
    try:
        next(_TABS.reader(lines, strict=True))
    except CsvError:
        return False
    return True
