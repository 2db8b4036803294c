"""A random sample of each period's labels, with their events.

Each label gets a secret clock, which rings after a random time, and sooner if the label is doubtful. A proof
draws labels in the order in which their clocks ring, so it is enough to keep those that ring first.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from operator import attrgetter

import numpy as np
import orjson

from epical.arrays import Floats, Indices
from epical.control.proof import CLOCK_RATES
from epical.control.risk import BINS
from epical.engine.messages import Moment
from epical.engine.period_progress import Period
from epical.engine.scorer import ScoreColumns
from epical.engine.state import State
from epical.events.event import Event
from epical.label_space import number_array
from epical.parameters import PERIOD
from epical.state import schemas
from epical.state.codec import Changes, Stored, under
from epical.state.slots import Slots
from epical.task.schema import Task

_PREFIX = "sample/"


@dataclass(slots=True)
class Candidate:
    era: int
    clock: float
    rate: float
    label: int
    revision: int
    came: Moment
    event: Event
    slot: int


@dataclass(slots=True)
class _Sample:
    candidates: list[Candidate] = field(default_factory=list)
    """In the order of their clocks."""
    bytes: int = 0


def unit_clocks(draws: Floats) -> Floats:
    """From uniform draws: when clocks of rate 1 ring."""
    return np.asarray(-np.log1p(-draws))


class Reservoir:
    def __init__(self, task: Task, state: State, stored: Stored, now: Callable[[], Moment]):
        self._now = now
        self._state, self._periods, target = state, state.periods, task.learner.target
        self._max_count = (
            max(PERIOD.min_sample, ceil(PERIOD.sample_mistakes / target.strictest)) if target else 0
        )
        self._max_bytes = task.limits.store_bytes
        self._samples: dict[int, _Sample] = defaultdict(_Sample)
        self._by_id: dict[str, Candidate] = {}
        self._changed: dict[int, Candidate | None] = {}
        records = under(_PREFIX, stored)
        self._slots = Slots(np.array(list(records), np.intp))
        for slot, record in records.items():
            self._add(_unpacked(slot, record))

    def offer(self, events: Sequence[Event], labels: Indices, weights: Floats) -> None:
        """The labels of new events, with these reverting weights, join the open period."""
        if period := self._periods.open:
            clocks = unit_clocks(self._periods.random.take(len(labels)))
            self._take(period, events.__getitem__, labels, weights, clocks, 0, self._now())

    def offer_past(self, event: Event, label: int, weight: float, revision: int, model_version: int) -> None:
        """Only the version of the model that labelled it tells when the event came."""
        if period := self._periods.open:
            clocks, came = (
                unit_clocks(self._periods.random.take(1)),
                period.since._replace(model_version=model_version),
            )
            self._take(
                period, lambda _: event, number_array([label]), np.array([weight]), clocks, revision, came
            )

    def offer_scored(
        self, sent: list[tuple[float, Event] | None], scores: ScoreColumns, cutoff: float
    ) -> None:
        """A scorer has sent the unit clocks and the events of only those that may ring before its cutoff."""
        if period := self._periods.open:
            period.cutoff = min(period.cutoff, cutoff)
            self._trim(period)
            clocks = np.array([each[0] if each else np.inf for each in sent])
            events = {row: each[1] for row, each in enumerate(sent) if each}
            self._take(
                period, events.__getitem__, scores.labels, scores.reverting_weights, clocks, 0, self._now()
            )

    def size(self, period: Period) -> int:
        return len(self._samples[period.era].candidates)

    def peek(self, period: Period, count: int) -> list[Candidate]:
        """Only for a period that will get new clocks."""
        return self._samples[period.era].candidates[:count]

    def draw(self, period: Period) -> Candidate:
        self._forget(first := self._samples[period.era].candidates.pop(0))
        return first

    def discard(self, event_ids: Iterable[str], is_remembered: Callable[[str], object]) -> None:
        """Their labels leave. The event table goes on counting one whose id it has forgotten."""
        for event_id in sorted(self._by_id.keys() & event_ids):
            candidate = self._by_id[event_id]
            for period in () if is_remembered(event_id) else (self._periods.open, self._periods.closed):
                if period and period.era == candidate.era:
                    period.note_departure(candidate.rate)
            candidates = self._samples[candidate.era].candidates
            del candidates[bisect_left(candidates, _order(candidate), key=_order)]
            self._forget(candidate)

    def revise(self, event_id: str, revision: int) -> None:
        """The same label has a newer record."""
        if candidate := self._by_id.get(event_id):
            candidate.revision, self._changed[candidate.slot] = revision, candidate

    def renumber(self, renumbered: Callable[[int], int]) -> None:
        for candidate in self._by_id.values():
            candidate.label, self._changed[candidate.slot] = renumbered(candidate.label), candidate

    def prune(self) -> None:
        """Drop the samples of periods that have gone."""
        eras = {each.era for each in (self._periods.open, self._periods.closed) if each}
        for era in self._samples.keys() - eras:
            for candidate in self._samples[era].candidates:
                self._forget(candidate)
            del self._samples[era]

    def changes(self) -> Changes:
        changed, self._changed = self._changed, {}
        return {f"{_PREFIX}{slot}": _packed(each) if each else None for slot, each in sorted(changed.items())}

    def _take(
        self,
        period: Period,
        event_at: Callable[[int], Event],
        labels: Indices,
        weights: Floats,
        clocks: Floats,
        revision: int,
        last_came: Moment,
    ) -> None:
        risk = self._state.evidence.control.risk
        bins = risk.bins(weights)
        period.rows += np.bincount(bins, minlength=BINS)
        period.taught += len(bins) * self._state.counts.teaching_answers
        rates = CLOCK_RATES[bins]
        clocks = clocks / rates
        for row in np.flatnonzero(clocks < period.cutoff).tolist():
            if (clock := clocks.item(row)) < period.cutoff:
                came = last_came._replace(records=max(0, last_came.records - len(bins) + row))
                own = period.era, clock, rates.item(row), int(labels[row]), revision, came
                candidate = Candidate(*own, event_at(row), slot := self._slots.take())
                self._changed[slot] = candidate
                self._add(candidate)
                self._trim(period)

    def _trim(self, period: Period) -> None:
        sample = self._samples[period.era]
        while (kept := sample.candidates) and (
            len(kept) > self._max_count or sample.bytes > self._max_bytes or kept[-1].clock >= period.cutoff
        ):
            period.cutoff = min(period.cutoff, kept[-1].clock)
            self._forget(kept.pop())

    def _add(self, candidate: Candidate) -> None:
        sample = self._samples[candidate.era]
        insort(sample.candidates, candidate, key=_order)
        sample.bytes += len(candidate.event.payload)
        self._by_id[candidate.event.id] = candidate

    def _forget(self, candidate: Candidate) -> None:
        self._samples[candidate.era].bytes -= len(candidate.event.payload)
        del self._by_id[candidate.event.id]
        self._slots.free(candidate.slot)
        self._changed[candidate.slot] = None


_order = attrgetter("clock", "slot")
"""A scorer that has lost its state deals the same clocks again."""


def _packed(candidate: Candidate) -> bytes:
    """As `schemas.Candidate`."""
    event = candidate.event
    own = candidate.era, candidate.clock, candidate.rate, str(candidate.label), candidate.revision
    return orjson.dumps((*own, [*candidate.came], event.id, event.digest)) + b"\n" + event.payload


def _unpacked(slot: int, record: bytes) -> Candidate:
    line, _, payload = record.partition(b"\n")
    era, clock, rate, label, revision, came, event_id, digest = schemas.Candidate(*orjson.loads(line))
    return Candidate(
        era, clock, rate, int(label), revision, Moment(*came), Event(event_id, payload, digest), slot
    )
