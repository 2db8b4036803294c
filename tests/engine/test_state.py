"""The same inputs give the same effects, however they are batched, stopped and restored."""

import pytest

from epical.errors import StateError
from oracle_adapters import Answer
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, requests

DOUBTING = SIMULATED | {"unknown": ["cards"], "beta": 0.02, "noise": 0.03}
LOOSE = {"learner": {"target_error": 0.05}}
SETUPS = {
    "target": (DOUBTING, LOOSE),
    "the default model": (DOUBTING, LOOSE | {"model": "auto"}),
    "late": (DOUBTING | {"delay_events": 70}, {"budget": {"share": 0.3}}),
    "fixed": (DOUBTING, {"learner": {"mellowness": 0.003}}),
    "paper": (DOUBTING, {"learner": {"preset": "paper"}}),
    "three labels": (DOUBTING, LOOSE | {"labels": ["money", "other", "music"]}),
}


def stream(tables):
    return requests(900, topics=TOPICS | ({"music": "music"} if "labels" in tables else {}))


@pytest.mark.parametrize(("oracle", "tables"), SETUPS.values(), ids=SETUPS)
def test_batch_size_and_restores_change_nothing(oracle, tables):
    events = stream(tables)
    whole = Driver(oracle, **tables).feed(events, at_once=5000).finish()
    single = Driver(oracle, **tables).feed(events, at_once=1).finish()
    broken = Driver(oracle, **tables)
    for first in range(0, len(events), 137):
        broken.feed(events[first : first + 60]).commit()
        broken.feed(events[first + 60 : first + 137]).restart()
    broken.finish()

    assert whole.having("imputed")
    assert whole.records == single.records == broken.records
    assert whole.queries == single.queries == broken.queries
    assert whole.status == single.status == broken.status


def test_another_seed_audits_other_events():
    first, second = (Driver(seed=seed).feed(requests(1000)).having("imputed") for seed in (0, 1))
    assert first != second


def test_a_quiet_step_writes_nothing():
    driver = Driver().feed(requests(500))
    driver.commit()
    driver.step()
    assert driver.commit() == {}


@pytest.mark.parametrize(
    "change",
    [
        {"labels": ["other", "new", "money"]},
        {"input": {"text": ["text", "title"], "ignore": ["truth", "group"]}},
        {"learner": {"target_error": 0.1}},
    ],
)
def test_a_changed_task_keeps_every_answer(change):
    driver = Driver(learner={"mellowness": 0.01}).feed(requests(1000))
    before = {label: status.answers for label, status in driver.status.labels.items()}
    driver.restart(**change).restart()

    assert {label: driver.status.labels[label].answers for label in before} == before
    later = driver.batch(requests(200, seed=1, first=1000))
    guesses = [driver.task.labels[number] for number in driver.engine.learner.predictor.predict(later.views)]
    assert (
        sum(guess == driver.truth[event.id] for guess, event in zip(guesses, later.events, strict=True)) > 190
    )


def test_queries_of_an_oracle_that_has_left_the_task_go_to_the_first():
    driver = Driver(HUMAN).feed(requests(3)).restart(oracles=[HUMAN | {"name": "desk"}])
    driver.step()
    assert [query.oracle for query in driver.engine.open_queries()] == ["desk"] * 3
    driver.step(Answer(driver.queries[0].id, "money"))
    assert driver.current["e0"]["source"] == "queried"


def test_state_with_a_part_missing_is_refused():
    driver = Driver().feed(requests(50)).restart()
    with pytest.raises(StateError, match="core/counts"):
        driver.tamper({"core/counts": None})


def test_the_state_levels_off_when_the_oracle_never_answers():
    limits = {"provisional": 100, "remembered_ids": 1000}
    driver = Driver(HUMAN, limits=limits, budget={"max_open_queries": 50})
    sizes = []
    for part in range(2):
        driver.feed(requests(3000, seed=part, first=3000 * part)).commit()
        sizes.append(sum(map(len, driver.stored.values())))
    assert sizes[1] < 1.1 * sizes[0]
    assert all(size <= limit for size, limit in driver.status.sizes.values())
    assert len(driver.current) == 6000


def test_cases_that_come_and_go_reuse_their_keys():
    driver = Driver(HUMAN, limits={"provisional": 100}, budget={"max_open_queries": 10})
    keys = set()
    for first in range(0, 3000, 60):
        keys |= driver.feed(requests(60, first, first=first)).commit().keys()
        if first % 600 == 0:
            driver.restart()
    assert driver.status.evictions["provisional"] > 2000
    assert sum(key.startswith("case/") for key in keys) <= 111
