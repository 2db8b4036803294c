"""What the model makes of events. A predictor never changes, so this works on any thread."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import orjson

from epical.events.event import Event
from epical.features.reader import EventReader
from epical.features.views import Views
from epical.label_space import number_array
from epical.models.boundary import History, Predictor, TrainingExample
from epical.models.registry import trainer_class
from epical.task.schema import Task

_MAX_WEIGHED_WORDS = 200
_WORDS = 6
_MIN_WORD_SHARE = 0.25
"""Of what the most telling word adds to the label's lead."""
_FOLDS = 4
_MIN_ANSWERS = 20


class Dispute(NamedTuple):
    chance: float
    """Of the label that was given."""
    event_id: str
    label: str
    rival: str
    """The likeliest label."""


class Explainer:
    def __init__(self, task: Task, reader: EventReader, predictor: Predictor, family: str):
        self._labels, self._text_fields = task.label_space, task.input.text
        self._reader, self._predictor = reader, predictor
        self._family, self._settings = family, task.model_settings(seed=0)

    def telling_words(self, labelled: Sequence[tuple[dict[str, Any], str | None]]) -> list[list[str]]:
        """For each content and label, the words that speak most for the label. Each is scored alone."""
        wordings = [
            self._words(fields) if label and label in self._labels else [] for fields, label in labelled
        ]
        rows = {word: row for row, word in enumerate(dict.fromkeys(chain([""], *wordings)))}
        if len(rows) == 1:
            return wordings
        alone = [Event("", orjson.dumps({self._text_fields[0]: word}), 0) for word in rows]
        logits = self._predictor.logits(self._reader.views(alone))

        def strongest(words: list[str], label: str) -> list[str]:
            blank, *leads = self._labels.coding.leads(
                logits[[0, *map(rows.__getitem__, words)]], self._labels.number(label)
            ).tolist()
            # Under a kernel, even a word that no answer has moves the score a little.
            needed = blank + _MIN_WORD_SHARE * (max([blank, *leads]) - blank)
            ranked = sorted(zip(leads, words, strict=True), reverse=True)
            return [word for its_lead, word in ranked[:_WORDS] if its_lead > needed]

        return [
            strongest(words, label) if words and label else []
            for words, (_, label) in zip(wordings, labelled, strict=True)
        ]

    def disputes(self, answers: Sequence[tuple[Event, str]]) -> list[Dispute]:
        """The answers for which another label is likelier, the least believed first.

        The model in use has learned even the slips. So each answer is judged by one fitted without it.
        """
        examples = [
            TrainingExample(self._reader.keep(event), self._labels.number(label)) for event, label in answers
        ]
        found, coding = [], self._labels.coding
        for fold in range(_FOLDS if len(answers) >= _MIN_ANSWERS else 0):
            others = [example for place, example in enumerate(examples) if place % _FOLDS != fold]
            predictor = trainer_class(self._family)(self._settings).prepare_fit(History(others))().predictor
            scores = predictor.score(Views.stack([example.event for example in examples[fold::_FOLDS]]))
            given = number_array([example.label for example in examples[fold::_FOLDS]])
            chances = coding.chances(scores.probabilities, given).prod(axis=1).tolist()
            rivals = map(self._labels.__getitem__, coding.decide(scores.probabilities)[0].tolist())
            for (event, label), chance, rival in zip(answers[fold::_FOLDS], chances, rivals, strict=True):
                if rival != label:
                    found.append(Dispute(chance, event.id, label, rival))
        return sorted(found)

    def _words(self, fields: dict[str, Any]) -> list[str]:
        words = dict.fromkeys(self._reader.words(fields) if self._text_fields else ())
        return [word for word in words if "=" not in word][:_MAX_WEIGHED_WORDS]
