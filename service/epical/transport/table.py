"""The newest label of each event, as JSON Lines or CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import orjson

from epical.compact_json import pack
from epical.errors import EpicalError
from epical.label_space import key_of, keys, label_of
from epical.transport.label_cells import choices_in, joined, label_columns
from oracle_adapters import Form

_AFTER_LABEL = ("source", "revision", "confidence", "model_version", "oracle", "reason")

_PLAIN_ID = re.compile(rb'\n\{"id":"([^"\\]*+)"')
_FORMULA = re.compile(r"(?![+-][0-9]+\Z)\s*[=+@-]")


def newest(records: Iterable[tuple[bytes | None, bytes | None]]) -> list[bytes]:
    """The last value of each key, in the order in which the keys first came. A tombstone removes its key."""
    return [value for value in dict(records).values() if value is not None]


def keyed(json_lines: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each label record with its id, which is its first field. Only an id with an escape needs parsing."""
    lines, ids = json_lines.splitlines(), _PLAIN_ID.findall(b"\n" + json_lines)
    if len(ids) < len(lines):
        ids = [orjson.loads(line)["id"].encode() for line in lines]
    return zip(ids, lines, strict=True)


def renamed(record: bytes, names: Mapping[str, str]) -> bytes:
    fields = _parsed(record)
    if (key := key_of(fields.get("label"))) and (now := keys.renamed(key, names)) not in ("", key):
        return pack(fields | {"label": label_of(now)})
    return record


def as_csv(records: list[bytes], form: Form, *, with_event: bool) -> Iterator[bytes]:
    """Row by row. The byte order mark is what makes Excel read UTF-8."""
    others = [*_AFTER_LABEL, *["event"] * with_event]
    line = csv.writer(SimpleNamespace(write=str.encode)).writerow  # It returns what `write` does.
    yield "\ufeff".encode() + line(["id", *label_columns(form), *others])
    for record in map(_parsed, records):
        labels = map(joined, choices_in(record.get("label"), form))
        yield line(map(defused, [record.get("id"), *labels, *map(record.get, others)]))


def _parsed(record: bytes) -> dict[str, Any]:
    try:
        return dict(orjson.loads(record))
    except (ValueError, TypeError):
        raise EpicalError(
            f"the labels topic holds something that is no label record: {record[:80]!r}"
        ) from None


def defused(value: Any) -> Any:
    if isinstance(value, dict):
        return orjson.dumps(value).decode()
    # A spreadsheet would run it as a formula. The apostrophe keeps it text.
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
