"""The outcome of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    subject: str
    seen: str
    mend: str = ""


def ok(subject: str, seen: str) -> Finding:
    return Finding("ok", subject, seen)


def warning(subject: str, seen: str, mend: str) -> Finding:
    """The service will run, but perhaps not as its user means it to."""
    return Finding("warning", subject, seen, mend)


def problem(subject: str, seen: str, mend: str) -> Finding:
    return Finding("problem", subject, seen, mend)
