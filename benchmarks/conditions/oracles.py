"""Those who take time to answer: people at the desk, and a language model's server."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import httpx

from benchmarks.conditions.trial import Trial
from benchmarks.stand_ins import ThreadlessWorker
from oracle_adapters import Oracle, Query, Reply
from oracle_adapters.desk import Desk, Empty, Item

TEAM = {"kind": "human", "lease_seconds": 1e9}
"""Leases run on the real clock, so none may lapse."""
LANGUAGE_MODEL = {"kind": "llm", "base_url": "http://recorded.invalid/v1", "model": "recorded"}

PEOPLE = 5
MEDIAN_ANSWER_SECONDS, ANSWER_SPREAD = 5.0, 0.5
HELD_ITEMS = 3
"""As many as the labelling page holds."""
RESPONSE_SECONDS = 2.0


def another_label(label: str, labels: Sequence[str], random: Random) -> str:
    return random.choice([other for other in labels if other != label])


class SteppedWorker(ThreadlessWorker):
    """Calls a real adapter as its thread would. A poll that brings replies takes `RESPONSE_SECONDS`."""

    def __init__(self, adapter: Oracle, commit: Callable[[Sequence[Reply]], None]):
        self.adapter, self._commit = adapter, commit
        self.event_ids: dict[str, str] = {}
        """By query id."""
        self._handed_over: list[tuple[list[Query], list[str], Mapping[str, float]]] = []
        self._replies: Sequence[Reply] = ()
        self._busy_until = 0.0

    def hand_over(self, queries: list[Query], withdrawn: list[str], priorities: Mapping[str, float]) -> None:
        self.event_ids.update((query.id, query.event_id) for query in queries)
        self._handed_over.append((queries, withdrawn, priorities))

    def step(self, now: float) -> None:
        if now < self._busy_until:
            return
        if self._replies:
            self._commit(self._replies)
            self._replies = ()
            return  # The real thread waits for that commit, and hears what it brings.
        for queries, withdrawn, priorities in self._handed_over:
            self.adapter.submit(queries)
            self.adapter.withdraw(withdrawn)
            if priorities:
                self.adapter.reorder(priorities)
        self._handed_over.clear()
        self._replies = self.adapter.poll()
        if self._replies:
            self._busy_until = now + RESPONSE_SECONDS

    def join(self, *_: float) -> None:
        self.adapter.close()


@dataclass(slots=True)
class _Person:
    name: str
    shown: Item | None = None
    ready_at: float = 0.0


class Team:
    """Each person answers what is on their screen, even if it has been withdrawn since it was dealt."""

    def __init__(self, trial: Trial, desk: Desk, event_ids: Mapping[str, str]):
        self._trial, self._desk, self._event_ids = trial, desk, event_ids
        self._truth = {row["id"]: row["truth"] for row in trial.rows}
        self._random = Random(f"team {trial.seed}")
        self._people = [_Person(f"person-{number}") for number in range(PEOPLE)]
        self._seconds = self._idle_seconds = 0.0

    @property
    def idle_share(self) -> float:
        """Of their time, that in which the desk had nothing for them."""
        return self._idle_seconds / self._seconds

    def step(self, now: float, elapsed: float) -> None:
        for person in self._people:
            self._seconds += elapsed
            if not person.shown:
                self._idle_seconds += elapsed
            elif now < person.ready_at:
                continue
            else:
                self._desk.answer(person.name, person.shown.id, self._label(person.shown))
            held = self._desk.lease(person.name, HELD_ITEMS)
            person.shown = None if isinstance(held, Empty) else held[0]
            if person.shown:
                person.ready_at = now + MEDIAN_ANSWER_SECONDS * self._random.lognormvariate(0, ANSWER_SPREAD)

    def _label(self, item: Item) -> str:
        truth = self._truth[self._event_ids[item.id]]
        slips = self._random.random() < self._trial.team_slips
        return another_label(truth, self._trial.labels, self._random) if slips else truth


def recorded_model(trial: Trial) -> httpx.MockTransport:
    """A chat endpoint that gives each text its recorded vote."""
    votes = {row["text"]: row for row in trial.rows if "vote" in row}

    def respond(request: httpx.Request) -> httpx.Response:
        row = votes[json.loads(json.loads(request.content)["messages"][-1]["content"])["text"]]
        stated = {"confidence": round(100 * float(row["sureness"]))} if "sureness" in row else {}
        message = {"content": json.dumps({"label": row["vote"], **stated})}
        return httpx.Response(200, json={"choices": [{"message": message, "finish_reason": "stop"}]})

    return httpx.MockTransport(respond)
