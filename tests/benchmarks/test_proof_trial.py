"""The trials of the proofs can fail: they pass a proof, and catch one that ignores slips."""

from itertools import islice

import pytest

from benchmarks import proof, stream_proof


@pytest.mark.parametrize("kind", ["tags", "questions"])
def test_a_pool_of_tags_or_questions_that_is_just_over_the_target_is_not_confirmed(kind):
    is_confirmed, attempts = proof.trial(0, proof.KINDS[kind])
    assert (is_confirmed, attempts > 0) == (False, True)


@pytest.mark.parametrize(
    ("trial", "runs"), [(proof.trial, 6), (stream_proof.trial, 15)], ids=["pool", "stream"]
)
def test_only_a_broken_proof_confirms_an_error_just_over_the_target(trial, runs):
    assert sum(trial(seed)[0] for seed in range(runs)) <= 1
    confirmed = (seed for seed in range(3 * runs) if trial(seed, broken=True)[0])
    assert len(list(islice(confirmed, 3))) == 3
