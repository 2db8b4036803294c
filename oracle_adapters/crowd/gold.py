"""Questions with a known label, mixed in among a worker's items."""

from collections.abc import Mapping, MutableMapping
from typing import Any

from oracle_adapters.desk import Item
from oracle_adapters.questions import Label
from oracle_adapters.simulated import draw

TRIAL_QUESTIONS = 6
"""Until a worker has met this many, at least every other item is gold, on average."""


class Gold:
    """No worker meets a question twice. The caller holds the lock."""

    def __init__(
        self,
        questions: Mapping[str, tuple[Mapping[str, Any], Label]],
        rate: float,
        state: MutableMapping[str, Any],
    ):
        """`questions` has the fields and the right label of each, by item id."""
        self._rate = rate
        self._state = state
        self._questions = questions
        self._skipped: set[tuple[str, str]] = set()

    def label(self, item_id: str) -> Label | None:
        """None for an item that is not gold."""
        return self._questions[item_id][1] if item_id in self._questions else None

    def has_met(self, worker: str, item_id: str) -> bool:
        return item_id in self._met(worker)

    def meet(self, worker: str, item_id: str) -> None:
        self._state[f"gold/{worker}"] = [*self._met(worker), item_id]

    def skip(self, worker: str, item_id: str) -> None:
        """An item that is not gold is ignored."""
        if item_id in self._questions and not self.has_met(worker, item_id):
            self.meet(worker, item_id)
            self._skipped.add((worker, item_id))

    def has_skipped(self, worker: str, item_id: str) -> bool:
        return (worker, item_id) in self._skipped

    def undo_skip(self, worker: str, item_id: str) -> Item | None:
        """If only real items came back, a worker could skip and undo each one, and never be graded."""
        if not self.has_skipped(worker, item_id):
            return None
        self._skipped.remove((worker, item_id))
        self._state[f"gold/{worker}"] = [met for met in self._met(worker) if met != item_id]
        return Item(item_id, self._questions[item_id][0])

    def next_for(self, worker: str) -> Item | None:
        unmet = self._questions.keys() - self._met(worker)
        item_id = min(unmet, key=lambda one: draw(worker, one), default=None)
        return None if item_id is None else Item(item_id, self._questions[item_id][0])

    def is_due(self, worker: str, before_item: str) -> bool:
        """Item ids are salted, so a worker cannot work out where gold comes."""
        on_trial = self._rate > 0 and len(self._met(worker)) < TRIAL_QUESTIONS
        return draw("gold", worker, before_item, len(self._met(worker))) < max(self._rate, 0.5 * on_trial)

    def _met(self, worker: str) -> list[str]:
        return list(self._state.get(f"gold/{worker}", ()))
