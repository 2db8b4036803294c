"""A stream is proved in periods. At this target one is worth a proof from some 800 labels on."""

from collections import defaultdict
from random import Random
from unittest.mock import patch

import orjson
import pytest

from epical.engine.controller import Controller
from epical.engine.messages import Correction, Erasure, RelabelRequest
from epical.engine.periods.planning import Mend, PeriodPlanner
from epical.parameters import CONTROL
from epical.task.schema import Task
from oracle_adapters import Answer, Decline
from tests.support.core import HUMAN, SIMULATED, TOPICS, Driver, blurred, requests
from tests.support.periods import check_announced, check_periods, sample_of, unproved_ids
from tests.support.relabel import Mender
from tests.support.scale_out import Cluster

TARGET = 0.1
NO_DRAWS = CONTROL._replace(draws_per_doubt=0)
DAY = 86_400
VOTER = {"kind": "simulated", "name": "cheap", "truth": "guess"}
EASY = {"x": 3.0, "y": 3.0, "truth": "money"}


def clouds(count, first=0, spread=0.3):
    events = blurred(count, spread, seed=first)
    return [each | {"id": f"e{number}"} for number, each in enumerate(events, first)]


def stream(*oracles, kind=Mender, learner=None, **tables):
    tables = {"input": {"ignore": ["truth", "guess"]}, **tables}
    return kind(*oracles or [SIMULATED], learner={"target_error": TARGET, **(learner or {})}, **tables)


def with_people(count=1200, **tables):
    """Its first period is still open, and no query is."""
    driver = stream(HUMAN, **tables).work_through(clouds(200)).feed(clouds(count - 200, 200))
    return driver.answer_all()


def wait(driver, seconds):
    driver.now += seconds
    driver.step()
    return driver


def answer_round(driver):
    driver.step(*(Answer(query.id, driver.truth[query.event_id]) for query in driver.engine.open_queries()))


def run_passes(driver):
    """As on a topic, they do not wait for the input to end."""
    driver.engine.relabeller.has_ended = True
    while driver.rereading.has_work:
        driver.step(*driver.rereading.take())
    return driver


def checked(driver, first_names=None):
    """Its status, once the stored state has been compared with the records."""
    driver.commit()
    check_periods(driver.stored, driver.current, first_names)
    check_announced(driver.proofs, driver.status)
    return driver.status


def verdicts(driver):
    return [proof.obstacle or proof.verdict for proof in checked(driver).proofs]


def mended_once():
    """Whatever the planner would choose, the first period is mended before any draw."""

    def mend(planner):
        return Mend(float("inf") if planner._period.mends else 0, 0.0)

    return patch.object(PeriodPlanner, "mend", mend)


def never_mended():
    return patch.object(PeriodPlanner, "mend", lambda _: Mend(float("inf"), 0.0))


def test_the_end_of_the_input_closes_a_period_however_small():
    driver = stream().feed(clouds(400))
    assert checked(driver).period.due_at is None
    status = checked(driver.mend())
    (proof,) = status.proofs
    assert (proof.number, proof.verdict, status.error.verdict) == (1, "confirmed", "confirmed")
    assert proof.events == status.period.proved == len(driver.having("imputed"))
    assert driver.imputed_error() <= status.error.bound <= proof.bound <= TARGET
    assert (status.period.unproved, driver.mend().restart().mend().proofs) == (0, [proof])


def test_a_pause_closes_a_period_and_the_next_one_needs_a_longer_pause():
    driver = stream().feed(clouds(1200))
    assert verdicts(wait(driver, 29)) == []
    assert verdicts(run_passes(wait(driver, 2))) == ["confirmed"]
    assert len(verdicts(wait(driver.feed(clouds(1200, 1200)), 60))) == 1
    assert verdicts(run_passes(wait(driver, 100))) == ["confirmed"] * 2


def test_a_burst_after_a_pause_is_not_cut_short():
    driver = wait(stream().feed(clouds(600)), 1000)
    driver.now += 1
    assert driver.feed(clouds(1000, 600), at_once=1000).engine.state.periods.closed is None
    assert checked(driver).period.phase == "open"


