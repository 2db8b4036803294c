"""A chain's figures speak of what its reference oracle would say."""

import pytest

from epical.cli.summary import report, summary
from oracle_adapters import Answer, Decline
from tests.support.core import HUMAN, SIMULATED, Driver, requests

CHEAP, EXPERT = SIMULATED | {"name": "cheap", "truth": "cheap"}, SIMULATED | {"name": "expert"}


def with_cheap_labels(events, wrong_on="cards"):
    return [event | {"cheap": "other" if event["group"] == wrong_on else event["truth"]} for event in events]


def error_of_what_the_expert_did_not_give(driver):
    others = [record for record in driver.current.values() if record.get("oracle") != "expert"]
    return sum(record["label"] != driver.truth[record["id"]] for record in others) / len(others), len(others)


def test_the_last_oracle_is_the_reference_and_the_figures_cover_the_others_labels():
    driver = Driver(CHEAP, EXPERT, learner={"passive": True}).feed(with_cheap_labels(requests(2500))).finish()
    (error, count), figures = (
        error_of_what_the_expert_did_not_give(driver),
        report(driver.status, driver.task),
    )
    assert (figures["reference_oracle"], driver.status.error.labels) == ("expert", count)
    assert figures["error_estimate"] == pytest.approx(error, abs=0.05)
    assert figures["error_bound"] > error > 0.05
    assert "that oracle expert did not give" in summary(driver.status, driver.task)


def test_a_cheap_oracle_that_is_right_spares_the_expert_and_lets_the_model_impute():
    driver = Driver(CHEAP, EXPERT).feed(with_cheap_labels(requests(2500), wrong_on=None))
    assert len(driver.having("imputed")) > 0.7 * 2500
    assert driver.status.oracles["expert"].queries < 300
    assert driver.finish().status.error.verdict == "confirmed"
    assert driver.imputed_error() < 0.02


def test_another_reference_can_be_named():
    driver = Driver(EXPERT | {"audits": True}, CHEAP).feed(with_cheap_labels(requests(500)))
    assert (driver.status.reference_oracle, driver.status.oracles["cheap"].queries) == ("expert", 0)


@pytest.mark.parametrize("learner", [{}, {"mellowness": 0.001}])
def test_nothing_is_imputed_until_the_reference_has_answered(learner):
    driver = Driver(SIMULATED, HUMAN | {"audits": True}, learner=learner).feed(requests(1000))
    assert driver.having("imputed") == []
    assert (driver.status.error.estimate, driver.status.error.bound) == (None, 1)
    assert driver.answer_all().feed(requests(500, seed=1, first=1000)).having("imputed")


def test_each_copy_of_a_cheap_label_is_counted():
    driver = Driver(CHEAP | {"delay_events": 50}, EXPERT, budget={"max_open_queries": 10})
    driver.feed(with_cheap_labels(requests(1500), wrong_on=None)).finish().restart(learner={"passive": True})
    before = driver.status.error.labels + driver.status.error.audits
    event = {"text": "a thing never seen", "cheap": "money", "truth": "money"}
    driver.feed([event | {"id": f"copy{number}"} for number in range(40)]).finish()
    assert driver.status.error.labels + driver.status.error.audits == before + 40


def test_the_references_late_answer_replaces_a_later_oracles():
    driver = Driver(HUMAN | {"audits": True, "timeout_seconds": 5}, SIMULATED).feed(requests(1))
    driver.now = 6
    driver.step()
    other = "money" if driver.current["e0"]["label"] == "other" else "other"
    driver.step(Answer(driver.queries[0].id, other))
    assert (driver.current["e0"]["label"], driver.current["e0"]["oracle"]) == (other, "human")


def test_the_share_asked_about_counts_each_event_once_and_leaves_withdrawn_queries_out():
    driver = Driver(HUMAN | {"name": "first"}, HUMAN | {"name": "second"}).feed(requests(20))
    driver.answer_all(knows=lambda query: query.oracle == "second")
    assert (driver.status.queries >= 40, driver.status.asked_share) == (True, 1)

    driver = Driver(HUMAN).feed(requests(1000))
    for query in driver.engine.open_queries()[:300]:
        driver.step(Answer(query.id, driver.truth[query.event_id]))
    status = driver.status
    assert status.asked_events == 300
    assert status.withdrawn == status.queries - status.open_queries - status.answers > 300


def test_what_a_query_cost_before_it_timed_out_is_counted_once():
    driver = Driver(HUMAN | {"timeout_seconds": 5}).feed(requests(1))
    driver.now = 6
    driver.step()
    late = Decline(driver.queries[0].id, "withdrawn", cost=0.25)
    driver.step(late)
    oracle = driver.restart().status.oracles["human"]
    driver.step(late)
    assert (oracle.cost, oracle.timeouts, oracle.declines) == (0.25, 1, 0)
    assert driver.status.oracles["human"] == oracle


@pytest.mark.parametrize("learner", [{}, {"mellowness": 0.01, "audit_rate": 0.5}])
def test_late_answers_from_an_oracle_that_was_renamed_count(learner):
    driver = Driver(HUMAN, learner=learner).work_through(requests(400)).feed(requests(400, seed=1, first=400))
    late = driver.engine.open_queries()
    driver.restart(oracles=[HUMAN | {"name": "desk"}])
    for query in late:
        wrong = "money" if driver.truth[query.event_id] == "other" else "other"
        driver.step(Answer(query.id, wrong))
        assert driver.story(query.event_id)[-1] == f"queried {wrong}"
    assert late


def test_a_late_i_dont_know_shelves_an_event_that_was_imputed_meanwhile():
    driver = Driver(HUMAN).feed(requests(600))
    queries = driver.engine.open_queries()
    driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in queries[:250]))
    late = next(query for query in queries if driver.current[query.event_id]["source"] == "imputed")
    driver.step(Answer(late.id, None))
    assert driver.story(late.event_id)[-1] == "abstained None"


@pytest.mark.parametrize("mishap", ["time-out", "edit"])
def test_an_audit_is_not_left_counting_as_a_mistake(mishap):
    oracle = HUMAN | {"timeout_seconds": 60}
    driver = Driver(oracle, learner={"audit_rate": 0.2}).work_through(requests(600))
    before, later = driver.status.error.bound, requests(200, seed=1, first=600)
    assert driver.feed(later).status.error.bound > 2 * before
    if mishap == "edit":
        driver.feed([event | {"text": event["text"] + " word1"} for event in later])
    else:
        driver.now = 61
    assert driver.finish().finish().answer_all().status.error.bound < before
