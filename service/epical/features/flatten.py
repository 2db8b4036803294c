"""Sorts the values of many events into three flat kinds: texts, categories and numbers.

It works on columns: the values that one field has in many events, each with its event's row. Most columns
hold one type, and are then moved whole.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import compress
from operator import iadd, itemgetter
from typing import Any, TypeVar

import numpy as np
from xxhash import xxh32_intdigest

from epical.events.quantities import MISSING, quantity
from epical.features.words import folded
from oracle_adapters.field_paths import as_text

_NUMBER_TYPES = frozenset({int, float})

Key = TypeVar("Key")
Rows = Sequence[int]
Column = tuple[Rows, Sequence[Any]]


@dataclass(slots=True)
class Runs:
    """Numbers, in runs that share a row and a parent: an object's path, or an array's."""

    numbers: bytearray = field(default_factory=bytearray)
    """As doubles."""
    rows: list[int] = field(default_factory=list)
    stems: list[int] = field(default_factory=list)
    """The hash of each run's parent."""
    lengths: list[int] = field(default_factory=list)

    def add(self, stem: int, rows: Rows, lengths: Iterable[int], numbers: bytes) -> None:
        self.numbers += numbers
        self.rows += rows
        self.stems += [stem] * len(rows)
        self.lengths += lengths


class FlatEvents:
    """Numpy can do the rest for all events at once."""

    def __init__(
        self, contents: Sequence[dict[str, Any]], text_fields: Collection[str], decimal: str | None = None
    ):
        self._text_fields, self._decimal = text_fields, decimal
        self.rows = len(contents)
        self.texts: list[str] = []
        self.text_rows: list[int] = []
        self.categories: list[str] = []
        """Each is `field=value`."""
        self.category_rows: list[int] = []
        self.named = Runs()
        self.names: list[str] = []
        """The key of each number in `named`."""
        self.placed = Runs()
        """The numbers of arrays, which are told apart by their place."""
        self._add_objects("", range(self.rows), contents)

    def _add_objects(self, prefix: str, rows: Rows, objects: Sequence[dict[str, Any]]) -> None:
        holds_text = any(field.startswith(prefix) for field in self._text_fields)
        if not holds_text and (numbers := _packed_if_numbers(reduce(iadd, map(dict.values, objects), []))):
            self.named.add(_hash(prefix) << 32, rows, map(len, objects), numbers)
            for fields in objects:
                self.names += fields
            return
        for name, (own_rows, column) in _by_name(rows, objects).items():
            self._add_column(prefix, name, own_rows, column)

    def _add_column(self, prefix: str, name: str, rows: Rows, column: Sequence[Any]) -> None:
        path = prefix + name
        if path in self._text_fields:
            self._add_texts(rows, column)
            return
        if str in set(map(type, column)):
            column = self._with_quantities(column)
        for kind, (own_rows, values) in _by_type(rows, column).items():
            if kind in _NUMBER_TYPES:
                self.named.add(_hash(prefix) << 32, own_rows, [1] * len(values), _packed(values))
                self.names += [name] * len(values)
            elif kind is dict:
                self._add_objects(path + ".", own_rows, values)
            elif kind is list:
                self._add_arrays(prefix, name, own_rows, values)
            elif kind is str or kind is bool:
                self._add_categories(path, own_rows, values)

    def _with_quantities(self, column: Sequence[Any]) -> Sequence[Any]:
        """An event keeps `$12.50` as it was written, so this is where it becomes a number."""
        strings = {value for value in column if type(value) is str}
        numbers = {text: number for text in strings if (number := quantity(text, self._decimal)) is not None}
        return (
            [numbers.get(value, value) if type(value) is str else value for value in column]
            if numbers
            else column
        )

    def _add_categories(self, path: str, rows: Rows, values: Sequence[str | bool]) -> None:
        spelled = {value: folded(as_text(value)).strip() for value in set(values)}
        named = {value: text and f"{path}={text}" for value, text in spelled.items() if text not in MISSING}
        categories = list(map(named.get, values))
        self.categories += filter(None, categories)
        self.category_rows += compress(rows, categories)

    def _add_arrays(self, prefix: str, name: str, rows: Rows, arrays: Sequence[list[Any]]) -> None:
        """Numbers are told apart by their place. Anything else is a set, in which order means nothing."""
        stem = _hash(f"{prefix}{name}[]") << 32
        members: list[tuple[str, int, Any]] = []
        for row, items in zip(rows, arrays, strict=True):
            kinds = set(map(type, items))
            if kinds <= {*_NUMBER_TYPES, type(None)}:
                numbers = items if kinds <= _NUMBER_TYPES else [item or 0 for item in items]
                self.placed.add(stem, [row], [len(items)], _packed(numbers))
                continue
            for place, item in enumerate(items):
                is_matrix_row = type(item) is list and _NUMBER_TYPES.issuperset(map(type, item))
                members.append((f"{name}[{place}]" if is_matrix_row else name, row, item))
        for member, (own_rows, column) in _gathered(members).items():
            self._add_column(prefix, member, own_rows, column)

    def _add_texts(self, rows: Rows, column: Sequence[Any]) -> None:
        if {str}.issuperset(map(type, column)):
            self.texts += column
            self.text_rows += rows
            return
        for row, value in zip(rows, column, strict=True):
            if type(value) is dict or type(value) is list:
                items = list(value.values() if type(value) is dict else value)
                self._add_texts([row] * len(items), items)
            elif value is not None:
                self._add_texts([row], [as_text(value)])


def _packed(numbers: Sequence[float]) -> bytes:
    """Twice as fast as numpy's own ways to read a list."""
    return struct.Struct(f"{len(numbers)}d").pack(*numbers)


def _packed_if_numbers(values: Sequence[Any]) -> bytes | None:
    """Packing refuses every other type but true and false, so only a 0 or a 1 needs a second look."""
    try:
        numbers = np.frombuffer(packed := _packed(values))
    except struct.error:
        return None
    in_doubt = map(values.__getitem__, np.flatnonzero((numbers == 0) | (numbers == 1)).tolist())
    return packed if _NUMBER_TYPES.issuperset(map(type, in_doubt)) else None


def _hash(name: str) -> int:
    return xxh32_intdigest(name.encode())


def _by_name(rows: Rows, objects: Sequence[dict[str, Any]]) -> dict[str, Column]:
    if objects and sum(map(len, objects)) == len(objects) * len(objects[0]):
        with suppress(KeyError):  # without one, all have the same fields
            return {name: (rows, list(map(itemgetter(name), objects))) for name in objects[0]}
    pairs = zip(rows, objects, strict=True)
    return _gathered((name, row, value) for row, fields in pairs for name, value in fields.items())


def _by_type(rows: Rows, column: Sequence[Any]) -> dict[type, Column]:
    if len(kinds := set(map(type, column))) == 1:
        return {kinds.pop(): (rows, column)}
    return _gathered(zip(map(type, column), rows, column, strict=True))


def _gathered(cells: Iterable[tuple[Key, int, Any]]) -> dict[Key, Column]:
    columns: dict[Key, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for key, row, value in cells:
        rows, values = columns[key]
        rows.append(row)
        values.append(value)
    return {**columns}
