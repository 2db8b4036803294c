"""People slip, and the labels and the proof rest on their settled answers."""

from collections import Counter
from random import Random

import pytest

from epical.cli.summary import summary
from epical.engine.messages import Correction, EndOfInput
from oracle_adapters import Answer, Decline, Retraction
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, requests

OTHER = {"money": "other", "other": "money"}


def pool(*oracles, target=0.05, **tables):
    return Driver(*oracles, pool=True, learner={"target_error": target}, **tables)


def work(driver, reply, until=lambda: False):
    """`reply` gives the inputs that follow a query."""
    while not until() and (driver.finish().engine.open_queries()):
        driver.step(*(each for query in driver.engine.open_queries() for each in reply(query)))
    return driver


def at_a_draw(**tables):
    """With the id of a row that has just been drawn for the proof."""
    driver = pool(HUMAN, **tables).feed(requests(2000))
    while not driver.status.audits:
        driver.answer_all().step(EndOfInput())
    return driver, driver.engine.open_queries()[-1].event_id


def say(driver, event_id, *labels):
    """Return the query about it that is open afterwards, if any."""

    def open_query():
        return next((each for each in driver.engine.open_queries() if each.event_id == event_id), None)

    for number, label in enumerate(labels):
        driver.step(Answer(open_query().id, label, f"person{number}"))
    return open_query()


@pytest.mark.parametrize(
    ("said", "in_force"),
    [("r", "r"), ("ww", "w"), ("wrrr", "r"), ("wrww", "w"), ("wr?rr", "r"), ("wrwrwrw", "w")],
)
def test_a_contradiction_is_asked_about_until_one_label_leads_by_two(said, in_force):
    driver, drawn = at_a_draw()
    labels = {"r": driver.truth[drawn], "w": OTHER[driver.truth[drawn]], "?": None}
    assert say(driver, drawn, *map(labels.get, said)) is None
    assert driver.current[drawn]["label"] == labels[in_force]
    assert driver.restart().engine._pool._strategy.ledger().bets.found.sum() == (in_force == "w")


def test_a_repeat_is_meant_for_someone_else_and_an_undone_one_comes_again():
    driver, drawn = at_a_draw()
    wrong = OTHER[driver.truth[drawn]]
    repeat = say(driver, drawn, wrong)
    assert repeat.avoid == "person0"
    assert say(driver, drawn, wrong) is None
    driver.step(Retraction(repeat.id, "person0"))
    assert say(driver, drawn).id != repeat.id


def test_a_repeat_that_was_declined_is_put_again_before_the_proof_ends():
    driver, drawn = at_a_draw()
    driver.step(Decline(say(driver, drawn, OTHER[driver.truth[drawn]]).id, "busy"))
    work(driver, lambda query: [Answer(query.id, driver.truth[query.event_id])])
    assert (driver.current[drawn]["label"], driver.status.error.verdict) == (driver.truth[drawn], "confirmed")


@pytest.mark.parametrize("pooled", [True, False])
def test_slips_cost_repeats_and_not_the_verdict(pooled):
    learner = {"target_error": 0.05, "audit_rate": 0.1}
    driver = (
        Driver(SIMULATED | {"noise": 0.05}, seed=2, pool=pooled, learner=learner)
        .feed(requests(6000))
        .finish()
    )
    status = driver.status
    assert (status.error.verdict, status.target_out_of_reach) == ("confirmed", False)
    assert driver.imputed_error() < 0.05
    assert status.answers < 1500
    assert status.slips.rate == pytest.approx(0.05, abs=0.03)
    assert f"changes about {status.slips.rate:.1%} of its answers" in summary(status, driver.task)


def test_most_slips_are_mended_where_there_are_several_labels():
    events = [event | {"truth": event["group"]} for event in requests(3000)]
    driver = pool(SIMULATED | {"noise": 0.1}, labels=TOPICS, model="kernel").feed(events).finish()
    answered = driver.having("queried")
    assert sum(driver.current[each]["label"] != driver.truth[each] for each in answered) < 0.05 * len(
        answered
    )


def test_slips_that_are_corrected_at_once_cost_next_to_nothing():
    def answers(slip_rate):
        driver, random = pool(HUMAN).feed(requests(3000)), Random(0)

        def reply(query):
            truth = driver.truth[query.event_id]
            if random.random() >= slip_rate:
                return [Answer(query.id, truth, "ann")]
            return [Answer(query.id, OTHER[truth], "ann"), Correction(query.event_id, truth, "ann", "human")]

        assert work(driver, reply).status.error.verdict == "confirmed"
        return driver.status.answers

    assert answers(0.05) < 1.3 * answers(0)


@pytest.mark.parametrize(("come_later", "is_lost"), [(False, False), (True, False), (False, True)])
def test_one_slip_does_not_label_many_copies(come_later, is_lost):
    odd = {"text": "a text like no other", "truth": "money"}
    copies = [odd | {"id": f"copy{number}"} for number in range(400)]
    driver, asked = pool(HUMAN), Counter()

    def reply(query):
        asked[text := query.fields["text"]] += 1
        if is_lost and text == odd["text"] and asked[text] == 2:
            return [Decline(query.id, "busy")]
        slips = text == odd["text"] and asked[text] == 1
        return [Answer(query.id, "other" if slips else driver.truth[query.event_id])]

    if come_later:
        work(driver.feed(copies[:1]), reply).restart()
    work(driver.feed([*requests(1000), *copies]), reply)
    assert {driver.current[each["id"]]["label"] for each in copies} == {"money"}
    assert asked[odd["text"]] <= 7


def test_people_who_disagree_are_told_on_what_and_get_the_bound_that_can_be_had():
    events, random = [event | {"truth": event["group"]} for event in requests(8000)], Random(0)
    driver = pool(HUMAN, target=0.02, labels=TOPICS, model="kernel").feed(events)

    def reply(query):
        is_unclear = Random(query.event_id).random() < 0.3 and driver.truth[query.event_id] == "cards"
        label = random.choice(["cards", "loans"]) if is_unclear else driver.truth[query.event_id]
        return [Answer(query.id, label)]

    status = work(driver, reply).status
    assert (status.pool.obstacle, status.target_out_of_reach) == ("noise", True)
    assert status.answers < 4000
    assert 0.02 < status.error.bound < 0.08
    assert "'cards' and 'loans'" in summary(status, driver.task)


def test_a_model_whose_first_fit_is_not_back_doubts_no_answer():
    driver = pool(HUMAN, model="kernel", fits_at_once=False).feed(requests(300))
    queries = driver.finish().engine.open_queries()
    driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in queries))
    asked = [query.event_id for query in driver.queries]
    assert len(asked) == len(set(asked)) >= 50
