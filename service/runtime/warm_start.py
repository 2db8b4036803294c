"""Reads labels that the user already has."""

from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from xxhash import xxh3_64

from oracle_adapters.field_paths import as_text, find, remove
from service.compact_json import pack
from service.engine.messages import KnownLabels
from service.errors import UsageError
from service.events.event import Message, Rejection
from service.events.files import read_messages
from service.events.parsing import BadEventError, parse_object
from service.features.reader import EventReader
from service.task.schema import Task


class WarmStart(NamedTuple):
    labels: KnownLabels
    digest: bytes
    """Kept in the state, so that a restart with the same file does not learn it twice."""


def read_warm_start(path: Path, field: str, task: Task, reader: EventReader) -> WarmStart:
    """Events with their label in `field`, which is kept from the learner. Rows without one are left out."""
    messages, labels, digest = [], [], xxh3_64()
    for row in read_messages(path, task.input, [*task.hidden_fields, field]):
        if isinstance(row, Rejection):
            raise _bad_row(path, row.origin, row.detail)
        try:
            fields, _ = parse_object(row.payload, task.input)
        except BadEventError as error:
            raise _bad_row(path, row.origin, error.detail) from None
        if (value := find(fields, field)) is None or not (text := as_text(value)).strip():
            continue
        if (label := text if text in task.labels else text.strip()) not in task.labels:
            labels_here = shorten(", ".join(task.labels), 200, placeholder=" ...")
            problem = f"{field!r} is {label[:80]!r}, which is not one of the labels: {labels_here}"
            raise _bad_row(path, row.origin, problem)
        fields.pop(field, None)
        remove(fields, field)
        # The prefix keeps a row without an id apart from the input's row of the same number.
        messages.append(Message(pack(fields), f"known-{row.origin}"))
        labels.append(label)
        digest.update(messages[-1].payload + label.encode())
    if not messages:
        raise UsageError(f"{path}: no row has a label in {field!r}; name the field with --known-field")
    batch = reader.read(messages)
    for rejection in batch.rejections:
        raise _bad_row(path, rejection.origin.removeprefix("known-"), rejection.detail)
    return WarmStart(KnownLabels(batch, labels), digest.digest())


def _bad_row(path: Path, row: str, problem: str) -> UsageError:
    return UsageError(f"{path}, row {row}: {problem}")
