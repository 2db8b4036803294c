"""Imputing in runs is only a faster way to do what one event at a time would."""

from random import Random

import pytest

from epical.engine.messages import Erasure
from epical.engine.triage import Triage
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, requests, untidy

MELLOW = {"mellowness": 0.001}
DOUBTING = SIMULATED | {"unknown": ["cards"], "beta": 0.01, "delay_events": 37}
SETUPS = {
    "no audits": (SIMULATED, {"learner": MELLOW, "output": {"include_event": True}}),
    "audits, guard and delay": (DOUBTING, {"learner": {"target_error": 0.05, "audit_rate": 0.05}}),
    "a threshold for each label": (SIMULATED, {"learner": {"min_recall": {"money": 0.99}}}),
    "three labels": (SIMULATED, {"learner": MELLOW, "labels": ["money", "other", "cars"]}),
    "a person": (HUMAN, {"learner": MELLOW | {"audit_rate": 0.02}}),
}


@pytest.mark.parametrize(("oracle", "tables"), SETUPS.values(), ids=SETUPS)
def test_runs_give_the_effects_and_state_of_single_events(oracle, tables):
    limits, random = {"remembered_ids": 1000}, Random(0)
    in_runs, singly = (Driver(oracle, limits=limits, **tables) for _ in range(2))
    lengths = []

    def counted_run(*arguments):
        lengths.append(Triage._impute_run(in_runs.engine.intake, *arguments))
        return lengths[-1]

    in_runs.engine.intake._impute_run, singly.engine.intake._impute_run = counted_run, lambda *_: 0
    topics = TOPICS | {"cars": "cars"} if "labels" in tables else TOPICS
    events = untidy(requests(5000, topics=topics), random)
    while events:
        size = random.choice([1, 30, 400])
        some, events = events[:size], events[size:]
        erasure = Erasure(random.choice(some)["id"])
        assert in_runs.step(in_runs.batch(some), erasure) == singly.step(singly.batch(some), erasure)
        assert in_runs.commit() == singly.commit()
        if random.random() < 0.5:
            in_runs.answer_all(), singly.answer_all()

    assert in_runs.status == singly.status
    assert [each[:2] for each in in_runs.archive.values()] == [each[:2] for each in singly.archive.values()]
    assert sum(lengths) > 1000
    assert in_runs.status.duplicates > 0


@pytest.mark.parametrize("count", [1500, 1537])
def test_the_very_same_batch_again_is_all_duplicates(count):
    driver = Driver(learner=MELLOW)
    batch = driver.batch(requests(count))
    driver.step(batch)
    assert driver.step(batch).labels == []
    assert driver.status.duplicates == count
