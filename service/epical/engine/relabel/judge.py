"""What a pass makes of a published record. It changes nothing, so a dry run uses it too."""

from enum import Enum, auto

from epical.engine.agenda import Agenda, Pass
from epical.engine.counts import Counts
from epical.engine.messages import CurrentRecord
from epical.engine.scorer import Score, Scorer
from epical.parameters import GUARD, RELABEL, REVIEW
from epical.task.schema import Task


class Verdict(Enum):
    KEEP = auto()
    """Under its label's present name."""
    IMPUTE = auto()
    REOPEN = auto()
    """It becomes a case, or a row of the pool."""


class Judge:
    def __init__(
        self, task: Task, agenda: Agenda, scorer: Scorer, counts: Counts, pool_voters: list[str] | None
    ):
        """`pool_voters` is None for a stream."""
        self._labels, self._agenda, self._scorer, self._counts = task.labels, agenda, scorer, counts
        self._pool_voters, target = pool_voters, task.learner.target
        self._drifted_doubt = RELABEL.drifted_doubt * target.strictest if target else 1.0
        self._present_names = {old: new for old, new in task.renamed_labels.items() if new in task.labels} | {
            label: label for label in task.labels
        }

    def label_now(self, record: CurrentRecord) -> str | None:
        """The present name of the record's label. None if it has none, or one that the task has lost."""
        label = record.label or ""
        for version, names in self._agenda.renames:
            if record.model_version < version:
                label = names.get(label, label)
        return self._present_names.get(label)

    def concerns(self, running: Pass, record: CurrentRecord) -> bool:
        is_renamed = self.label_now(record) != record.label
        return is_renamed or self.rescores(running, record) or self.may_be_lost_copy(running, record)

    def may_be_lost_copy(self, running: Pass, record: CurrentRecord) -> bool:
        """Whether it may have left the store of copies. Every other answered event keeps its case."""
        is_answer = record.source == "queried" and record.oracle not in (self._pool_voters or ())
        is_sought = running.cause == "decision" and self._counts.evictions["copies"] > 0
        return is_sought and is_answer and self.label_now(record) is not None

    def rescores(self, running: Pass, record: CurrentRecord) -> bool:
        """Never an answer, unless it is a vote that a pool's proof covers, or its label was dropped."""
        cause, source = running.cause, record.source
        if record.label and not self.label_now(record):
            return True
        if cause == "names" or record.model_version < running.since.model_version:
            return False
        if source == "provisional":
            return cause != "renewal"
        if running.last_version is not None and record.model_version > running.last_version:
            return False
        if source == "abstained":
            return cause == "decision"
        if source == "queried" and not (cause in NEEDS_PROOF and record.oracle in (self._pool_voters or ())):
            return False
        if cause == "meaning" and self._pool_voters is None:  # a pool's new proof replaces all the others
            return not self.is_covered(record)
        return cause != "backlog"

    def is_covered(self, record: CurrentRecord) -> bool:
        """Whether the error bound counts it."""
        is_recent = record.model_version >= self._agenda.covered_from
        return record.source == "imputed" and is_recent and self.label_now(record) is not None

    def verdict(self, running: Pass, record: CurrentRecord, score: Score) -> Verdict:
        label = self.label_now(record)
        differs = label != self._labels[score.label]
        has_promise = record.source == "imputed" and label is not None
        is_held = record.source == "abstained" or record.reason == "undecided_region"
        is_held &= bool(label or not record.label)  # a guess whose label was dropped cannot stay
        if self._pool_voters is not None:  # a pool has no threshold, and imputes only with a proof
            if has_promise:
                is_clear = differs and score.confidence >= REVIEW.min_revised_confidence
                return Verdict.REOPEN if is_clear or score.is_undecided else Verdict.KEEP
            return Verdict.KEEP if is_held and score.guard_margin >= GUARD.doubtful_margin else Verdict.REOPEN
        if running.cause == "drift" and 1 - score.confidence > self._drifted_doubt and not is_held:
            return Verdict.REOPEN  # or the subject that changed would hold all the mistakes that are allowed
        if not self._scorer.in_disagreement(score, self._counts.events):
            is_settled = has_promise and not differs and running.cause != "meaning"
            return Verdict.KEEP if is_settled else Verdict.IMPUTE
        if not has_promise:
            return Verdict.KEEP if is_held and score.is_undecided else Verdict.REOPEN
        # The threshold moves all the time. That alone is no reason to ask about a label that audits cover.
        has_fallen = 1 - score.confidence >= RELABEL.doubt_factor * (1 - (record.confidence or 1))
        is_doubted = differs or has_fallen or score.is_undecided or running.cause in THOROUGH
        return Verdict.REOPEN if is_doubted else Verdict.KEEP


THOROUGH = ("meaning", "drift")
"""These passes judge each event as if it were new."""
NEEDS_PROOF = ("meaning", "renewal")
"""In a pool, these put every row back, whatever its score."""
