"""A case as it is stored: a line of JSON, and then its event as it came."""

from base64 import b64decode

import numpy as np

from epical.control.audits import Audit
from epical.control.trust import Vote
from epical.engine.controller import Prediction
from epical.engine.messages import Moment
from epical.engine.queries.cases import Case, IssuedQuery, Stage
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.features.views import KeptEvent
from epical.state import schemas
from epical.state.codec import build, encode


def encode_case(case: Case) -> bytes:
    return encode(schemas.Case, case) + b"\n" + case.event.payload


def header_of(record: bytes) -> schemas.Case:
    return schemas.Case.model_validate_json(record[: record.index(b"\n")])


def decode_event(header: schemas.Case, record: bytes, reader: EventReader) -> KeptEvent:
    kept = reader.keep(Event(header.event_id, record.partition(b"\n")[2], header.digest))
    if header.embedding and reader.embed:
        kept.keep_rows({reader.embed: np.frombuffer(b64decode(header.embedding), "<f4")[None]})
    return kept


def decode_case(header: schemas.Case, slot: int, kept: KeptEvent) -> Case:
    """Without its answer, which is in the log."""
    fields = header.model_dump(exclude={"event_id", "digest"})
    return Case(
        kept=kept,
        slot=slot,
        stage=Stage(fields.pop("stage")),
        queries=build(list[IssuedQuery], fields.pop("queries")),
        audits=build(list[Audit], fields.pop("audits")),
        votes=build(list[Vote], fields.pop("votes")),
        prediction=Prediction(**prediction) if (prediction := fields.pop("prediction")) else None,
        came=Moment(*fields.pop("came")),
        has_stored_embedding=bool(fields.pop("embedding")),
        **fields,
    )
