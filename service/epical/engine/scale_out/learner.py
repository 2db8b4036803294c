"""The core with scorers in front of it. Its counts cover their events too, and so does the error bound."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import numpy as np

from epical.engine.engine import Engine
from epical.engine.intake import Intake
from epical.engine.labels.event_table import UNKNOWN_CONTENT, Published
from epical.engine.messages import Effects, Erasure, Input, Moment, Source
from epical.engine.queries.cases import Case
from epical.engine.scale_out.model_updates import Broadcaster, ModelUpdate
from epical.engine.scale_out.referrals import Imputed, ImputedRow, Progress, Referrals, Referred
from epical.engine.scorer import Score, ScoreColumns, Tally
from epical.events.event import Event
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.parameters import PERIOD

HEARTBEAT_SECONDS = 1
_COMMIT_SECONDS = 0.1


class ReferralIntake(Intake):
    """Triage of events whose first record a scorer may have published already."""

    def take(self, batch: EventBatch) -> None:
        assert isinstance(batch, Referrals)
        row, self._sent_at = 0, batch.sent_at
        for item in batch.items:
            match item:
                case Imputed():
                    self._count_imputed(item)
                case Referred():
                    self._take_referred(item, batch.views, row)
                    row += 1
                    self._keep_up()
                case Progress():
                    self._counts.duplicates += item.duplicates
                    self._counts.rejections.update(item.rejections)
                case Erasure():
                    self.erase(item, self._core.router.now)

    def _number(self, label: str) -> int | None:
        """Also by its former names, which a scorer may have used."""
        labels = self._core.labels
        if (number := labels.find(label)) is not None:
            return number
        self._core.state.agenda.add("names")  # the pass for that change may have missed its record
        return labels.find(labels.present(label) or "")

    def _now(self) -> Moment:
        """Scorers publish ahead of the learner, just before they refer, and with an older model."""
        return Moment(max(0.0, self._sent_at - _COMMIT_SECONDS))

    def _count_imputed(self, run: Imputed) -> None:
        scoring, coding, keys = self._scorer.state, self._scorer.coding, {row[2] for row in run.rows}
        numbers = {key: number for key in keys if (number := self._number(key)) is not None}
        lagging, row, sample = Tally(np.zeros(coding.width)), 0, run.sample()
        while row < len(run.rows):
            standing = self._adopt_run(run.rows[row : row + max(1, self._room())])
            if not standing:
                event_id, digest, label, _, _ = run.rows[row]
                standing = run.rows[row : row + self._adopt(Event(event_id, b"", digest), "imputed", label)]
            signs = run.signs[row : row + len(standing)] or repeat((0.0, 0.0))  # older records have none
            places = [place for place, each in enumerate(standing, row) if each[2] in numbers]
            row += len(standing) or 1
            rows = [
                (numbers[label], 0.0, reverting_weight, sensitivity, 0.0, *own)
                for (_, _, label, reverting_weight, sensitivity), own in zip(standing, signs, strict=False)
                if label in numbers
            ]
            self._scorer.note(scores := ScoreColumns.of(rows))
            self._core.reservoir.offer_scored([*map(sample.get, places)], scores, run.cutoff)
            # The tally is booked with this policy's chance, which holds if it is the lower: see `_audit`.
            is_lower = scoring.policy.audit_probability <= run.audit_probability
            (scoring.tally if is_lower else lagging).imputed += coding.counts(scores.labels)
            self._keep_up()
        self._core.controller.evidence.imputed.add_unaudited(lagging.imputed, run.audit_probability)

    def _take_referred(self, referred: Referred, views: Views, row: int) -> None:
        event, guess = referred.event, referred.guess
        if guess is None:
            super().take(EventBatch(views[row : row + 1]))
        elif self._adopt(event, "provisional", guess):
            # Judged again by the newest model, so a scorer's lag costs a record and not a query.
            scores = self._scorer.ahead(views, row, 1)
            score = scores.row(0)
            case = self._book.add(views.keep(row), self._now())
            case.revision, case.source, case.reason, case.label = 0, "provisional", "awaiting_answer", guess
            if (number := self._number(guess)) is not None and referred.audit:
                probability, confidence, weight, sensitivity = referred.audit
                audited = Score(number, confidence, weight, sensitivity, 0.0, *score[-2:])
                self._audit(case, audited, probability)
            else:
                self._scorer.note(scores)
                self._place_new(case, score, *self._loop.choose([score]))

    def _audit(self, case: Case, score: Score, drawn_with: float) -> None:
        """The bound needs the scorer's own guess, and the event's whole chance of being audited.

        A scorer hears late that fewer audits will do, so its draws are thinned to the present policy.
        """
        scoring = self._scorer.state
        self._scorer.note(ScoreColumns.of([score]))
        if self._core.state.check_random.draw() * drawn_with < scoring.policy.audit_probability:
            self._moves.audit(case, score, min(drawn_with, scoring.policy.audit_probability))
        else:
            self._moves.impute(case, score)

    def _adopt_run(self, rows: list[ImputedRow]) -> list[ImputedRow]:
        """`_adopt` for the rows before the first that has to do with an earlier event. Return those."""
        ids, digests, labels, _, _ = zip(*rows, strict=True)
        if new := min(self._publisher.ids.count_new(ids), self._count_originals(digests)):
            self._publisher.count_imputed(ids[:new], digests[:new], Counter(labels[:new]))
            self._counts.events += new
        return rows[:new]

    def _adopt(self, event: Event, source: Source, label: str) -> bool:
        """Count the record that a scorer has published, and return whether it stands.

        More may be known of the id here than the scorer remembers. Then that is published over the guess.
        """
        case, ids = self._book.current(event.id), self._publisher.ids
        self._counts.add_records(source, {label: 1})
        self._publisher.leave_period([event.id])
        if case and case.digest == event.digest:
            self._moves.publish(case)
        else:
            self._moves.supersede(event.id)
            ids.put(event.id, Published(UNKNOWN_CONTENT, 0, source, era=self._counts.era))
        if stands := self._admit(event):
            self._counts.events += 1
            ids.put(event.id, Published(event.digest, 0, source, era=self._counts.era))
        return stands


class RemoteLearner(Engine):
    intake_class = ReferralIntake
    _broadcast_at = 0.0

    def step(self, inputs: Iterable[Input], now: float) -> Effects:
        inputs = list(inputs)
        sent = (given.sent_at for given in inputs if isinstance(given, Referrals))
        self._core.heard_until = min([now, *sent]) - PERIOD.scorer_seconds
        effects, state = super().step(inputs, now), self.state
        if inputs or abs(now - self._broadcast_at) >= HEARTBEAT_SECONDS:
            about = self.task.labels, state.setup.features, self.task.learner.rule.model
            progress = now, state.counts.events, self.learner.version
            update = ModelUpdate(
                *about,
                *progress,
                replace(state.scoring.policy, sample_cutoff=self._sample_cutoff),
                state.setup.encoder,
                state.setup.questions,
            )
            effects.broadcasts, self._broadcast_at = self._broadcaster.records(update), now
        return effects

    @property
    def _sample_cutoff(self) -> float:
        """The next period's sample is no finer than what scorers send when it opens."""
        if not (period := self.state.periods.open):
            return 0.0
        return period.cutoff * (1 if period.closed_at is None else PERIOD.scorer_cutoff_factor)

    @cached_property
    def _broadcaster(self) -> Broadcaster:
        return Broadcaster(self.learner)
