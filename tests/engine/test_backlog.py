"""A person works off a long queue while no new events come."""

from collections import Counter

from oracle_adapters import Answer
from service.engine.messages import EndOfInput
from tests.support.core import HUMAN, Driver, requests


def answer(driver, query, *more):
    """The sources of the records that this one answer brings."""
    effects = driver.step(Answer(query.id, driver.truth[query.event_id]), *more)
    return Counter(record["source"] for record in effects.labels)


def test_one_answer_revises_few_guesses_and_the_end_of_the_input_revises_all():
    events = requests(2000)
    driver = Driver(HUMAN, learner={"passive": True}, budget={"share": 0.02}).feed(events)
    revised = [answer(driver, query, EndOfInput())["provisional"] for query in driver.queries[:25]]
    assert 0 < max(revised) <= 100
    assert sum(map(bool, revised)) <= 2, "the end of a file does not bring on a review with every answer"

    driver.answer_all().finish()
    guesses = driver.engine.predict(driver.batch(events).vectors)
    waiting = driver.having("provisional")
    assert len(waiting) > 1900
    assert all(
        driver.current[each]["label"] == driver.task.labels[guesses[int(each[1:])]] for each in waiting
    )


def test_a_backlog_is_imputed_in_instalments():
    driver = Driver(HUMAN).feed(requests(2000))
    while queries := driver.engine.core.router.open["human"]:
        first = max(queries.values(), key=lambda case: case.questions[-1].priority)
        imputed = answer(driver, driver.engine.core.router.query(first))["imputed"]
        assert imputed <= driver.engine.core.counts.answers
    assert driver.status.answers < 600
    assert driver.imputed_error() < 0.02
