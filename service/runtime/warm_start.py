"""Reads labels that the user already has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from xxhash import xxh3_64

from oracle_adapters.field_paths import as_text, find, remove
from oracle_adapters.spelling import LabelSpellings, is_blank
from service.compact_json import pack
from service.engine.messages import KnownLabels
from service.errors import UsageError
from service.events.event import Event, Message, Rejection
from service.events.files import read_messages
from service.events.parsing import BadEventError, parse_object
from service.features.reader import EventReader
from service.task.schema import Task

_UNNAMED = "\0row "


class WarmStart(NamedTuple):
    labels: KnownLabels
    digest: bytes
    """Kept in the state, so that a restart with the same file does not learn it twice."""


def read_warm_start(path: Path, field: str, task: Task, reader: EventReader) -> WarmStart:
    """Events with their label in `field`, which is kept from the learner. Rows without one are left out."""
    messages, labels, digest, spellings = [], [], xxh3_64(), LabelSpellings(task.labels)
    for row in read_messages(path, task.input, [*task.hidden_fields, field]):
        if isinstance(row, Rejection):
            raise _bad_row(path, row.origin, row.detail)
        try:
            fields, _ = parse_object(row.payload, task.input)
        except BadEventError as error:
            raise _bad_row(path, row.origin, error.detail) from None
        if (label := spellings.find(value := find(fields, field))) is None:
            if is_blank(value):
                continue
            labels_here = shorten(", ".join(task.labels), 200, placeholder=" ...")
            problem = f"{field!r} is {as_text(value)[:80]!r}, which is not one of the labels: {labels_here}"
            raise _bad_row(path, row.origin, problem)
        fields.pop(field, None)
        remove(fields, field)
        messages.append(Message(pack(fields), _UNNAMED + row.origin))
        labels.append(label)
        digest.update(messages[-1].payload + label.encode())
    if not messages:
        raise UsageError(f"{path}: no row has a label in {field!r}; name the field with --known-field")
    batch = reader.read(messages)
    for rejection in batch.rejections:
        raise _bad_row(path, rejection.origin.removeprefix(_UNNAMED), rejection.detail)
    return WarmStart(
        KnownLabels(replace(batch, views=batch.views.renamed(_named(batch.events))), labels), digest.digest()
    )


def _named(events: Sequence[Event]) -> list[Event]:
    """A row without an id is named by its content, which holds across files and as rows move."""
    copies: Counter[int] = Counter()
    named = []
    for event in events:
        if event.id.startswith(_UNNAMED):
            copies[event.digest] += 1
            event = event._replace(id=f"known-{event.digest:016x}-{copies[event.digest]}")
        named.append(event)
    return named


def _bad_row(path: Path, row: str, problem: str) -> UsageError:
    return UsageError(f"{path}, row {row}: {problem}")
