"""A file as a pool: questions first, then a proof, and only then the imputed labels."""

from collections import Counter
from random import Random

import pytest

from epical.cli.summary import summary
from epical.engine.messages import Correction, EndOfInput, GroupDecision, KnownLabels
from epical.errors import UsageError
from oracle_adapters import Answer, Decline, Retraction
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, blurred, requests

LOOSE = {"target_error": 0.05}


def pool(*oracles, learner=LOOSE, **more):
    return Driver(*oracles, pool=True, learner=learner, **more)


def work(driver, reply=lambda driver, query: Answer(query.id, driver.truth[query.event_id]), until=None):
    """Answer a few open queries at a time, out of order, until the pool is settled."""
    random = Random(0)
    while (queries := driver.finish().engine.open_queries()) and not (until and until(driver.status)):
        driver.step(*(reply(driver, query) for query in random.sample(queries, min(20, len(queries)))))
    return driver


def sources(driver):
    return Counter(record["source"] for record in driver.current.values())


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_nothing_is_imputed_before_the_proof_and_it_ends_confirmed(model):
    driver = pool(model=model).feed(blurred(3000, spread=0.35))
    assert (driver.records, driver.status.error.verdict) == ([], "unproven")
    status = driver.finish().status
    order = [record["source"] for record in driver.records]
    assert "queried" not in order[order.index("imputed") :]
    assert (len(driver.current), set(sources(driver))) == (3000, {"imputed", "queried"})
    assert driver.imputed_error() <= status.error.bound <= 0.05
    assert (status.error.verdict, status.answers_to_confirm) == ("confirmed", 0)
    assert status.error.labels == sources(driver)["imputed"] > 2300
    assert not list(driver.engine.unsettled_records())


def test_a_large_pool_learns_again_rather_than_mend_a_failing_proof_row_by_row():
    driver = pool(HUMAN).feed(requests(5000))
    work(driver, until=lambda status: status.pool.phase == "proving")
    driver.truth |= {event["id"]: "money" for event in requests(5000) if event["group"] == "cars"}
    status = work(driver).status
    assert status.error.verdict == "confirmed"
    assert status.queries < 1200, "row by row it takes over 1,400"


def test_the_order_of_the_rows_is_of_no_account():
    events = blurred(1000, spread=0.35)
    in_order = sorted(events, key=lambda event: event["truth"])
    assert pool().feed(events).finish().current == pool().feed(in_order).finish().current


def test_a_crash_at_any_step_changes_nothing():
    events, random = blurred(800, spread=0.35), Random(1)
    driver = pool().feed(events)
    driver.commit()
    while True:
        if random.random() < 0.3:
            driver.engine.step([EndOfInput()], 0.0)
            driver.crash()
        has_more = driver.step(EndOfInput()).has_more
        driver.commit()
        if not has_more:
            break
    assert driver.records == pool().feed(events).finish().records


def test_the_last_row_of_an_id_counts_and_copies_share_an_answer():
    events = requests(60)
    edited = events[0] | {"text": "cards1 cards2", "truth": "money"}
    copies = [events[1] | {"id": f"copy{number}"} for number in range(300)]
    driver = pool().feed([events[0] | {"text": "old"}, *events[1:], events[2], *copies, edited]).finish()
    assert {event_id: record["label"] for event_id, record in driver.current.items()} == driver.truth
    assert (driver.status.duplicates, driver.status.asked_events, len(driver.records)) == (1, 60, 360)
    assert driver.status.queries == 62  # with two repeats for the text that has so many copies

    again = [event | {"id": f"again{number}"} for number, event in enumerate(events[1:])]
    driver.restart().feed(again).finish()
    assert driver.having("queried", again) == [event["id"] for event in again]
    assert driver.status.queries == 62


def test_rows_that_come_during_the_proof_are_proved_too():
    driver = pool(HUMAN).feed(blurred(2400, spread=0.3)[:1200])
    work(driver, until=lambda status: status.audits > 0).restart().feed(blurred(2400, spread=0.3)[1200:])
    status = work(driver).status
    assert (status.error.verdict, status.error.labels) == ("confirmed", sources(driver)["imputed"])
    assert (len(driver.current), sources(driver)["provisional"]) == (2400, 0)


def test_people_always_have_questions_while_a_fit_is_running():
    driver = pool(HUMAN, model="kernel", fits_at_once=False).feed(requests(1500))
    for _ in range(5):
        queries = driver.finish().engine.open_queries()
        assert len(queries) >= 40
        driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in queries[:18]))
    assert driver.status.fitting


def test_every_unsettled_row_has_a_guess_and_progress_says_what_is_left():
    driver = work(pool(HUMAN).feed(requests(2000)), until=lambda status: status.answers >= 120)
    guesses, left = list(driver.restart().engine.unsettled_records()), driver.status.answers_to_confirm
    assert {record["source"] for record in guesses} == {"provisional"}
    assert {*driver.current, *(record["id"] for record in guesses)} == driver.truth.keys()
    before = driver.status.answers
    assert left / 4 <= work(driver).status.answers - before <= 4 * left + 60


