"""Every wrong argument is a UsageError that names it, before anyone is asked."""

import pytest

import epical
from tests.python.test_label import FEW, KEYWORDS

LLM = {"base_url": "http://127.0.0.1:1/v1", "token": "sk-secret"}
QUESTION = {"name": "topic", "labels": ["money", "other"]}


def never(row):
    raise AssertionError("it was asked")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"lables": []}, "unexpected keyword argument 'lables'. Did you mean labels=?"),
        ({"rows": "tickets.csv"}, "rows must be a data frame, an Arrow table or dicts, and this is a str"),
        ({"labels": "money"}, "labels: "),
        ({"labels": [0, 1]}, "labels: "),
        ({"labels": {"money": 1, "other": ""}}, "labels['money']: Input should be a valid string"),
        ({"labels": {"money": "x" * 1001, "other": ""}}, "labels['money']: String should have at most 1000"),
        ({"text": "txet"}, "text= names 'txet'"),
        ({"text": [len]}, "text: "),
        ({"ignore": "turth"}, "ignore= names 'turth'"),
        ({"images": "photo"}, "images= names 'photo'"),
        ({"images": "truth", "image_root": 7}, "image_root must be a path, and this is 7"),
        ({"image_origins": "example.org"}, "image_origins: give a scheme"),
        ({"oracle": "pgae"}, 'oracle must be "page", a function'),
        ({"oracle": []}, "oracle is an empty list"),
        ({"oracle": [never, 3]}, "oracle[1] must be "),
        ({"oracle": [never, [never]]}, "oracle[1] must be "),
        ({"oracle": lambda row, model: None}, "oracle must be a function of one argument"),
        ({"oracle": [{"kind": "lmm"}, never]}, "oracle[0]: unknown kind 'lmm'"),
        ({"oracle": [epical.llm("m", **LLM, max_costs=1), never]}, ".max_costs: Extra inputs"),
        ({"oracle": epical.llm("m", base_url="nowhere")}, "oracle.base_url: "),
        ({"oracle": epical.llm("m", **LLM, max_cost=1, input_price=1)}, "so add state="),
        ({"oracle": epical.llm("m", **LLM), "concurrency": 5}, "concurrency is for functions"),
        ({"concurrency": 0}, "concurrency must be a whole number from 1 to 1,000, and this is 0"),
        ({"budget": 0.1}, "budget must be a whole number from 1, and this is 0.1"),
        ({"budget": True}, "budget must be"),
        ({"target_error": "2%"}, "target_error: "),
        ({"known": ["money"]}, "known must be a data frame"),
        ({"known": FEW}, "known: no row has a label in 'label'"),
        ({"known": [{"text": "a", "label": "mony"}]}, "known, row 1: 'label' is 'mony'"),
        ({"known": [{"body": "a", "label": "money"}]}, "known: no labelled row has any of the task's fields"),
        ({"trust_known": True}, "trust_known needs known="),
        ({"question": 1}, "question: "),
        ({"multiple": "many"}, "multiple: "),
        ({"questions": [QUESTION]}, "labels: with"),
        ({"labels": None, "questions": [QUESTION | {"name": "a b"}]}, "questions[0].name: "),
        ({"labels": None, "questions": "topic"}, "questions: "),
        ({"state": 1}, "state must be a path"),
        ({"state": ""}, "state must be a path, and this is empty"),
        ({"embeddings": False}, "embeddings: Input should be a valid string"),
        ({"state": __file__}, "state must be a folder"),
        ({"new_input": True}, "new_input=True needs state="),
        ({"edited": "no"}, "edited must be True or False, and this is a str"),
        ({"seed": -1}, "seed must be a whole number from 0"),
        ({"seed": None}, "seed must be"),
    ],
)
def test_a_wrong_argument_is_named(changed, cause):
    with pytest.raises(epical.UsageError) as refusal:
        epical.label(**{"rows": FEW, "oracle": never} | KEYWORDS | changed)
    assert cause in str(refusal.value)
    assert "sk-secret" not in str(refusal.value) + repr(changed)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: epical.label(), "missing a required argument: 'rows'"),
        (lambda: epical.batched("ask"), "function must be a function"),
        (lambda: epical.batched(never, size=0), "size must be a whole number"),
        (lambda: epical.llm("m"), "'base_url'"),
        (lambda: epical.Vote("money", 85), "confidence must be a number from 0 to 1, and this is 85"),
        (lambda: epical.Vote("money", "high"), "confidence must be"),
        (lambda: epical.Vote("money", float("nan")), "confidence must be"),
        (lambda: epical.load(None), "path must be a path"),
        (lambda: epical.load("absent.epical"), "absent.epical: No such file"),
        (lambda: epical.load(__file__), "is no predictor file"),
        (lambda: epical.simulate(FEW), "truth names 'label', which is no column"),
        (lambda: epical.simulate(FEW, truth="truth", targets=[5]), "each of targets must be a share"),
        (lambda: epical.simulate(FEW, truth="truth", text="txet"), "text= names 'txet'"),
        (lambda: epical.simulate(FEW, truth="truth"), "rows has 6 labelled events, and 50 are needed"),
    ],
)
def test_so_it_is_in_the_other_functions(call, cause):
    with pytest.raises(epical.UsageError) as refusal:
        call()
    assert cause in str(refusal.value)
