"""Makes the events that a pass has selected unsettled again, and hands them to the loop or the pool.

It decides nothing about them. Its own work is the bookkeeping: revisions go on from the last record, and the
account loses each label that is taken back.
"""

from dataclasses import replace
from math import sqrt

import numpy as np

from epical.control.policy import ASK_ALL
from epical.engine.agenda import Pass
from epical.engine.core import Core, Part
from epical.engine.epochs import Epochs
from epical.engine.loop import Loop
from epical.engine.messages import CurrentRecord, Reread
from epical.engine.moves import Moves
from epical.engine.pool.pool import Pool
from epical.engine.queries.cases import Case, Stage
from epical.engine.relabel.selection import NEEDS_PROOF, Selection
from epical.engine.rules import Action
from epical.engine.scorer import Score
from epical.engine.shelf.decisions import Decisions
from epical.events.event import Event
from epical.features.views import KeptEvent, Views
from epical.label_space import NO_LABEL
from epical.parameters import RELABEL, REVIEW


class Revisit(Part):
    def __init__(
        self, core: Core, moves: Moves, loop: Loop, epochs: Epochs, decisions: Decisions, pool: Pool | None
    ):
        super().__init__(core)
        self.selection = Selection(core)
        self._moves, self._loop, self._epochs, self._decisions = moves, loop, epochs, decisions
        self._pool, self._returning = pool, list[tuple[Event, CurrentRecord]]()

    def kept_ids(self, ids: list[str]) -> set[str]:
        """Those whose labels the core revises by itself."""
        return self._in_pool(ids).union(filter(self._has_case, ids))

    def open_rows(self, reread: Reread) -> tuple[list[int], int]:
        """The rows that have no case and no newer record, and how many others may not be their id's last."""
        rows, contested = [], 0
        for row, (event, record) in enumerate(zip(reread.views.events, reread.records, strict=True)):
            last = self._ids.get(event.id)
            if self._has_case(event.id) or (last and last.revision != record.revision):
                continue
            if event.id in reread.contested and not (last and last.digest == event.digest):
                contested += 1
            else:
                rows.append(row)
        return rows, contested

    def take(self, running: Pass, reread: Reread) -> None:
        views, selection, outcomes, rescored = reread.views, self.selection, self._agenda.outcomes, []
        in_pool = self._in_pool([event.id for event in views.events])
        rows, missed = self.open_rows(reread)
        running.missed += missed
        for row in rows:
            event, record = views.events[row], reread.records[row]
            label = selection.label_now(record)
            if event.id in in_pool:
                if label and label != record.label:
                    self._put_back(event, record)
                outcomes[self._keep(event, record) if label else "unchanged"] += 1
            elif self._is_outdated_copy(running, event, record):
                outcomes[self._rejoin(self._open_case(running, views.keep(row), record))] += 1
            elif not selection.rescores(running, record):
                outcomes[self._keep(event, record)] += 1
            elif self._is_pool and running.cause in NEEDS_PROOF and label and not record.reason:
                running.returned[label] += 1  # it keeps its record and its old proof meanwhile
                self._put_back(event, record)
                self._keep(event, record)
                outcomes["reopened"] += 1
            else:
                rescored.append(row)
        if rescored:
            self._turn(running, views[np.array(rescored)], [reread.records[row] for row in rescored])
        if self._pool and self._returning:
            self._pool.put_back(self._returning)
            self._returning = []
        self._controller.take_scores()  # or they would pile up until new events come

    def reopen(self, running: Pass, kept: KeptEvent, record: CurrentRecord) -> Case:
        """Its next label will come from an answer, or else be counted as a new one."""
        case = self._open_case(running, kept, record)
        if self.selection.is_covered(record) and (former := self._take_off(running, record)) is not None:
            case.audits.append(self._evidence.revised.audit_revision(1.0, NO_LABEL, former))
        return case

    def _turn(self, running: Pass, views: Views, records: list[CurrentRecord]) -> None:
        """These rows are due now, as new events are. Each epoch scores the rest of them anew."""
        row, draws = 0, self._random.take(len(records))
        while row < len(records):
            scores = self._scorer.ahead(views, row, len(records)).rows()
            actions = self._loop.choose(scores, draws[row : row + len(scores)])
            for score, action in zip(scores, actions, strict=True):
                outcome = self._take_scored(running, views[row : row + 1], records[row], score, action)
                self._agenda.outcomes[outcome] += 1
                row += 1
                if outcome == "reopened" and self._epochs.keep_up():
                    break

    def _take_scored(
        self, running: Pass, view: Views, record: CurrentRecord, score: Score, action: Action
    ) -> str:
        event, selection = view.events[0], self.selection
        is_thorough = running.cause in ("meaning", "drift")
        if not self._is_pool and (is_thorough or self._scoring.policy.threshold >= ASK_ALL):
            # Error control learns how sure the model is from new events, and there may be none.
            self._scoring.tally.add(score.reverting_weight, score.sensitivity)
        if not selection.unsettles(running, record, view, score, action.is_sure):
            outcome = self._keep(event, record)
            if running.cause == "proof" and selection.is_stray(event.id):
                self._cover(event, record, score)
            return outcome
        if score.reverting_weight < running.threshold and action.is_sure:
            action = Action.ASK
        if self._stays_stranded(event, record, score, action):
            self._agenda.strand(running.since)
            return self._keep(event, record)
        self._count_change(running, record, score)
        self._periods.reach_back(running.since)
        if self._is_pool:
            return self._return_to_pool(running, event, record, score)
        if action.is_sure and selection.is_covered(record):
            return self._replace(running, view, record, score)
        if action is Action.IMPUTE:
            self._scorer.count_imputed([score.label])
            is_same = record.source == "imputed" and selection.label_now(record) == self._labels[score.label]
            if not is_same:
                return self._impute(event, record, score)
            outcome = self._keep(event, record)
            self._cover(event, record, score)
            self._periods.adopt(running.since)
            return outcome
        case = self.reopen(running, view.keep(0), record)
        self._loop.place(self._predicted(case, record, score), score, action)
        return "reopened"

    def _stays_stranded(self, event: Event, record: CurrentRecord, score: Score, action: Action) -> bool:
        """To give it a case would only push another out of the full store, and its guess is still good."""
        waiting, budget = self._book.stages[Stage.WAITING], self._budget
        if action.is_sure or action is Action.HOLD or len(waiting) < waiting.capacity or self._is_pool:
            return False
        can_go_on = event.digest in self._book.by_content or (budget.room() and not budget.spending.contended)
        is_outdated = record.reason in (None, "undecided_region") or not self.selection.label_now(record)
        has_flipped = (
            record.label != self._labels[score.label] and score.confidence >= REVIEW.min_revised_confidence
        )
        return not (can_go_on or is_outdated or has_flipped)

    def _replace(self, running: Pass, view: Views, record: CurrentRecord, score: Score) -> str:
        """Changed labels are few and decide what the pass was worth, so more of them are audited.

        A pass for a proof needs no more, as the proof follows.
        """
        usual, account = self._scoring.policy.audit_probability, self._evidence.revised
        raised = min(RELABEL.max_audit_rate, RELABEL.audit_factor / sqrt(1 + running.revised))
        is_raised = usual and self._budget.has_spare_audit and running.cause != "proof"
        probability = max(usual, raised) if is_raised else usual
        former = self._take_off(running, record)
        if self._loop.choose([score], audit_probability=probability) == [Action.IMPUTE]:
            account.add_revision(score.label, probability, self._coding)
            return self._impute(view.events[0], record, score)
        case = self._predicted(self._open_case(running, view.keep(0), record), record, score)
        self._counts.audits += 1
        self._moves.put_audit(case, score, account.audit_revision(probability, score.label, former))
        return "reopened"

    def _return_to_pool(self, running: Pass, event: Event, record: CurrentRecord, score: Score) -> str:
        """Until the pool has a proof for it, it has a guess."""
        if self.selection.is_covered(record):
            self._take_off(running, record)
        guess = self._labels[score.label]
        if record.source != "abstained" and (record.source, record.label) != ("provisional", guess):
            self._resume(event, record)
            self._publisher.publish(event, "provisional", guess, score.confidence, "awaiting_answer")
            record = record._replace(source="provisional", label=guess, revision=record.revision + 1)
        self._returning.append((event, record))
        return "reopened"

    def _put_back(self, event: Event, record: CurrentRecord) -> None:
        """With the record that it has once its label is renamed."""
        label = self.selection.label_now(record)
        revision = record.revision + (label != record.label)
        self._returning.append((event, record._replace(label=label, revision=revision)))

    def _is_outdated_copy(self, running: Pass, event: Event, record: CurrentRecord) -> bool:
        if not self.selection.may_be_lost_copy(running, record):
            return False
        labels = [case.answer.label for case in self._book.answered_like(event.digest) if case.answer]
        # A vote that an earlier pool has published has no case either, and nothing has overturned it.
        has_original = bool(labels) or event.digest in self._book.by_content
        is_copy = has_original or record.oracle == self._router.reference
        return is_copy and self.selection.label_now(record) not in labels

    def _rejoin(self, case: Case) -> str:
        """The answer that it shared no longer stands. It gets whatever its content has now."""
        if answered := self._book.answered_like(case.digest):
            self._moves.copy(case, answered[-1])
            return "relabelled"
        if leaders := self._book.by_content.get(case.digest):
            self._moves.follow(case, leaders[0], self._moves.score(case))
        else:
            self._moves.defer(case, "awaiting_answer")
        return "reopened"

    def _predicted(self, case: Case, record: CurrentRecord, score: Score) -> Case:
        if self._has_target and self.selection.is_covered(record):
            prediction = self._controller.predict(score)
            case.prediction = replace(prediction, is_check=False, is_novel=False, is_past=True)
        return case

    def _take_off(self, running: Pass, record: CurrentRecord) -> int | None:
        """Return the label's number, if an answer may show that the account has lost a mistake with it.

        Not once the oracles have changed their mind, since the earlier audits may have counted it as right;
        nor while some labels are in no account.
        """
        label = self._labels.number(self.selection.label_now(record) or "")
        self._evidence.revised.take_off(self._coding.counts([label]))
        running.revised += 1
        has_changed_mind = running.cause == "decision" or self._agenda.is_queued("decision")
        return None if has_changed_mind or self._counts.uncovered else label

    def _count_change(self, running: Pass, record: CurrentRecord, score: Score) -> None:
        if running.decisions and (record.source == "imputed" or not score.is_undecided):
            before = self.selection.label_now(record) if record.source == "imputed" else None
            after = None if score.is_undecided else self._labels[score.label]
            self._decisions.count_revision(running.decisions, before, after)

    def _keep(self, event: Event, record: CurrentRecord) -> str:
        """Under its label's present name."""
        if (label := self.selection.label_now(record)) == record.label:
            return "unchanged"
        self._resume(event, record)
        self._publisher.rename(event, record, label)
        return "relabelled"

    def _cover(self, event: Event, record: CurrentRecord, score: Score) -> None:
        if event.id not in self._ids:
            self._resume(event, record)
        self._publisher.cover(
            event, self.selection.label_now(record) or "", score.reverting_weight, record.model_version
        )

    def _impute(self, event: Event, record: CurrentRecord, score: Score) -> str:
        self._resume(event, record)
        self._publisher.impute(event, score)
        return "relabelled"

    def _open_case(self, running: Pass, kept: KeptEvent, record: CurrentRecord) -> Case:
        self._resume(kept.event, record)
        case = self._book.add(kept, running.since)
        case.revision, case.source = record.revision, record.source
        case.label, case.reason = record.label, record.reason
        return case

    def _resume(self, event: Event, record: CurrentRecord) -> None:
        if released := self._book.current(event.id):
            self._moves.forget(released)
        self._publisher.resume(event, record)

    def _in_pool(self, ids: list[str]) -> set[str]:
        return set(self._pool.rows.digests_of(ids) if self._pool else ())

    def _has_case(self, event_id: str) -> bool:
        case = self._book.current(event_id)
        return case is not None and case.stage is not Stage.RELEASED