def test_an_undone_draw_is_asked_again_before_the_proof_counts():
    driver = work(pool(HUMAN).feed(requests(1500)), until=lambda status: status.audits > 0)
    drawn = next(query for query in driver.engine.open_queries() if query.priority > 1)
    driver.step(Answer(drawn.id, driver.truth[drawn.event_id]), Retraction(drawn.id))
    for _ in range(30):
        others = [
            query for query in driver.finish().engine.open_queries() if query.event_id != drawn.event_id
        ]
        driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in others))
    assert not sources(driver)["imputed"]
    assert work(driver).status.error.verdict == "confirmed"


def test_a_spent_budget_leaves_guesses_with_their_error_and_a_larger_one_goes_on():
    driver = pool(budget={"share": 0.05}).feed(blurred(3000, spread=0.4)).finish()
    status, guessed = driver.status, driver.having("provisional")
    assert (status.queries, status.error.verdict, status.pool.obstacle) == (150, "unproven", "budget")
    assert (len(guessed), sources(driver)["imputed"]) == (status.pool.unsettled, 0)
    assert {driver.current[each]["reason"] for each in guessed} == {"over_budget"}
    error = sum(driver.current[each]["label"] != driver.truth[each] for each in guessed) / len(guessed)
    assert error / 4 < status.pool.expected_error < 4 * error
    records = len(driver.records)
    assert len(driver.restart().finish().records) == records
    assert driver.restart(budget={}).finish().status.error.verdict == "confirmed"
    assert not sources(driver)["provisional"]


def test_an_oracle_that_often_slips_twice_ends_it_early_and_unproven():
    driver = pool(SIMULATED | {"noise": 0.2}, learner={}, model="auto").feed(requests(5000)).finish()
    status = driver.status
    assert (status.error.verdict, status.pool.obstacle, status.answers_to_confirm) == (
        "unproven",
        "noise",
        None,
    )
    assert status.asked_events < 2500
    assert driver.imputed_error() < 0.02 < status.error.bound


def test_abstentions_that_no_guard_can_foresee_end_it_early_and_unproven():
    def reply(driver, query):
        return Answer(query.id, driver.truth[query.event_id] if int(query.event_id[1:]) % 6 else None)

    status = work(pool(HUMAN, learner={}).feed(requests(5000)), reply).status
    assert (status.error.verdict, status.pool.obstacle) == ("unproven", "abstentions")
    assert status.queries < 2000


def test_an_oracle_that_declines_everything_is_not_asked_about_every_row():
    driver = work(pool(HUMAN).feed(requests(1000)), lambda driver, query: Decline(query.id, "spent"))
    assert (driver.status.pool.obstacle, sources(driver)) == ("no_answers", {"provisional": 1000})
    assert driver.status.queries < 150
    assert work(driver.restart()).status.error.verdict == "confirmed"
    assert not sources(driver)["provisional"]


def test_an_undecided_region_is_held_until_it_is_decided():
    events = requests(7000, topics=TOPICS | {"vouchers": "money"})
    region = [event for event in events if event["group"] == "vouchers"]
    driver = pool(SIMULATED | {"unknown": ["vouchers"], "beta": 0}).feed(events).finish()
    held, shelved = driver.having("provisional", region), driver.having("abstained")
    assert driver.status.error.verdict == "confirmed"
    assert len(held) > 100
    assert len(held) + len(shelved) > 0.95 * len(region)

    driver.restart(oracles=[SIMULATED]).step(
        GroupDecision("d", tuple(shelved), "money", "They are cash.", "lead")
    )
    assert driver.finish().status.error.verdict == "confirmed"
    assert set(sources(driver)) == {"imputed", "queried"}
    assert driver.imputed_error(region) <= 0.05


def test_an_overall_error_lets_fewer_rows_hold_more_mistakes():
    events = blurred(2500, spread=0.6)
    overall = pool(learner={"overall_error": 0.05}).feed(events).finish()
    wrong = sum(record["label"] != overall.truth[each] for each, record in overall.current.items())
    assert wrong <= overall.status.error.bound * overall.status.error.labels <= 0.05 * 2500 + 1e-6
    assert overall.status.error.verdict == "confirmed"
    assert overall.status.queries < pool().feed(events).finish().status.queries


def test_a_dear_target_is_named_early_with_one_that_halves_the_work():
    events = blurred(4000, spread=0.8)
    driver = work(pool(HUMAN, learner={}).feed(events), until=lambda status: status.halving_target)
    assert driver.status.answers < 1300
    assert (
        pool(model="auto", learner={"target_error": driver.status.halving_target})
        .feed(events)
        .finish()
        .status.queries
        < 0.7 * 4000
    )


