import numpy as np
import pytest

from epical.control.audits import Accounts
from epical.label_space import OneHot

LABELS = OneHot(2)


def audit_run(seed, error, probability_of, rounds=40, events=500):
    """Yield the accounts and the true error of the imputed labels after each round."""
    random, accounts = np.random.default_rng(seed), Accounts.empty(2)
    imputed = wrong = 0
    for number in range(rounds):
        probability = probability_of(number)
        is_wrong, is_audited = random.random(events) < error, random.random(events) < probability
        for mistaken in is_wrong[is_audited]:
            accounts.settle(accounts.open_audit(probability, 0, imputed=True), int(mistaken), LABELS)
        accounts.add_unaudited(np.array([int((~is_audited).sum()), 0]), probability)
        accounts.pass_events(events, 5000)
        imputed, wrong = imputed + (~is_audited).sum(), wrong + (is_wrong & ~is_audited).sum()
        yield accounts, wrong / imputed


@pytest.mark.parametrize("probability_of", [lambda _: 0.015, lambda number: (0.05, 0.002, 0.02)[number % 3]])
def test_the_bounds_hold_at_every_look_in_nearly_every_run(probability_of):
    def holds(seed):
        runs = audit_run(seed, 0.03, probability_of, rounds=20)
        return all(each.lifetime.lower_bound() <= true <= each.lifetime.upper_bound() for each, true in runs)

    assert sum(map(holds, range(100))) >= 95


def test_the_bounds_close_in_on_the_error():
    *_, (accounts, true) = audit_run(0, 0.05, lambda _: 0.1)
    account = accounts.lifetime
    assert true - 0.025 < account.lower_bound() < account.upper_bound() < true + 0.025
    assert account.estimate == pytest.approx(true, abs=0.01)


def test_without_audits_nothing_is_claimed():
    *_, (accounts, _) = audit_run(0, 0.0, lambda _: 0.0)
    assert (accounts.lifetime.estimate, accounts.lifetime.upper_bound()) == (None, 1.0)


def test_an_audit_without_a_label_counts_as_wrong_in_the_upper_bound():
    def bound(outcome):
        accounts = Accounts.empty(2)
        accounts.add_unaudited(np.array([5000, 0]), 0.02)
        for _ in range(10):
            accounts.settle(accounts.open_audit(0.02, 0, imputed=True), outcome, LABELS)
        return accounts.lifetime.upper_bound()

    assert bound(None) == pytest.approx(bound(1))
    assert bound(None) > 2 * bound(0)


def test_the_recent_window_forgets_old_mistakes():
    *_, (accounts, _) = audit_run(0, 0.3, lambda _: 0.05, rounds=10)
    for _ in range(12):
        accounts.settle(accounts.open_audit(0.05, 0, imputed=True), 0, LABELS)
        accounts.pass_events(500, 5000)
    assert accounts.recent.estimate == 0
    assert accounts.lifetime.estimate > 0.2


def test_precision_and_recall_weigh_audits_by_their_probability():
    accounts = Accounts.empty(2)
    accounts.add_unaudited(np.array([900, 90]), 0.1)
    accounts.settle(accounts.open_audit(0.1, 0, imputed=True), 1, LABELS)
    accounts.add_answer(1, LABELS)
    assert accounts.lifetime.precisions[0] == pytest.approx(891 / 900)
    assert accounts.lifetime.recalls[1] == pytest.approx(91 / 100)


def test_a_few_early_audits_say_little_of_the_recall_of_all_that_followed():
    accounts = Accounts.empty(2)
    for label in (0, 1):
        accounts.settle(accounts.open_audit(0.015, label, imputed=True), label, LABELS)
    accounts.add_unaudited(np.array([50_000, 400_000]), 0.0)
    (low, _), (high, _) = accounts.lifetime.recall_intervals
    assert low < 0.2
    assert high == 1
