"""Reads the core's status, and keeps a thinned history of it."""

from dataclasses import asdict

from service.control.audits import Account
from service.engine.cases import Stage
from service.engine.core import Core
from service.engine.state import Sample
from service.engine.status import ErrorStatus, LabelStatus, OracleStatus, Status, Verdict

_MAX_SAMPLES = 200


def status(core: Core) -> Status:
    core.steering.count_imputed()
    counts, task, evidence = core.counts, core.task, core.state.evidence
    events, target, noise = max(1, counts.events), task.learner.target, evidence.control.noise
    recent, shelved = evidence.ledger.recent, len(core.shelf)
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
        current=dict(counts.current),
        queries=counts.queries,
        audits=counts.audits,
        answers=counts.answers,
        abstentions=counts.abstentions,
        epiphanies=counts.epiphanies,
        screenfuls=counts.screenfuls,
        drift_alarms=evidence.control.alarms,
        b_t=counts.abstentions / events,
        unresolved_b_t=shelved / events,
        delta_t=core.steering.delta(shelved),
        mellowness=core.steering.mellowness(shelved),
        model_version=core.scorer.model_version,
        warming_up=core.learner.warming_up,
        unseen_labels=tuple(core.learner.unseen_labels),
        recovering=evidence.control.recovering,
        error=_error(evidence.ledger.lifetime, target),
        recent_error=_error(recent, target),
        oracle_noise=noise.estimate if noise.repeats else None,
        target_out_of_reach=target is not None and noise.exceeds(target),
        labels={
            label: LabelStatus(
                core.state.training.answers[label], recent.precision(number), recent.recall(number)
            )
            for number, label in enumerate(task.labels)
        },
        oracles={name: _oracle(core, name) for name in core.router.chain},
        sizes=_sizes(core),
        evictions=dict(counts.evictions),
    )


def sample_if_due(core: Core) -> None:
    history, counts = core.state.history, core.counts
    last = history[-1] if history else Sample(0, 0.0, 0.0, 0.0, None, 1.0, 0, 0)
    passed = counts.events - last.events
    if passed < max(1, 2 * counts.events / _MAX_SAMPLES):
        return
    recent = core.state.evidence.ledger.recent
    asked, b_t = min(1.0, (counts.queries - last.queries) / passed), counts.abstentions / counts.events
    history.append(
        Sample(
            counts.events,
            core.router.now,
            asked,
            b_t,
            recent.estimate,
            recent.upper_bound,
            counts.epiphanies,
            counts.queries,
        )
    )
    if len(history) > _MAX_SAMPLES:
        del history[1 : _MAX_SAMPLES // 2 : 2]


def _error(account: Account, target: float | None) -> ErrorStatus:
    bound = account.upper_bound
    verdict: Verdict | None = None
    if target is not None:
        verdict = (
            "confirmed" if bound <= target else "violated" if account.lower_bound > target else "unproven"
        )
    return ErrorStatus(account.audits, account.estimate, bound, verdict)


def _oracle(core: Core, name: str) -> OracleStatus:
    waiting = core.router.open[name]
    oldest = next((case.questions[-1].asked_at for case in waiting.values()), None)
    return OracleStatus(
        **asdict(core.counts.oracles[name]), open_queries=len(waiting), oldest_query_at=oldest
    )


def _sizes(core: Core) -> dict[str, tuple[int, int]]:
    limits, stages = core.task.limits, core.book.stages
    return {
        "open_queries": (core.router.open_count, core.task.budget.max_open_queries),
        "shelf": (len(core.shelf), limits.shelf),
        "provisional": (len(stages[Stage.WAITING]), limits.provisional),
        "copies": (len(stages[Stage.COPY]), limits.copies),
        "replay": (len(core.book.log) - core.learner.replay_start, limits.replay),
        "remembered_ids": (len(core.ids.places), limits.remembered_ids),
    }