def test_an_unfinished_pool_is_not_taken_for_a_stream():
    driver = pool(HUMAN).feed(requests(200)).finish()
    with pytest.raises(UsageError, match="Finish it first"):
        driver.restart(learner={"mellowness": 0.01})


def test_a_change_of_the_task_in_the_middle_starts_the_proof_again():
    driver = work(pool(HUMAN).feed(requests(1500)), until=lambda status: status.audits > 0)
    driver.restart(
        labels=["other", "cash"],
        renamed_labels={"money": "cash"},
        input={"text": ["text"], "ignore": ["truth", "group", "x"]},
    )
    driver.truth = {each: label.replace("money", "cash") for each, label in driver.truth.items()}
    assert work(driver).status.error.verdict == "confirmed"
    assert (len(driver.current), driver.imputed_error() <= 0.05) == (1500, True)


def test_it_goes_on_when_its_last_open_queries_time_out():
    driver = pool(HUMAN | {"timeout_seconds": 60}).feed(requests(300)).finish()
    driver.now += 3600
    assert set(sources(driver.finish())) == {"provisional"}
    assert (len(driver.current), driver.status.pool.obstacle) == (300, "no_answers")


def test_a_proof_that_its_oracle_left_is_taken_up_again():
    driver = work(pool(HUMAN, learner={}).feed(requests(3000)), until=lambda status: status.audits > 0)
    work(driver, lambda driver, query: Decline(query.id, "spent"))
    assert (driver.status.pool.obstacle, sources(driver)["imputed"]) == ("no_answers", 0)
    status = work(driver.restart()).status
    assert (status.error.verdict, sources(driver)["provisional"]) == ("confirmed", 0)
    assert status.answers < 700


def test_no_label_at_all_confirms_nothing():
    driver = work(pool(HUMAN).feed(requests(30)), lambda driver, query: Decline(query.id, "spent"))
    assert driver.status.error.verdict == "unproven"


def test_recall_counts_the_copies_of_answered_rows():
    events = requests(60)
    copies = [events[0] | {"id": f"copy{number}"} for number in range(300)]
    driver = pool().feed([*events, *copies]).finish()
    assert driver.engine.state.evidence.imputed.lifetime.answered.sum() == 360


def test_a_loose_overall_error_is_confirmed_although_most_unchecked_labels_may_be_wrong():
    status = pool(learner={"overall_error": 0.3}).feed(blurred(400, spread=20)).finish().status
    assert (status.error.verdict, status.error.bound > 0.4) == ("confirmed", True)


def test_a_streams_proof_still_counts_after_a_pool():
    driver = Driver(learner=LOOSE).feed(blurred(1500, spread=0.35)).finish()
    driver.is_pool = True
    status = driver.restart().feed(blurred(1800, spread=0.35)[1500:]).finish().status
    assert (status.error.verdict, len(status.proofs)) == ("confirmed", 2)
    assert driver.imputed_error() <= status.error.bound


def test_the_summary_says_why_a_pool_after_an_unproved_stream_is_unproven():
    driver = Driver(learner=LOOSE).feed(blurred(1500, spread=0.35))
    driver.is_pool = True
    status = driver.restart().feed(blurred(1800, spread=0.35)[1500:]).finish().status
    assert status.error.verdict == "unproven"
    assert "those of an earlier stream" in summary(status, driver.task)


def test_a_correction_of_an_old_content_does_not_label_the_row_that_has_replaced_it():
    row = {"id": "a", "text": "cards1", "truth": "money"}
    driver = work(pool(HUMAN).feed([row])).feed([row | {"text": "music1", "truth": "other"}])
    [refusal] = driver.step(Correction("a", "money", "lead")).refusals
    assert refusal.reason == "unknown_event"
    assert work(driver).story("a")[-1] == "queried other"


def test_known_labels_may_outnumber_the_rows():
    driver, known = pool(learner={"target_error": 0.02}), blurred(2000, spread=0.4)[1000:]
    driver.step(KnownLabels(driver.batch(known), [event["truth"] for event in known]))
    driver.feed(blurred(1000, spread=0.4)).finish().restart().finish()
    assert len(driver.having("queried") + driver.having("imputed")) == 1000


def test_quick_answers_do_not_keep_the_labels_from_being_frozen(monkeypatch):
    """Scoring is so slow that a sweep takes hundreds of answers."""
    monkeypatch.setattr("epical.engine.pool.surveyor.rows_at_once", lambda _: 100)
    driver = pool(HUMAN).feed(requests(3000))
    while driver.engine.state.pool.attempts == 0:
        driver.step(EndOfInput())
        driver.step(
            *(Answer(each.id, driver.truth[each.event_id]) for each in driver.engine.open_queries()[:8])
        )
    assert driver.status.answers < 600
