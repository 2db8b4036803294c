"""Reads the past for one pass: the label records, then the events to find each id's last content, and then
the events again, for the core."""

from collections.abc import Iterator
from itertools import repeat
from types import NoneType
from typing import get_args

import numpy as np
import orjson

from epical.engine.agenda import Pass
from epical.engine.engine import Engine
from epical.engine.messages import CurrentRecord, PassEnds, Places, Reread, Source
from epical.transport.label_index import LabelIndex, Span
from epical.transport.past import Past, Size
from oracle_adapters import Form

_SOURCES = get_args(Source)


def sweep(
    running: Pass, engine: Engine, past: Past, index: LabelIndex, size: Size
) -> Iterator[Reread | PassEnds | None]:
    """Each item takes little time. None stands for work that the core need not hear of."""
    if not past.has_records:
        yield PassEnds(engine.relabeller.count_concerned(running))
        return
    concerns = engine.relabeller.selection.concerns
    for lines in past.records(running.since, size):
        records = dict(filter(None, map(_parsed, lines, repeat(engine.task.form))))
        index.add_records(
            {key: each if each and concerns(running, each) else None for key, each in records.items()}
        )
        yield None
    if not index.close_records():
        yield PassEnds(0)
        return

    start = past.starts(running.since)
    resume: Places = start | running.done
    spans = (start, resume, Span.DONE), (resume, running.end, Span.DUE), (running.end, None, Span.LATER)
    for first, last, span in spans:
        for part, _, batches in past.events(first, last, size):
            for batch in batches:
                index.place(batch.events, part, span, is_contested=past.may_be_outdated(part))
            yield None

    for part, reached, batches in past.events(resume, running.end, size):
        for batch in batches:
            due, contested = index.take(batch.events)
            if due:
                views = batch.views if len(due) == len(batch.events) else batch.views[np.array(list(due))]
                yield Reread(views, list(due.values()), contested, {part: reached})
        yield None

    # An id with no place may be an older event that was revised since, and so is outside the range.
    missed, is_whole = 0, not (start and running.since.at)
    for ids in index.left_over(with_unplaced=is_whole or past.has_lost(start)):
        missed += len(ids) - len(engine.relabeller.revisit.kept_ids(ids))
        yield None
    yield PassEnds(missed)


def _parsed(line: bytes | str, form: Form) -> tuple[str, CurrentRecord | None] | None:
    """Others can write to the labels topic too. An id whose last record is one of theirs is left alone."""
    if isinstance(line, str):
        return line, None
    try:
        fields = orjson.loads(line)
        event_id = str(fields["id"])
    except (ValueError, TypeError, LookupError):
        return None
    if not (fields.get("label") is None or form.has_shape_of(fields["label"])):
        return event_id, None
    record = CurrentRecord.of(fields)
    is_ours = (
        record.source in _SOURCES
        and isinstance(record.confidence, (float, NoneType))
        and isinstance(record.revision, int)
        and isinstance(record.model_version, int)
    )
    return event_id, record if is_ours else None
