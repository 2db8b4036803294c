"""What a run came to: as a report for programs, and in words."""

from dataclasses import asdict
from typing import Any

from service.engine.status import Status
from service.task.schema import Task

_MEANINGS = {
    "imputed": "labelled by the model",
    "queried": "labelled by an oracle",
    "abstained": "no oracle knew",
    "provisional": "the model's guess, with no promise",
}


def report(status: Status, task: Task) -> dict[str, Any]:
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
        "epiphanies": status.epiphanies,
        **{source: status.current.get(source, 0) for source in _MEANINGS},
        "model": status.model,
        "model_losses": status.model_losses,
        "b_t": status.b_t,
        "mellowness": status.mellowness,
        "target_error": task.learner.target,
        "target_verdict": status.error.verdict,
        "reference_oracle": status.reference_oracle,
        "error_estimate": status.error.estimate,
        "error_bound": status.error.bound,
        "uncovered": status.uncovered,
        "imputed_error_estimate": status.imputed_error.estimate,
        "imputed_error_bound": status.imputed_error.bound,
        "labels": {label: asdict(each) for label, each in status.labels.items()},
        "oracles": {
            name: {
                key: getattr(each, key) for key in ("queries", "answers", "abstentions", "declines", "cost")
            }
            for name, each in status.oracles.items()
        },
    }


def summary(status: Status, task: Task) -> str:
    events, questions = max(status.events, 1), status.queries - status.withdrawn - status.open_queries
    lines = [
        f"{_some(status.events, 'event')}, {status.asked_events:,} asked about ({status.asked_share:.1%}), "
        f"in {_some(questions, 'question')} with {_some(status.audits, 'audit')}."
    ]
    for source, meaning in _MEANINGS.items():
        if count := status.current.get(source):
            lines.append(f"  {source:<12}{count:>11,} {count / events:>7.1%}  {meaning}")
    if status.error.labels:
        lines.append(_error_in_words(status, task))
    return "\n".join([*lines, *_remarks(status)])


def model_in_words(model: str, losses: dict[str, float]) -> str:
    compared = ", ".join(
        f"{family} {losses[family]:.2f}" for family in sorted(losses, key=losses.__getitem__)
    )
    return f"The model in use is {model}." + (f" Loss on held-out answers: {compared}." if losses else "")


def _error_in_words(status: Status, task: Task) -> str:
    error, reference = status.error, status.reference_oracle
    labels = f"{_some(error.labels, 'label')} that oracle {reference} did not give"
    if error.estimate is None:
        return f"Too few audits have been answered to tell the error of the {labels}."
    words = (
        f"Of the {labels}, audits say that it would change {error.estimate:.1%}, at most {error.bound:.1%}."
    )
    if task.learner.target is None:
        return words
    return f"{words} The target of {task.learner.target * 100:g}% is {error.verdict}."


def _remarks(status: Status) -> list[str]:
    remarks = []
    if status.uncovered:
        remarks.append(
            f"The error of {_some(status.uncovered, 'earlier label')} is not known: "
            "the labels or the reference oracle have changed since."
        )
    if status.answers:
        remarks.append(model_in_words(status.model, status.model_losses))
    if status.epiphanies:
        remarks.append(f"Undecided groups settled by an epiphany: {status.epiphanies:,}.")
    if status.target_out_of_reach:
        remarks.append("The target is out of reach: asking more would not meet it.")
    if status.events and status.unseen_labels:
        remarks.append(f"Too few answers to learn these labels: {', '.join(status.unseen_labels)}.")
    for name, oracle in status.oracles.items():
        if oracle.cost:
            remarks.append(f"Oracle {name} cost {oracle.cost:,.2f}.")
        if oracle.withdrawn:
            remarks.append(
                f"Oracle {name} answered {_some(oracle.answers + oracle.abstentions, 'question')}, "
                f"and was spared {oracle.withdrawn:,} that were withdrawn."
            )
        if oracle.declines:
            remarks.append(f"Oracle {name} declined {_some(oracle.declines, 'question')}.")
    if status.duplicates:
        remarks.append(f"Left out {_some(status.duplicates, 'duplicate')}.")
    if rejected := sum(status.rejections.values()):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in status.rejections.items() if count)
        remarks.append(f"Rejected {_some(rejected, 'row')}: {reasons}.")
    return remarks


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
