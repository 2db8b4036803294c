import random

import pytest

from benchmarks import crowd_votes
from oracle_adapters import Form, Question
from oracle_adapters.crowd.voting import Verdict, VotingRule
from oracle_adapters.crowd.workers import Workers
from tests.support.data import data_file

LABELS = ("a", "b")


def form(*labels, multiple=False):
    return Form([Question("", "?", labels, multiple)])


FORM, TAGS = form(*LABELS), form(*"abcdefgh", multiple=True)


def test_the_posterior_is_bayes_rule_on_the_confusion_counts():
    workers = Workers(FORM, {})
    assert workers.likeliest({"x": "a", "y": "a"}) == ("a", pytest.approx(0.9))
    for _ in range(4):
        workers.grade("x", "a", truth="b")
    # P(a | b) is now (4 + 1) / (4 + 4), and P(a | a) is still 3 / 4.
    assert workers.likeliest({"x": "a", "y": None}) == ("a", pytest.approx(6 / 11))


def test_one_proven_worker_outweighs_two_poor_ones():
    workers = Workers(FORM, {})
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
    assert VotingRule(max_votes=6).verdict(cast, Workers(FORM, {})) == verdict


def test_a_common_label_that_nobody_voted_for_is_never_the_answer():
    workers = Workers(FORM, {"label_counts": {"a": 1e6}})
    assert VotingRule().verdict({"x": "b", "y": "b"}, workers) is None
    assert VotingRule(max_votes=2).verdict({"x": "b", "y": "b"}, workers) == Verdict(None)


@pytest.mark.parametrize("share_of_a", [0.5, 0.9])
def test_without_gold_spammers_are_found_and_honest_workers_are_not(share_of_a):
    chance, workers = random.Random(0), Workers(FORM, {})
    for _ in range(400):
        truth, other = LABELS if chance.random() < share_of_a else LABELS[::-1]
        votes = {f"honest-{n}": truth if chance.random() < 0.8 else other for n in range(6)}
        votes |= {"guesser": chance.choice(LABELS), "always-a": "a", "never-knows": None}
        workers.learn(votes)
    assert [name for name in votes if workers.is_spammer(name)] == ["guesser", "always-a", "never-knows"]


def test_records_outlast_a_change_of_labels():
    state = {}
    for _ in range(20):
        Workers(form("a", "b", "gone"), state).learn({"x": "a", "y": "a", "z": "gone"})
    same = Workers(form("new", "b", "a"), state).likeliest({"x": "a", "z": "gone"})
    renamed = Workers(form("new", "b", "c"), state, {"a": "c", "gone": ""}).likeliest({"x": "a", "z": "gone"})
    assert (same[0], renamed) == ("a", ("c", same[1]))
    assert same[1] > 0.85


def test_each_tag_and_each_question_is_voted_on_by_itself():
    both = Form([Question("tags", "?", tuple("abcd"), multiple=True), Question("one", "?", LABELS)])
    cast = [("ab", "b"), ("abc", "a"), ("b", "a"), ("abd", "a"), ("a", "a"), ("ab", "b")]
    votes = {str(n): {"tags": list(tags), "one": one} for n, (tags, one) in enumerate(cast)}
    rule, workers = VotingRule(), Workers(both, {})
    assert rule.verdict(votes, workers) is None
    assert rule.verdict(votes, workers, last=True) == Verdict({"tags": ["a", "b"], "one": "a"})


def test_no_tags_is_a_verdict_and_needs_as_many_votes_as_any():
    rule, workers = VotingRule(), Workers(TAGS, {})
    assert [rule.verdict({name: [] for name in names}, workers) for names in ("xyz", "wxyz")] == [
        None,
        Verdict([]),
    ]
    assert rule.settle_early({"x": [], "y": []}, workers) == Verdict([])


def test_spammers_among_those_who_tag_are_found_by_their_votes_or_by_gold():
    chance, by_votes, by_gold = random.Random(0), Workers(TAGS, {}), Workers(TAGS, {})
    for number in range(150):
        truth = chance.sample(TAGS.names, chance.choice([1, 2, 3]))
        votes = {f"honest-{n}": [tag for tag in truth if chance.random() < 0.85] for n in range(5)}
        votes |= {"guesser": chance.sample(TAGS.names, 2), "ticks-none": [], "ticks-all": TAGS.names}
        by_votes.learn(votes)
        for worker in votes if number < 12 else ():
            by_gold.grade(worker, votes[worker], truth)
    for workers in (by_votes, by_gold):
        assert list(filter(workers.is_spammer, votes)) == ["guesser", "ticks-none", "ticks-all"]


@pytest.mark.data
@pytest.mark.parametrize(("name", "least_right", "most_votes"), [("rte", 0.915, 5.3), ("product", 0.93, 3)])
def test_real_votes(name, least_right, most_votes):
    right, _, bought = crowd_votes.replay(*crowd_votes.load(name, data_file), seed=0)
    assert right >= least_right
    assert bought <= most_votes
