"""Legal inputs in orders that are easy to overlook."""

import pytest

from epical.engine.messages import Erasure, GroupDecision, KnownLabels, Reversal
from oracle_adapters import Answer, Retraction
from tests.support.core import HUMAN, SIMULATED, Driver, requests

EVENT = {"id": "a", "text": "freeze my card"}
COPY, EDIT = EVENT | {"id": "copy"}, EVENT | {"text": "play a song"}
DECISION = GroupDecision("d", ("a",), "other", "", "lead")


@pytest.mark.parametrize("change", [lambda driver: driver.batch([EDIT]), lambda _: Erasure("a")])
def test_a_reversal_reaches_the_copies_of_an_event_that_has_gone(change):
    driver = Driver(HUMAN).feed([EVENT, COPY]).answer_all(knows=lambda _: False)
    driver.step(DECISION, change(driver))
    driver.restart().step(Reversal("d", "lead"))
    assert driver.story("copy")[1:4] == ["abstained None", "queried other", "abstained None"]


def test_erasing_an_event_leaves_its_answer_to_its_copies():
    driver = Driver(HUMAN).feed([EVENT, COPY, COPY | {"id": "third"}])
    driver.step(Answer(driver.queries[0].id, "other"), Erasure("a"))
    assert driver.restart().status.labels["other"].answers == 1
    assert driver.story("copy") == driver.story("third") == ["awaiting_answer money", "queried other"]
    driver.step(Erasure("copy"), Erasure("third"))
    driver.commit()
    assert not any(b"freeze" in value for value in driver.stored.values())


def test_a_shelved_event_can_be_decided_for_its_copies_after_an_edit():
    driver = Driver(HUMAN).feed([EVENT, COPY])
    query = driver.queries[0].id
    driver.step(Answer(query, "money"), driver.batch([EDIT]), Answer(query, None))
    assert driver.step(DECISION).refusals == []
    assert (driver.story("copy")[-1], driver.current["a"]["source"]) == ("queried other", "provisional")


def test_a_rate_is_renewed_after_its_period_was_made_longer():
    driver = Driver(HUMAN, budget={"rate": 10, "per": "hour"}, learner={"passive": True})
    driver.now = 1000 * 86_400
    driver.feed(requests(200)).restart(budget={"rate": 10, "per": "day"})
    for _ in range(3 * 24):
        driver.now += 3600
        driver.step()
    assert 27 <= driver.status.queries <= 31


def test_no_event_waits_behind_a_simulated_delay_that_was_shortened():
    driver = Driver(SIMULATED | {"delay_events": 500}).feed(requests(5)).restart(oracles=[SIMULATED])
    assert len(driver.feed(requests(5, seed=1, first=5)).having("queried")) == 10


def test_a_finished_file_goes_on_when_its_budget_is_raised():
    driver = Driver(budget={"share": 0.02}).feed(requests(1000)).finish()
    assert len(driver.having("provisional")) > 900
    assert not driver.restart(budget={}).finish().having("provisional")


def test_a_known_label_that_was_put_right_replaces_the_old_one():
    driver = Driver(HUMAN)
    driver.step(KnownLabels(driver.batch([EVENT]), ["money"]))
    driver.step(KnownLabels(driver.batch([EVENT] * 9), ["money"] * 8 + ["other"]))
    assert [label.answers for label in driver.status.labels.values()] == [0, 1]
    assert driver.feed([EVENT]).story("a") == ["queried other"]


def test_a_known_label_does_not_replace_an_oracles_answer():
    driver = Driver(HUMAN).feed([EVENT])
    driver.step(Answer(driver.queries[0].id, "other"), KnownLabels(driver.batch([EVENT]), ["money"]))
    assert driver.story("a")[-1] == "queried other"


def test_the_answer_to_any_query_of_a_withdrawn_queue_still_counts():
    driver = Driver(HUMAN, learner={"mellowness": 0.0001}).feed(requests(3000), at_once=3000)
    known = requests(3000, seed=1, first=3000)
    driver.step(KnownLabels(driver.batch(known), [event["truth"] for event in known]))
    driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in driver.queries[-20:]))
    assert len(driver.withdrawn) > 2500
    assert driver.step(Answer(driver.withdrawn[0][1], "other")).refusals == []


def test_an_event_that_is_asked_about_for_ever_does_not_grow_for_ever():
    driver, sizes = Driver(HUMAN).feed([EVENT]), []
    for _ in range(2):
        for _ in range(100):
            driver.step(Answer(driver.queries[-1].id, None), Retraction(driver.queries[-1].id))
        driver.restart()
        sizes.append(len(driver.stored["case/1"]))
    assert sizes[1] < 1.1 * sizes[0]
    driver.step(Erasure("a"))
    assert {query for _, query in driver.withdrawn} == {query.id for query in driver.queries}


def test_an_event_that_comes_and_goes_between_two_commits_leaves_no_trace():
    driver = Driver(HUMAN, limits={"provisional": 1}, budget={"max_open_queries": 1}).feed(requests(500))
    assert sum(key.startswith("case/") for key in driver.commit()) == 2
