"""A model's confidence comes from its log probabilities, or else from its own words."""

from math import log

import pytest

from oracle_adapters.llm.completion import Completion
from tests.support.fake_llm import completion


def confidence(content, tokens=None):
    response = completion(content)
    if tokens:
        response["choices"][0]["logprobs"] = {
            "content": [{"token": text, "logprob": log(chance)} for text, chance in tokens]
        }
    return Completion.model_validate(response).confidence()


def test_only_the_tokens_of_the_last_label_count():
    thought = [('<think>"label": "other"', 0.1), ("</think>", 0.5)]
    tokens = [
        *thought,
        ('{"label', 0.3),
        ('": "', 0.9),
        ("mon", 0.8),
        ("ey", 0.5),
        ('",', 1),
        (' "confidence": 99}', 0.2),
    ]
    assert confidence("".join(text for text, _ in tokens), tokens) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [("80", 0.8), ("0.8", 0.8), ('"80"', 0.8), ('"1%"', 0.01), ("250", None), ('"high"', None)],
)
def test_without_log_probabilities_it_is_the_stated_one(stated, expected):
    assert confidence(f'{{"label": "money", "confidence": {stated}}}') == expected


def test_a_bare_label_has_none():
    assert confidence("money") is None


def test_all_the_tokens_of_several_answers_count():
    tokens = [
        ('{"label": {', 0.3),
        ('"label": ["a"', 0.8),
        (', "b"]', 0.5),
        (', "urgent": "no"}', 0.5),
        ("}", 0.1),
    ]
    assert confidence("".join(text for text, _ in tokens), tokens) == pytest.approx(0.2)
