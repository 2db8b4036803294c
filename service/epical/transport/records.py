"""The JSON that leaves the service, the same for files and topics."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from epical.engine.messages import ImputedRecords, Records
from epical.events.event import Rejection
from epical.label_space import label_of


def json_lines(records: Iterable[object]) -> bytes:
    """Each line is dropped once it is written, since orjson gives it 4 KB."""
    lines = BytesIO()
    lines.writelines(map(orjson.dumps, records, repeat(None), repeat(orjson.OPT_APPEND_NEWLINE)))
    return lines.getvalue()


def label_lines(records: Records) -> bytes:
    return b"".join(
        imputed_lines(part) if isinstance(part, ImputedRecords) else json_lines([part])
        for part in records.parts
    )


def imputed_lines(records: ImputedRecords) -> bytes:
    """The same bytes as `json_lines` gives, put together column by column."""
    if records.payloads or not records:
        return json_lines(records)
    middle = b',"label":%b,"source":"imputed","revision":0,"confidence":'
    middles = np.array([middle % orjson.dumps(label_of(key)) for key in records.keys], object)
    pieces = [b',"model_version":%d}\n{"id":' % records.model_version] * (4 * len(records))
    pieces[0::4] = _each_as_json(records.ids)
    pieces[1::4] = middles.take(records.labels).tolist()
    pieces[2::4] = orjson.dumps(records.confidences, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    pieces[0], pieces[-1] = b'{"id":' + pieces[0], pieces[-1].removesuffix(b'{"id":')
    return b"".join(pieces)


def _each_as_json(texts: Sequence[str]) -> list[bytes]:
    """In one call. Indenting puts each on a line of its own, and JSON has no line end inside a string."""
    return orjson.dumps(texts, option=orjson.OPT_INDENT_2)[4:-2].split(b",\n  ")


def rejection_record(rejection: Rejection, max_bytes: int | None = None) -> dict[str, Any]:
    record = rejection._asdict()
    original = record.pop("original")[:max_bytes]
    try:
        record["original"] = original.decode()
    except UnicodeDecodeError:
        record["original_base64"] = b64encode(original).decode()
    if len(original) < len(rejection.original):
        record["truncated"] = True
    return record
