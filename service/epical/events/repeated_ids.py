"""Tells an id field from one that only looks like it, such as a customer's number."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64

from epical.events.event import Message
from epical.events.parsing import BadEventError, parse_object
from epical.events.settings import InputSettings
from epical.events.table import Row
from oracle_adapters.field_paths import find

_MIN_REPLACED = 10
# A file is looked at this far, and further only if an id has come back for something else by then.
_PREVIEW_BYTES, _LONG_PREVIEW_BYTES = 2**20, 2**25


class RepeatedIds:
    """An edit keeps much of what its id last stood for. This counts the rows that keep less than half."""

    def __init__(
        self, settings: InputSettings, events: Iterable[dict[str, Any]], hidden: Collection[str] = ()
    ):
        self._settings, self._withheld = (
            settings,
            {settings.id, *settings.ignore, *settings.show_only, *hidden},
        )
        self.last: dict[str, dict[str, Any]] = {}
        self.rows = self.replaced = 0
        for fields in events:
            self.add(fields)

    def add(self, fields: dict[str, Any]) -> None:
        self.rows += 1
        if (given := find(fields, self._settings.id)) not in (None, ""):
            if earlier := self.last.get(str(given)):
                old, new = self._parts(earlier), self._parts(fields)
                self.replaced += len(old & new) < min(len(old), len(new)) / 2
            self.last[str(given)] = fields

    @property
    def are_no_ids(self) -> bool:
        return self.replaced >= _MIN_REPLACED and self.replaced > self.rows / 2

    def remarks(self) -> list[str]:
        remark = (
            f"{self.replaced:,} of the first {self.rows:,} rows repeat the {self._settings.id!r} of a quite "
            'different row, and so replace it. If each is an event, set input.id to another field or "".'
        )
        return [remark] if self.replaced else []

    def _parts(self, fields: dict[str, Any]) -> set[Any]:
        texts = [str(find(fields, name) or "") for name in self._settings.text]
        values = (orjson.dumps(pair) for pair in fields.items() if pair[0] not in self._withheld)
        return set(re.findall(r"\w+", " ".join(texts).casefold()) or values)


class Preview(NamedTuple):
    """What the beginning of a file shows. A pipe shows nothing."""

    digest: bytes = b""
    has_ids: bool | None = None
    problem: str | None = None
    """Set if most of the rows would replace one another."""


def preview(rows: Iterable[Row], settings: InputSettings, hidden: Collection[str]) -> Preview:
    repeats, digest, size = RepeatedIds(settings, (), hidden), xxh3_64(), 0
    for row in rows:
        if isinstance(row, Message):
            digest.update(row.payload)
            with suppress(BadEventError):
                repeats.add(parse_object(row.payload, settings)[0])
        size += len(row.payload if isinstance(row, Message) else row.original)
        if size > (_LONG_PREVIEW_BYTES if repeats.replaced else _PREVIEW_BYTES):
            break
    return Preview(digest.digest(), bool(repeats.last), repeats.remarks()[0] if repeats.are_no_ids else None)
