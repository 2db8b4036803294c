"""Tells whether a field holds tags, and takes its cells apart."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from epical.events.annotations import Annotation
from oracle_adapters import Question
from oracle_adapters.spelling import LabelSpellings, listed, written

TAG_NAMES = ("tags", "labels")


def separator(said: Sequence[Annotation], labels: Sequence[str], *, is_sure: bool) -> str | None:
    """What stands between the tags of a cell. None if these are single labels, unless the user `is_sure`."""
    values = [value for each in said for vote in each.votes for value in vote]
    lists = [items for items in map(listed, values) if items is not None]
    find = LabelSpellings(labels).find
    cells = {
        value for value in values if isinstance(value, str) and listed(value) is None and not find(value)
    }
    mark = next((each for each in ";|," if any(each in cell for cell in cells)), ";")
    if is_sure or any(each.has_several for each in said):
        return ";" if lists else mark
    # A list that repeats a value, such as [0, 1, 0], is a vector.
    if any(len(items) > 1 for items in lists) and all(len({*items}) == len(items) for items in lists):
        return ";"
    if labels:
        read = Question("", "", tuple(labels), multiple=True).parse
        return mark if any(len(read(cell) or ()) > 1 for cell in cells) else None
    # One label may have a semicolon in its name, but its halves would not come again in other cells.
    counts = Counter(tag for cell in cells for tag in {*tags_in(cell, ";")})
    return (
        ";" if any(counts[tag] > 1 for cell in cells if ";" in cell for tag in tags_in(cell, ";")) else None
    )


def tags_in(value: Any, separator: str) -> list[str]:
    """
    >>> tags_in("corn;  wheat;", ";"), tags_in(["a, b"], ","), tags_in(None, ";")
    (['corn', 'wheat'], ['a, b'], [])
    """
    items = listed(value)
    return list(
        filter(None, map(str.strip, (written(value) or "").split(separator) if items is None else items))
    )
