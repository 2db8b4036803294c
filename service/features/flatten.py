"""Sorts the values of many events into three flat kinds: texts, categories and numbers."""

from collections.abc import Collection, Iterable
from typing import Any

from xxhash import xxh32_intdigest

from oracle_adapters.field_paths import as_text
from service.features.words import folded

_NUMBER_TYPES = frozenset({int, float})


class _NameHashes(dict[str, int]):
    """Field names recur in every event, and looking one up is cheaper than hashing it."""

    MOST_NAMES = 2**16
    LONGEST_NAME = 128

    def __missing__(self, name: str) -> int:
        if len(self) >= self.MOST_NAMES:
            self.clear()
        hashed = xxh32_intdigest(name.encode())
        if len(name) <= self.LONGEST_NAME:
            self[name] = hashed
        return hashed


_hash_name = _NameHashes().__getitem__


class FlatEvents:
    """Columns that grow by one event at a time, so that numpy can do the rest for all events at once."""

    def __init__(self, text_fields: Collection[str]):
        self._text_fields = text_fields
        self.rows = 0
        self.texts: list[str] = []
        self.text_rows: list[int] = []
        self.categories: list[str] = []
        """Each is `field=value`."""
        self.category_rows: list[int] = []
        self.numbers: list[float] = []
        self.number_names: list[int] = []
        """The hash of each number's key, or its place in its array."""
        self.number_runs: list[int] = []
        """Three entries for each run of numbers with one parent: row, hash of the parent's path, length."""

    def add(self, fields: dict[str, Any]) -> None:
        self._add_fields("", fields)
        self.rows += 1

    def _add_fields(self, prefix: str, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            self._add_value(prefix, name, value)

    def _add_value(self, prefix: str, name: str, value: Any) -> None:
        path, kind = prefix + name, type(value)
        if path in self._text_fields:
            self._add_text(value)
        elif kind is float or kind is int:
            self.numbers.append(value)
            self.number_names.append(_hash_name(name))
            self.number_runs += (self.rows, _hash_name(prefix), 1)
        elif kind is dict:
            self._add_object(path + ".", value)
        elif kind is list:
            self._add_array(prefix, name, value)
        elif value is not None and (category := folded(value).strip() if kind is str else as_text(value)):
            self.categories.append(f"{path}={category}")
            self.category_rows.append(self.rows)

    def _add_object(self, prefix: str, fields: dict[str, Any]) -> None:
        holds_text = any(field.startswith(prefix) for field in self._text_fields)
        if not holds_text and _NUMBER_TYPES.issuperset(map(type, fields.values())):
            self._add_numbers(prefix, map(_hash_name, fields), fields.values())
        else:
            self._add_fields(prefix, fields)

    def _add_array(self, prefix: str, name: str, items: list[Any]) -> None:
        """Numbers are told apart by their place. Anything else is a set, in which order means nothing."""
        kinds = set(map(type, items))
        if kinds <= _NUMBER_TYPES:
            self._add_numbers(f"{prefix}{name}[]", range(len(items)), items)
        elif kinds <= {*_NUMBER_TYPES, type(None)}:
            self._add_array(prefix, name, [item or 0 for item in items])
        else:
            for place, item in enumerate(items):
                is_matrix_row = type(item) is list and _NUMBER_TYPES.issuperset(map(type, item))
                self._add_value(prefix, f"{name}[{place}]" if is_matrix_row else name, item)

    def _add_numbers(self, parent: str, names: Iterable[int], numbers: Collection[float]) -> None:
        self.numbers += numbers
        self.number_names += names
        self.number_runs += (self.rows, _hash_name(parent), len(numbers))

    def _add_text(self, value: Any) -> None:
        kind = type(value)
        if kind is str:
            self.texts.append(value)
            self.text_rows.append(self.rows)
        elif kind is dict or kind is list:
            for item in value.values() if kind is dict else value:
                self._add_text(item)
        elif value is not None:
            self._add_text(as_text(value))
