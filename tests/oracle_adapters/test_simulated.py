from collections import Counter
from itertools import count
from statistics import fmean

import pytest

from oracle_adapters import Answer, Decline, OracleContext, Query, Question
from oracle_adapters.simulated import SimulatedSettings

TAGS = Question("", "?", ("a", "b", "3"), multiple=True)
QUESTIONS = Question("topic", "?", ("a", "b", "3"), multiple=True), Question("urgent", "?", ("yes", "no"))


def build(seed=0, state=None, questions=(), **table):
    state = {} if state is None else state
    context = OracleContext("task", "?", ("a", "b", "3"), seed, state, list, print, questions)
    return SimulatedSettings(kind="simulated", region="group", **table).build(context)


def event(number, group="fog", truth="a"):
    return {"text": f"event {number}", "group": group, "truth": truth}


def ask(oracle, whole, query_id="q"):
    return oracle.answer(Query(query_id, "e", "simulated", {"text": whole["text"]}), whole)


def questions_until_epiphany(oracle, group="fog"):
    return next(number for number in count(1) if ask(oracle, event(number, group)).label)


def test_it_abstains_only_in_unknown_regions():
    oracle = build(unknown=["fog", 3], beta=0, cost=2)
    assert ask(oracle, event(1, "clear")) == Answer("q", "a", cost=2)
    assert [ask(oracle, event(1, group)).label for group in ("fog", 3, 3.0, "3", None)] == [None] * 4 + ["a"]


def test_the_truth_may_be_spelled_otherwise():
    assert [ask(build(), event(1, truth=each)).label for each in ("B ", "3.0", ["a"])] == ["b", "3", "a"]


def test_the_wait_for_an_epiphany_is_geometric():
    waits = [questions_until_epiphany(build(seed, unknown=["fog"], beta=0.1)) for seed in range(1000)]
    assert fmean(waits) == pytest.approx(10, abs=1)
    assert waits.count(1) == pytest.approx(100, abs=30)


def test_an_epiphany_decides_its_own_region_for_good():
    state = {}
    questions_until_epiphany(build(state=state, unknown=["fog", "mist"], beta=0.1))
    restored = build(state=state, unknown=["fog", "mist"], beta=0)
    assert [ask(restored, event(0, group)).label for group in ("fog", "mist")] == ["a", None]


def test_copies_of_an_event_count_once():
    def is_decided(seed, copies):
        oracle = build(seed, unknown=["fog"], beta=0.2)
        return any(ask(oracle, event(1) | {"id": copy}, f"q{copy}").label for copy in range(copies))

    once = [is_decided(seed, 1) for seed in range(50)]
    assert once == [is_decided(seed, 100) for seed in range(50)]
    assert 0 < sum(once) < 25


def test_a_screenful_may_bring_on_the_epiphany():
    def is_decided(seed, chance, showings=1):
        oracle = build(seed, unknown=["fog"], beta=0, screenful_beta=chance)
        for _ in range(showings):
            oracle.show([event(number) for number in range(10)] + [event(10, "clear")])
        return ask(oracle, event(0)).label is not None

    decided = [is_decided(seed, 0.05) for seed in range(500)]
    assert fmean(decided) == pytest.approx(1 - 0.95**10, abs=0.06)
    assert decided == [is_decided(seed, 0.05, showings=3) for seed in range(500)]
    assert not any(is_decided(seed, 0) for seed in range(50))


def test_noise_is_spread_over_the_wrong_labels_and_replays():
    def labels(seed):
        oracle = build(seed, noise=0.2)
        return [ask(oracle, event(1), f"q{number}").label for number in range(3000)]

    assert Counter(labels(0)) == pytest.approx({"a": 2400, "b": 300, "3": 300}, abs=60)
    assert labels(0) == labels(0) != labels(1)


def test_a_number_is_the_label_that_it_spells():
    assert ask(build(), event(1, truth=3.0)).label == "3"


@pytest.mark.parametrize(("truth", "cause"), [(None, "has no 'truth'"), (3.7, "'3.7'"), (True, "'true'")])
def test_without_a_true_label_it_declines_and_never_abstains(truth, cause):
    reply = ask(build(), event(1, truth=truth))
    assert isinstance(reply, Decline)
    assert cause in reply.reason


def test_true_tags_are_a_list_or_a_cell_and_an_empty_one_is_a_label():
    oracle = build(questions=(TAGS,))
    labels = [ask(oracle, event(1, truth=each)).label for each in ([3, "A"], "3; a", '["a", 3]', [], None)]
    assert labels == [["3", "a"]] * 3 + [[], []]
    assert ask(oracle, event(1, truth="a; c")).reason == "'truth' has 'c', which is not one of the labels"


def test_true_answers_are_an_object_or_a_field_for_each_question():
    whole, label = build(questions=QUESTIONS), {"topic": ["b"], "urgent": "yes"}
    assert ask(whole, event(1, truth='{"topic": "B", "urgent": true}')).label == label
    assert ask(whole, event(1, truth={"topic": []})).reason == "'truth' has no answer to 'urgent'"
    settings = {"truth": {"topic": "truth", "urgent": "sla"}}
    assert ask(build(questions=QUESTIONS, **settings), event(1, truth="b") | {"sla": "Yes"}).label == label
    assert SimulatedSettings(kind="simulated", **settings).hidden_fields() == ["truth", "sla"]


def test_a_slip_changes_one_tag_or_one_question():
    oracle, whole = build(questions=QUESTIONS, noise=1), event(1, truth={"topic": ["a"], "urgent": "no"})
    labels = [ask(oracle, whole, f"q{number}").label for number in range(1600)]
    assert Counter(" ".join([*each["topic"], each["urgent"]]) for each in labels) == pytest.approx(
        {"a yes": 800, "no": 400, "a b no": 200, "3 a no": 200}, abs=60
    )
