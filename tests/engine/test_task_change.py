"""A restart with another task file."""

import pytest

from epical.errors import UsageError
from oracle_adapters import Answer
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, requests

THREE = {"labels": ["money", "other", "music"]}
EVENTS = requests(400, topics=TOPICS | {"music": "music"})


def answers(driver):
    return {label: status.answers for label, status in driver.status.labels.items()}


@pytest.mark.parametrize("fields", [{"text": ["text", "title"]}, {"ignore": ["truth", "group", "note"]}])
def test_audits_that_are_open_when_the_features_change_still_count(fields):
    driver = Driver(HUMAN, learner={"audit_rate": 0.2}).work_through(requests(600))
    driver.feed(requests(300, seed=1, first=600))
    audits = [case for case in driver.engine.router.open["human"].values() if case.audits]
    before = driver.status.error
    driver.restart(input=driver.table["input"] | fields)
    driver.step(*(Answer(case.queries[-1].id, driver.truth[case.event_id]) for case in audits))
    assert driver.status.error.audits - before.audits == len(audits) > 20
    assert driver.status.error.bound < before.bound / 2


def test_a_missing_label_stops_the_start_and_names_its_answers():
    driver = Driver(**THREE).feed(EVENTS)
    before = answers(driver)
    with pytest.raises(UsageError, match=rf"{before['money']} for 'money'.*\[renamed_labels\]"):
        driver.restart(labels=["finance", "other", "music"])
    assert answers(driver.restart(**THREE)) == before


def test_a_rename_keeps_the_answers_the_model_and_the_audits():
    driver = Driver(**THREE).feed(EVENTS)
    before, chance, error = answers(driver), driver.chances("cards0")["money"], driver.status.error
    driver.restart(labels=["finance", "other", "music"], renamed_labels={"money": "finance"}).step()
    assert answers(driver.restart())["finance"] == before["money"]
    assert (driver.chances("cards0")["finance"], driver.status.error) == (chance, error)
    assert "money" not in {driver.current[each]["label"] for each in driver.having("queried")}


def test_labels_merge_and_a_swap_is_applied_once():
    driver = Driver(**THREE).feed(EVENTS)
    before = answers(driver)
    swap = {"money": "other", "other": "money", "music": "money"}
    driver.restart(labels=["money", "other"], renamed_labels=swap)
    expected = {"money": before["other"] + before["music"], "other": before["money"]}
    assert answers(driver) == answers(driver.restart()) == expected
    assert driver.chances("music0 music1")["money"] > 0.8


def test_the_events_of_a_dropped_label_are_labelled_again():
    driver = Driver(HUMAN, **THREE).work_through(EVENTS[:40])
    dropped = [event["id"] for event in EVENTS[:40] if event["truth"] == "music"]
    driver.restart(labels=["money", "other"], renamed_labels={"music": ""}).finish()
    assert sum(answers(driver).values()) == 40 - len(dropped)
    assert {query.event_id for query in driver.engine.open_queries()} == set(dropped)


def test_an_open_query_may_be_answered_with_a_labels_old_name():
    driver = (
        Driver(HUMAN)
        .feed(requests(1))
        .restart(labels=["finance", "other"], renamed_labels={"money": "finance"})
    )
    driver.step(Answer(driver.queries[0].id, "money"))
    assert driver.story("e0")[-1] == "queried finance"


def test_a_new_reference_must_give_its_own_evidence():
    driver = Driver().feed(requests(600))
    imputed = len(driver.having("imputed"))
    driver.restart(oracles=[SIMULATED, HUMAN]).feed(requests(300, seed=1, first=600))
    assert len(driver.having("imputed")) == imputed > 0
    assert driver.status.error.audits == 0


def test_another_oracle_of_the_same_kind_is_a_new_reference_and_earlier_labels_are_counted_apart():
    driver = Driver(SIMULATED | {"name": "intern"}).feed(requests(600))
    status = driver.restart(oracles=[SIMULATED | {"name": "expert"}]).status
    assert (status.error.audits, status.warming_up) == (0, True)
    assert status.uncovered == 600 > len(driver.having("imputed")) > 0


def test_the_order_of_the_labels_changes_no_figure():
    tables, later = THREE | {"learner": {"audit_rate": 0.05}}, requests(200, seed=1, first=400)
    driver, moved = (Driver(HUMAN, **tables).work_through(EVENTS).feed(later) for _ in range(2))
    asked = driver.engine.router.open["human"].values()
    audits = [Answer(case.queries[-1].id, "music") for case in asked if case.audits]
    moved.restart(labels=["other", "music", "money"])
    for each in (driver, moved):
        each.step(*audits)
    assert audits
    assert moved.status.error.audits == driver.status.error.audits
    assert moved.status.error.estimate == pytest.approx(driver.status.error.estimate)
    assert moved.status.labels["money"].precision == pytest.approx(
        driver.status.labels["money"].precision, abs=0.02
    )
