"""Online Dawid-Skene, for one choice among a few outcomes.

A worker is a confusion matrix, P(vote | true outcome). Each settled query adds its posterior to the
counts of those who voted on it, which is one step of incremental EM. A gold question adds a certainty.
Only the cells that have a count are kept, since there may be a thousand outcomes.
"""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

NEWCOMER_ACCURACY = 0.75
NEWCOMER_VOTES = 4.0
"""For each outcome, that belief weighs as much as this many observed votes."""
OUTCOME_PRIOR_QUERIES = 10.0


class Margins(NamedTuple):
    """The sums of a worker's counts."""

    true: Array
    given: Array
    agreed: float


class Confusions:
    """Counts live in `state` under the outcomes' names, so they outlast restarts and changes of labels."""

    def __init__(self, outcomes: Sequence[str], state: MutableMapping[str, Any], renamed: Mapping[str, str]):
        self.outcomes = outcomes
        numbers = {outcome: number for number, outcome in enumerate(outcomes)}
        self._numbers = {old: numbers[new] for old, new in renamed.items() if new in numbers} | numbers
        self._names: list[list[str]] = [[] for _ in outcomes]
        for name, number in self._numbers.items():
            self._names[number].append(name)
        self._state = state
        self._margins: dict[str, Margins] = {}

    def posterior(self, votes: Mapping[str, str]) -> Array:
        """P(outcome | votes), in the order of the outcomes."""
        belief = self._vector(self._state.get("label_counts", {})) + OUTCOME_PRIOR_QUERIES
        for worker, vote in votes.items():
            number, counts = self._numbers[vote], self._counts(worker)
            prior = np.full(len(belief), (1 - NEWCOMER_ACCURACY) / (len(belief) - 1))
            prior[number] = NEWCOMER_ACCURACY
            seen = sum(self._vector(counts.get(name, {})) for name in self._names[number])
            chance = (seen + NEWCOMER_VOTES * prior) / (self.margins(worker).true + NEWCOMER_VOTES)
            belief = belief / belief.sum() * chance
        return np.asarray(belief / belief.sum())

    def learn(self, polls: Sequence[Mapping[str, str]]) -> None:
        """Count the votes on some choices that are settled."""
        for votes, posterior in [(votes, self.posterior(votes)) for votes in polls]:
            truth = {
                self.outcomes[at]: float(posterior[at]) for at in np.flatnonzero(posterior > 0.001).tolist()
            }
            self._state["label_counts"] = plus(self._state.get("label_counts", {}), truth)
            for worker, vote in votes.items():
                self.count(worker, vote, truth)

    def count(self, worker: str, vote: str, truth: Mapping[str, float]) -> None:
        counts = self._counts(worker)
        counts = {**counts, vote: plus(counts.get(vote, {}), truth)}
        self._state[f"worker/{worker}"] = {**self._state.get(f"worker/{worker}", {}), "votes": counts}
        self._margins.pop(worker, None)

    def margins(self, worker: str) -> Margins:
        if worker not in self._margins:
            true, given, agreed = np.zeros(len(self.outcomes)), np.zeros(len(self.outcomes)), 0.0
            if cells := list(self._cells(worker)):
                truths, votes, counts = map(np.array, zip(*cells, strict=True))
                np.add.at(true, truths, counts)
                np.add.at(given, votes, counts)
                agreed = counts[truths == votes].sum()
            self._margins[worker] = Margins(true, given, agreed)
        return self._margins[worker]

    def _cells(self, worker: str) -> Iterator[tuple[int, int, float]]:
        for vote, truths in self._counts(worker).items():
            for truth, count in truths.items() if vote in self._numbers else ():
                if truth in self._numbers:
                    yield self._numbers[truth], self._numbers[vote], count

    def _counts(self, worker: str) -> Mapping[str, Mapping[str, float]]:
        """By vote, then by true outcome."""
        return dict(self._state.get(f"worker/{worker}", {}).get("votes", {}))

    def _vector(self, counts: Mapping[str, float]) -> Array:
        vector = np.zeros(len(self.outcomes))
        for name in counts.keys() & self._numbers.keys():
            vector[self._numbers[name]] += counts[name]
        return vector


def plus(counts: Mapping[str, Any], more: Mapping[str, float]) -> dict[str, Any]:
    return {**counts, **{key: round(counts.get(key, 0) + amount, 4) for key, amount in more.items()}}
