"""The trials of the proofs can fail: they pass a proof, and catch one that ignores slips."""

import pytest

from benchmarks import proof, stream_proof


@pytest.mark.parametrize("trial", [proof.trial, stream_proof.trial], ids=["pool", "stream"])
def test_only_a_broken_proof_confirms_an_error_just_over_the_target(trial):
    assert sum(trial(seed)[0] for seed in range(6)) <= 1
    confirmed = (seed for seed in range(20) if trial(seed, broken=True)[0])
    assert [next(confirmed, None) for _ in range(3)][-1] is not None
