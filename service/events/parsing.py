"""From a message's bytes to a JSON object with an id, or to the reason why it is none."""

import json
import math
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from oracle_adapters.field_paths import find
from service.events.columns import Columns
from service.events.event import Message, Rejection
from service.events.settings import InputSettings

_JSON_TYPES = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
_LARGEST_EXACT_FLOAT = 2**53


class BadEventError(Exception):
    def __init__(self, reason: str, detail: str):
        super().__init__(detail)
        self.reason = reason
        self.detail = detail

    def rejection(self, origin: str, original: bytes) -> Rejection:
        return Rejection(origin, self.reason, self.detail, original)


class Parsed(NamedTuple):
    """All but the rejections are columns, with a row for each accepted message."""

    messages: Sequence[Message]
    ids: list[str]
    payloads: list[bytes]
    objects: list[dict[str, Any]]
    rejections: list[Rejection]


def too_large(settings: InputSettings) -> BadEventError:
    return BadEventError("too_large", f"over {settings.max_bytes} bytes (input.max_bytes)")


def parse_messages(messages: Sequence[Message], settings: InputSettings) -> Parsed:
    """In whole-list steps while nothing is amiss, and otherwise one message at a time."""
    payloads, _ = Columns.of(Message, messages).fields
    objects = _objects_if_plain(payloads, settings)
    if objects and (ids := _ids_if_plain(objects, settings)):
        return Parsed(messages, ids, list(payloads), objects, [])
    accepted: list[Message] = []
    parsed = Parsed(accepted, [], [], [], [])
    for row, message in enumerate(messages):
        try:
            fields, payload = (
                (objects[row], payloads[row]) if objects else parse_object(payloads[row], settings)
            )
            parsed.ids.append(event_id(find(fields, settings.id), message.origin, settings))
        except BadEventError as error:
            parsed.rejections.append(error.rejection(message.origin, message.payload))
        else:
            accepted.append(message)
            parsed.payloads.append(payload)
            parsed.objects.append(fields)
    return parsed


def parse_object(payload: bytes, settings: InputSettings) -> tuple[dict[str, Any], bytes]:
    """The object, and its bytes as strict JSON."""
    if len(payload) > settings.max_bytes:
        raise too_large(settings)
    try:
        fields = orjson.loads(payload)
    except orjson.JSONDecodeError:
        return parse_object(_made_strict(payload, settings), settings)
    if type(fields) is not dict:
        found = _JSON_TYPES.get(type(fields), "a number")
        raise BadEventError("not_an_object", f"an event must be a JSON object, and this is {found}")
    # Counting brackets is far cheaper than walking, and clears nearly every event.
    if payload.count(b"{") + payload.count(b"[") > settings.max_depth < _depth(fields):
        raise _too_deep(settings)
    return fields, payload


def _objects_if_plain(payloads: Sequence[bytes], settings: InputSettings) -> list[dict[str, Any]] | None:
    """`parse_object` for many at once, or None if any of them may need mending or rejecting."""
    sizes = np.fromiter(map(len, payloads), np.intp, len(payloads))
    if sizes.max(initial=0) > settings.max_bytes:
        return None
    try:
        objects = list(map(orjson.loads, payloads))
    except orjson.JSONDecodeError:
        return None
    if set(map(type, objects)) != {dict}:
        return None
    characters = np.frombuffer(b"".join(payloads), np.uint8)
    brackets = np.flatnonzero((characters == ord("{")) | (characters == ord("[")))
    counts = np.diff(brackets.searchsorted(sizes.cumsum()), prepend=0)
    in_doubt = compress(objects, (counts > settings.max_depth).tolist())
    return objects if all(_depth(fields) <= settings.max_depth for fields in in_doubt) else None


def _ids_if_plain(objects: Sequence[dict[str, Any]], settings: InputSettings) -> list[str] | None:
    """`event_id` for many at once, or None unless each has a top-level string that will do."""
    ids: list[Any] = list(map(dict.get, objects, repeat(settings.id)))
    lengths = set(map(len, ids)) if set(map(type, ids)) == {str} else {0}
    return ids if min(lengths) > 0 and max(lengths) <= settings.max_id_length else None


def event_id(value: Any, origin: str, settings: InputSettings) -> str:
    if type(value) is str and 0 < len(value) <= settings.max_id_length:
        return value
    if value is None or value == "":
        return origin
    if type(value) is float and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
        value = int(value)
    if type(value) not in (str, int):
        raise BadEventError("bad_id", f"{settings.id!r} must be a string, or a whole number within 64 bits")
    text = str(value)
    if len(text) > settings.max_id_length:
        raise BadEventError(
            "bad_id", f"{settings.id!r} is over {settings.max_id_length} characters (input.max_id_length)"
        )
    return text


def _made_strict(payload: bytes, settings: InputSettings) -> bytes:
    """Mend what common producers write although JSON forbids it.

    A byte order mark is dropped, NaN and infinities become null, and half a surrogate pair becomes "?".
    """
    try:
        text = payload.decode("utf-8-sig")
        if not text.strip():
            raise BadEventError("empty", "the message is empty")
        value = json.loads(text, parse_constant=_finite, parse_float=_finite, parse_int=_whole)
        strict = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    except UnicodeDecodeError as error:
        raise BadEventError("bad_encoding", f"not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise BadEventError("bad_json", f"not JSON: {problem} at character {error.pos + 1}") from None
    except RecursionError:
        raise _too_deep(settings) from None
    if _depth(value) > settings.max_depth:
        raise _too_deep(settings)
    return strict


def _finite(literal: str) -> float | None:
    number = float(literal)
    return number if math.isfinite(number) else None


def _whole(literal: str) -> int | None:
    return None if _finite(literal) is None else int(literal)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if type(item) is dict or type(item) is list]:
        depth += 1
        level = [inner for item in level for inner in (item.values() if type(item) is dict else item)]
    return depth


def _too_deep(settings: InputSettings) -> BadEventError:
    return BadEventError("too_deep", f"nested over {settings.max_depth} levels deep (input.max_depth)")
