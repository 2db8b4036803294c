"""The reference streams, each with its target."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from random import Random

from benchmarks import data_sets
from benchmarks.conditions.trial import Trial
from benchmarks.conditions.truth import flat_names
from benchmarks.data_sets import Row


@dataclass(frozen=True)
class Stream:
    load: Callable[[], Iterable[Row]]
    size: int
    target: float
    subject: str = ""
    """The group that drifts, comes late or is undecided."""
    labels: int = 2
    has_votes: bool = False
    has_numbers: bool = False
    is_time_series: bool = False
    """Its order is kept, where that of the others is drawn by the seed."""
    target_key: str = "target_error"
    has_single_labels: bool = True

    def trial(self, seed: int, *, in_order: bool) -> Trial:
        """With a perfect oracle that answers at once."""
        rows = list(_rows(self))
        if not self.is_time_series:
            Random(f"order {seed}").shuffle(rows)
        labels = sorted({name for row in rows for name in flat_names(row["truth"])})
        return Trial(rows, labels, {self.target_key: self.target}, seed, in_order)


@lru_cache(maxsize=1)
def _rows(stream: Stream) -> list[Row]:
    return [{"id": f"e{number}", **row} for number, row in enumerate(stream.load())]


def _five_or_not(digit: int) -> str:
    return "five" if digit == 5 else "other"


STREAMS = {
    "clinc": Stream(data_sets.request_rows, 23_700, 0.02, "credit_cards"),
    "readings": Stream(data_sets.reading_rows, 3000, 0.02, has_numbers=True),
    "banking": Stream(partial(data_sets.voted_rows, "llm_banking"), 3080, 0.05, labels=77, has_votes=True),
    "headlines": Stream(
        partial(data_sets.voted_rows, "llm_misinfo"), 1923, 0.05, has_votes=True, target_key="overall_error"
    ),
    "clinc10": Stream(data_sets.domain_rows, 22_500, 0.02, "credit_cards", 10),
    "clinc100": Stream(data_sets.intent_rows, 15_000, 0.05, "credit_cards", 100),
    "clinc151": Stream(data_sets.all_intent_rows, 23_700, 0.05, "credit_cards", 151),
    "clinc-tree": Stream(data_sets.intent_tree_rows, 23_700, 0.05, "credit_cards", 151),
    "two-questions": Stream(
        data_sets.two_question_rows, 23_700, 0.05, "credit_cards", 162, has_single_labels=False
    ),
    "reuters": Stream(data_sets.article_rows, 10_788, 0.05, labels=90, has_single_labels=False),
    "catalogue": Stream(data_sets.catalogue_rows, 100_000, 0.05, labels=1000),
    "letters": Stream(partial(data_sets.table_rows, "letters"), 20_000, 0.05, "E", 26, has_numbers=True),
    "agnews": Stream(partial(data_sets.table_rows, "agnews"), 7600, 0.05, "sports", 4),
    "urgent": Stream(data_sets.urgent_rows, 23_700, 0.02),
    "adult": Stream(partial(data_sets.table_rows, "adult"), 48_842, 0.05, has_numbers=True),
    "mnist": Stream(partial(data_sets.digit_rows, _five_or_not), 60_000, 0.02, "3"),
    "mnist10": Stream(partial(data_sets.digit_rows, str), 60_000, 0.02, "3", 10),
    "elec2": Stream(data_sets.price_rows, 45_312, 0.1, has_numbers=True, is_time_series=True),
}
