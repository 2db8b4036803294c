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
        "queries": status.queries,
        "audits": status.audits,
        "answers": status.answers,
        "abstentions": status.abstentions,
        "epiphanies": status.epiphanies,
        **{source: status.current.get(source, 0) for source in _MEANINGS},
        "b_t": status.b_t,
        "mellowness": status.mellowness,
        "target_error": task.learner.target,
        "target_verdict": status.error.verdict,
        "imputed_error_estimate": status.error.estimate,
        "imputed_error_bound": status.error.bound,
        "labels": {label: asdict(each) for label, each in status.labels.items()},
        "oracles": {
            name: {
                key: getattr(each, key) for key in ("queries", "answers", "abstentions", "declines", "cost")
            }
            for name, each in status.oracles.items()
        },
    }


def summary(status: Status, task: Task) -> str:
    events = max(status.events, 1)
    lines = [
        f"{_some(status.events, 'event')}, {_some(status.queries, 'question')} "
        f"({status.queries / events:.1%} of events; {_some(status.audits, 'audit')})."
    ]
    for source, meaning in _MEANINGS.items():
        if count := status.current.get(source):
            lines.append(f"  {source:<12}{count:>11,} {count / events:>7.1%}  {meaning}")
    if status.current.get("imputed"):
        lines.append(_error_in_words(status, task))
    return "\n".join([*lines, *_remarks(status)])


def _error_in_words(status: Status, task: Task) -> str:
    error = status.error
    if error.estimate is None:
        return "No audit has been answered, so the error of the imputed labels is not known."
    words = f"Audits put the error of the imputed labels at {error.estimate:.1%}, at most {error.bound:.1%}."
    if task.learner.target is None:
        return words
    return f"{words} The target of {task.learner.target * 100:g}% is {error.verdict}."


def _remarks(status: Status) -> list[str]:
    remarks = []
    if status.epiphanies:
        remarks.append(f"Undecided groups settled by an epiphany: {status.epiphanies:,}.")
    if status.target_out_of_reach:
        remarks.append("The target is out of reach: asking more would not meet it.")
    if status.events and status.unseen_labels:
        remarks.append(f"Too few answers to learn these labels: {', '.join(status.unseen_labels)}.")
    for name, oracle in status.oracles.items():
        if oracle.cost:
            remarks.append(f"Oracle {name} cost {oracle.cost:,.2f}.")
        replies = oracle.answers + oracle.abstentions
        withdrawn = oracle.queries - oracle.open_queries - replies - oracle.declines - oracle.timeouts
        if withdrawn > 0:
            remarks.append(
                f"Oracle {name} answered {_some(replies, 'question')}, and was spared {withdrawn:,} "
                "that were no longer needed."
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