def test_a_period_closes_each_time_that_the_stream_has_doubled():
    driver, closed_at = stream(kind=Driver, learner={"prove_after": 1000}), []
    for first in range(0, 4600, 100):
        proofs = len(driver.proofs)
        closed_at += [first + 100] * (len(driver.feed(clouds(100, first)).proofs) - proofs)
    assert closed_at == pytest.approx([1050, 2100, 4200], rel=0.08)
    assert verdicts(driver) == ["confirmed"] * 3


@pytest.mark.parametrize(("every", "seconds"), [("hour", 3600), ("day", DAY)])
def test_the_clock_closes_a_period_while_events_keep_coming(every, seconds):
    driver = stream(kind=Driver, learner={"prove_every": every}).feed(clouds(1200))
    assert driver.status.period.due_at == seconds
    driver.now = seconds - 1
    assert verdicts(driver.feed(clouds(100, 1200))) == []
    driver.now = seconds
    assert verdicts(driver.feed(clouds(100, 1300))) == ["confirmed"]


def test_a_period_that_is_too_small_runs_on():
    driver = stream(kind=Driver, learner={"prove_after": 100}).feed(clouds(500))
    assert verdicts(wait(driver, 3 * DAY)) == []
    assert verdicts(driver.feed(clouds(700, 500))) == ["confirmed"]


def test_the_verdict_is_of_the_ended_periods_until_the_input_ends():
    driver = run_passes(wait(with_people(), 60).answer_all()).answer_all()
    going_on = checked(driver.feed(clouds(600, 1200)).answer_all())
    assert (going_on.error.verdict, going_on.period.phase) == ("confirmed", "open")
    assert going_on.period.proved_bound <= TARGET < going_on.error.bound
    assert checked(driver.finish()).error.verdict == "unproven"
    ended = checked(driver.mend())
    assert (ended.error.verdict, ended.period.unproved) == ("confirmed", 0)
    assert ended.error.bound <= TARGET


def test_audits_that_refute_the_open_period_outweigh_an_earlier_proof():
    driver = stream(kind=Driver, learner={"audit_rate": 0.1}).feed(clouds(1200))
    assert verdicts(wait(driver, 60)) == ["confirmed"]
    accounts = driver.feed(clouds(200, 1200)).engine.state.evidence.imputed
    for _ in range(100):
        accounts.settle(accounts.open_audit(0.1, 0, imputed=True), 1, driver.task.label_space.coding)
    assert driver.status.error.verdict == "violated"


def test_labels_that_would_fail_their_proof_are_mended_and_proved_again():
    """The model is sure of a new kind of event, and wrong. The few audits miss it."""
    gifts = [
        each | {"x": 0.8, "y": 0.5 + n / 1000, "kind": "gift"} for n, each in enumerate(clouds(300, 1200))
    ]
    driver = with_people().feed(gifts).answer_all()
    driver.truth |= dict.fromkeys(driver.having("imputed", gifts), "other")
    assert driver.imputed_error() > 1.5 * TARGET
    status = checked(driver.mend())
    assert (status.error.verdict, status.proofs[-1].verdict) == ("confirmed", "confirmed")
    assert status.proofs[-1].mends > 0
    assert driver.imputed_error() <= status.error.bound <= TARGET


def test_a_second_attempt_has_fresh_clocks_and_takes_in_the_open_period():
    with never_mended():
        driver = wait(with_people(), 60).feed(clouds(100, 1200))
    driver.commit()
    first = {each.clock for each, _ in sample_of(driver.stored)}
    draws = len(driver.engine.state.periods.closed.draws)
    with mended_once():
        assert checked(driver.answer_all()).period.phase == "mending"
        period = run_passes(driver).engine.state.periods.closed
    assert (period.attempt, period.spent, checked(driver).period.phase) == (1, draws, "proving")
    assert first.isdisjoint(each.clock for each, _ in sample_of(driver.stored))
    assert checked(driver.mend()).period.proved == len(driver.having("imputed"))


def test_mending_leaves_alone_the_labels_from_before_a_drift():
    before, after = requests(2000), requests(1500, 1, TOPICS | {"cars": "money"}, first=2000)
    driver = Mender(learner={"target_error": 0.05, "audit_rate": 0.1}).feed(before + after)
    with mended_once():
        assert driver.mend().proofs[-1].mends
    cars = [each for each in before[:1500] if each["group"] == "cars"]
    assert len(driver.wrong(cars)) < 0.02 * len(driver.having("imputed", cars))


