"""The bound and the estimate speak of the current labels, however passes replace them."""

import numpy as np

from epical.control.audits import Account, Accounts, joint_estimate
from epical.label_space import NO_LABEL, OneHot

RIGHT, WRONG = 0, 1

LABELS = OneHot(2)


def run(random):
    """A stream goes bad. Passes begin when its audits look worst, and both mend and spoil labels."""
    stream, revised, wrong, misses = Accounts.empty(2), Account.empty(2), np.zeros(0, bool), []

    def read():
        whole = Account.total([stream.lifetime, revised])
        assert whole.unaudited.sum() == len(wrong)
        misses.append(wrong.mean() > whole.upper_bound() + 1e-9)

    for error in (0.02, 0.3, 0.05):
        new, drawn = random.random(250) < error, random.random(250) < 0.06
        stream.add_unaudited(np.bincount(new[~drawn], minlength=2), 0.06)
        for label in new[drawn].tolist():
            stream.settle(stream.open_audit(0.06, int(label), imputed=True), RIGHT, LABELS)
        wrong = np.concatenate([wrong, new[~drawn]])
        read()
        if new[drawn].sum() < 2:
            continue
        changed = np.flatnonzero(random.random(len(wrong)) < np.where(wrong, 0.7, 0.02))
        draws, asked = random.random(len(changed)), []
        for row, draw in zip(changed.tolist(), draws.tolist(), strict=True):
            revised.take_off(LABELS.counts([former := int(wrong[row])]))
            wrong[row] = not former
            if row % 10 == 0:
                revised.settle(revised.audit_revision(1.0, NO_LABEL, former), RIGHT, LABELS)
            elif draw < 0.2:
                revised.settle(revised.audit_revision(0.2, 1 - former, former), RIGHT, LABELS)
            else:
                revised.add_revision(1 - former, 0.2, LABELS)
                continue
            asked.append(row)
        wrong = np.delete(wrong, asked)
        read()
    bound = Account.total([stream.lifetime, revised]).upper_bound()
    return (
        any(misses),
        wrong.mean(),
        joint_estimate([stream.lifetime, revised]),
        bound,
        stream.lifetime.upper_bound(),
    )


def test_over_a_thousand_runs_the_bound_holds_and_the_estimate_follows():
    missed, errors, estimates, bounds, first_bounds = np.array(
        [run(np.random.default_rng(seed)) for seed in range(1000)]
    ).T
    assert missed.mean() <= 0.05
    assert abs(estimates.mean() - errors.mean()) < 0.01
    assert errors.mean() < 0.07, "the labels were 12% wrong as first published"
    assert bounds.mean() < first_bounds.mean() - 0.03


def test_an_undone_answer_takes_back_all_that_its_audit_showed():
    account = Account.empty(3)
    audit = account.audit_revision(0.1, 1, 2)
    pending = Account.total([account, Account.empty(3)])
    for outcome in (0, 1, 2, None):
        account.settle(audit, outcome, OneHot(3))
        assert (account.losses <= pending.losses + 1e-9).all(), "an open audit counts as the worst outcome"
    for name in Account.__slots__:
        assert np.allclose(getattr(account, name), getattr(pending, name))


def test_mending_labels_that_the_audits_called_right_does_not_bring_the_bound_down():
    """As when the oracle has changed its mind about a fifth of them."""
    stream, revised = Accounts.empty(2), Account.empty(2)
    stream.add_unaudited(np.array([0, 9800]), 0.02)
    for _ in range(200):
        stream.settle(stream.open_audit(0.02, WRONG, imputed=True), WRONG, LABELS)
    for row in range(2000):
        revised.take_off(LABELS.counts([WRONG]))
        if row % 5:
            revised.add_revision(RIGHT, 0.2, LABELS)
        else:
            revised.settle(revised.audit_revision(0.2, RIGHT, WRONG), RIGHT, LABELS)
    assert Account.total([stream.lifetime, revised]).upper_bound() >= stream.lifetime.upper_bound() > 0.01
