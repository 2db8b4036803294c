"""A memory of finished work that cannot grow without bound."""

from collections import OrderedDict
from typing import TypeVar

Value = TypeVar("Value")
REMEMBERED = 10_000


class Recent(OrderedDict[str, Value]):
    """Forgets its oldest key beyond REMEMBERED."""

    def __setitem__(self, key: str, value: Value) -> None:
        super().__setitem__(key, value)
        if len(self) > REMEMBERED:
            self.popitem(last=False)
