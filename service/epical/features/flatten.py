"""Sorts the values of many events into four flat kinds: texts, images, categories and numbers.

It works on columns: the values that one field has in many events, each with its event's row. Most columns
hold one type, and are then moved whole.
"""

import struct
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import compress
from operator import iadd, itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np
from xxhash import xxh32_intdigest

from epical.events.quantities import MISSING, quantity
from epical.features.words import folded
from oracle_adapters.field_paths import as_text
from oracle_adapters.images import Image

_NUMBER_TYPES = frozenset({int, float})
_FEW = 4
"""To pick a value out of a list takes about this many times as long as to look at the next one."""

Key = TypeVar("Key")
IntArray: TypeAlias = "array[int]"
"""Unlike a list, it is extended by copying bytes, and numpy reads it as it is."""
Column = tuple[IntArray, Sequence[Any]]
"""Values, each with its event's row."""


def int_array(values: Iterable[int] = ()) -> IntArray:
    return array("Q", values)


@dataclass(slots=True)
class Runs:
    """Numbers, in runs that share a row and a parent: an object's path, or an array's."""

    numbers: bytearray = field(default_factory=bytearray)
    """As doubles."""
    rows: IntArray = field(default_factory=int_array)
    stems: IntArray = field(default_factory=int_array)
    """The hash of each run's parent."""
    lengths: IntArray = field(default_factory=int_array)

    def add(self, parent: str, rows: IntArray, lengths: IntArray, numbers: bytes) -> None:
        self.numbers += numbers
        self.rows += rows
        self.stems += int_array([xxh32_intdigest(parent.encode()) << 32]) * len(rows)
        self.lengths += lengths


class FlatEvents:
    """Numpy can do the rest for all events at once. A column's name and categories are held only once."""

    def __init__(
        self, contents: Sequence[dict[str, Any]], text_fields: Collection[str], decimal: str | None = None
    ):
        self._text_fields, self._decimal = text_fields, decimal
        self.rows = len(contents)
        self.texts: list[str] = []
        self.text_rows = int_array()
        self.text_paths: list[str] = []
        """The field from which each text comes."""
        self.images: list[Image] = []
        self.image_rows = int_array()
        self.categories: list[str] = []
        """Each is `field=value`."""
        self.category_codes, self.category_rows = int_array(), int_array()
        """For each time that an event has a category, its place in `categories` and the event's row."""
        self.named = Runs()
        self.names: list[str] = []
        self.name_counts = int_array()
        """The keys of the numbers in `named`, and for how many numbers in a row each stands."""
        self.placed = Runs()
        """The numbers of arrays, which are told apart by their place."""
        self._add_objects("", array("Q", np.arange(self.rows, dtype=np.uint64).tobytes()), contents)

    def _add_objects(self, prefix: str, rows: IntArray, objects: Sequence[dict[str, Any]]) -> None:
        holds_text = any(field.startswith(prefix) for field in self._text_fields)
        if holds_text or not (numbers := _packed_if_numbers(map(dict.values, objects))):
            for name, (own_rows, column) in _by_name(rows, objects).items():
                self._add_column(prefix, name, own_rows, column)
        elif all(map((names := list(objects[0])).__eq__, map(list, objects))):
            by_column = np.frombuffer(numbers).reshape(len(rows), -1).T.tobytes()
            self._add_numbers(prefix, names, rows, by_column)
        else:
            self.named.add(prefix, rows, int_array(map(len, objects)), numbers)
            self.names = reduce(iadd, objects, self.names)
            self.name_counts += int_array([1]) * (len(self.names) - len(self.name_counts))

    def _add_column(self, prefix: str, name: str, rows: IntArray, column: Sequence[Any]) -> None:
        path = prefix + name
        if path in self._text_fields:
            self._add_texts(rows, column)
            self.text_paths += [path] * (len(self.texts) - len(self.text_paths))
            return
        for kind, (own_rows, values) in _by_type(rows, column).items():
            if kind in _NUMBER_TYPES:
                self._add_numbers(prefix, [name], own_rows, _packed(values))
            elif kind is dict:
                self._add_objects(path + ".", own_rows, values)
            elif kind is list:
                self._add_arrays(prefix, name, own_rows, values)
            elif kind is str or kind is bool:
                self._add_strings(prefix, name, own_rows, values)
            elif issubclass(kind, Image):
                self.images += values
                self.image_rows += own_rows

    def _add_numbers(self, prefix: str, names: list[str], rows: IntArray, by_column: bytes) -> None:
        """Each of these rows has a number under each name."""
        self.named.add(prefix, rows * len(names), int_array([1]) * (len(rows) * len(names)), by_column)
        self.names += names
        self.name_counts += int_array([len(rows)]) * len(names)

    def _add_strings(self, prefix: str, name: str, rows: IntArray, values: Sequence[str | bool]) -> None:
        """An event keeps `$12.50` as it was written, so this is where it becomes a number."""
        numbers: dict[str | bool, float] = {}
        codes: dict[str | bool, int] = {}
        for value in (distinct := dict.fromkeys(values)):
            if (number := quantity(text := as_text(value), self._decimal)) is not None:
                numbers[value] = number
            elif (spelled := folded(text).strip()) and spelled not in MISSING:
                codes[value] = len(self.categories)
                self.categories.append(f"{prefix}{name}={spelled}")
        if numbers:
            own_rows, found = _looked_up(numbers, rows, values, has_all=len(numbers) == len(distinct))
            self._add_numbers(prefix, [name], own_rows, _packed(found))
        if codes:
            own_rows, found = _looked_up(codes, rows, values, has_all=len(codes) == len(distinct))
            self.category_rows += own_rows
            self.category_codes += int_array(found)

    def _add_arrays(self, prefix: str, name: str, rows: IntArray, arrays: Sequence[list[Any]]) -> None:
        """Numbers are told apart by their place. Anything else is a set, in which order means nothing."""
        parent = f"{prefix}{name}[]"
        if packed := _packed_if_numbers(iter(arrays)):
            self.placed.add(parent, rows, int_array(map(len, arrays)), packed)
            return
        members: list[tuple[str, int, Any]] = []
        for row, items in zip(rows, arrays, strict=True):
            if {*_NUMBER_TYPES, type(None)}.issuperset(map(type, items)):
                packed = _packed([0 if item is None else item for item in items])
                self.placed.add(parent, int_array([row]), int_array([len(items)]), packed)
                continue
            for place, item in enumerate(items):
                is_matrix_row = type(item) is list and _NUMBER_TYPES.issuperset(map(type, item))
                members.append((f"{name}[{place}]" if is_matrix_row else name, row, item))
        for member, (own_rows, column) in _gathered(members).items():
            self._add_column(prefix, member, own_rows, column)

    def _add_texts(self, rows: IntArray, column: Sequence[Any]) -> None:
        if {str}.issuperset(map(type, column)):
            self.texts += column
            self.text_rows += rows
            return
        for row, value in zip(rows, column, strict=True):
            if type(value) is dict or type(value) is list:
                items = list(value.values() if type(value) is dict else value)
                self._add_texts(int_array([row]) * len(items), items)
            elif isinstance(value, Image):
                self.images.append(value)
                self.image_rows.append(row)
            elif value is not None:
                self._add_texts(int_array([row]), [as_text(value)])


