"""A person works off a long queue while no new events come."""

from collections import Counter
from functools import partial

import pytest

from epical.engine.messages import EndOfInput, KnownLabels
from epical.parameters import CONTROL, EPOCH
from oracle_adapters import Answer
from tests.support.core import HUMAN, Driver, blurred, requests

Driver = partial(Driver, model="auto")


def answer(driver, query, *more):
    """The sources of the records that this one answer brings, but for those of events newly asked about."""
    effects = driver.step(Answer(query.id, driver.truth[query.event_id]), *more)
    asked = {query.event_id for query in effects.queries}
    return Counter(record["source"] for record in effects.labels if record["id"] not in asked)


def test_one_answer_revises_few_guesses_and_the_end_of_the_input_revises_all():
    events = requests(2000)
    driver = Driver(HUMAN, learner={"passive": True}, budget={"share": 0.04}).feed(events)
    revised = [answer(driver, query, EndOfInput())["provisional"] for query in driver.queries[:25]]
    assert 0 < max(revised) <= 100
    assert sum(map(bool, revised)) <= 2, "the end of a file does not bring on a review with every answer"

    driver.answer_all().finish()
    assert len(driver.having("provisional")) > 1900
    assert driver.stale_guesses(events) == []


def most_useful_query(driver):
    router = driver.engine.router
    return router.open_query(max(router.open["human"].values(), key=lambda case: case.queries[-1].priority))


def warm_started(events, **tables):
    driver = Driver(HUMAN, **tables)
    driver.step(KnownLabels(driver.batch(events), [event["truth"] for event in events]))
    return driver


@pytest.mark.parametrize(("known", "learner"), [(1, {}), (2600, {}), (0, {"mellowness": 0.01})])
def test_a_backlog_is_imputed_in_instalments(known, learner):
    events = requests(known + 3000)
    driver = warm_started(events[:known], learner=learner).feed(events[known:])
    while driver.engine.router.open["human"]:
        imputed = answer(driver, most_useful_query(driver))["imputed"]
        assert imputed <= driver.status.answers
    assert driver.status.answers < 600
    assert driver.imputed_error() < 0.02


def test_answers_rank_the_open_queries_anew_and_new_events_alone_do_not():
    easy, hard = {"id": "easy", "text": "cards0 cards1 cards2"}, {"id": "hard", "text": "cards0 music0"}
    driver = Driver(HUMAN, learner={"passive": True}).feed([easy, hard, *requests(100)])
    easy_query, hard_query, *others = driver.queries
    assert driver.step(driver.batch(requests(100, seed=1, first=100))).priorities == {}
    priorities = driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in others)).priorities
    assert priorities.keys() == {query.id for query in driver.engine.open_queries()}
    assert priorities[hard_query.id] > priorities[easy_query.id]


def test_a_task_change_with_no_new_events_does_not_impute_a_hard_backlog():
    events = blurred(5600, spread=0.6)
    driver = warm_started(events[:2600]).feed(events[2600:])
    driver.restart(input={"text": ["text"], "ignore": ["truth", "group", "note"]})
    for _ in range(150):
        answer(driver, most_useful_query(driver))
    assert driver.engine.state.scoring.policy.threshold > 0
    assert len(driver.having("provisional")) > 2000
    assert not driver.having("imputed") or driver.imputed_error() <= 0.02


def test_while_nothing_is_imputed_a_random_question_leads_each_round():
    driver = Driver(HUMAN, model="linear").feed(requests(1000))
    firsts = []
    for first in range(0, CONTROL.first_answers - EPOCH.min_round, EPOCH.min_round):
        queries = driver.queries[first : first + EPOCH.min_round]
        priorities = driver.step(
            *(Answer(each.id, driver.truth[each.event_id]) for each in queries)
        ).priorities
        firsts += [query_id for query_id, priority in priorities.items() if priority == 1]
    assert len(set(firsts)) == len(firsts) == CONTROL.first_answers // EPOCH.min_round - 1
