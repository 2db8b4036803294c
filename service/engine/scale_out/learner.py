"""The core with scorers in front of it. Its counts cover their events too, and so does the error bound."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from service.engine import intake, moves
from service.engine.cases import Case
from service.engine.engine import Engine
from service.engine.ids import count_absent
from service.engine.messages import Effects, Erasure, Input, Source
from service.engine.scale_out.model_updates import Broadcaster
from service.engine.scale_out.referrals import Imputed, ImputedRow, Progress, Referrals, Referred
from service.engine.scorer import Action, Score
from service.events.event import Event
from service.features.reader import EventBatch
from service.features.vectors import Vectors

HEARTBEAT_SECONDS = 1


class RemoteLearner(Engine):
    _broadcast_at = 0.0

    def step(self, inputs: Iterable[Input], now: float) -> Effects:
        inputs = list(inputs)
        effects = super().step(inputs, now)
        if inputs or abs(now - self._broadcast_at) >= HEARTBEAT_SECONDS:
            effects.broadcasts, self._broadcast_at = self._broadcaster.records(now), now
        return effects

    @cached_property
    def _broadcaster(self) -> Broadcaster:
        return Broadcaster(self.core)

    def _take_events(self, batch: EventBatch) -> None:
        assert isinstance(batch, Referrals)
        counts, row = self.core.counts, 0
        for item in batch.items:
            match item:
                case Imputed():
                    self._count_imputed(item)
                case Referred():
                    self._take_referred(item, batch.vectors, row)
                    row += 1
                    self._upkeep()
                case Progress():
                    counts.duplicates += item.duplicates
                    counts.rejections.update(item.rejections)
                case Erasure():
                    intake.erase(self.core, item)

    def _count_imputed(self, run: Imputed) -> None:
        core, numbers = self.core, self.core.learner.numbers
        by_label, row = [0] * len(numbers), 0
        while row < len(run.rows):
            standing = self._note_run(run.rows[row : row + max(1, self._upkeep_at - core.counts.events)])
            if not standing:
                event_id, digest, label, _, _ = run.rows[row]
                standing = (
                    [run.rows[row]] if self._note_first_record(event_id, digest, "imputed", label) else []
                )
            row += len(standing) or 1
            # The tally is booked with this policy's chance, which holds if it is the lower: see `_audit`.
            tally, thinned = core.scorer.tally, core.scorer.policy.audit_probability <= run.audit_probability
            for _, _, label, reverting_weight, sensitivity in standing:
                if label in numbers:
                    (tally.imputed if thinned else by_label)[numbers[label]] += 1
                    tally.reverting_weights.append(reverting_weight)
                    tally.sensitivities.append(sensitivity)
            if core.counts.events >= self._upkeep_at:
                self._upkeep()
        core.state.evidence.ledger.add_imputed(by_label, run.audit_probability)

    def _note_run(self, rows: list[ImputedRow]) -> list[ImputedRow]:
        """`_note_first_record` for the rows before the first whose id is known here. Return those."""
        core, counts = self.core, self.core.counts
        ids, digests, labels, _, _ = zip(*rows, strict=True)
        if new := min(core.ids.count_new(ids), count_absent(ids, core.book.by_event_id)):
            core.ids.put_new(ids[:new], digests[:new], "imputed")
            counts.records.setdefault("imputed", Counter()).update(labels[:new])
            counts.current["imputed"] += new
            counts.events += new
        return rows[:new]

    def _take_referred(self, referred: Referred, vectors: Vectors, row: int) -> None:
        core, event, guess = self.core, referred.event, referred.guess
        if guess is None:
            super()._take_events(EventBatch([event], vectors.rows(row, row + 1)))
            return
        if not self._note_first_record(event.id, event.digest, "provisional", guess):
            return
        case = core.book.add(event, vectors.row(row))
        case.revision, case.source, case.reason, case.label = 0, "provisional", "awaiting_answer", guess
        if referred.audit and guess in core.learner.numbers:
            chance, confidence, reverting_weight, sensitivity = referred.audit
            score = Score(core.learner.numbers[guess], confidence, reverting_weight, sensitivity, 0.0)
            self._audit(case, score, chance)
            return
        # Judged again by the newest model, so a scorer's lag costs a record and not a query.
        score = core.scorer.score_row(vectors, row)
        if leaders := core.book.by_content.get(event.digest):
            moves.follow(core, case, leaders[0], score)
        else:
            moves.place(core, case, score, core.scorer.judge(score, core.counts.events))

    def _audit(self, case: Case, score: Score, chance: float) -> None:
        """The bound needs the scorer's own guess, and the event's whole chance of being audited.

        A scorer hears late that fewer audits will do, so its draws are thinned to the present policy.
        """
        core, scorer = self.core, self.core.scorer
        scorer.tally.reverting_weights.append(score.reverting_weight)
        scorer.tally.sensitivities.append(score.sensitivity)
        own = scorer.policy
        if core.state.check_chance.draw() * chance >= own.audit_probability:
            scorer.tally.imputed[score.label] += 1
            moves.place(core, case, score, Action.IMPUTE)
            return
        scorer.policy = replace(own, audit_probability=min(chance, own.audit_probability))
        moves.place(core, case, score, Action.AUDIT)
        scorer.policy = own

    def _note_first_record(self, event_id: str, digest: int, source: Source, label: str) -> bool:
        """Count what a scorer has published, and return whether it stands.

        More may be known of the id here than the scorer remembers. Then that is published over the guess.
        """
        core, counts = self.core, self.core.counts
        if source not in counts.records:
            counts.records[source] = Counter()
        counts.records[source][label] += 1
        cases = core.book.by_event_id.get(event_id)
        if cases and (case := core.book.current(event_id)):
            if case.event.digest == digest and case.source:
                counts.duplicates += 1
                self._repeat_record(case, case.source)
                return False
            intake.settle_known_id(core, Event(event_id, b"", -1))  # as for an edit
        if last := core.ids.get(event_id):
            counts.current[last[2]] -= 1
        core.ids.put(event_id, (digest, 0, source))
        counts.current[source] += 1
        counts.events += 1
        if cases and (known := next((c for c in cases if c.ruling and c.event.digest == digest), None)):
            known.current, known.source = True, None  # from a warm start, or from before an edit
            moves.announce_ruling(core, known)
            return False
        return True

    def _repeat_record(self, case: Case, source: Source) -> None:
        core = self.core
        core.publisher.recall(case)
        record = core.publisher.publish(case.event, source, case.label, None, core.scorer.model_version)
        case.revision = record["revision"]
        core.book.touch(case)
        if case.reason:
            record["reason"] = case.reason
        if ruling := (case if case.leader is None else core.book.by_number[case.leader]).ruling:
            record["oracle"] = ruling.oracle
