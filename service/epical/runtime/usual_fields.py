"""Notices that new rows lack a field which the model has learned from, or spell its values in another way.

A model takes such a field for a gap, and its labels get worse without any other sign.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import orjson

from epical.arrays import Indices
from epical.events.event import Event, Message
from epical.events.times import is_time
from epical.features.reader import EventReader
from epical.features.table import Kind, kinds
from oracle_adapters import map_images

FieldKind = Literal["numbers", "dates", "categories"]

SAMPLE_EVENTS = 20


def usual_fields(reader: EventReader, answered: Sequence[Event]) -> dict[str, FieldKind]:
    """Those that every one of the events has, with values of one kind. A few events show nothing."""
    if len(answered) < SAMPLE_EVENTS:
        return {}
    first, *others = (_kinds(reader, event) for event in answered)
    return {name: kind for name, kind in first.items() if all(each.get(name) == kind for each in others)}


def unusual(usual: Mapping[str, FieldKind], reader: EventReader, events: Sequence[Event]) -> Iterator[str]:
    """A sentence about each usual field that none of the first events has as the answers had it."""
    found = [_kinds(reader, event) for event in events[:SAMPLE_EVENTS]] if usual else []
    for name, kind in usual.items():
        given = {each.get(name) for each in found}
        if found and kind not in given:
            trouble = "it is missing or empty" if given == {None} else "it holds something else"
            yield f"The model has learned from {kind} in {name!r}. In the first rows {trouble}."


def _kinds(reader: EventReader, event: Event) -> dict[str, FieldKind]:
    """Features are hashed, so each field is read alone. One that gives no column, as a text, is left out."""
    content = map_images(reader.content(event), lambda _: None)
    batch = reader.read([Message(orjson.dumps({name: value}), "") for name, value in content.items()])
    if batch.rejections or not content:
        return {}
    columns = np.split(batch.views.table.indices, batch.views.table.indptr[1:-1])
    return {name: _kind(content[name], own) for name, own in zip(content, columns, strict=True) if len(own)}


def _kind(value: object, columns: Indices) -> FieldKind:
    if (kinds(columns) == Kind.CATEGORY).all():
        return "categories"
    return "dates" if isinstance(value, str) and is_time(value) else "numbers"
