"""Gives a CSV cell the JSON value that it stands for."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import orjson

from service.events.parsing import BadEventError

_WORDS = {"true": True, "false": False} | dict.fromkeys(["nan", "inf", "-inf", "null", "n/a", "#n/a"])
_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}"
_UNITS = re.compile(r"^([-+(]?)[$€£¥₹] ?| ?[$€£¥₹%](?=[-)]?$)")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_MAX_EXACT_DIGITS = 18


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    """A leading zero, as in 007, marks a code and not a number."""
    whole = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+"
    fraction = rf"[{decimal}]\d+"
    return re.compile(
        rf"[-+\N{{MINUS SIGN}}]?(?:(?:{whole})(?:{fraction})?|{fraction})(?:[eE][-+]?\d+)?", re.A
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("\N{MINUS SIGN}", "-", "," + _SPACES),
    ",": str.maketrans("\N{MINUS SIGN},", "-.", "." + _SPACES),
}


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_bare(cell)) for pattern in _NUMBERS.values())


class Column:
    """Reads the cells of one column. 1,234 means two things, so it remembers the decimal mark it has seen."""

    def __init__(self, name: str, decimal: str | None):
        self._name = name
        self._decimal = decimal

    def value(self, cell: str) -> Any:
        if self._decimal and _NUMBERS[self._decimal].fullmatch(cell):
            return _number(cell, self._decimal)
        bare = _bare(cell)
        if marks := [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(bare)]:
            return _number(bare, self._choose_mark(bare, marks))
        if cell[0] in "[{":
            with suppress(orjson.JSONDecodeError):
                orjson.loads(cell)
                return orjson.Fragment(cell)
        return _WORDS.get(cell.lower(), cell)

    def _choose_mark(self, cell: str, marks: list[str]) -> str:
        if self._decimal in marks:
            return self._decimal
        if len(marks) == 1:
            self._decimal = self._decimal or marks[0]
        elif "," in cell:
            raise BadEventError(
                "bad_row",
                f"the comma of {cell} in {self._name!r} may mark thousands or decimals: set input.decimal",
            )
        return marks[0]


def _bare(cell: str) -> str:
    """Without a spreadsheet's number format.

    >>> _bare("($1,200.50)"), _bare("3,5 €"), _bare("12-")
    ('-1,200.50', '3,5', '-12')
    """
    bare = _UNITS.sub(r"\1", unicodedata.normalize("NFKC", cell))
    negative = _ACCOUNTING_NEGATIVE.fullmatch(bare)
    return f"-{negative[1] or negative[2]}" if negative else bare


def _number(cell: str, mark: str) -> float:
    plain = cell.translate(_TO_PLAIN[mark])
    number = float(plain)
    if number.is_integer() and len(plain) <= _MAX_EXACT_DIGITS and plain.lstrip("+-").isdigit():
        return int(plain)
    return number
