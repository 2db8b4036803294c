"""Every Prometheus metric.

The core's counts are part of its state, so they go on across restarts. Only the active learner shows
them: a standby or a process that is still restoring would add a false zero. A figure that is not known
yet is NaN.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate
from typing import Any, get_args, get_type_hints

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from epical.engine.agenda import CAUSES
from epical.engine.messages import Refusal, Source
from epical.engine.status import WAITS, Obstacle, PeriodStatus, RelabelStatus, Status, Verdict
from epical.events.event import REJECTION_REASONS
from epical.models.registry import FAMILIES
from epical.monitoring.vitals import COMMIT_BUCKETS_SECONDS, Vitals
from epical.task.learner import BudgetSettings
from epical.task.schema import Task

SOURCES = get_args(Source)
REFUSAL_REASONS = get_args(get_type_hints(Refusal)["reason"])
PERIOD_PHASES = get_args(get_type_hints(PeriodStatus)["phase"])

MAX_NAMED_LABELS = 100
"""No metric has a series for more labels."""

Values = float | None | Mapping[Any, float | None]


class Metrics(Collector):
    def __init__(self, task: Task, vitals: Vitals):
        self._task = task
        self._vitals = vitals

    def collect(self) -> Iterator[Metric]:
        status = self._vitals.status
        about = {(self._task.name, version("epical")): 1}
        yield _gauge("info", "The task and the release.", about, "task", "version")
        yield _gauge("active_learner", "1 while this process owns the model and can commit.", bool(status))
        yield from _operations(self._vitals)
        if status:
            yield from _stream(status, self._task)
            yield from _learning(status)
            yield from _quality(status, self._task)
            yield from _by_label(status, self._task)
            yield from _proofs(status)
            yield from _relabelling(status.relabelling)
            yield from _oracles(status, self._task)
            yield from _budget(self._task.budget)


def _operations(vitals: Vitals) -> Iterator[Metric]:
    yield _gauge("lag_records", "Offsets of an input topic not yet read.", vitals.lag, "input")
    yield _counter("lost_records", "Input offsets skipped as retention deleted them.", vitals.lost_records)
    yield _counter("bad_answers", "Records of the answers topic that were no answer.", vitals.bad_answers)
    yield _counter("restores", "Times the state was read back, the start included.", vitals.restores)
    yield _gauge("restore_duration_seconds", "How long the last restore took.", vitals.restore_seconds)
    yield _gauge("model_age_seconds", "On a scorer: since the learner last spoke.", vitals.model_age_seconds)
    yield _gauge("state_bytes", "The size of the live state.", vitals.state_bytes)
    yield _counter("commit_failures", "Commits that failed or timed out.", vitals.commit_failures)
    bounds = map(floatToGoString, COMMIT_BUCKETS_SECONDS)
    yield HistogramMetricFamily(
        "epical_commit_duration_seconds",
        "How long it took to make a batch durable.",
        buckets=list(zip(bounds, accumulate(vitals.commits_by_bucket), strict=True)),
        sum_value=vitals.commit_seconds,
    )
    up = {name: oracle.problem is None for name, oracle in vitals.oracles.items()}
    yield _gauge("oracle_up", "0 if the last call to an oracle's back end failed.", up, "oracle")
    failures = _each(vitals.oracles, "failures")
    yield _counter("oracle_failures", "Failed calls to an oracle's back end.", failures, "oracle")


def _stream(status: Status, task: Task) -> Iterator[Metric]:
    yield _counter("events", "Events accepted.", status.events)
    yield _counter("duplicates", "Events sent again with the same content.", status.duplicates)
    yield _counter("erasures", "Events erased by a tombstone.", status.erasures)
    rejections = dict.fromkeys(REJECTION_REASONS, 0) | status.rejections
    yield _counter("rejections", "Messages that were no event.", rejections, "reason")
    refusals = dict.fromkeys(REFUSAL_REASONS, 0) | status.refusals
    yield _counter("refusals", "Answers and decisions that changed nothing.", refusals, "reason")
    names = list(status.labels) if task.form.is_single and len(status.labels) <= MAX_NAMED_LABELS else []
    records = Counter(
        {(source, name): 0 for source in SOURCES for name in (source != "abstained" and names) or [""]}
    )
    for (source, label), count in status.records.items():
        records[source, label if names and label else ""] += count
    yield _counter("labels", "Label records published, revisions included.", records, "source", "label")
    current = dict.fromkeys(SOURCES, 0) | status.current
    yield _gauge("current_labels", "Events by the source of their newest record.", current, "source")
    sizes = {store: size for store, (size, _) in status.sizes.items()}
    yield _gauge("store_items", "What a bounded store holds.", sizes, "store")
    limits = {store: limit for store, (_, limit) in status.sizes.items()}
    yield _gauge("store_limit_items", "What it may hold. Large events lower this.", limits, "store")
    yield _gauge("store_bytes", "The size of the events in a store.", status.store_bytes, "store")
    evictions = dict.fromkeys(status.sizes, 0) | status.evictions
    yield _counter("store_evictions", "Items dropped from a full store.", evictions, "store")


def _learning(status: Status) -> Iterator[Metric]:
    yield _counter("queries", "Questions put, with audits, repeats and escalations.", status.queries)
    yield _counter(
        "asked_events", "Events on which an oracle gave a label or abstained.", status.asked_events
    )
    yield _counter("audits", "Questions put to check a label against the reference oracle.", status.audits)
    yield _counter("answers", "Answers with a label.", status.answers)
    yield _counter("abstentions", "Events on which the whole chain abstained.", status.abstentions)
    yield _counter("epiphanies", "Undecided groups that were decided.", status.epiphanies)
    yield _counter("reversals", "Group decisions that were reversed.", status.reversals)
    yield _counter("screenfuls", "Groups of shelved events shown to an oracle.", status.screenfuls)
    yield _counter("drift_alarms", "Times the stream was seen to change.", status.drift_alarms)
    # promtool reads the "b" of b_t as an abbreviated unit.
    yield _gauge("bt_ratio", "b_t: the share of events on which the oracles abstained.", status.b_t)
    yield _gauge(
        "unresolved_bt_ratio", "The part of b_t that no epiphany has settled.", status.unresolved_b_t
    )
    yield _gauge("delta_t", "Delta_t: the threshold of the disagreement test.", status.delta_t)
    yield _gauge("mellowness", "The scale of that threshold: more asks more.", status.mellowness)
    families = [family for family in FAMILIES if family != "auto"]
    in_use = {family: family == status.model for family in families}
    yield _gauge("model_in_use", "1 for the model family that labels events.", in_use, "family")
    losses = dict.fromkeys(families) | status.model_losses
    yield _gauge(
        "model_loss", "A family's logistic loss on answers that it had not learned.", losses, "family"
    )
    yield _gauge("model_fitting", "1 while a fit runs beside the stream.", status.fitting)
    yield _gauge("model_version", "The model_version of new label records.", status.model_version)
    yield _gauge("warming_up", "1 until there are enough answers to impute.", status.warming_up)
    yield _gauge("recovering", "1 while more is asked because drift broke the target.", status.recovering)


def _quality(status: Status, task: Task) -> Iterator[Metric]:
    windows = {"all": status.error, "recent": status.recent_error}
    of_unchecked, of_all = task.learner.target or (None, None)
    yield _gauge(
        "target_error_ratio",
        "The share that may be wrong, of labels that the reference did not give.",
        of_unchecked,
    )
    yield _gauge("overall_error_ratio", "The share of all labels that may be wrong.", of_all)
    yield _gauge(
        "answers_to_confirm",
        "About how many more answers would confirm the target.",
        status.answers_to_confirm,
    )
    yield _gauge(
        "halving_target_ratio",
        "While most events are asked about, the target that would halve that.",
        status.halving_target,
    )
    reference = {name: name == status.reference_oracle for name in status.oracles}
    yield _gauge(
        "reference_oracle", "1 for the oracle that says which labels are wrong.", reference, "oracle"
    )
    for name, attribute, meaning in (
        ("error_estimate_ratio", "estimate", "The share wrong, of labels that the reference did not give."),
        ("error_bound_ratio", "bound", "An upper confidence bound on that share."),
        ("error_audits", "audits", "The answered audits behind the estimate."),
        ("error_labels", "labels", "The labels that the estimate is a share of."),
    ):
        yield _gauge(name, meaning, _each(windows, attribute), "window")
    believed = status.error.labels - status.imputed_error.labels
    yield _gauge("believed_labels", "Labels that are the vote of an oracle before the reference.", believed)
    yield _gauge("uncovered_labels", "Labels that no audit speaks of, as the task changed.", status.uncovered)
    verdicts = {
        (window, verdict): error.verdict == verdict
        for window, error in windows.items()
        for verdict in get_args(Verdict)
    }
    yield _gauge("target_verdict", "1 for the verdict on the target.", verdicts, "window", "verdict")
    yield _gauge(
        "target_out_of_reach", "1 if asking more cannot meet the target.", status.target_out_of_reach
    )
    yield _gauge("oracle_noise_ratio", "The estimated share of answers that are wrong.", status.slips.rate)


def _by_label(status: Status, task: Task) -> Iterator[Metric]:
    names, unseen = _named_labels(status, task), set(status.unseen_labels)
    marks = {name: status.marks.get(name, 0) for name in names}
    yield _counter("label_uses", "Imputed and queried records that have a label.", marks, "label")
    is_unseen = {name: name in unseen for name in names}
    yield _gauge("label_unseen", "1 for a label with too few answers to learn from.", is_unseen, "label")
    answers = {name: status.labels[name].answers for name in names}
    yield _gauge("label_answers", "Answers in force with a label.", answers, "label")
    recent = {name: status.recent_labels[name] for name in names}
    for name, meaning in (
        ("precision", "The estimated precision of a label."),
        ("recall", "The estimated recall of a label."),
        ("recall_low", "The low end of the interval for that recall."),
        ("recall_high", "The high end of the interval for that recall."),
    ):
        yield _gauge(f"label_{name}_ratio", meaning, _each(recent, name), "label")
    errors = status.question_errors or {"label": status.error.estimate}
    yield _gauge("question_error_ratio", "The estimated error of a question.", errors, "question")


def _named_labels(status: Status, task: Task) -> list[str]:
    """Of too many: those with a `min_recall`, then half as many of the commonest, then the least recalled."""
    wanted = [name for name in task.learner.min_recall if name in status.labels]
    commonest = sorted(status.labels, key=lambda name: -status.marks.get(name, 0))[: MAX_NAMED_LABELS // 2]
    recalls = {name: 2 if each.recall is None else each.recall for name, each in status.recent_labels.items()}
    chosen = [*dict.fromkeys([*wanted, *commonest, *sorted(recalls, key=recalls.__getitem__)])]
    return sorted(chosen[:MAX_NAMED_LABELS])


def _proofs(status: Status) -> Iterator[Metric]:
    period, newest = status.period, status.proofs[-1] if status.proofs else None
    yield _counter("proofs", "Proofs that have ended.", newest.number if newest else 0)
    verdicts = {verdict: bool(newest and newest.verdict == verdict) for verdict in get_args(Verdict)}
    yield _gauge("proof_verdict", "1 for the verdict of the newest proof.", verdicts, "verdict")
    yield _gauge(
        "proof_bound_ratio", "The bound on the error that it gave.", newest.bound if newest else None
    )
    yield _gauge("proof_audits", "The audits that it took.", newest.audits if newest else None)
    yield _gauge("proof_mends", "The passes that mended its labels.", newest.mends if newest else None)
    causes = {each: bool(newest and newest.obstacle == each) for each in get_args(Obstacle)}
    yield _gauge("proof_obstacle", "1 for what kept it from confirming the target.", causes, "obstacle")
    phases = {phase: bool(period and period.phase == phase) for phase in PERIOD_PHASES}
    yield _gauge("period_phase", "1 for the phase of the oldest period with no verdict.", phases, "phase")
    waits = {each: bool(period and period.obstacle == each) for each in WAITS}
    yield _gauge("period_waiting", "1 for what its proof waits for.", waits, "obstacle")
    late = max(0.0, time.time() - period.due_at) if period and period.due_at else 0
    yield _gauge("period_overdue_seconds", "How long ago it closed, or should have.", late)
    yield _gauge("proved_labels", "Unchecked labels whose proof has ended.", period.proved if period else 0)
    yield _gauge("unproved_labels", "Unchecked labels that await a proof.", period.unproved if period else 0)
    yield _gauge(
        "proved_bound_ratio",
        "The bound on the error of the proved labels.",
        period.proved_bound if period else None,
    )
    yield _gauge("audit_bound_ratio", "The bound on the error from the audits alone.", status.audit_bound)


def _relabelling(passes: RelabelStatus) -> Iterator[Metric]:
    running = {cause: cause == passes.running for cause in CAUSES}
    yield _gauge("relabel_running", "1 for the cause of the second pass in hand.", running, "cause")
    queued = {cause: cause in passes.queued for cause in CAUSES}
    yield _gauge("relabel_queued", "1 for each cause whose pass has yet to begin.", queued, "cause")
    yield _counter("relabel_passes", "Second passes that have ended.", passes.passes)
    outcomes = dict.fromkeys(("unchanged", "relabelled", "reopened"), 0) | passes.outcomes
    yield _counter("relabel_events", "Past events that second passes revisited.", outcomes, "outcome")
    missed = {cause: passes.missed.get(cause, 0) for cause in CAUSES}
    yield _gauge("relabel_missed_labels", "Labels that the last pass could not revisit.", missed, "cause")
    yield _counter("rechecks", "Old answers asked about again after a label changed.", passes.rechecks)


def _oracles(status: Status, task: Task) -> Iterator[Metric]:
    for attribute, meaning in {
        "queries": "Questions put to an oracle.",
        "answers": "Its answers with a label.",
        "abstentions": "Times it said that it does not know.",
        "declines": "Queries that it would not take.",
        "timeouts": "Queries that it did not answer in time.",
        "cost": "What it has cost, in its own unit.",
        "latency_seconds": "Time from query to reply, summed over its answers and abstentions.",
        "comparisons": "Its answers that were checked against the reference oracle's.",
        "agreements": "Those on which the two agreed.",
    }.items():
        yield _counter(f"oracle_{attribute}", meaning, _each(status.oracles, attribute), "oracle")
    yield _gauge(
        "open_queries", "Queries that await a reply.", _each(status.oracles, "open_queries"), "oracle"
    )
    withdrawn = _each(status.oracles, "withdrawn")  # a late answer takes one back, so this is no counter
    yield _gauge("oracle_withdrawn_queries", "Queries that were withdrawn unanswered.", withdrawn, "oracle")
    limits = {oracle.name: getattr(oracle, "max_cost", None) for oracle in task.oracles}
    yield _gauge("oracle_cost_limit", "The most that an oracle may cost; NaN with no cap.", limits, "oracle")
    now = time.time()
    ages = {
        name: max(0.0, now - (at or now)) for name, at in _each(status.oracles, "oldest_query_at").items()
    }
    yield _gauge("oldest_query_age_seconds", "How long the oldest of them has waited.", ages, "oracle")


def _budget(budget: BudgetSettings) -> Iterator[Metric]:
    yield _gauge("budget_share_ratio", "The most queries for each event; NaN with no cap.", budget.share)
    pace = budget.rate and budget.rate / budget.period_seconds
    yield _gauge("budget_queries_per_second", "The most queries in a period, over its length.", pace)


def _each(items: Mapping[str, object], attribute: str) -> dict[str, Any]:
    return {name: getattr(item, attribute) for name, item in items.items()}


def _counter(name: str, meaning: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"epical_{name}", meaning, labels=labels), values)


def _gauge(name: str, meaning: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"epical_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
        family.add_metric([key] if isinstance(key, str) else key, math.nan if value is None else float(value))
    return family
