from functools import partial

import pytest

from tests.support.core import SIMULATED, TOPICS, Driver, blurred, requests

Driver = partial(Driver, model="auto")


def test_a_tighter_target_asks_more_and_both_are_kept():
    loose, tight = (Driver(learner={"target_error": each}).feed(blurred(3000)) for each in (0.1, 0.05))
    assert loose.status.queries < tight.status.queries < 2500
    for driver in (loose, tight):
        assert driver.imputed_error() <= min(driver.task.learner.target.strictest, driver.status.error.bound)


def test_nothing_is_imputed_when_nothing_can_be_learned():
    driver = Driver().feed(blurred(1500, spread=50))
    assert driver.having("imputed") == []


def test_enough_audits_confirm_the_target():
    driver = Driver(learner={"target_error": 0.05, "audit_rate": 0.05}).feed(requests(400))
    assert driver.status.error.verdict == "unproven"
    assert driver.feed(requests(5000, seed=1, first=400)).status.error.verdict == "confirmed"


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_after_a_drift_the_target_holds_again(model):
    later = requests(6000, seed=1, topics=TOPICS | {"cars": "money", "loans": "other"}, first=3000)
    driver = Driver(model=model).feed(requests(3000)).feed(later)
    # The kernel learns the change from the first audits, before they add up to an alarm.
    if model == "linear":
        assert driver.status.drift_alarms >= 1
    assert not driver.status.recovering
    assert driver.imputed_error(later[3000:]) < 0.02
    assert len(driver.having("imputed", later[3000:])) > 2500


def test_a_noisy_oracle_is_measured_and_not_asked_about_everything():
    events = requests(8000)
    driver = Driver(SIMULATED | {"noise": 0.08}, learner={"audit_rate": 0.05}).feed(events)
    assert driver.status.slips.rate == pytest.approx(0.08, abs=0.03)
    assert len(driver.having("imputed", events[4000:])) > 3200
    assert driver.imputed_error() < 0.02


@pytest.mark.long
def test_min_recall_finds_a_rare_label_that_the_target_alone_would_miss():
    events = blurred(12_000, spread=0.45, positives=0.015)
    rare = [event["id"] for event in events if event["truth"] == "money"]

    def recall(learner, seed=0):
        driver = Driver(seed=seed, learner={"target_error": 0.05} | learner).feed(events)
        assert driver.status.queries < len(events) / 2
        return sum(driver.current[each]["label"] == "money" for each in rare) / len(rare)

    assert recall({"default_recall": 0}) < 0.8 <= recall({})
    assert sum(recall({"min_recall": {"money": 0.85}}, seed) for seed in range(3)) / 3 >= 0.85


@pytest.mark.parametrize("learner", [{}, {"mellowness": 0.003}])
def test_a_label_that_is_absent_at_first_is_reported_and_then_found(learner):
    others = {topic: label for topic, label in TOPICS.items() if label == "other"}
    driver = Driver(learner=learner).feed(requests(2000, topics=others))
    assert (driver.status.unseen_labels, driver.status.warming_up) == (("money",), False)
    assert driver.status.queries < 1200
    later = requests(4000, seed=1, topics=others | {"loans": "money"}, first=2000)
    assert driver.feed(later).imputed_error(later[2000:]) < 0.02


@pytest.mark.parametrize(
    ("learner", "warming_up"), [({"mellowness": 0.001}, False), ({"preset": "paper"}, True), ({}, True)]
)
def test_only_a_fixed_mellowness_imputes_after_one_answer_a_label(learner, warming_up):
    others = {topic: label for topic, label in TOPICS.items() if label == "other"}
    driver = Driver(learner=learner).feed(requests(1, topics={"cards": "money"}))
    driver.feed(requests(300, topics=others, first=1))
    assert driver.status.warming_up is warming_up
    assert bool(driver.having("imputed")) is not warming_up


def test_pinned_audits_go_to_the_expert_who_also_measures_the_cheap_oracle():
    cheap, expert = (
        SIMULATED | {"name": "cheap", "noise": 0.2},
        SIMULATED | {"name": "expert", "audits": True},
    )
    status = Driver(cheap, expert).feed(requests(1500)).status
    measured = status.oracles["cheap"]
    assert status.oracles["expert"].queries >= max(status.audits, measured.comparisons)
    assert measured.agreements / measured.comparisons == pytest.approx(0.8, abs=0.1)


def test_the_paper_preset_learns_from_imputed_labels_and_never_audits():
    driver = Driver(learner={"preset": "paper"}).feed(requests(1000))
    assert (driver.status.model_version, driver.status.audits) == (1000, 0)
    assert driver.having("imputed")


def test_a_hundred_labels():
    topics = {f"topic{number}x": f"label{number}" for number in range(100)}
    events = [event | {"text": event["group"]} for event in requests(400, topics=topics)]
    driver = Driver(labels=topics.values(), learner={"replay": 1}).feed(events)
    guesses = driver.engine.learner.predictor.predict(driver.batch(events).views)
    assert sum(f"label{guess}" == event["truth"] for guess, event in zip(guesses, events, strict=True)) > 340


def test_a_rehearsal_does_not_show_which_events_a_secret_audits():
    def audited(secret):
        driver = Driver(learner={"target_error": 0.05, "audit_rate": 0.05})
        if secret:
            driver.engine.conceal_audits(secret)
        driver.restart().feed(requests(3000))
        return {case.event_id for case in driver.engine.book if case.audits}

    rehearsed, real = audited(None), audited(2**40)
    assert len(real) > 100
    assert len(rehearsed & real) < len(real) / 4
