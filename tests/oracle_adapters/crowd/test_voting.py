import random

import pytest

from benchmarks import crowd_votes
from oracle_adapters.crowd.voting import Verdict, VotingRule
from oracle_adapters.crowd.workers import Workers
from tests.support.data import data_file

LABELS = ("a", "b")


def test_the_posterior_is_bayes_rule_on_the_confusion_counts():
    workers = Workers(LABELS, {})
    assert workers.posterior({"x": "a", "y": "a"})[0] == pytest.approx(0.9)
    for _ in range(4):
        workers.grade("x", "a", truth="b")
    # P(a | b) is now (4 + 1) / (4 + 4), and P(a | a) is still 3 / 4.
    assert workers.posterior({"x": "a", "y": None})[0] == pytest.approx(6 / 11)


def test_one_proven_worker_outweighs_two_poor_ones():
    workers = Workers(LABELS, {})
    for truth, other in [LABELS, LABELS[::-1]] * 10:
        workers.grade("proven", truth, truth)
        for poor in "xy":
            workers.grade(poor, truth, truth)
            workers.grade(poor, other, truth)
    assert VotingRule(max_votes=3).verdict({"proven": "a", "x": "b", "y": "b"}, workers) == Verdict("a")


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [
        ("aaa", None),
        ("aaaa", Verdict("a")),
        ("?a", None),
        ("?a?", Verdict(None)),
        ("ab?a?", None),
        ("ababab", Verdict(None)),
        ("ababaa", Verdict("a")),
    ],
)
def test_verdicts_of_newcomers(votes, verdict):
    cast = {str(worker): None if vote == "?" else vote for worker, vote in enumerate(votes)}
    assert VotingRule(max_votes=6).verdict(cast, Workers(LABELS, {})) == verdict


def test_a_common_label_that_nobody_voted_for_is_never_the_answer():
    workers = Workers(LABELS, {"label_counts": {"a": 1e6}})
    assert VotingRule().verdict({"x": "b", "y": "b"}, workers) is None
    assert VotingRule(max_votes=2).verdict({"x": "b", "y": "b"}, workers) == Verdict(None)


@pytest.mark.parametrize("share_of_a", [0.5, 0.9])
def test_without_gold_spammers_are_found_and_honest_workers_are_not(share_of_a):
    chance, workers = random.Random(0), Workers(LABELS, {})
    for _ in range(400):
        truth, other = LABELS if chance.random() < share_of_a else LABELS[::-1]
        votes = {f"honest-{n}": truth if chance.random() < 0.8 else other for n in range(6)}
        votes |= {"guesser": chance.choice(LABELS), "always-a": "a", "never-knows": None}
        workers.learn(votes)
    assert [name for name in votes if workers.is_spammer(name)] == ["guesser", "always-a", "never-knows"]


def test_records_outlast_a_change_of_labels():
    state = {}
    for _ in range(20):
        Workers(("a", "b", "gone"), state).learn({"x": "a", "y": "a", "z": "gone"})
    workers = Workers(("new", "b", "a"), state)
    assert workers.posterior({"x": "a", "z": "gone"}).argmax() == 2


@pytest.mark.data
@pytest.mark.parametrize(("name", "least_right", "most_votes"), [("rte", 0.915, 5.3), ("product", 0.93, 3)])
def test_real_votes(name, least_right, most_votes):
    right, _, bought = crowd_votes.replay(*crowd_votes.load(name, data_file), seed=0)
    assert right >= least_right
    assert bought <= most_votes
