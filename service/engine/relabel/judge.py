"""What a pass makes of a published record. It changes nothing, so a dry run uses it too."""

from enum import Enum, auto

from service.engine.agenda import Agenda, Pass
from service.engine.counts import Counts
from service.engine.messages import CurrentRecord
from service.engine.scorer import Score, Scorer
from service.parameters import GUARD, RELABEL, REVIEW


class Verdict(Enum):
    KEEP = auto()
    """Under its label's present name."""
    IMPUTE = auto()
    REOPEN = auto()
    """It becomes a case, or a row of the pool."""


class Judge:
    def __init__(
        self, labels: list[str], agenda: Agenda, scorer: Scorer, counts: Counts, pool_voters: list[str] | None
    ):
        """`pool_voters` is None for a stream."""
        self._labels, self._agenda, self._scorer, self._counts = labels, agenda, scorer, counts
        self._pool_voters = pool_voters

    def concerns(self, running: Pass, record: CurrentRecord) -> bool:
        return self._agenda.label_now(record) != record.label or self.rescores(running, record)

    def rescores(self, running: Pass, record: CurrentRecord) -> bool:
        """Never an answer, unless it is a vote that a pool's proof covers, or its label was dropped."""
        cause, source = running.cause, record.source
        if record.label and not self._agenda.label_now(record):
            return True
        if cause == "names" or record.model_version < running.since.model_version:
            return False
        if source == "provisional":
            return cause != "renewal"
        if source == "abstained":
            return cause == "decision"
        if source == "queried" and not (cause in NEEDS_PROOF and record.oracle in (self._pool_voters or ())):
            return False
        return cause != "backlog" and (cause != "meaning" or not self.is_covered(record))

    def is_covered(self, record: CurrentRecord) -> bool:
        return record.source == "imputed" and record.model_version >= self._agenda.covered_from

    def verdict(self, running: Pass, record: CurrentRecord, score: Score) -> Verdict:
        label = self._agenda.label_now(record)
        differs = label != self._labels[score.label]
        has_promise = record.source == "imputed" and label is not None
        if self._pool_voters is not None:  # a pool has no threshold, and imputes only with a proof
            if has_promise:
                is_clear = differs and score.confidence >= REVIEW.min_revised_confidence
                return Verdict.REOPEN if is_clear or score.is_undecided else Verdict.KEEP
            is_held = record.source == "abstained" or record.reason == "undecided_region"
            return Verdict.KEEP if is_held and score.guard_margin >= GUARD.doubtful_margin else Verdict.REOPEN
        if not self._scorer.in_disagreement(score, self._counts.events):
            is_settled = has_promise and not differs and running.cause != "meaning"
            return Verdict.KEEP if is_settled else Verdict.IMPUTE
        if not has_promise:
            is_held = record.source == "abstained" or record.reason == "undecided_region"
            is_named = bool(label or not record.label)
            return Verdict.KEEP if is_held and is_named and score.is_undecided else Verdict.REOPEN
        # The threshold moves all the time. That alone is no reason to ask about a label that audits cover.
        has_fallen = 1 - score.confidence >= RELABEL.doubt_factor * (1 - (record.confidence or 1))
        is_doubted = differs or has_fallen or score.is_undecided or running.cause in THOROUGH
        return Verdict.REOPEN if is_doubted else Verdict.KEEP


THOROUGH = ("meaning", "drift")
"""These passes judge each event as if it were new."""
NEEDS_PROOF = ("meaning", "renewal")
"""In a pool, these put every row back, whatever its score."""
