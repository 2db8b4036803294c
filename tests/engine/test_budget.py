from functools import partial
from unittest.mock import patch

from epical.parameters import CONTROL
from oracle_adapters import Answer
from tests.support.core import HUMAN, Driver, blurred, requests

Driver = partial(Driver, model="auto")

HOUR = 3600


def test_a_share_is_never_passed_and_what_it_cannot_buy_is_provisional():
    driver, events = Driver(budget={"share": 0.05}), requests(6000)
    for first in range(0, len(events), 50):
        driver.feed(events[first : first + 50])
        assert driver.status.queries <= 0.05 * driver.status.events
        if driver.status.warming_up:
            assert not driver.having("imputed")
    assert driver.story("e0")[0].startswith("over_budget")
    assert driver.status.audits > 20
    assert len(driver.having("imputed")) > 5000, "provisional events are scored again"
    assert driver.imputed_error() < 0.02


def test_waiting_events_draw_no_audit_that_the_budget_cannot_pay_for():
    driver = Driver(budget={"share": 0.025}).feed(requests(12_000), at_once=50).finish()
    assert len(driver.having("imputed")) > 9000
    assert driver.imputed_error() < driver.status.error.bound < 0.1


def small_share_of_a_file():
    events = requests(4000)
    driver = Driver(HUMAN, budget={"share": 0.05}, learner={"audit_rate": 0.015}).feed(events)
    assert len(driver.queries) <= 130, "half is left for a model that has learned, give or take the draws"
    # The budget must run out before anything is imputed.
    with patch("epical.control.error_control.CONTROL", CONTROL._replace(first_answers=100)):
        return driver.answer_all().finish(), events


def test_events_that_wait_for_an_audit_end_with_the_models_last_guess():
    driver, events = small_share_of_a_file()
    assert len(driver.engine.state.backlog.cleared) > 1000
    assert driver.stale_guesses(events) == []


def test_lifting_the_budget_releases_them_without_new_events():
    driver, _ = small_share_of_a_file()
    driver.restart(budget={}).step()
    assert len(driver.having("imputed")) > 3000


def test_a_relaxed_target_takes_effect_at_once_under_a_tight_budget():
    driver = Driver(seed=1, budget={"share": 0.05}).feed(blurred(8000, spread=0.35))
    strict = driver.engine.state.scoring.policy.threshold
    driver.restart(learner={"target_error": 0.15})
    assert driver.engine.state.scoring.policy.threshold < min(strict / 2, 100)


def test_the_pace_of_a_rate_does_not_hold_back_events_that_need_no_query():
    driver = Driver(budget={"rate": 2000}).feed(requests(6000)).finish()
    assert driver.engine.budget.room() == 0
    assert len(driver.having("provisional")) < 300


def test_a_rate_is_kept_in_each_period_and_spent_without_new_events():
    driver = Driver(HUMAN, budget={"rate": 40, "per": "hour"}, learner={"passive": True}).feed(requests(500))
    for minute in range(180):
        driver.now = 60 * minute
        driver.step()
    by_hour = [sum(query.asked_at // HOUR == hour for query in driver.queries) for hour in range(3)]
    assert all(30 <= count <= 40 for count in by_hour)


def test_over_budget_the_most_useful_event_is_asked_first():
    driver = Driver(HUMAN, learner={"mellowness": 1}).work_through(requests(100))
    driver.restart(budget={"max_open_queries": 1})
    easy = [
        event | {"text": f"cards0 cards1 word{number}"} for number, event in enumerate(requests(9, first=200))
    ]
    driver.feed([*easy[:5], {"id": "hard", "text": "cards0 music0"}, *easy[5:]])
    (only,) = driver.engine.open_queries()
    assert (driver.engine.room, driver.current["hard"]["reason"]) == (0, "queue_full")
    driver.step(Answer(only.id, "money"))
    assert [query.event_id for query in driver.engine.open_queries()] == ["hard"]


def test_queries_that_the_model_no_longer_needs_are_withdrawn():
    driver = Driver(HUMAN).feed(requests(1000))
    first_round = driver.engine.open_queries()
    for query in first_round[:300]:
        driver.step(Answer(query.id, driver.truth[query.event_id]))
    assert len(driver.engine.open_queries()) < 400
    assert driver.imputed_error() < 0.02
    late = next(query for query in first_round if driver.current[query.event_id]["source"] == "imputed")
    driver.step(Answer(late.id, "other"))
    assert driver.story(late.event_id)[-1] == "queried other"


def test_a_budget_that_is_lifted_after_the_end_does_not_ask_about_all_that_waits():
    driver = Driver(budget={"share": 0.003}).feed(requests(2000)).finish()
    status = driver.restart(budget={}).finish().status
    assert (status.current["provisional"], status.queries < 700) == (0, True)
    assert driver.imputed_error() < 0.02
