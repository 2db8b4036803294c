"""What a run came to: as a report for programs, and in words."""

from dataclasses import asdict
from typing import Any

from epical.control.forecast import BestCase
from epical.engine.status import Obstacle, Proof, SlipStatus, Status
from epical.task.schema import Task

_MEANINGS = {
    "imputed": "labelled by the model",
    "queried": "labelled by an oracle",
    "abstained": "no oracle knew",
    "provisional": "the model's guess, with no promise",
}


_OBSTACLES = {
    "noise": "People disagree too often for this target. Epical proves the lowest bound that it can.",
    "abstentions": "The target cannot be proved: too many of the rows drawn for it got no label.",
    "budget": "The budget is spent. Run again with the same --state to go on, once there is more.",
    "no_answers": (
        "The reference oracle has stopped giving labels. If its max_cost is spent, raise that. "
        "Run again with the same --state to go on."
    ),
}
_PERIOD_OBSTACLES: dict[Obstacle, str] = {
    "noise": "people disagree too often for this target",
    "abstentions": "too many of the events drawn for it got no label",
    "budget": "the budget is spent",
    "no_answers": "the reference oracle has stopped giving labels",
    "events_gone": "its labels needed mending, and their events could not be read again",
    "too_many_mistakes": "its audits found too many mistakes",
}
_PROOF_GOES_ON = (
    "The proof needs more answers now. Run `epical label` again with the same --state to finish it."
)
_OUTSIDE_THE_PERIODS = (
    "The bound also covers older labels, which had no period or have changed since their proof. "
    "The proofs of later events make up for them."
)
_OUTSIDE_THE_PROOF = (
    "Not every label could be proved with this pool. The bound also covers those of an earlier stream, "
    "of an oracle after the reference, and of earlier rows that allowed no proof or cannot be read again."
)
_MAX_LISTED_LABELS = 12
_MAX_LISTED_FAILURES = 3


def report(status: Status, task: Task) -> dict[str, Any]:
    of_unchecked, of_all = task.learner.target or (None, None)
    return {
        "events": status.events,
        "rejected": sum(status.rejections.values()),
        "duplicates": status.duplicates,
        "asked_events": status.asked_events,
        "queries": status.queries,
        "withdrawn": status.withdrawn,
        "audits": status.audits,
        "answers": status.answers,
        "abstentions": status.abstentions,
        "epiphanies": status.epiphanies - status.reversals,
        **{source: status.current.get(source, 0) for source in _MEANINGS},
        "model": status.model,
        "model_losses": status.model_losses,
        "b_t": status.b_t,
        "mellowness": status.mellowness,
        "target_error": of_unchecked,
        "overall_error": of_all,
        "target_verdict": status.error.verdict,
        "answers_to_confirm": status.answers_to_confirm,
        "halving_target": status.halving_target,
        "pool": status.pool and asdict(status.pool),
        "period": status.period and asdict(status.period),
        # Without their times, so that a seed fixes the report.
        "proofs": [
            {key: value for key, value in asdict(each).items() if key != "ended_at"} for each in status.proofs
        ],
        "relabelling": asdict(status.relabelling),
        "reference_oracle": status.reference_oracle,
        "error_estimate": status.error.estimate,
        "error_bound": status.error.bound,
        "audit_bound": status.audit_bound,
        "uncovered": status.uncovered,
        "slips": asdict(status.slips),
        "imputed_error_estimate": status.imputed_error.estimate,
        "imputed_error_bound": status.imputed_error.bound,
        "labels": {label: asdict(each) for label, each in status.labels.items()},
        "question_errors": status.question_errors,
        "oracles": {
            name: {
                key: getattr(each, key)
                for key in ("queries", "answers", "abstentions", "declines", "timeouts", "cost")
            }
            for name, each in status.oracles.items()
        },
    }


def summary(status: Status, task: Task) -> str:
    events, questions = max(status.in_force, 1), status.queries - status.withdrawn - status.open_queries
    lines = [
        f"{some(status.events, 'event')}, {status.asked_events:,} asked about ({status.asked_share:.1%}), "
        f"in {some(questions, 'question')} with {some(status.audits, 'audit')}."
    ]
    for source, meaning in _MEANINGS.items():
        if count := status.current.get(source):
            lines.append(f"  {source:<12}{count:>11,} {count / events:>7.1%}  {meaning}")
    if status.error.labels:
        lines += [_error_in_words(status, task), *_proofs(status), *_questions(status), *_recalls(status)]
    return "\n".join([*lines, *_slips(status), *_outlook(status), *_second_pass(status), *_remarks(status)])


def halving_advice(target: float) -> str:
    return f"This target means asking about most events. A target of {target * 100:g}% would halve the work."


