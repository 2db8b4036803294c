"""Reads the core's status, and keeps a thinned history of it."""

from dataclasses import asdict, replace
from math import inf

import numpy as np

from epical.control.audits import Account
from epical.control.forecast import best_case
from epical.engine.core import Core, Part
from epical.engine.period_calendar import Calendar
from epical.engine.queries.cases import Stage
from epical.engine.status import (
    WAITS,
    Confusion,
    ErrorStatus,
    LabelStatus,
    OracleStatus,
    PeriodStatus,
    PoolStatus,
    RelabelStatus,
    Sample,
    SlipStatus,
    Status,
)
from epical.engine.verdicts import Verdicts
from oracle_adapters import Form

_MAX_SAMPLES = 200


class Reporter(Part):
    def __init__(self, core: Core):
        super().__init__(core)
        self._verdicts, self._history = Verdicts(core), core.state.history

    def status(self) -> Status:
        self._controller.count_imputed()
        counts, learner, evidence = self._counts, self._learner, self._evidence
        events, target, noise = max(1, counts.events), self._task.learner.target, evidence.control.noise
        windows = evidence.imputed.recent, evidence.delegated.recent, evidence.pooled
        lifetimes, whole, control = evidence.lifetimes, Account.total(evidence.lifetimes), evidence.control
        audited, pool = self._verdicts.error(lifetimes, counts.unchecked), self._state.pool
        error = self._verdicts.with_proofs(audited)
        left = 0 if error.verdict == "confirmed" else self._verdicts.answers_to_confirm()
        return Status(
            events=counts.events,
            duplicates=counts.duplicates,
            erasures=counts.erasures,
            rejections=dict(counts.rejections),
            refusals=dict(counts.refusals),
            records={
                (source, label or None): count
                for source, by_label in counts.records.items()
                for label, count in by_label.items()
            },
            marks=dict(counts.marks),
            current=dict(counts.current),
            asked_events=counts.asked_events,
            queries=counts.queries,
            withdrawn=sum(oracle.withdrawn for oracle in counts.oracles.values()),
            audits=counts.audits,
            answers=counts.answers,
            abstentions=counts.abstentions,
            epiphanies=counts.epiphanies,
            reversals=counts.reversals,
            screenfuls=counts.screenfuls,
            drift_alarms=control.alarms,
            b_t=counts.abstentions / events,
            unresolved_b_t=len(self._book.shelf) / events,
            delta_t=self._controller.delta,
            mellowness=self._controller.mellowness,
            model=learner.trainer.family,
            model_losses=learner.trainer.comparison(),
            model_version=learner.version,
            fitting=learner.is_fitting,
            warming_up=learner.warming_up,
            unseen_labels=tuple(learner.unseen_labels),
            recovering=control.recovering,
            reference_oracle=self._router.reference,
            error=error,
            recent_error=self._verdicts.error(windows),
            imputed_error=self._imputed_error(error),
            uncovered=counts.uncovered,
            slips=self._slips(),
            target_out_of_reach=pool.obstacle == "noise"
            if self._is_pool
            else bool(target and noise.exceeds(target)),
            answers_to_confirm=left,
            halving_target=pool.halving_target
            if self._is_pool
            else target and control.halving_target(target),
            pool=self._pool(left) if self._is_pool else None,
            period=self._period(),
            proofs=tuple(self._periods.proofs),
            audit_bound=audited.bound,
            relabelling=self._relabelling(),
            labels=self._by_label(whole),
            question_errors=self._by_question(whole, error),
            recent_labels=self._by_label(Account.total(windows)),
            oracles={name: self._oracle(name) for name in self._router.chain},
            sizes=self._sizes(),
            store_bytes=self._store_bytes(),
            evictions=dict(counts.evictions),
        )

    def sample_if_due(self) -> None:
        history, counts, evidence = self._history, self._counts, self._evidence
        events, asked = (history[-1].events, history[-1].asked_events) if history else (0, 0)
        if (passed := counts.events - events) < max(1, 2 * counts.events / _MAX_SAMPLES):
            return
        error = self._verdicts.error((evidence.imputed.recent, evidence.delegated.recent))
        history.append(
            Sample(
                events=counts.events,
                at=self._router.now,
                asked_ratio=min(1.0, (counts.asked_events - asked) / passed),
                b_t=counts.abstentions / counts.events,
                error_estimate=error.estimate,
                error_bound=error.bound,
                epiphanies=counts.epiphanies,
                queries=counts.queries,
                asked_events=counts.asked_events,
            )
        )
        if len(history) > _MAX_SAMPLES:
            del history[1 : _MAX_SAMPLES // 2 : 2]

    def _imputed_error(self, of_unchecked: ErrorStatus) -> ErrorStatus:
        counts, evidence = self._counts, self._evidence
        # Each figure takes all the uncovered labels off those in force.
        imputed = counts.current["imputed"] + min(counts.uncovered_believed, counts.uncovered)
        own = self._verdicts.error((evidence.imputed.lifetime, evidence.pooled, evidence.revised), imputed)
        if not self._periods.open:
            return own
        if counts.believed <= counts.uncovered_believed:
            return replace(own, estimate=of_unchecked.estimate, bound=min(own.bound, of_unchecked.bound))
        return replace(
            own, bound=min(own.bound, of_unchecked.bound * of_unchecked.labels / max(1, own.labels))
        )

    def _period(self) -> PeriodStatus | None:
        periods, calendar = self._periods, Calendar(self._core)
        if self._is_pool or not periods.open:
            return None
        oldest, proved = periods.unproved[0], calendar.proved
        is_mending = self._agenda.is_queued("proof") or (oldest is periods.open and oldest.mends)
        due_at = oldest.closed_at or calendar.due_at(oldest)
        return PeriodStatus(
            "mending" if is_mending else "proving" if oldest is periods.closed else "open",
            proved,
            calendar.unproved,
            min(1.0, periods.wrong / proved) if proved else None,
            due_at if due_at < inf else None,
            periods.closed.obstacle if periods.closed and periods.closed.obstacle in WAITS else None,
        )

    def _pool(self, left: int | None) -> PoolStatus:
        pool, target, answers_range = self._progress, self._task.learner.target, None
        if left and pool.answers_range:
            fewest, most = (round(left * factor) for factor in pool.answers_range)
            answers_range = max(1, fewest), max(left, min(most, pool.unsettled + self._router.open_count))
        best = best_case(pool.rows, target) if target and pool.rows and pool.phase == "learning" else None
        return PoolStatus(
            pool.phase,
            pool.unsettled,
            pool.expected_error,
            pool.error_range,
            answers_range,
            best,
            pool.obstacle,
        )

    def _slips(self) -> SlipStatus:
        noise, names = self._evidence.control.noise, self._labels.names

        def named(columns: list[int]) -> str:
            return Form.as_text([names[column] for column in columns]) or "(no tag)"

        confusions = [
            Confusion((named(one), named(other)), count) for (one, other), count in noise.confused()
        ]
        if not noise.watched:
            return SlipStatus(None, None, confusions)
        return SlipStatus(noise.slip_rate, noise.unmended, confusions)

    def _by_label(self, account: Account) -> dict[str, LabelStatus]:
        figures = np.column_stack([account.precisions, account.recalls, *account.recall_intervals])
        rows = np.where(np.isnan(figures), None, figures).tolist()  # type: ignore[call-overload]
        named = zip(self._labels.names, rows, strict=False)
        return {name: LabelStatus(self._log.counts[name], *row) for name, row in named}

    def _by_question(self, whole: Account, error: ErrorStatus) -> dict[str, float | None]:
        """Each has its part of the mistakes that the audits have found."""
        form, wrong = self._labels.form, whole.missed.clip(0)[self._coding.columns :].tolist()
        scale = None if error.estimate is None else error.estimate / max(float(whole.missed.sum()), 1e-9)
        return {
            question.name: None if scale is None else min(error.estimate or 0.0, scale * own)
            for question, own in zip(form.questions, wrong, strict=False)
            if question.name
        }

    def _relabelling(self) -> RelabelStatus:
        agenda = self._state.agenda
        return RelabelStatus(
            running=agenda.running.cause if agenda.running else None,
            queued=[*(each.cause for each in agenda.queue), *(["backlog"] if agenda.stranded else [])],
            passes=agenda.passes,
            outcomes=dict(agenda.outcomes),
            missed=dict(agenda.missed),
            rechecks=agenda.rechecks,
        )

    def _oracle(self, name: str) -> OracleStatus:
        waiting = self._router.open[name]
        oldest = next((case.queries[-1].asked_at for case in waiting.values()), None)
        return OracleStatus(
            **asdict(self._counts.oracles[name]), open_queries=len(waiting), oldest_query_at=oldest
        )

    def _store_bytes(self) -> dict[str, int]:
        stages = self._book.stages
        return {
            "open_queries": self._router.open_bytes,
            "shelf": stages[Stage.SHELVED].bytes,
            "provisional": stages[Stage.WAITING].bytes,
            "copies": stages[Stage.COPY].bytes,
            "answers": self._counts.answered_bytes,
        }

    def _sizes(self) -> dict[str, tuple[int, int]]:
        limits, stages, history = self._task.limits, self._book.stages, self._learner.history
        return {
            "open_queries": (self._router.open_count, self._router.capacity),
            "shelf": (len(stages[Stage.SHELVED]), stages[Stage.SHELVED].capacity),
            "provisional": (len(stages[Stage.WAITING]), stages[Stage.WAITING].capacity),
            "copies": (len(stages[Stage.COPY]), stages[Stage.COPY].capacity),
            "replay": (min(limits.replay, len(history.examples) - history.drift_start), limits.replay),
            "remembered_ids": (min(len(self._ids), limits.remembered_ids), limits.remembered_ids),
        }