def test_a_backlog_that_has_left_its_store_shares_one_proof():
    tight = {"limits": {"provisional": 100}, "budget": {"max_open_queries": 80}}
    driver = stream(HUMAN, **tight).feed(clouds(1500)).mend()
    assert driver.status.relabelling.missed["backlog"] == 0
    assert verdicts(driver) == ["confirmed"]


def test_a_period_whose_events_are_gone_is_proved_by_its_sample_alone():
    driver = with_people()
    driver.deleted = 600
    with mended_once():
        (proof,) = checked(driver.mend()).proofs
    assert (proof.verdict, proof.mends) == ("confirmed", 0)


@pytest.mark.parametrize("deleted", [2000, 4000])
def test_a_period_that_needs_events_that_are_gone_says_so(deleted):
    driver = with_people(4000)
    driver.deleted, random = deleted, Random(0)
    driver.truth |= {each: random.choice(["money", "other"]) for each in driver.having("imputed")}
    status = checked(driver.mend())
    assert (verdicts(driver)[0], status.error.verdict != "confirmed") == ("events_gone", True)
    assert status.proofs[0].bound >= driver.imputed_error()


def test_a_proof_finds_a_drift_that_no_audit_has_seen():
    before, after = requests(3000), requests(3000, 1, TOPICS | {"cars": "money"}, first=3000)
    driver = Mender(learner={"target_error": 0.05}).feed(before)
    with patch.object(Controller, "_audit_rate", 1e-9), patch("epical.control.plan.CONTROL", NO_DRAWS):
        driver.feed(after)
    assert (driver.status.drift_alarms, driver.imputed_error() > 0.05) == (0, True)
    status = checked(driver.mend())
    assert (status.drift_alarms, status.error.verdict) == (1, "confirmed")
    for half in (before, after):
        cars = [each for each in half if each["group"] == "cars"]
        assert len(driver.wrong(cars)) < 0.2 * len(cars)


def test_without_passes_too_many_mistakes_end_a_proof():
    driver = with_people(4000, kind=Driver)
    driver.truth |= {each: Random(each).choice(["money", "other"]) for each in driver.having("imputed")}
    status = checked(driver.finish().answer_all())
    assert (verdicts(driver), status.period.obstacle) == (["too_many_mistakes"], None)
    assert status.error.verdict != "confirmed"
    assert status.proofs[0].bound >= driver.imputed_error()


def test_a_proof_waits_for_the_budget_and_then_goes_on():
    driver = with_people()
    waiting = checked(driver.restart(budget={"share": (len(driver.queries) + 5) / 1200}).mend())
    assert (waiting.period.obstacle, waiting.error.verdict, waiting.proofs) == ("budget", "unproven", ())
    status = checked(driver.restart(budget={}).mend())
    assert (status.period.obstacle, status.error.verdict) == (None, "confirmed")


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_proof_waits_for_a_silent_oracle_and_then_goes_on(has_ended):
    driver = with_people(kind=Driver)
    wait(driver.finish() if has_ended else driver, 60)
    while queries := driver.engine.open_queries():
        driver.step(*(Decline(query.id, "away") for query in queries))
    waiting = checked(wait(driver, 60))
    assert (waiting.period.obstacle, waiting.proofs, waiting.open_queries) == ("no_answers", (), 0)
    if has_ended:
        driver.restart().finish()
    else:
        wait(driver, 3600)
    assert len(driver.engine.open_queries()) == 1
    assert verdicts(driver.answer_all())[0] == "confirmed"
    assert driver.proofs[0].audits < 200


def test_an_erased_or_edited_event_leaves_the_sample():
    driver = with_people()
    driver.commit()
    erased, edited = (each.event_id for each, _ in sample_of(driver.stored)[:2])
    driver.step(Erasure(erased))
    checked(driver.feed([EASY | {"id": edited}]))
    sampled = {event["id"]: event for _, event in sample_of(driver.stored)}
    assert erased not in sampled
    assert sampled.get(edited, EASY)["x"] == EASY["x"]