def best_case_in_words(best: BestCase) -> str:
    if best.answers >= best.rows:
        words = f"At this target, all {best.rows:,} rows will probably be asked about: a proof needs more."
    else:
        words = (
            f"At this target, {best.rows:,} rows take at least about {rounded(best.answers):,} answers, "
            f"which saves at most {1 - best.answers / best.rows:.0%}."
        )
    if best.looser_target and best.looser_answers:
        words += (
            f" With a target of {best.looser_target:.0%}, {rounded(best.looser_answers):,} answers may do."
        )
    return words


def confusions_in_words(slips: SlipStatus) -> list[str]:
    pairs = [
        f"{each.labels[0]!r} and {each.labels[1]!r} ({each.events:,} events)" for each in slips.confusions
    ]
    return [f"The labels that it confuses most are {', '.join(pairs)}."] if pairs else []


def range_in_words(status: Status) -> str:
    span = status.pool and status.pool.answers_range
    return f" ({rounded(span[0]):,} to {rounded(span[1]):,})" if span else ""


def model_in_words(model: str, losses: dict[str, float]) -> str:
    compared = ", ".join(
        f"{family} {losses[family]:.2f}" for family in sorted(losses, key=losses.__getitem__)
    )
    return f"The model in use is {model}." + (f" Loss on held-out answers: {compared}." if losses else "")


def missed_in_words(missed: int) -> str:
    return f"{some(missed, 'label')} could not be revisited: the events are gone, or came through a pipe."


def timed_out_in_words(queries: int, status: Status) -> str:
    return (
        f"{some(queries, 'question')} timed out, and the model has only guesses for "
        f"{some(status.current['provisional'], 'row')}."
    )


def proof_wait_in_words(obstacle: Obstacle) -> str:
    return f"A proof cannot go on for now: {_PERIOD_OBSTACLES[obstacle]}."


def failure_in_words(proof: Proof) -> str:
    cause = f": {_PERIOD_OBSTACLES[proof.obstacle]}" if proof.obstacle else ""
    return (
        f"Proof {proof.number} did not confirm the target{cause}. "
        f"Of its {some(proof.events, 'label')}, at most {proof.bound:.1%} are wrong."
    )


def _proofs(status: Status) -> list[str]:
    """A stream's. A pool's one proof is in the sentence on the error."""
    if not (period := status.period):
        return []
    lines = []
    if status.proofs and period.proved_bound is not None and (period.unproved or len(status.proofs) > 1):
        lines.append(
            f"After {some(status.proofs[-1].number, 'proof')}, at most {period.proved_bound:.1%} of "
            f"{some(period.proved, 'label')} are wrong."
        )
    if period.unproved:
        lines.append(f"No proof covers the newest {some(period.unproved, 'label')} yet.")
    failed = [proof for proof in status.proofs if proof.verdict != "confirmed"]
    lines += map(failure_in_words, failed[-_MAX_LISTED_FAILURES:])
    if status.error.verdict == "unproven" and period.proved and not (period.unproved or failed):
        lines.append(_OUTSIDE_THE_PERIODS)
    return lines + ([proof_wait_in_words(period.obstacle)] if period.obstacle else [])


def _slips(status: Status) -> list[str]:
    if not (slips := status.slips).rate:
        return []
    return [
        f"Asked again, oracle {status.reference_oracle} changes about {slips.rate:.1%} of its answers. "
        f"After the repeats, about {slips.unmended:.1%} of its own labels are still slips.",
        *confusions_in_words(slips),
    ]


def _second_pass(status: Status) -> list[str]:
    passes, lines = status.relabelling, []
    if passes.outcomes or (passes.passes and not any(passes.missed.values())):
        lines.append(
            f"The second pass revisited {some(sum(passes.outcomes.values()), 'event')}: "
            f"it relabelled {passes.outcomes.get('relabelled', 0):,} "
            f"and reopened {passes.outcomes.get('reopened', 0):,}."
        )
    if passes.rechecks:
        lines.append(f"A change of the labels put {some(passes.rechecks, 'earlier answer')} in doubt.")
    if missed := max(passes.missed.values(), default=0):
        lines.append(missed_in_words(missed))
    if passes.running or passes.queued:
        lines.append("A second pass is not finished. The next run goes on, given answers and budget.")
    return lines


