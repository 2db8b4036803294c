"""Gives a CSV cell a JSON value that people and outputs will see as the cell was written."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from epical.events.quantities import quantity, readings

_BOOLEANS = {"true": True, "false": False}
# A browser holds these exactly, and prints them as Python does.
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.A)
_DECIMAL = re.compile(r"-?\d+\.\d*[1-9]", re.A)
_THREE_PLACES = re.compile(r"[.,]\d{3}(?!\d)")
_NUMERALS = re.compile(r"[-.,\d]+", re.A)
_PRINTED_ALIKE = (1e-4, 1e15)
"""Between these sizes, Python and JSON write a number in the same way."""

log = logging.getLogger(__name__)


def cell_value(cell: str, decimal: str | None) -> Any:
    """A number only if it prints back as the same text. The model finds the number in any other spelling."""
    if _WHOLE.fullmatch(cell):
        return int(cell)
    if _DECIMAL.fullmatch(cell):
        number = quantity(cell, decimal) if decimal == "," else float(cell)
        return number if repr(number) == cell else cell
    if cell[0] in "[{":
        with suppress(orjson.JSONDecodeError):
            orjson.loads(cell)
            return orjson.Fragment(cell)
    return _BOOLEANS.get(cell, cell)


def _cell_values(cells: list[str], decimal: str | None) -> list[Any]:
    """`cell_value` for many. A column of numbers is parsed and printed back as one JSON array."""
    with suppress(orjson.JSONDecodeError):
        if decimal != "," and _NUMERALS.fullmatch(text := ",".join(cells)):
            numbers, (least, most) = orjson.loads(f"[{text}]"), _PRINTED_ALIKE
            if len(numbers) == len(cells):
                printed = orjson.dumps(numbers)[1:-1].decode().replace(".0,", ",").removesuffix(".0")
                return [
                    number if cell == again and least <= abs(number) < most else cell_value(cell, decimal)
                    for cell, number, again in zip(cells, numbers, printed.split(","), strict=True)
                ]
    return [cell_value(cell, decimal) for cell in cells]


class Column:
    """Reads a column's cells, and says once if it holds one such as 1.234 and may have decimal commas."""

    def __init__(self, name: str, decimal: str | None, delimiter: str):
        self._name, self._decimal = name, decimal
        self._is_watching = decimal is None
        self._may_use_commas = delimiter == ";"
        self._ambiguous: str | None = None

    def value(self, cell: str) -> Any:
        if self._is_watching and self._is_worth_watching(cell):
            self._watch(cell)
        return cell_value(cell, self._decimal)

    def values(self, cells: Sequence[str]) -> list[Any]:
        """`value` for many cells at once, with None for an empty one."""
        distinct = dict.fromkeys(cells)
        filled = list(filter(None, distinct))
        if self._is_watching and self._is_worth_watching("\n".join(filled)):
            distinct.update(zip(filled, map(self.value, filled), strict=True))
        else:
            distinct.update(zip(filled, _cell_values(filled, self._decimal), strict=True))
        return list(map(distinct.__getitem__, cells))

    def _is_worth_watching(self, text: str) -> bool:
        return "," in text or (not self._ambiguous and bool(_THREE_PLACES.search(text)))

    def _watch(self, cell: str) -> None:
        found = readings(cell)
        self._may_use_commas |= "," in found and "," in cell
        if len(set(found.values())) > 1:
            self._ambiguous = cell
        if self._may_use_commas and self._ambiguous:
            self._is_watching = False
            problem = (
                "%s in column %r is ambiguous, and the model reads it as %s. Set input.decimal to '.' or ','."
            )
            log.warning(problem, self._ambiguous, self._name, readings(self._ambiguous)["."])
