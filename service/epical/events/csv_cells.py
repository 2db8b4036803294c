"""Gives a CSV cell a JSON value that people and outputs will see as the cell was written."""

import logging
import re
from contextlib import suppress
from typing import Any

import orjson

from epical.events.quantities import quantity, readings

_BOOLEANS = {"true": True, "false": False}
# A browser holds these exactly, and prints them as Python does.
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}", re.A)
_DECIMAL = re.compile(r"-?\d+\.\d*[1-9]", re.A)
_THREE_PLACES = re.compile(r"[.,]\d{3}(?!\d)")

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


class Column:
    """Reads a column's cells, and says once if it holds one such as 1.234 and may have decimal commas."""

    def __init__(self, name: str, decimal: str | None, delimiter: str):
        self._name, self._decimal = name, decimal
        self._is_watching = decimal is None
        self._may_use_commas = delimiter == ";"
        self._ambiguous: str | None = None

    def value(self, cell: str) -> Any:
        if self._is_watching and ("," in cell or (not self._ambiguous and _THREE_PLACES.search(cell))):
            self._watch(cell)
        return cell_value(cell, self._decimal)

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
