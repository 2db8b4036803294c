"""Reads labels that the user already has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from xxhash import xxh3_64

from epical.compact_json import pack
from epical.engine.messages import KnownLabels
from epical.errors import UsageError
from epical.events.event import Event, Message, Rejection
from epical.events.files import read_messages
from epical.events.parsing import BadEventError, parse_object
from epical.events.table import OWN_PREFIX
from epical.features.reader import EventReader
from epical.runtime.answer_export import is_answer_record, with_room_for_record
from epical.task.schema import Task
from oracle_adapters.field_paths import as_text, find, remove
from oracle_adapters.spelling import LabelSpellings, is_blank

_UNNAMED = "\0row "


class WarmStart(NamedTuple):
    labels: KnownLabels
    digest: bytes
    """Kept in the state, so that a restart with the same file does not learn it twice."""


def read_warm_start(path: Path, field: str, task: Task, reader: EventReader) -> WarmStart:
    """Events with their label in `field`, which is kept from the learner. Rows without one are left out."""
    messages, labels, digest, spellings = [], [], xxh3_64(), LabelSpellings(task.labels)
    settings, rows = with_room_for_record(task.input), {}
    for row in read_messages(path, settings, [*task.hidden_fields, field]):
        if isinstance(row, Rejection):
            raise _bad_row(path, row.origin, row.detail)
        try:
            fields, _ = parse_object(row.payload, settings)
        except BadEventError as error:
            raise _bad_row(path, row.origin, error.detail) from None
        if (label := spellings.find(value := find(fields, field))) is None:
            if is_blank(value):
                continue
            labels_here = shorten(", ".join(task.labels), 200, placeholder=" ...")
            problem = f"{field!r} is {as_text(value)[:80]!r}, which is not one of the labels: {labels_here}"
            raise _bad_row(path, row.origin, problem)
        messages.append(_message(fields, field, row.origin))
        rows[messages[-1].origin] = row.origin
        labels.append(label)
        digest.update(messages[-1].payload + label.encode())
    if not messages:
        raise UsageError(f"{path}: no row has a label in {field!r}; name the field with --known-field")
    batch = reader.read(messages)
    for rejection in batch.rejections:
        raise _bad_row(path, rows[rejection.origin], rejection.detail)
    events = batch.events
    if task.input.id_from == "key":  # an exported answer is named by its key, whatever its id field holds
        events = [
            event if message.origin.startswith(_UNNAMED) else event._replace(id=message.origin)
            for event, message in zip(events, messages, strict=True)
        ]
    views = batch.views.renamed(_named(events))
    return WarmStart(KnownLabels(replace(batch, views=views), labels), digest.digest())


def _message(fields: dict[str, Any], field: str, row: str) -> Message:
    """The event alone: without its label, and without what `--output` or an export has added."""
    if is_answer_record(fields):
        return Message(pack(fields["event"]), fields["id"])
    remove(fields, field)
    own = {name: value for name, value in fields.items() if not name.startswith(OWN_PREFIX)}
    return Message(pack(own), _UNNAMED + row)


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
