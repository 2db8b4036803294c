"""Within an epoch the model and the policy stand still, and it does not matter how events are batched."""

from random import Random

import pytest

from epical.engine.messages import Erasure
from epical.parameters import EPOCH
from epical.state import schemas
from epical.state.codec import encode
from oracle_adapters import Answer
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
def test_columns_give_the_effects_of_single_events(oracle, tables):
    limits, random = {"remembered_ids": 1000}, Random(0)
    in_columns, singly = (Driver(oracle, limits=limits, **tables) for _ in range(2))
    topics = TOPICS | {"cars": "cars"} if "labels" in tables else TOPICS
    events = untidy(requests(2500, topics=topics), random)
    while events:
        size = random.choice([1, 30, 400])
        some, events = events[:size], events[size:]
        erasure = Erasure(random.choice(some)["id"])
        assert in_columns.step(in_columns.batch(some), erasure) == singly.step(
            *(singly.batch([each]) for each in some), erasure
        )
        assert len({encode(schemas.Scoring, each.engine.state.scoring) for each in (in_columns, singly)}) == 1
        if random.random() < 0.5:
            in_columns.answer_all(), singly.answer_all()

    assert in_columns.status == singly.status
    assert [each[:2] for each in in_columns.archive.values()] == [
        each[:2] for each in singly.archive.values()
    ]
    assert len(in_columns.having("imputed")) > 500
    assert in_columns.status.duplicates > 0


def test_the_model_changes_only_between_epochs_and_answers_have_their_records_at_once():
    driver = Driver(learner={"mellowness": 10}).feed(requests(600))
    versions = {driver.status.model_version}
    for event in requests(90, seed=1, first=600):
        assert [record["source"] for record in driver.step(driver.batch([event])).labels] == ["queried"]
        versions.add(driver.status.model_version)
    assert len(versions) == 1 + 90 // (1 + int(EPOCH.reply_share * 640))


def test_the_papers_learner_takes_each_event_by_itself():
    driver = Driver(learner={"preset": "paper"}).feed(requests(500))
    assert [record["model_version"] for record in driver.records] == list(range(500))


def test_replies_that_come_together_are_learned_before_the_next_event():
    driver = Driver(HUMAN, learner={"mellowness": 10}).work_through(requests(400))
    driver.feed(requests(10, seed=2, first=400))
    answers = [Answer(query.id, driver.truth[query.event_id]) for query in driver.queries[400:]]
    *answered, new = driver.step(*answers, driver.batch(requests(1, seed=1, first=410))).labels
    assert ({record["model_version"] for record in answered}, new["model_version"]) == ({400}, 410)


def test_an_events_draw_depends_only_on_its_place_in_the_stream():
    def audited(mellowness):
        driver = Driver(learner={"mellowness": mellowness, "audit_rate": 0.1}).feed(requests(1000))
        return {case.event_id for case in driver.engine.book if case.audits}, set(driver.having("imputed"))

    (drawn, imputed), (other_drawn, other_imputed) = audited(0.001), audited(0.01)
    assert len(drawn & other_drawn) > 30
    assert drawn != other_drawn
    assert (drawn & other_imputed) | (other_drawn & imputed) == set()


@pytest.mark.parametrize("count", [1500, 1537])
def test_the_very_same_batch_again_is_all_duplicates(count):
    driver = Driver(learner=MELLOW)
    batch = driver.batch(requests(count))
    driver.step(batch)
    assert driver.step(batch).labels == []
    assert driver.status.duplicates == count


@pytest.mark.parametrize(
    ("events", "budget", "length"),
    [(0, {}, 100), (50_000, {}, 500), (10**7, {}, 2000), (10**7, {"share": 1}, 100)],
)
def test_an_epoch_grows_with_the_stream_unless_events_may_wait_for_the_budget(events, budget, length):
    driver = Driver(learner=MELLOW, budget=budget)
    counts = driver.engine.counts
    counts.events = counts.ticked_events = events
    assert driver.feed(requests(length + 20)).engine.counts.ticked_events == events + length
