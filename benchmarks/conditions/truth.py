"""Labels of any kind, as rows and records have them. None of the product's own code measures them here."""

from collections.abc import Iterable
from typing import Any


def by_question(label: Any) -> dict[str, set[str]]:
    answers = label if isinstance(label, dict) else {"": label}
    return {name: {*each} if isinstance(each, list) else {each} for name, each in answers.items()}


def flat_names(label: Any) -> set[str]:
    return {f"{name}/{each}" if name else each for name, own in by_question(label).items() for each in own}


def error(label: Any, truth: Any) -> float:
    if label is None or isinstance(label, str):
        return float(label != truth)
    given, due = by_question(label), by_question(truth)
    return max(len(given[name] ^ own) / max(1, len(given[name] | own)) for name, own in due.items())


def task_keys(names: Iterable[str], truth: Any) -> dict[str, Any]:
    """For a task with these flat names, whose labels have the shape of this one."""
    if not isinstance(truth, dict):
        return {"labels": list(names), "multiple": isinstance(truth, list)}
    pairs = [name.split("/", 1) for name in names]
    questions = [
        {"name": question, **task_keys((label for name, label in pairs if name == question), own)}
        for question, own in truth.items()
    ]
    return {"questions": questions}
