"""Puts queries to the chain of oracles, and knows which are open, due or late."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import orjson

from epical.compact_json import pack
from epical.engine.answers.nearest import NearestAnswers
from epical.engine.counts import Counts, OracleCounts
from epical.engine.labels.publisher import Publisher
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.cases import Case, IssuedQuery, Purpose, QueryStatus
from epical.engine.store import capacity
from epical.events.event import Event
from epical.events.opinions import Opinions
from epical.features.reader import EventReader
from epical.label_space import label_of
from epical.parameters import TEACHING
from epical.task.schema import Task
from oracle_adapters import Answer, Decline, Label, PureOracle, Query
from oracle_adapters.field_paths import select

CHECK_PRIORITY = 2.0
"""Above every query for learning, which lies between 0 and 1."""

KINDS_OF_PEOPLE = ("human", "crowd", "label_studio")

_MAX_QUERIES_PER_CASE = 50
"""A shelved event may be probed for ever."""


class Router:
    def __init__(
        self,
        task: Task,
        reader: EventReader,
        book: Casebook,
        publisher: Publisher,
        counts: Counts,
        nearest: NearestAnswers,
    ):
        self.now = 0.0
        self.chain = {oracle.name: oracle for oracle in task.oracles}
        self.first, self.reference = task.oracles[0].name, task.reference_oracle.name
        self.simulated: dict[str, PureOracle] = {}
        self.open: dict[str, dict[int, Case]] = {name: {} for name in self.chain}
        """By oracle, in the order asked."""
        self.open_bytes = 0
        self._newest_query: Query | None = None
        """A simulated oracle often answers it at once, and it is costly to make."""
        self._known: dict[str, Label] = {}
        """By query id: the answers that were found in a `known_field`, until they are delivered."""
        self._opinions = {
            each.name: Opinions(task.form, task.renamed_labels, each.known_field)
            for each in task.oracles
            if each.known_field
        }
        self._task, self._reader, self._book = task, reader, book
        self._publisher, self._counts, self._nearest = publisher, counts, nearest
        for name in self.chain:
            counts.oracles.setdefault(name, OracleCounts())
        asked = (case for case in book.by_number.values() if case.open_query)
        for case in sorted(asked, key=lambda case: case.queries[-1].serial):
            self.open.setdefault(case.queries[-1].oracle, {})[case.number] = case
            self.open_bytes += case.size
        self._awaited = list(self.open.values())

    def build_simulated(
        self, seed: int, states: dict[str, dict[str, Any]], guidelines: Callable[[], Sequence[str]]
    ) -> None:
        task = self._task
        for settings in (oracle for oracle in task.oracles if oracle.pure):
            state = states.setdefault(settings.name, {})
            oracle = settings.build(task.oracle_context(seed, state, guidelines, lambda _: None))
            assert isinstance(oracle, PureOracle)
            self.simulated[settings.name] = oracle
            for case in self.open[settings.name].values():  # the delay may have been shortened
                query = case.queries[-1]
                query.due_event = min(query.due_event, self._counts.events + oracle.delay_events)
        self._awaited = [cases for name, cases in self.open.items() if name not in self.simulated]

    @property
    def open_count(self) -> int:
        return sum(map(len, self.open.values()))

    @property
    def capacity(self) -> int:
        """How many queries may be open, going by the size of those that are."""
        max_count, max_bytes = self._task.budget.max_open_queries, self._task.limits.store_bytes
        return capacity(self.open_count, self.open_bytes, max_count, max_bytes)

    @property
    def backlog(self) -> int:
        """Open queries that wait for someone, as a simulated oracle's do not."""
        return sum(map(len, self._awaited))

    @property
    def asked_of_reference(self) -> int:
        """The queries that it has answered, or still may."""
        counts = self._counts.oracles[self.reference]
        return counts.answers + counts.abstentions + len(self.open[self.reference])

    @property
    def open_at_others(self) -> int:
        """The open queries of all oracles but the reference."""
        return self.open_count - len(self.open[self.reference])

    def replies_at_once(self, query: IssuedQuery) -> bool:
        simulated = self.simulated.get(query.oracle)
        return query.id in self._known or (simulated is not None and not simulated.delay_events)

    def after(self, oracle: str) -> str | None:
        """The next in the chain. After an oracle that has left the task, the first."""
        names = list(self.chain)
        following = names[names.index(oracle) + 1 :] if oracle in self.chain else names
        return following[0] if following else None

    def ask(
        self, case: Case, purpose: Purpose, priority: float, oracle: str, avoid: str | None = None
    ) -> None:
        self.withdraw(case)
        serial = self._counts.next_serial()
        due_event = self._counts.events + (
            self.simulated[oracle].delay_events if oracle in self.simulated else 0
        )
        # The digest keeps ids apart in a back end that outlives the state.
        query_id = f"q{serial}-{case.digest % 2**32:08x}"
        query = IssuedQuery(query_id, serial, oracle, purpose, priority, self.now, due_event, avoid)
        if len(case.queries) >= _MAX_QUERIES_PER_CASE:
            self._forget_oldest(case)
        self._book.add_query(case, query)
        self.open[oracle][case.number] = case
        self.open_bytes += case.size
        self._counts.queries += 1
        self._counts.oracles[oracle].queries += 1
        opinions = self._opinions.get(oracle)
        if opinions and (label := opinions.label_in(orjson.loads(case.event.payload))) is not None:
            self._known[query_id] = label
        else:
            self._newest_query = self.open_query(case)
            self._publisher.effects.queries.append(self._newest_query)

    def set_status(self, case: Case, query: IssuedQuery, status: QueryStatus) -> None:
        if query.status is QueryStatus.OPEN:
            del self.open[query.oracle][case.number]
            self.open_bytes -= case.size
        query.status = status
        self._book.touch(case)

    def withdraw(self, case: Case) -> None:
        if query := case.open_query:
            self.set_status(case, query, QueryStatus.WITHDRAWN)
            self._counts.oracles[query.oracle].withdrawn += 1
            self.cancel(query)

    def cancel(self, query: IssuedQuery) -> None:
        """Tell the adapter to stop asking, and to drop the event's fields."""
        if query.oracle in self.chain:
            self._publisher.effects.withdrawn.append((query.oracle, query.id))

    def open_query(self, case: Case) -> Query:
        """As its oracle gets it."""
        query = case.queries[-1]
        oracle = self.chain[query.oracle]

        def shown(event: Event) -> dict[str, Any]:
            return select(self._reader.content(event), oracle.fields)

        count = oracle.example_count()
        nearest = ((shown(event), label_of(label)) for event, label in self._nearest.to(case.kept, 4 * count))
        examples = [
            *islice((each for each in nearest if len(pack(each[0])) <= TEACHING.example_bytes), count)
        ]
        about = query.id, case.event_id, query.oracle, shown(case.event)
        return Query(*about, query.priority, query.asked_at, query.avoid, tuple(examples[::-1]))

    def next_due_event(self) -> int | None:
        case = self._first_due()
        return case.queries[-1].due_event if case else None

    @property
    def has_known_answers(self) -> bool:
        return bool(self._known)

    def next_own_reply(self, *, all_now: bool = False) -> Answer | Decline | None:
        """From a `known_field` or a simulated oracle. Handle it before taking the next."""
        if self._known:
            return Answer(query_id := next(iter(self._known)), self._known.pop(query_id))
        if not (
            (case := self._first_due()) and (all_now or case.queries[-1].due_event <= self._counts.events)
        ):
            return None
        query, self._newest_query = self._newest_query, None
        if not query or query.id != case.queries[-1].id:
            query = self.open_query(case)
        return self.simulated[query.oracle].answer(query, orjson.loads(case.event.payload))

    def show(self, cases: Sequence[Case]) -> None:
        for oracle in self.simulated.values():
            oracle.show([orjson.loads(case.event.payload) for case in cases])

    def overdue(self) -> list[Case]:
        """Those past their oracle's time-out, and those whose oracle has left the task."""
        late: list[Case] = []
        for name, cases in self.open.items():
            patience = self.chain[name].timeout_seconds if name in self.chain else float("-inf")
            if patience is None or name in self.simulated:
                continue
            for case in cases.values():
                if self.now - case.queries[-1].asked_at < patience:
                    break
                late.append(case)
        return late

    def _forget_oldest(self, case: Case) -> None:
        in_force = case.answer.query_id if case.answer else None
        oldest = next(query for query in case.queries if query.id != in_force)
        self._book.remove_query(case, oldest)
        self.cancel(oldest)

    def _first_due(self) -> Case | None:
        first = None
        for name in self.simulated:
            if cases := self.open[name]:
                case = next(iter(cases.values()))
                if not first or case.queries[-1].due_event < first.queries[-1].due_event:
                    first = case
        return first
