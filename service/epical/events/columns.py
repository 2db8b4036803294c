"""Many named tuples, kept as one list for each field."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from operator import iadd
from typing import Any, Self, TypeVar, overload

Row = TypeVar("Row", bound=tuple[Any, ...])


class Columns(Sequence[Row]):
    """Reads like a list of rows. Whole-list steps use `fields` instead, and then no row is ever made."""

    __slots__ = ("_kind", "fields")

    def __init__(self, kind: type[Row], *fields: Sequence[Any]):
        self._kind = kind
        self.fields = fields

    @classmethod
    def of(cls, kind: type[Row], rows: Sequence[Row]) -> "Columns[Row]":
        if isinstance(rows, Columns):
            return rows
        return cls(kind, *(zip(*rows, strict=True) if rows else [() for _ in kind.__annotations__]))

    def followed_by(self, others: Sequence[Self]) -> "Columns[Row]":
        pieces_by_field = zip(self.fields, *(each.fields for each in others), strict=True)
        return Columns(self._kind, *map(concatenated, pieces_by_field))

    def __len__(self) -> int:
        return len(self.fields[0])

    @overload
    def __getitem__(self, at: int) -> Row: ...

    @overload
    def __getitem__(self, at: slice) -> "Columns[Row]": ...

    def __getitem__(self, at: int | slice) -> "Row | Columns[Row]":
        taken = [field[at] for field in self.fields]
        return Columns(self._kind, *taken) if isinstance(at, slice) else tuple.__new__(self._kind, taken)

    def __iter__(self) -> Iterator[Row]:
        return map(partial(tuple.__new__, self._kind), zip(*self.fields, strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def joined(parts: Sequence[Sequence[Row]]) -> Sequence[Row]:
    """End to end, and still in columns if every part is."""
    columnar = [part for part in parts if isinstance(part, Columns)]
    if not parts or len(columnar) < len(parts):
        return list(chain.from_iterable(parts))
    return columnar[0].followed_by(columnar[1:])


def concatenated(pieces: Iterable[Sequence[Any]]) -> list[Any]:
    return reduce(iadd, pieces, [])
