"""The choices that a back end offers: the labels, and one more for "I don't know"."""

from collections.abc import Sequence

DONT_KNOW = "I don't know"


def choices(labels: Sequence[str]) -> dict[str, str | None]:
    """The label that each choice stands for. The last is None, worded unlike any label."""
    dont_know = DONT_KNOW
    while dont_know in labels:
        dont_know += "?"
    return {**{label: label for label in labels}, dont_know: None}
