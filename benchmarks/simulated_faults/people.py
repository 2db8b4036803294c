"""The oracles and the lead. They are slow, slip, change their minds, and send again what was not saved."""

from collections import Counter
from collections.abc import Iterable, Mapping
from random import Random

from benchmarks.simulated_faults.asking import Asking
from benchmarks.simulated_faults.ledger import Content, Ledger, Row, content_of, require
from epical.engine.engine import Engine
from epical.engine.messages import Correction, GroupDecision, Input, RelabelRequest, Reversal
from epical.runtime.inbox import Submission
from oracle_adapters import Answer, Decline, Query, Reply, Retraction

_MAX_ANSWERS_A_STEP = 16
_MAX_LATE_STEPS = 50
_SLIPS = {"crowd": 0.1, "human": 0.01}


class People:
    def __init__(
        self, random: Random, asking: Asking, labels: list[str], undecided_group: str, tally: Counter[str]
    ):
        self.desk: dict[str, Query] = {}
        """The queries that the running service has handed over."""
        self.names = {label: label for label in labels}
        """The present name of each label, by its first."""
        self.rulings: dict[str, str | None] = {undecided_group: None}
        """The groups whose label is not their events' `truth`."""
        self.decision_ids: list[str] = []
        self._random, self._undecided_group, self._tally = random, undecided_group, tally
        self.asking = asking
        self._rows: dict[Content, Row] = {}
        self._step = self._away_until = 0
        self._taken: set[str] = set()
        self._on_the_way: list[tuple[int, Input]] = []
        self._sent: list[Submission] = []
        self._saved: list[Answer] = []

    @property
    def are_idle(self) -> bool:
        return not (self._on_the_way or self._sent or self.desk.keys() - self._taken)

    def get_to_know(self, rows: Iterable[Row]) -> None:
        self._rows |= {content_of(row): row for row in rows}

    def work(self, *, is_erratic: bool) -> None:
        random = self._random
        if is_erratic and random.random() < 0.01:
            self._away_until = self._step + _MAX_LATE_STEPS
        if is_erratic and self._step < self._away_until:
            return
        waiting = [query for query in self.desk.values() if query.id not in self._taken]
        count = random.randrange(_MAX_ANSWERS_A_STEP) if is_erratic else 2 * _MAX_ANSWERS_A_STEP
        for query in sorted(waiting, key=lambda query: -query.priority)[:count]:
            self._taken.add(query.id)
            is_late = is_erratic and random.random() < 0.06
            self._tally["replies sent late"] += is_late
            self._send(self._reply(query, is_erratic), random.randrange(_MAX_LATE_STEPS) if is_late else 0)

    def meddle(self, engine: Engine, event_ids: list[str]) -> None:
        """Like the page, it reads the shelf from the core."""
        random, labels = self._random, list(map(self.asking.label, self.names.values()))
        if self._saved:
            answer = random.choice(self._saved[-random.choice([10, 1000]) :])
            self._perhaps(0.3, "replies sent twice", answer)
            self._perhaps(0.12, "answers undone", Retraction(random.choice(self._saved[-30:]).query_id))
            self._perhaps(0.04, "answers changed", Answer(answer.query_id, random.choice([*labels, None])))
        if event_ids:
            self._perhaps(
                0.1, "corrections", Correction(random.choice(event_ids), random.choice(labels), "lead")
            )
        if self.decision_ids:
            self._perhaps(0.025, "reversals", Reversal(random.choice(self.decision_ids[-3:]), "lead"))
        shelved = [case.event_id for case in engine.book.shelf.values()]
        decision_id = f"d{len(self.decision_ids)}"
        decision = GroupDecision(decision_id, tuple(shelved[-15:]), labels[0], "", "lead")
        if shelved and self._perhaps(0.04, "decisions", decision):
            self.decision_ids.append(decision_id)
        self._perhaps(0.01, "passes requested", RelabelRequest(since=0.0))
        redefined = self.asking.flat(random.choice(list(self.names.values())))
        self._perhaps(0.004, "labels redefined", RelabelRequest(redefined=(redefined,)))
        if random.random() < 0.003:  # an epiphany
            self.rulings[self._undecided_group] = next(iter(self.names))

    def submissions(self, ledger: Ledger) -> list[Submission]:
        """Those that were not acknowledged go first, and in the same order."""
        self._step += 1
        again: list[Input] = []
        for sent in self._sent:
            require(sent.durable.done(), f"{sent.inputs} was neither acknowledged nor turned down")
            if sent.durable.exception():
                again += sent.inputs
                continue
            [given] = sent.inputs
            ledger.check_acknowledged(given)
            if isinstance(given, Answer) and not sent.refusals:
                self._saved.append(given)
        self._tally["inputs sent again after a crash"] += len(again)
        due = [given for step, given in self._on_the_way if step < self._step]
        self._on_the_way = [entry for entry in self._on_the_way if entry[0] >= self._step]
        self._sent = [Submission([given], {}) for given in again + due]
        return list(self._sent)

    def hand_over(self, queries: Iterable[Query], withdrawn: Iterable[str]) -> None:
        self.desk |= {query.id: query for query in queries}
        for query_id in withdrawn:
            self.desk.pop(query_id, None)

    def _reply(self, query: Query, is_erratic: bool) -> Reply:
        random, row = self._random, self._row_of(query.fields)
        label = self.rulings.get(row["group"], row["truth"])
        if is_erratic and random.random() < 0.02:
            return Decline(query.id, "busy")
        if is_erratic and random.random() < _SLIPS[query.oracle]:
            label = random.choice([*self.names, None])
        return Answer(
            query.id, label and self.asking.label(self.names[label], row), random.choice(["ann", "bob"])
        )

    def _row_of(self, fields: Mapping[str, object]) -> Row:
        return self._rows[content_of(fields)]

    def _perhaps(self, probability: float, what: str, given: Input) -> bool:
        if happens := self._random.random() < probability:
            self._tally[what] += 1
            self._send(given, 0)
        return happens

    def _send(self, given: Input, delay_steps: int) -> None:
        self._on_the_way.append((self._step + delay_steps, given))
