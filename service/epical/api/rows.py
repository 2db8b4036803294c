"""From a data frame or dicts to the rows that a file would give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import narwhals

from epical.api.result import Rows
from epical.errors import UsageError
from epical.events.absent import absent_fields
from epical.events.event import Event, Message
from epical.events.settings import InputSettings
from epical.events.table import Row
from epical.events.values import as_message
from oracle_adapters import OracleSettings


def read(rows: Rows) -> list[Row]:
    try:
        frame = narwhals.from_native(cast(Any, rows), eager_only=True, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise UsageError(str(error)) from None
    dicts = frame.iter_rows(named=True) if isinstance(frame, narwhals.DataFrame) else rows
    if not isinstance(dicts, Iterable):
        raise _not_rows(f"this is a {type(rows).__name__}")
    messages = []
    for number, row in enumerate(dicts, 1):
        if not isinstance(row, Mapping):
            raise _not_rows(f"row {number} is a {type(row).__name__}")
        messages.append(as_message(row, str(number)))
    return messages


def require_named_fields(
    rows: list[Row], settings: InputSettings, oracles: Sequence[OracleSettings] = ()
) -> None:
    """A misspelt `text` would waste answers, and a misspelt `ignore` could give the label away."""
    events = [Event(row.origin, row.payload, 0) for row in rows if isinstance(row, Message)]
    if remarks := absent_fields(settings, events, oracles):
        raise UsageError("\n".join(remarks))


def _not_rows(found: str) -> UsageError:
    return UsageError(f"rows must be a data frame, an Arrow table or dicts, and {found}")
