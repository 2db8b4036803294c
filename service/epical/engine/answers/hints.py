"""What the labels are called, as examples for a model. A text about refunds tends to be like "refund"."""

import re
from collections.abc import Mapping

from epical.features.reader import EventReader
from epical.label_space import LabelSpace
from epical.models.boundary import TrainingExample

_BETWEEN_WORDS = re.compile(r"[_/.:-]+|(?<=[a-z])(?=[A-Z])")


def as_words(name: str, description: str = "") -> str:
    """
    >>> as_words("billing/lateFee"), as_words("card_lost", "Stolen, or left somewhere")
    ('billing late Fee', 'card lost: Stolen, or left somewhere')
    """
    words = _BETWEEN_WORDS.sub(" ", name)
    return f"{words}: {description}" if description else words


def hints(labels: LabelSpace, descriptions: Mapping[str, str], reader: EventReader) -> list[TrainingExample]:
    """One for each label, if the events have a text. It says nothing about any other question."""
    return [
        TrainingExample(
            reader.of_text(as_words(name, descriptions.get(question.prefix + name, ""))),
            labels.coding.number([labels.columns[question.prefix + name]]),
        )
        for question in (labels.form.questions if reader.reads_text else ())
        for name in question.labels
    ]