def _error_in_words(status: Status, task: Task) -> str:
    error, reference = status.error, status.reference_oracle
    labels = f"{some(error.labels, 'label')} that oracle {reference} did not give"
    if error.estimate is None:
        return f"Too few audits have been answered to tell the error of the {labels}."
    share = f"{error.estimate:.1%}, at most {error.bound:.1%}"
    words = f"Of the {labels}, audits say that it would change {share}."
    if any(question.multiple for question in task.form.questions):
        words += " An event whose tags are partly right counts in part."
    if not (target := task.learner.target):
        return words
    shares = zip(target, ("", " of all labels"), strict=True)
    wanted = ", and ".join(f"{share * 100:g}%{scope}" for share, scope in shares if share)
    period = status.period
    is_partial = error.verdict == "confirmed" and period and period.proved and period.unproved
    return f"{words} The target of {wanted} is {error.verdict}{' for the proved labels' * bool(is_partial)}."


def _questions(status: Status) -> list[str]:
    errors = [f"{name} {error:.1%}" for name, error in status.question_errors.items() if error is not None]
    return [f"The error by question is about: {', '.join(errors)}."] if errors else []


def _recalls(status: Status) -> list[str]:
    """With many labels, the lowest."""
    known = [(name, each) for name, each in status.labels.items() if each.recall is not None]
    lowest = sorted(known, key=lambda entry: (entry[1].recall, entry[1].recall_low))[:_MAX_LISTED_LABELS]
    width = max((len(name) for name, _ in lowest), default=0)
    lines = [
        f"  {name:<{width}} {each.recall:>7.1%}  ({each.recall_low:.0%} to {each.recall_high:.0%})"
        for name, each in lowest
    ]
    more = [f"  and {len(known) - len(lowest)} more, in the report"] * (len(known) > len(lowest))
    return ["Recall, the share of each label's events that got it:", *lines, *more] if lines else []


def _outlook(status: Status) -> list[str]:
    pool, lines = status.pool, []
    if pool and pool.obstacle:
        lines.append(_OBSTACLES[pool.obstacle])
    elif pool and pool.phase == "closed" and status.error.labels and status.error.verdict != "confirmed":
        is_unfinished = status.open_queries or status.relabelling.running or status.relabelling.queued
        lines.append(_PROOF_GOES_ON if is_unfinished else _OUTSIDE_THE_PROOF)
    if pool and pool.unsettled:
        guess = ""
        if pool.expected_error is not None and pool.error_range:
            low, high = pool.error_range
            guess = f", of which about {pool.expected_error:.1%} are wrong ({low:.1%} to {high:.1%})"
        lines.append(f"The model has only guesses for {some(status.unlabelled, 'row')}{guess}.")
    if status.answers_to_confirm:
        answers = some(rounded(status.answers_to_confirm), "more answer")
        lines.append(f"About {answers}{range_in_words(status)} would confirm the target.")
    if status.halving_target:
        lines.append(halving_advice(status.halving_target))
    return lines


def _remarks(status: Status) -> list[str]:
    remarks = []
    if status.uncovered:
        remarks.append(
            f"The error of {some(status.uncovered, 'earlier label')} is not known: "
            "the labels or the reference oracle have changed since."
        )
    if status.answers:
        remarks.append(model_in_words(status.model, status.model_losses))
    if epiphanies := status.epiphanies - status.reversals:
        remarks.append(f"Undecided groups settled by an epiphany: {epiphanies:,}.")
    if status.target_out_of_reach and not status.pool:
        remarks.append("The target is out of reach: asking more would not meet it.")
    if status.events and status.unseen_labels:
        named, others = status.unseen_labels[:_MAX_LISTED_LABELS], status.unseen_labels[_MAX_LISTED_LABELS:]
        more = f" and {len(others):,} more" if others else ""
        remarks.append(f"Too few answers to learn these labels: {', '.join(named)}{more}.")
    for name, oracle in status.oracles.items():
        if oracle.cost:
            remarks.append(f"Oracle {name} cost {oracle.cost:,.2f}.")
        if oracle.withdrawn:
            remarks.append(
                f"Oracle {name} answered {some(oracle.answers + oracle.abstentions, 'question')}, "
                f"and was spared {oracle.withdrawn:,} that were withdrawn."
            )
        if oracle.declines:
            remarks.append(f"Oracle {name} declined {some(oracle.declines, 'question')}.")
        if oracle.timeouts:
            remarks.append(f"Oracle {name} ran out of time on {some(oracle.timeouts, 'question')}.")
    if gone := status.events - status.in_force:
        remarks.append(f"Later edits and erasures have taken the place of {some(gone, 'event')}.")
    if status.duplicates:
        remarks.append(f"Left out {some(status.duplicates, 'duplicate')}.")
    if rejected := sum(status.rejections.values()):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in status.rejections.items() if count)
        remarks.append(f"Rejected {some(rejected, 'row')}: {reasons}.")
    return remarks


def rounded(count: int) -> int:
    """To the two digits that a forecast deserves."""
    return round(count, 2 - len(str(count)))


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
