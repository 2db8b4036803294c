import numpy as np

from epical.arrays import unit_rows
from epical.features import static_embedding
from epical.features.static_embedding import embed

TEXTS = ["Can't pay, my card's frozen!", "退款 失败了", "Привет,  мир 😀\nx", "a" * 300]


def test_word_by_word_it_is_the_mean_of_the_whole_texts_tokens():
    tokenizer, table = static_embedding._load()
    tokens = [tokenizer.encode(" ".join(text.split()), add_special_tokens=False).ids for text in TEXTS]
    assert np.allclose(
        embed(TEXTS), unit_rows(np.array([table[own].sum(axis=0) for own in tokens])), atol=1e-6
    )


def test_the_words_that_it_remembers_are_few_and_short(monkeypatch):
    monkeypatch.setattr(static_embedding, "_MAX_KNOWN_WORDS", 3)
    first = embed(TEXTS)
    assert np.array_equal(embed(TEXTS), first)
    assert len(static_embedding._TOKENS) <= 3
    assert "a" * 300 not in static_embedding._TOKENS
