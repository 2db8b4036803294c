"""Which published records a pass makes unsettled again. It changes nothing, so a dry run uses it too."""

from epical.engine.agenda import Pass
from epical.engine.core import Core, Part
from epical.engine.messages import CurrentRecord
from epical.engine.relabel.decided import DecidedSubjects
from epical.engine.scorer import Score
from epical.features.views import Views
from epical.label_space import renamed
from epical.parameters import GUARD, REVIEW

NEEDS_PROOF = ("meaning", "renewal")
"""After these passes no earlier audit speaks of a label, so they select all, whatever their scores."""


class Selection(Part):
    def __init__(self, core: Core):
        super().__init__(core)
        self._pool_voters = core.task.voters if core.is_pool else []
        self.decided = DecidedSubjects(core.learner)

    def label_now(self, record: CurrentRecord) -> str | None:
        """The present name of the record's label. None if it has none, or one that the task has lost."""
        label = record.label or ""
        for version, names in self._agenda.renames:
            if record.model_version < version:
                label = renamed(label, names)
        return self._labels.present(label)

    def is_covered(self, record: CurrentRecord) -> bool:
        """Whether the error bound counts it."""
        is_recent = self._agenda.covers(record.model_version)
        return record.source == "imputed" and is_recent and self.label_now(record) is not None

    def is_stray(self, event_id: str) -> bool:
        """Whether the open period has its label, and waits for a pass to mend it. A forgotten one may be."""
        period, last = self._periods.open, self._ids.get(event_id)
        return period is not None and (last is None or period.first_era <= last.era < period.era)

    def concerns(self, running: Pass, record: CurrentRecord) -> bool:
        """Whether its event must be read again."""
        is_renamed = self.label_now(record) != record.label
        return is_renamed or self.rescores(running, record) or self.may_be_lost_copy(running, record)

    def may_be_lost_copy(self, running: Pass, record: CurrentRecord) -> bool:
        """Whether it may have left the store of copies. Every other answered event keeps its case."""
        is_answer = record.source == "queried" and record.oracle not in self._pool_voters
        is_sought = running.cause == "decision" and self._counts.evictions["copies"] > 0
        return is_sought and is_answer and self.label_now(record) is not None

    def rescores(self, running: Pass, record: CurrentRecord) -> bool:
        """Never an answer, unless it is a vote that a pool's proof covers, or its label was dropped."""
        cause, source = running.cause, record.source
        if record.label and not self.label_now(record):
            return True
        if cause == "names" or record.model_version < running.since.model_version:
            return False
        if cause == "proof":
            return source == "imputed"
        if source == "provisional":
            return cause != "renewal"
        if running.last_version is not None and record.model_version > running.last_version:
            return False
        if source == "abstained":
            return cause == "decision"
        if source == "queried" and not (cause in NEEDS_PROOF and record.oracle in self._pool_voters):
            return False
        if cause == "meaning" and not self._is_pool:  # a pool's new proof replaces all the others
            return not self.is_covered(record)
        return cause != "backlog"

    def unsettles(
        self, running: Pass, record: CurrentRecord, event: Views, score: Score, is_sure: bool
    ) -> bool:
        """For a record that it `rescores`. `is_sure` says whether the event would be imputed if it were new.

        The threshold moves all the time. That alone is no reason to ask about a label that audits cover.
        """
        label, is_pool = self.label_now(record), self._is_pool
        if record.label and not label:
            return True
        if record.source == "abstained" or record.reason == "undecided_region":
            return score.guard_margin < GUARD.doubtful_margin if is_pool else not score.is_undecided
        if record.source != "imputed" or running.cause in NEEDS_PROOF or score.is_undecided:
            return True
        differs = label != self._labels[score.label]
        if is_pool:  # any change costs it a new proof
            return differs and score.confidence >= REVIEW.min_revised_confidence
        if running.cause == "proof":
            is_old = record.model_version < self._agenda.drifted_from
            return not is_old and (differs or score.reverting_weight < running.threshold)
        if running.cause == "drift":
            return differs or not is_sure
        if running.cause != "decision" or (is_sure and not differs):
            return differs
        # Of the time before a drift, the model now knows only what the team has decided or taken back.
        is_old = record.model_version < self._agenda.last_drift.model_version and self.is_covered(record)
        is_concerned = score.guard_margin > GUARD.doubtful_margin
        return (differs and not is_old) or is_concerned or self.decided.include(event)
