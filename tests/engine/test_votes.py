"""An oracle before the reference gives evidence, and the target covers what is believed of it."""

from random import Random

import pytest

from oracle_adapters import Answer, Retraction
from tests.support.core import HUMAN, SIMULATED, Driver, blurred

CHEAP = {"kind": "simulated", "name": "cheap", "truth": "vote", "confidence": "sureness"}
EXPERT = SIMULATED | {"name": "expert"}
FLIPPED = {"money": "other", "other": "money"}
TABLES = {"learner": {"target_error": 0.05}, "input": {"ignore": ["truth", "vote", "sureness"]}}
both_ways = pytest.mark.parametrize("pool", [False, True])


def voted(count, accuracy_when_sure, accuracy_when_unsure, spread=0.7):
    random, events = Random(3), blurred(count, spread)
    for event in events:
        is_sure = random.random() < 0.7
        is_right = random.random() < (accuracy_when_sure if is_sure else accuracy_when_unsure)
        event |= {
            "vote": event["truth"] if is_right else FLIPPED[event["truth"]],
            "sureness": 0.95 if is_sure else 0.6,
        }
    return events


def run(events, *oracles, pool, seed=0):
    return Driver(*oracles, pool=pool, seed=seed, **TABLES).feed(events).finish()


def unchecked_error(driver):
    unchecked = [record for record in driver.current.values() if record.get("oracle") != "expert"]
    assert len(unchecked) == driver.status.error.labels
    return sum(record["label"] != driver.truth[record["id"]] for record in unchecked) / len(unchecked)


@both_ways
def test_it_is_believed_where_it_is_sure_and_spares_the_expert(pool):
    events = voted(3000, 0.99, 0.55)
    driver = run(events, CHEAP, EXPERT, pool=pool)
    believed = [event for event in events if driver.current[event["id"]].get("oracle") == "cheap"]
    assert {driver.current[event["id"]]["source"] for event in believed} == {"queried"}
    assert sum(event["sureness"] > 0.9 for event in believed) > 0.7 * len(believed) > 300
    assert unchecked_error(driver) <= 0.05
    assert driver.status.oracles["expert"].queries < 0.6 * run(events, EXPERT, pool=pool).status.queries


@both_ways
def test_one_that_guesses_is_neither_believed_against_the_target_nor_paid_for_long(pool):
    driver = run(voted(3000, 0.5, 0.5, spread=0.5), CHEAP, EXPERT, pool=pool, seed=1)
    assert unchecked_error(driver) <= 0.05
    assert driver.status.oracles["cheap"].queries < 1200


def test_a_backlog_of_votes_is_believed_once_the_expert_has_vouched_for_them():
    driver = Driver(CHEAP, HUMAN | {"name": "expert"}, **TABLES).feed(voted(1500, 0.99, 0.99))
    assert not driver.having("queried")
    while queries := driver.engine.open_queries():
        for query in queries[:10]:
            if (query.oracle, query.id) not in driver.withdrawn:
                driver.step(Answer(query.id, driver.truth[query.event_id]))
    assert driver.status.oracles["expert"].answers < 750
    assert not driver.having("provisional")
    assert unchecked_error(driver) <= 0.05


@both_ways
def test_a_vote_can_be_undone(pool):
    driver = Driver(HUMAN | {"name": "junior"}, HUMAN | {"name": "expert"}, pool=pool, **TABLES)
    driver.feed(blurred(400))
    while not (
        juniors := [query for query in driver.finish().engine.open_queries() if query.oracle == "junior"]
    ):
        driver.step(
            *(Answer(query.id, driver.truth[query.event_id]) for query in driver.engine.open_queries())
        )
    driver.step(Answer(juniors[0].id, "money"))
    driver.restart().step(Retraction(juniors[0].id))
    again = [query for query in driver.engine.open_queries() if query.event_id == juniors[0].event_id]
    assert [query.oracle for query in again] == ["junior"]


def test_votes_leave_half_of_a_budget_to_the_expert():
    driver = Driver(CHEAP, EXPERT, pool=True, budget={"share": 0.1}, **TABLES)
    oracles = driver.feed(voted(3000, 0.99, 0.55)).finish().status.oracles
    assert oracles["cheap"].queries <= 150 <= oracles["expert"].queries


def test_an_answer_from_before_the_reference_changed_is_proved_or_replaced():
    expert = HUMAN | {"name": "expert"}
    driver = Driver(HUMAN, pool=True, **TABLES).feed(blurred(2500, spread=0.3)).finish()
    query = max(driver.queries, key=lambda query: abs(query.fields["x"] + query.fields["y"]))
    driver.step(Answer(query.id, wrong := FLIPPED[driver.truth[query.event_id]]))
    case = driver.engine.book.current(query.event_id)
    assert driver.current[case.event_id]["label"] == wrong
    driver.restart(oracles=[expert])
    while driver.finish().engine.open_queries():
        driver.answer_all()
    assert driver.status.error.verdict == "confirmed"
    assert driver.current[case.event_id]["label"] == FLIPPED[wrong]
    assert unchecked_error(driver) <= driver.status.error.bound


@both_ways
def test_a_vote_that_was_changed_to_an_abstention_is_not_published(pool):
    junior = HUMAN | {"name": "junior"}
    driver = Driver(junior, HUMAN | {"name": "expert"}, pool=pool, **TABLES).feed(blurred(500, 0.35))
    taken_back = {}
    while queries := driver.finish().engine.open_queries():
        for query in sorted(queries, key=lambda query: query.oracle != "junior")[:30]:
            driver.step(Answer(query.id, label := driver.truth[query.event_id]))
            if query.oracle == "junior" and int(query.event_id[1:]) % 5 == 0:
                driver.step(Answer(query.id, None))
                taken_back[query.event_id] = label
    published = {
        each["id"]: each["label"] for each in driver.current.values() if each.get("oracle") == "junior"
    }
    assert published
    assert taken_back
    assert not published.items() & taken_back.items()


def test_queries_that_go_on_to_the_reference_stay_within_its_answers():
    driver, events = Driver(HUMAN | {"name": "cheap"}, EXPERT, **TABLES), blurred(2000, 0.4)
    most = driver.work_through(events[:300]).status.oracles["expert"].answers + 20
    driver.restart(budget={"answers": most}).feed(events[300:]).answer_all(knows=lambda query: False)
    assert most - 5 <= driver.status.oracles["expert"].answers <= most
