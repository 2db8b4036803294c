"""A label as one string, so that equal labels have equal keys. A single label's key is its name.

>>> key = key_of({"urgency": "high", "topic": ["fees", "cards"]})
>>> label_of(key), names_in(key)
({'topic': ['cards', 'fees'], 'urgency': 'high'}, ['topic/cards', 'topic/fees', 'urgency/high'])
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import overload

import orjson

from oracle_adapters.questions import Choice, Label, as_list

COMPOUND = "\x1e"
"""It begins the key of tags or questions, and JSON follows. No name may begin with it."""


@overload
def key_of(label: Label) -> str: ...
@overload
def key_of(label: None) -> None: ...
def key_of(label: Label | None) -> str | None:
    if label is None or isinstance(label, str):
        return label
    ordered = (
        {name: _ordered(each) for name, each in label.items()} if isinstance(label, dict) else _ordered(label)
    )
    return COMPOUND + orjson.dumps(ordered, option=orjson.OPT_SORT_KEYS).decode()


@overload
def label_of(key: str) -> Label: ...
@overload
def label_of(key: None) -> None: ...
def label_of(key: str | None) -> Label | None:
    label: Label | None = orjson.loads(key[1:]) if key and key[0] == COMPOUND else key
    return label


@lru_cache(maxsize=4096)
def names_in(key: str) -> list[str]:
    """Its flat names."""
    return [prefix + name for prefix, choice in _by_prefix(label_of(key)) for name in as_list(choice)]


def renamed(key: str, renames: Mapping[str, str]) -> str:
    """`renames` lead between flat names, or to "" for a dropped one. A dropped tag just leaves its list.

    The key is empty if some question is left with no answer.

    >>> renames = {"fees": "cards", "spam": ""}
    >>> label_of(renamed(key_of(["cards", "fees", "spam"]), renames)), renamed("spam", renames)
    (['cards'], '')
    """
    if renames.keys().isdisjoint(names_in(key)):
        return key
    choices: dict[str, Choice] = {}
    for prefix, choice in _by_prefix(label_of(key)):
        flat = (renames.get(prefix + name, prefix + name) for name in as_list(choice))
        names = [name.removeprefix(prefix) for name in flat if name]
        if isinstance(choice, str) and not names:
            return ""
        choices[prefix[:-1]] = names[0] if isinstance(choice, str) else names
    return key_of(choices.get("", choices))


def _by_prefix(label: Label) -> list[tuple[str, Choice]]:
    return [(f"{name}/", each) for name, each in label.items()] if isinstance(label, dict) else [("", label)]


def _ordered(choice: Choice) -> Choice:
    return choice if isinstance(choice, str) else sorted(set(choice))