@pytest.mark.parametrize("how", ["erased", "edited", "corrected"])
def test_a_proof_goes_on_when_the_labels_that_are_left_no_longer_make_up_for_it(how):
    driver = with_people().mend()
    (first,), right = driver.proofs, sorted(set(driver.having("imputed")) - set(driver.wrong()))[:400]
    if how == "edited":
        driver.feed([EASY | {"id": each} for each in right])
    else:
        gone = (
            Erasure(id_) if how == "erased" else Correction(id_, driver.truth[id_], "lead") for id_ in right
        )
        driver.step(*gone)
    assert checked(driver.finish()).error.verdict == "unproven"
    status = checked(driver.restart().mend())
    assert (status.error.verdict, status.error.labels) == ("confirmed", len(driver.having("imputed")))
    assert driver.imputed_error() <= status.error.bound <= TARGET
    assert status.proofs[0].number == first.number
    assert status.proofs[0].audits > first.audits


def test_labels_whose_ids_are_forgotten_are_drawn_and_mended():
    driver = stream(HUMAN, limits={"remembered_ids": 1000}).work_through(clouds(200))
    with never_mended():
        wait(driver.feed(clouds(1500, 200)).answer_all(), 60).feed(clouds(1500, 1700))
    with mended_once():
        status = driver.mend().status
    assert [(proof.verdict, proof.mends) for proof in status.proofs] == [("confirmed", 1)]
    assert status.period.proved == status.current["imputed"] == len(driver.having("imputed"))
    revisions = defaultdict(list)
    for record in driver.records:
        revisions[record["id"]].append(record["revision"])
    assert all(each == list(range(len(each))) for each in revisions.values())


@pytest.mark.parametrize("has_drawn", [False, True])
def test_renamed_and_reordered_labels_keep_their_proof(has_drawn):
    with never_mended():
        driver = with_people()
        if has_drawn:
            answer_round(driver.finish())
        driver.restart(labels=["rest", "money"], renamed_labels={"other": "rest"})
        driver.truth |= {each: "rest" for each, label in driver.truth.items() if label == "other"}
        checked(run_passes(driver), {"rest": "other"})
        assert verdicts(driver.mend()) == ["confirmed"]
    assert driver.proofs[0].audits < 100


def test_a_new_meaning_needs_a_new_proof_which_can_mend_the_old_records():
    driver = with_people().mend()
    driver.step(RelabelRequest(redefined=("money",)))
    assert checked(driver).error.verdict == "unproven"
    with mended_once():
        status = checked(driver.mend())
    assert (verdicts(driver), status.proofs[-1].mends) == (["confirmed"] * 2, 1)
    assert (status.error.verdict, status.uncovered) == ("confirmed", 0)


def with_votes(count, first=0):
    """Only the voter can tell their labels, and it is seldom wrong."""
    events = clouds(count, first, spread=5.0)
    return [
        each | {"guess": each["truth"] if Random(each["id"]).random() < 0.98 else "other"} for each in events
    ]


def believed(driver):
    return [each for each, record in driver.current.items() if record.get("oracle") == "cheap"]


@pytest.mark.parametrize("planner", [never_mended, mended_once])
def test_believed_votes_and_their_copies_are_proved_too(planner):
    events = with_votes(500)
    copies = [each | {"id": f"copy-{each['id']}"} for each in events[250:]]
    driver = stream(VOTER, SIMULATED).feed(events + copies)
    assert checked(driver).period.unproved == len(believed(driver) + driver.having("imputed")) > 200
    with planner():
        status = checked(driver.mend())
    assert (verdicts(driver), status.error.verdict) == (["confirmed"], "confirmed")
    assert status.period.proved == len(believed(driver) + driver.having("imputed"))


def test_a_believed_vote_that_an_edit_brings_back_joins_the_open_period():
    driver = stream(VOTER, SIMULATED).feed(events := with_votes(400))
    old = [each for each in events if each["id"] in believed(driver)][-20:]
    driver.feed([each | {"x": each["x"] + 1} for each in old]).mend().feed(old)
    checked(driver)
    back = {each["id"] for each in old}.intersection(believed(driver))
    assert back
    assert back <= unproved_ids(driver.stored)


