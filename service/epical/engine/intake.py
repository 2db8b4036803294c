"""Triage in the process that keeps the cases, and the other ways in: erasures and known labels."""

from collections.abc import Sequence

from epical.engine.answers.lessons import OLD_LABELS, Lesson
from epical.engine.answers.log import LogEntry
from epical.engine.core import Core
from epical.engine.epochs import Epochs
from epical.engine.loop import Loop
from epical.engine.messages import Erasure, KnownLabels, Moment, Refusal
from epical.engine.moves import Moves
from epical.engine.queries.cases import Case
from epical.engine.queries.router import KINDS_OF_PEOPLE
from epical.engine.rules import Action
from epical.engine.scorer import Score, ScoreColumns
from epical.engine.store import count_absent
from epical.engine.triage import Triage
from epical.events.event import Event
from epical.features.views import KeptEvent, Views
from epical.label_space import key_of

WARM_START = "warm_start"


class Intake(Triage):
    def __init__(self, core: Core, moves: Moves, loop: Loop, epochs: Epochs):
        super().__init__(core.task, core.scorer, core.publisher, core.counts)
        self._core, self._moves, self._loop, self._epochs = core, moves, loop, epochs
        self._book, self._learner = core.book, core.learner

    def erase(self, erasure: Erasure, now: float) -> None:
        for case in self._book.with_event_id(erasure.event_id):
            self._moves.erase(case)
        self._learner.erase(erasure.event_id, now)
        self._publisher.erase(erasure)

    def warm_start(self, known: KnownLabels) -> Refusal | None:
        """All or nothing. A label that is already in the answer log is not learned again.

        An event's last row counts. It replaces an earlier warm start's label, but never an oracle's.
        """
        # They may have been read under names that the page has changed since.
        labels = [self._learner.log.labels.present(key_of(label)) or "" for label in known.labels]
        if "" in labels:
            return Refusal.of_label(known, known.labels[labels.index("")])
        now = self._core.router.now
        last_rows = {(event.id, event.digest): row for row, event in enumerate(known.batch.events)}
        # Such files are often sorted by label, which an online learner takes for drift.
        for row in self._learner.training.random.shuffled(list(last_rows.values())):
            event = known.batch.events[row]
            if row in known.unchecked and self._task.learner.target:
                self._learner.add_lesson(Lesson(OLD_LABELS, labels[row], event.id, event.payload), now)
                continue
            case = self._book.answered(event) or self._case_to_answer(known.batch.views.keep(row))
            if not case.answer or (case.answer.origin == "known" and case.answer.label != labels[row]):
                self._moves.answer(case, LogEntry("known", labels[row], WARM_START))
        self._learner.teach(now)
        return None

    def _case_to_answer(self, kept: KeptEvent) -> Case:
        """An event that has come already, and has a guess or an open query, takes its known label now."""
        has_come = self._last_digest(kept.event.id) == kept.event.digest
        if has_come and (case := self._book.current(kept.event.id)):
            return case
        case = self._book.add(kept)
        case.current = has_come
        return case

    def _keep_up(self) -> bool:
        return self._epochs.keep_up()

    def _room(self) -> int:
        return self._epochs.room

    def _last_digest(self, event_id: str) -> int | None:
        case = self._book.current(event_id)
        return case.digest if case else super()._last_digest(event_id)

    def _count_originals(self, digests: Sequence[int]) -> int:
        return count_absent(digests, self._book.by_content)

    def _has_content(self, event: Event, digest: int) -> bool:
        """Once a person has labelled a text, a change of the fields around it is no edit."""
        if (case := self._book.current(event.id)) and case.event.payload == event.payload:
            return True
        return super()._has_content(event, digest) or bool(
            (case := self._labelled_by_person(event)) and case.current
        )

    def _labelled_by_person(self, event: Event) -> Case | None:
        """The case with a person's newest label for this id and this text."""
        labelled = {
            case.answer.serial: case
            for case in self._book.with_event_id(event.id)
            if case.answer and self._is_from_person(case.answer) and _have_same_text(case.kept, event)
        }
        return labelled[max(labelled)] if labelled else None

    def _is_from_person(self, answer: LogEntry) -> bool:
        """Other kinds of oracle say so by naming who answered, except that a language model names itself."""
        kind = next((oracle.kind for oracle in self._task.oracles if oracle.name == answer.oracle), None)
        return not answer.was_asked_for or kind in KINDS_OF_PEOPLE or (bool(answer.by) and kind != "llm")

    def _settle_unscored(self, event: Event, *, is_edit: bool) -> bool:
        """Its content may have an answer already, from a warm start or from before an edit."""
        if not self._book.with_event_id(event.id):
            return False
        self._moves.supersede(event.id)
        if case := self._labelled_by_person(event) or self._book.answered(event):
            self._book.touch(case)
            # A scorer tells only the id and the digest of what it has imputed.
            if event.payload and event.digest == case.digest:
                case.kept.event = event
            case.current, case.source = True, None
            self._moves.announce_answer(case)
        return case is not None

    def _hand_on(self, views: Views, row: int, score: Score, action: Action) -> None:
        self._see(views, slice(row, row + 1))
        self._place_new(self._book.add(views.keep(row), self._now()), score, action)

    def _place_new(self, case: Case, score: Score, action: Action) -> None:
        """However sure the model is of it, a copy of an open question waits for that one's answer."""
        if leaders := self._book.by_content.get(case.digest):
            self._moves.follow(case, leaders[0], score)
        else:
            self._loop.place(case, score, action)

    def _now(self) -> Moment:
        return Moment(self._core.router.now, self._counts.published, self._learner.version)

    def _imputed(self, views: Views, rows: slice, scores: ScoreColumns) -> None:
        self._scorer.count_imputed(scores.labels)
        self._see(views, rows)
        if self._learner.learns_imputed:
            self._learner.learn_imputed(views[rows], scores.labels.item(0))

    def _see(self, views: Views, rows: slice) -> None:
        if self._learner.unlabelled.has_room:
            self._learner.see(views[rows])


def _have_same_text(kept: KeptEvent, event: Event) -> bool:
    if not event.payload:
        return False
    before, now = (sorted(kept.featurizer.flatten([each])[0].texts) for each in (kept.event, event))
    return before == now and any(now)
