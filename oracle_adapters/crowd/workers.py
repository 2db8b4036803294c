"""What the votes so far say about each worker: online Dawid-Skene.

A worker is a confusion matrix, P(vote | true label). Each settled query adds its posterior to the
counts of those who voted on it, which is one step of incremental EM. A gold question adds a certainty.
"""

import math
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Votes = Mapping[str, str | None]
"""By worker. None is "I don't know"."""
Array = NDArray[np.float64]

NEWCOMER_ACCURACY = 0.75
NEWCOMER_VOTES = 4.0
"""For each label, that belief weighs as much as this many observed votes."""
LABEL_PRIOR_QUERIES = 10.0
MIN_INFORMEDNESS = 0.3
HONEST_GOLD_ACCURACY = 0.8
SPAM_ODDS = 100.0


class Workers:
    """Counts live in `state` under label names, so they outlast restarts and changes to the labels."""

    def __init__(self, labels: tuple[str, ...], state: MutableMapping[str, Any]):
        self.labels = labels
        self._numbers = {label: number for number, label in enumerate(labels)}
        self._state = state
        self._prior = np.full((len(labels),) * 2, (1 - NEWCOMER_ACCURACY) / (len(labels) - 1))
        np.fill_diagonal(self._prior, NEWCOMER_ACCURACY)

    def posterior(self, votes: Votes) -> Array:
        """P(label | votes), in the order of the labels."""
        seen = self._state.get("label_counts", {})
        belief = np.array([seen.get(label, 0.0) + LABEL_PRIOR_QUERIES for label in self.labels])
        for worker, vote in votes.items():
            if vote in self._numbers:
                confusion = self._counts(worker) + NEWCOMER_VOTES * self._prior
                belief = belief / belief.sum() * confusion[:, self._numbers[vote]] / confusion.sum(axis=1)
        return np.asarray(belief / belief.sum())

    def learn(self, votes: Votes) -> None:
        """Count the votes on a settled query."""
        shares = zip(self.labels, self.posterior(votes).tolist(), strict=True)
        truth = {label: share for label, share in shares if share > 0.001}
        self._state["label_counts"] = _plus(self._state.get("label_counts", {}), truth)
        for worker, vote in votes.items():
            self._count(worker, vote, truth)

    def grade(self, worker: str, vote: str | None, truth: str) -> None:
        """Count a vote on a gold question."""
        self._count(worker, vote, {truth: 1.0}, "gold_right" if vote == truth else "gold_wrong")

    def is_spammer(self, worker: str) -> bool:
        return self._fails_gold(worker) or self._is_uninformative(worker) or self._never_knows(worker)

    def _fails_gold(self, worker: str) -> bool:
        """A sequential test of guessing against honest work. Only gold catches workers who collude."""
        record, chance = self._record(worker), 1 / len(self.labels)
        right = record.get("gold_right", 0) * math.log(chance / HONEST_GOLD_ACCURACY)
        wrong = record.get("gold_wrong", 0) * math.log((1 - chance) / (1 - HONEST_GOLD_ACCURACY))
        return bool(right + wrong > math.log(SPAM_ODDS))

    def _is_uninformative(self, worker: str) -> bool:
        """Youden's J is 0 for a guesser, and also for one who always gives the commonest label."""
        counts = self._counts(worker)
        total = counts.sum()
        if not total:
            return False
        true, given = counts.sum(axis=1), counts.sum(axis=0)
        evidence = (true * (total - true)).sum() / total
        if evidence < 1:
            return False
        informedness = (counts.trace() - (true * given).sum() / total) / evidence
        return bool(informedness + 2 * math.sqrt(0.5 / evidence) < MIN_INFORMEDNESS)

    def _never_knows(self, worker: str) -> bool:
        """Only queries that others could settle are counted, so a truly unknown region is no fault."""
        dont_know = self._record(worker).get("dont_know", 0)
        return bool(dont_know >= 20 and dont_know > 9 * self._counts(worker).sum())

    def _record(self, worker: str) -> dict[str, Any]:
        return dict(self._state.get(f"worker/{worker}", {}))

    def _counts(self, worker: str) -> Array:
        """Rows are true labels and columns are votes."""
        counts = np.zeros_like(self._prior)
        for vote, truths in self._record(worker).get("votes", {}).items():
            for truth, count in truths.items():
                if vote in self._numbers and truth in self._numbers:
                    counts[self._numbers[truth], self._numbers[vote]] = count
        return counts

    def _count(self, worker: str, vote: str | None, truth: Mapping[str, float], *tallies: str) -> None:
        record = self._record(worker)
        if vote is None:
            tallies = (*tallies, "dont_know")
        else:
            votes = record.get("votes", {})
            record["votes"] = {**votes, vote: _plus(votes.get(vote, {}), truth)}
        self._state[f"worker/{worker}"] = _plus(record, dict.fromkeys(tallies, 1))


def _plus(counts: Mapping[str, Any], more: Mapping[str, float]) -> dict[str, Any]:
    return {**counts, **{key: round(counts.get(key, 0) + amount, 4) for key, amount in more.items()}}
