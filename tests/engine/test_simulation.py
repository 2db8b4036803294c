"""The core under seeded chaos: late, doubled and undone replies, edits, erasures, decisions and crashes."""

from collections import Counter
from random import Random

import pytest

from epical.engine.messages import Correction, Erasure, GroupDecision, Reversal
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.cases import MOVES, Stage
from oracle_adapters import Answer, Decline, Retraction
from tests.support.core import HUMAN, Driver, requests
from tests.support.periods import check_announced, check_periods

CHAIN = [HUMAN | {"name": "cheap", "timeout_seconds": 40}, HUMAN | {"name": "expert", "audits": True}]
TIGHT = {
    "limits": {"provisional": 30, "shelf": 25, "copies": 10, "replay": 50},
    "budget": {"max_open_queries": 40},
}


class World:
    """Makes each step's inputs from what has been put out so far."""

    def __init__(self, seed, driver):
        self.random, self.driver = Random(seed), driver
        self.events = requests(1500, seed)
        self.sent, self.replies, self.decisions = [], [], []

    def inputs(self):
        random, driver = self.random, self.driver
        fresh = [self.events.pop() for _ in range(random.randrange(12))]
        self.sent += fresh
        if not self.sent:
            return []
        old, other = random.choice(self.sent), random.choice(self.sent[-5:])
        odd = [old, other | {"id": old["id"]}, other | {"id": f"copy{len(self.sent)}"}]
        inputs = [driver.batch(fresh + [event for event in odd if random.random() < 0.3])]
        queries = driver.engine.open_queries()
        asked = random.sample(queries, min(len(queries), random.randrange(10))) + driver.queries[-30:][:1]
        self.replies += (replies := [self._reply(query) for query in asked])
        inputs += replies
        if self.replies and random.random() < 0.3:
            reply = random.choice(self.replies[-50:])
            inputs.append(random.choice([reply, Retraction(reply.query_id), Answer(reply.query_id, "other")]))
        if random.random() < 0.15:
            self.decisions.append(f"d{len(self.decisions)}")
            decision = GroupDecision(
                self.decisions[-1], tuple(driver.having("abstained")[-5:]), "money", "", "lead"
            )
            reversal = Reversal(random.choice(self.decisions[-4:]), "lead")
            erasures = [Erasure(old["id"]), Erasure(other["id"])]
            inputs.append(
                random.choice([decision, reversal, Correction(other["id"], "money", "lead"), *erasures])
            )
        random.shuffle(inputs)
        return inputs

    def _reply(self, query):
        luck = self.random.random()
        if luck < 0.05:
            return Decline(query.id, "busy")
        undecided = "cards" in query.fields["text"] and len(self.events) > 700
        return Answer(query.id, None if undecided or luck < 0.1 else self.driver.truth[query.event_id])


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(each, marks=pytest.mark.long) for each in (2, 3))])
def test_invariants_hold_and_crashes_change_nothing(seed, monkeypatch):
    """Between them, the seeds have both rules with both chains and with both limits."""
    monkeypatch.setattr("epical.engine.period_calendar.usual_draws", lambda _: 2)  # small periods close too
    learner = {"target_error": 0.1, "prove_after": 300} if seed % 3 else {"mellowness": 0.01}
    tables = {"learner": learner} | (TIGHT if seed % 2 else {})
    steady, crashing = (
        Driver(*CHAIN[seed % 4 // 2 :], seed=seed, model="auto" if seed == 1 else "linear", **tables)
        for _ in range(2)
    )
    world, labelled, undone = World(seed, steady), set(), 0
    for _ in range(130):
        steady.now = crashing.now = steady.now + 5
        inputs = world.inputs()
        effects = steady.step(*inputs)
        labelled |= {given.query_id for given in inputs if isinstance(given, Answer) and given.label}
        undone += sum(isinstance(given, Retraction) for given in inputs)
        if world.random.random() < 0.1:
            crashing.commit()
            crashing.engine.step(inputs, crashing.now)
            crashing.crash()
        assert crashing.step(*inputs) == effects
        for query in steady.engine.open_queries()[:1]:
            answer, before = Answer(query.id, steady.truth[query.event_id]), steady.engine.counts.answers
            for _ in range(2):
                assert crashing.step(answer) == steady.step(answer)
                assert steady.engine.counts.answers == before + 1
            labelled.add(query.id)

    status, revisions = steady.status, {}
    assert crashing.status == status
    for record in steady.records:
        if isinstance(record, Erasure):
            revisions.pop(record.event_id, None)
        else:
            assert record["revision"] == revisions.get(record["id"], -1) + 1
            revisions[record["id"]] = record["revision"]
    erased = {record.event_id for record in steady.records if isinstance(record, Erasure)}
    assert steady.truth.keys() - erased <= steady.current.keys()
    assert +Counter(status.current) == Counter(record["source"] for record in steady.current.values())
    assert sum(status.records.values()) + status.erasures == len(steady.records)
    assert status.queries == len({query.id for query in steady.queries}) == len(steady.queries)
    assert status.queries == sum(oracle.queries for oracle in status.oracles.values())
    assert status.sizes["open_queries"][0] == len(steady.engine.open_queries())
    assert 0 < status.answers <= len(labelled) + undone
    assert status.asked_events <= status.events
    for oracle in status.oracles.values():
        assert oracle.withdrawn >= 0
    assert sum(label.answers for label in status.labels.values()) == len(steady.engine.learner.log)

    steady.answer_all().finish().answer_all().commit()
    check_periods(steady.stored, steady.current)
    check_announced(steady.proofs, steady.status)
    assert steady.engine.open_queries() == []


def test_the_table_of_moves_allows_none_that_never_happens(monkeypatch):
    """Some of the moves of copies and released cases are too rare for so short a run."""
    made, move = set(), Casebook.move

    def noting(book, case, kind, leader=None):
        made.add((kind, case.stage))
        move(book, case, kind, leader)

    monkeypatch.setattr(Casebook, "move", noting)
    for seed in range(3):
        driver = Driver(*CHAIN[seed % 2 :], learner={"mellowness": 0.01}, **TIGHT)
        world = World(seed, driver)
        for _ in range(130):
            driver.now += 5
            driver.step(*world.inputs())
    allowed = {(kind, stage) for kind, (before, _) in MOVES.items() for stage in before}
    assert {stage for _, stage in allowed - made} <= {Stage.COPY, Stage.RELEASED}
