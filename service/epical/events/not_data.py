"""Rows of a table that are no events: one of units below the header, and those of totals."""

import math
import re
from collections.abc import Collection, Sequence

from epical.events.cell_kinds import NUMBER, Cells, column, column_kind, has_value, kind
from epical.events.quantities import quantity

_LONGEST_UNIT = 16
_UNIT = re.compile(
    r"[(\[].+[)\]]|[$€£¥₹%‰#]|°.?|[kmcnµμ]?(g|m|l|L|s|Hz|Pa|Wh?|V|A|J|N|mol)[23²³]?(/\S+)?|[kKMGT]i?B"
    r"|(?i:usd|eur|gbp|chf|jpy|lbs?|oz|ft|mph|ppm|pcs|count|percent|h|min|sec|(second|minute|hour|day|year)s)"
)
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|(gesamt|zwischen)?summe|gesamt|total général|totale|totaal|итого|合计|合計)"
    r"[ :]*(\(?\d+( rows| records)?\)?)?",
    re.I,
)
_HALF_A_CENT = 0.005


def may_be_units(row: Cells) -> bool:
    is_short = all(len(cell) <= _LONGEST_UNIT and kind(cell) != NUMBER for cell in row)
    return is_short and any(map(_UNIT.fullmatch, row))


def are_units(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether its words all stand above numbers or dates, and a known unit above numbers."""
    kinds = [(cell, column_kind(column(below, place))) for place, cell in enumerate(row) if has_value(cell)]
    return any(_UNIT.fullmatch(cell) and usual == NUMBER for cell, usual in kinds) and all(
        (usual and kind(cell) != usual) or cell[0] in "([" for cell, usual in kinds
    )


class NotData:
    """It must see every row in order. A row of totals holds only numbers, and shows two of three signs.

    It begins with a word such as Total. It leaves a column empty that all rows above it fill. One of its
    numbers is the sum of those above it.
    """

    def __init__(self, names: Sequence[str], texts: Collection[str], decimal: str | None, *, has_units: bool):
        self._names, self._texts, self._decimal, self._has_units = names, texts, decimal, has_units
        self._always_filled = {place for place, name in enumerate(names) if name}
        self._sums = dict.fromkeys(self._always_filled, 0.0)
        self._rows = 0

    def cause(self, origin: str, cells: Cells) -> str | None:
        """Why the row is no event, if it is none. It has a cell for each name."""
        if self._has_units and origin == "1":
            return "it holds the units of the columns"
        gaps = {place for place in self._always_filled if not cells[place]} if "" in cells else None
        word = _TOTAL.fullmatch(cells[0] or next(filter(None, cells)))
        if (gaps or word) and self._rows > 1 and self._is_total(cells, word and word[0], bool(gaps)):
            return "it holds the totals of the rows above it"
        if gaps:
            self._always_filled -= gaps
        self._add(cells)
        return None

    def _is_total(self, cells: Cells, word: str | None, has_gap: bool) -> bool:
        filled = [place for place, cell in enumerate(cells) if has_value(cell)]
        numbers = {place: self._number(cells[place]) for place in filled[bool(word) :]}
        if None in numbers.values():
            return False
        is_sum = any(
            number and math.isclose(number, self._sums.get(place, math.nan), abs_tol=_HALF_A_CENT)
            for place, number in numbers.items()
        )
        if not word:  # then one small number may be a sum by chance
            sums = [self._sums.get(place, math.nan) for place in numbers]
            return is_sum and all(map(math.isclose, filter(None, numbers.values()), sums)) and not cells[0]
        return is_sum or (has_gap and self._names[filled[0]] not in self._texts)

    def _add(self, cells: Cells) -> None:
        self._rows += 1
        for place in tuple(self._sums):
            if (number := self._number(cells[place])) is not None:
                self._sums[place] += number
            elif has_value(cells[place]):
                del self._sums[place]

    def _number(self, cell: str) -> float | None:
        if self._decimal != ",":
            try:
                return number if math.isfinite(number := float(cell)) else None
            except ValueError:
                pass
        return float(cell) if cell.isdecimal() else quantity(cell, self._decimal)