def _packed(numbers: Sequence[float]) -> bytes:
    """Twice as fast as numpy's own ways to read a list."""
    return struct.Struct(f"{len(numbers)}d").pack(*numbers)


def _packed_if_numbers(groups: Iterator[Iterable[Any]]) -> bytes | None:
    """Packing refuses every other type but true and false, so only a 0 or a 1 needs a second look."""
    if not _NUMBER_TYPES.issuperset(map(type, values := list(next(groups, ())))):
        return None
    values = reduce(iadd, groups, values)
    try:
        numbers = np.frombuffer(packed := _packed(values))
    except struct.error:
        return None
    in_doubt = np.flatnonzero((numbers == 0) | (numbers == 1))
    looked_at = map(values.__getitem__, in_doubt.tolist()) if _FEW * len(in_doubt) < len(values) else values
    return packed if _NUMBER_TYPES.issuperset(map(type, looked_at)) else None


def _looked_up(table: Mapping[Any, Any], rows: IntArray, values: Sequence[Any], *, has_all: bool) -> Column:
    """What the table holds for these values, leaving out those that it lacks."""
    if not has_all:
        are_held = list(map(table.__contains__, values))
        rows, values = int_array(compress(rows, are_held)), list(compress(values, are_held))
    return rows, list(map(table.__getitem__, values))


def _by_name(rows: IntArray, objects: Sequence[dict[str, Any]]) -> dict[str, Column]:
    if objects and sum(map(len, objects)) == len(objects) * len(objects[0]):
        with suppress(KeyError):  # without one, all have the same fields
            return {name: (rows, list(map(itemgetter(name), objects))) for name in objects[0]}
    pairs = zip(rows, objects, strict=True)
    return _gathered((name, row, value) for row, fields in pairs for name, value in fields.items())


def _by_type(rows: IntArray, column: Sequence[Any]) -> dict[type, Column]:
    if len(kinds := set(map(type, column))) == 1:
        return {kinds.pop(): (rows, column)}
    return _gathered(zip(map(type, column), rows, column, strict=True))


def _gathered(cells: Iterable[tuple[Key, int, Any]]) -> dict[Key, Column]:
    columns: dict[Key, tuple[IntArray, list[Any]]] = defaultdict(lambda: (int_array(), []))
    for key, row, value in cells:
        rows, values = columns[key]
        rows.append(row)
        values.append(value)
    return {**columns}