def test_restarts_change_nothing_about_a_proof():
    steady, restarted = (with_people(learner={"prove_after": 1300}) for _ in range(2))
    for first in range(1200, 1800, 100):
        for driver in (steady, restarted.restart()):
            driver.feed(clouds(100, first))
            answer_round(driver)
            run_passes(driver)
    assert verdicts(steady.mend()) == verdicts(restarted.restart().mend()) == ["confirmed"] * 2
    assert (steady.records, steady.proofs) == (restarted.records, restarted.proofs)


def test_a_consumer_can_tell_the_proved_labels_by_their_model_version():
    driver, seen = with_people(900, learner={"prove_after": 1000}), 0
    with mended_once():
        for first in range(900, 2600, 100):
            driver.feed([*clouds(100, first), EASY | {"id": f"e{first - 700}"}])
            answer_round(driver)
            if proofs := checked(run_passes(driver)).proofs:
                imputed, version = set(driver.having("imputed")), proofs[-1].before_version
                older = {each for each in imputed if driver.current[each]["model_version"] < version}
                assert older == imputed - unproved_ids(driver.stored)
                seen += 1
    assert seen > 5


class TestWithScorers:
    @staticmethod
    def task(**tables):
        learner = {"target_error": TARGET, "model": "linear", "prove_after": 1500}
        return Task.model_validate(stream().table | {"learner": learner} | tables)

    @staticmethod
    def lines(count, first=0):
        return list(map(orjson.dumps, clouds(count, first)))

    @staticmethod
    def checked(cluster, first_names=None):
        cluster.learner.save()
        stored = dict(cluster.learner.table.with_prefix(""))
        erased = {each.event_id for each in cluster.labels if isinstance(each, Erasure)}
        newest = {each: records[-1] for each, records in cluster.history().items() if each not in erased}
        check_periods(stored, newest, first_names)
        return stored, newest

    def test_their_labels_are_sampled_and_proved(self):
        cluster = Cluster(self.task()).run(self.lines(4500))
        (stored, newest), status = self.checked(cluster), cluster.learner.status()
        assert [proof.verdict for proof in status.proofs] == ["confirmed"] * 2
        assert all(event["id"] == each.event_id for each, event in sample_of(stored))
        unproved = {newest[each]["model_version"] for each in unproved_ids(stored)}
        assert min(unproved) >= status.proofs[-1].before_version

    def test_one_that_has_lost_its_state_deals_its_clocks_again(self):
        cluster = Cluster(self.task()).run(self.lines(500))
        cluster.restart_scorer({})
        cluster.run(self.lines(500, 500)).score(*(Erasure(f"e{number}") for number in range(500)))
        cluster.learn()
        stored, _ = self.checked(cluster)
        assert {int(each.event_id[1:]) // 500 for each, _ in sample_of(stored)} == {1}

    def test_labels_under_a_former_name_can_be_drawn(self):
        cluster = Cluster(self.task()).run(self.lines(200))
        cluster.score(self.lines(80, 200))
        cluster.restart_learner(self.task(labels=["money", "rest"], renamed_labels={"other": "rest"}))
        cluster.learn()
        stored, _ = self.checked(cluster, {"rest": "other"})
        assert {int(each.label) for each, _ in sample_of(stored) if int(each.event_id[1:]) >= 200} == {0, 1}


def test_forgotten_ids_that_come_again_do_not_dilute_the_bound():
    events = clouds(2500)
    driver = stream(kind=Driver, limits={"remembered_ids": 1000}).feed(events).feed(events).feed(events)
    driver.finish()
    assert driver.status.current["imputed"] > 2 * len(driver.having("imputed"))
    assert 0 < driver.status.proofs[-1].events <= len(driver.having("imputed"))


def test_labels_from_before_the_first_period_lie_outside_its_versions():
    driver = Driver(SIMULATED, learner={"mellowness": 0.01}, input={"ignore": ["truth", "guess"]})
    driver.feed(clouds(600))
    old = {driver.current[each]["model_version"] for each in driver.having("imputed")}
    (proof,) = driver.restart(learner={"target_error": TARGET}).feed(clouds(1200, 600)).finish().proofs
    assert max(old) < proof.from_version < proof.before_version
