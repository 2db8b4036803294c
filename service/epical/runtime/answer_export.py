"""An entry of the answer log as it is exported, and as `--known` takes it back."""

from datetime import UTC, datetime
from typing import Any

import orjson

from epical.engine.answers.log import LogEntry
from epical.events.event import Event
from epical.events.settings import InputSettings
from epical.label_space import label_of

_WRAPPER_BYTES = 2**16


def answer_record(entry: LogEntry, event: Event) -> dict[str, Any]:
    return {
        "id": entry.event_id,
        "label": label_of(entry.label),
        "oracle": entry.oracle,
        "by": entry.by,
        "answered_at": datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="seconds")
        if entry.at
        else None,
        "event": orjson.loads(event.payload),
    }


def with_room_for_record(settings: InputSettings) -> InputSettings:
    """A record is larger and deeper than its event, and a table escapes the event's quotation marks."""
    return settings.model_copy(
        update={"max_bytes": 2 * settings.max_bytes + _WRAPPER_BYTES, "max_depth": settings.max_depth + 1}
    )
