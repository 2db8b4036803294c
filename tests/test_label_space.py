from random import Random

import numpy as np
import pytest

from epical.control import bound
from epical.control.audits import Accounts
from epical.label_space import LabelSpace, key_of, label_of, number_array, renamed
from oracle_adapters import Form

TAGS = LabelSpace(Form.of([f"t{number}" for number in range(90)], {"": True}))
QUESTIONS = LabelSpace(
    Form.of(["topic/a", "topic/b", "topic/c/d", "mood/a", "mood/b"], {"topic": True, "mood": False}),
    {"topic/old": "topic/a", "topic/gone": "", "mood/gone": ""},
)


def test_a_name_that_is_still_in_use_keeps_its_meaning():
    labels = LabelSpace(Form.of("ab", {"": False}), {"a": "b", "old": "a", "dropped": ""})
    assert [labels.present(each) for each in ("a", "old", "dropped")] == ["a", "a", None]


def test_a_dropped_tag_leaves_its_list_and_a_dropped_answer_takes_the_whole_label():
    before = {"topic": ["old", "gone", "a"], "mood": "b"}
    assert label_of(QUESTIONS.present(key_of(before))) == {"topic": ["a"], "mood": "b"}
    assert QUESTIONS.parse(before) == QUESTIONS.present(key_of(before))
    assert QUESTIONS.present(key_of(before | {"mood": "gone"})) is None
    assert label_of(renamed(key_of(["a", "b"]), {"a": "b", "b": "a"})) == ["a", "b"]


@pytest.mark.parametrize(
    "label", ["topic/a", ["a"], {"topic": ["a"]}, {"topic": "a", "mood": "a"}, {"topic": [], "mood": ["a"]}]
)
def test_a_label_of_another_shape_is_none_of_the_tasks(label):
    assert key_of(label) not in QUESTIONS


@pytest.mark.parametrize(
    ("label", "reference", "error"),
    [([], [], 0), ([], ["t1"], 1), (["t1", "t89"], ["t89", "t1"], 0), (["t1", "t2"], ["t2", "t70"], 2 / 3)],
)
def test_the_error_of_tags_is_the_share_of_those_given_or_due_that_are_wrong(label, reference, error):
    assert TAGS.error_of(label, reference) == TAGS.error_of(reference, label) == error


def test_the_error_of_questions_is_the_largest_of_theirs():
    reference = {"topic": ["a", "b"], "mood": "a"}
    assert QUESTIONS.error_of({"topic": ["a"], "mood": "a"}, reference) == 0.5
    assert QUESTIONS.error_of({"topic": ["a"], "mood": "b"}, reference) == 1


def test_numbers_keys_marks_and_counts_agree():
    random, coding = Random(0), TAGS.coding
    labels = [sorted(random.sample(TAGS.names, random.randrange(4))) for _ in range(50)]
    numbers = number_array([TAGS.number(key_of(label)) for label in labels])
    marks = coding.marks(numbers)
    assert [label_of(TAGS[number]) for number in numbers] == labels
    assert coding.decide(0.1 + 0.8 * marks)[0].tolist() == numbers.tolist()
    assert coding.counts(numbers)[:90].tolist() == marks.sum(axis=0).tolist()
    assert coding.counts(numbers).sum() == 50
    for one, other in zip(numbers, numbers[1:] | numbers[:-1], strict=False):
        assert coding.misses(one, other).sum() == pytest.approx(coding.error(one, other))


def test_a_vote_moves_the_chances_of_the_parts_in_proportion():
    chances, vote = np.array([[0.5, 0.5, 0.5, 0.5, 0.5]]), QUESTIONS.parse({"topic": ["a"], "mood": "b"})
    numbers, given = number_array([QUESTIONS.number(vote)]), QUESTIONS.coding.given
    assert given(chances, numbers, np.array([1 / 16])) == pytest.approx(chances)
    assert given(chances, numbers, np.array([1.0]))[0] == pytest.approx([1, 0, 0, 0, 1])


def test_the_bet_stays_fair_where_a_label_can_be_partly_wrong():
    accounts, chance = Accounts.empty(TAGS.coding.width), 0.3
    accounts.settle(accounts.open_audit(chance, 0b01, imputed=True), 0b11, TAGS.coding)
    mean_growth = (1 - chance) * np.exp(0.5 * bound.STAKES) + chance * np.exp(-accounts.lifetime.losses)
    assert ((mean_growth > 0.98) & (mean_growth <= 1)).all()
    assert accounts.lifetime.estimate == pytest.approx(0.5)
