"""The learner: trains the model and the guard from answers, and hands their weights to the scorer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from service.control.error_control import ASK_ALL
from service.engine.casebook import Casebook
from service.engine.cases import Case, Stage
from service.engine.model_store import ModelStore
from service.engine.scorer import Scorer
from service.features.vectors import Vector
from service.models.guard import ABSTAINS, ANSWERS, guard_lessons
from service.models.linear.workspaces import Model, TrainingExample
from service.randomness import RandomStream
from service.state.codec import Changes, Stored
from service.task.schema import Task

_WARM_UP_ANSWERS = 5
"""The warm-up lasts until each label has been seen this often."""
_WARM_UP_CAP = 1000
_WARM_UP_CAP_PER_LABEL = 30
_WARM_UP_THRESHOLD = 2.0

_DAMPING = 0.02
"""Only with replay. Without it the learner is Vowpal Wabbit as it comes, as in the paper."""
_CANDIDATES_PER_REPLAY, _CANDIDATES_WITH_MANY_LABELS = 10, 2
"""With many labels, replaying only the hardest answers overfits them."""
_YOUNG_ANSWERS, _MAX_YOUNG_REPLAYS = 400, 4
"""A quick start replays up to 4 times as much over its first 400 answers."""
_RARE_SHARE = 0.2
_MAX_WEIGHT = 20.0

_GUARD_REPLAY = 2
_GUARD_EXAMPLES = 1000
_GUARD_PASSES = 3
_LOOSENING = 0.1


@dataclass(slots=True)
class Training:
    chance: RandomStream
    version: int = 0
    loss: float = 0.0
    """The logistic loss of each learned event, taken before its first update, summed."""
    answers: Counter[str] = field(default_factory=Counter)
    """Those in force, by label."""
    replay_from: int = 0
    """Answers from before a drift are not replayed."""


class Learner:
    def __init__(self, task: Task, book: Casebook, training: Training, stored: Stored, *, refit: bool):
        self.training = training
        self._task = task
        self._rule = task.learner.rule
        self._book = book
        self.numbers = {label: number for number, label in enumerate(task.labels)}
        self._model_store, self._guard_store = ModelStore("model", stored), ModelStore("guard", stored)
        self._damping = _DAMPING if self._rule.replay else 0.0
        kept = None if refit else self._model_store.load(len(task.labels), stored, self._damping)
        self.model = kept or self._new_model(len(task.labels))
        keeps_guard = self._rule.guard and not refit
        self.guard = self._guard_store.load(2, stored, self._damping) if keeps_guard else None

    def attach(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._hand_over()

    @property
    def unseen_labels(self) -> list[str]:
        return [label for label in self._task.labels if self.training.answers[label] < _WARM_UP_ANSWERS]

    @property
    def least_threshold(self) -> float:
        """A warm-up asks about everything. A quick start eases off as the rarest label gets its answers.

        Most events have the common label, and teach little. But with no floor at all, some runs stall.
        """
        if len(self._book.log) >= max(_WARM_UP_CAP, _WARM_UP_CAP_PER_LABEL * len(self._task.labels)):
            return 0.0
        fewest = min(self.training.answers[label] for label in self._task.labels)
        if self._rule.quick_start and fewest:
            return _WARM_UP_THRESHOLD / fewest
        return ASK_ALL if fewest < _WARM_UP_ANSWERS else 0.0

    @property
    def warming_up(self) -> bool:
        return self.least_threshold == ASK_ALL

    @property
    def replay_start(self) -> int:
        return self._replay_start(len(self._book.log))

    def learn_answer(self, case: Case) -> None:
        """`case` has just entered the answer log."""
        self._learn_from_log(len(self._book.log) - 1)
        if self.guard:
            self._teach_guard(TrainingExample(self._book.vector(case), ANSWERS))
        self._hand_over()

    def learn_imputed(self, vector: Vector, label: int) -> None:
        self._learn([TrainingExample(vector, label, self._rule.imputed_weight)])
        self._hand_over()

    def learn_abstention(self, case: Case) -> None:
        """`case` has just been shelved. The model itself never learns from an abstention."""
        if self.guard:
            self._teach_guard(TrainingExample(self._book.vector(case), ABSTAINS))
            self._hand_over()
        else:
            self.rebuild_guard()

    def rebuild_guard(self) -> None:
        """Start it again from what is still on the shelf."""
        shelved = list(self._book.stages[Stage.SHELVED].values())[-_GUARD_EXAMPLES:]
        self.guard = None
        if self._rule.guard and shelved and self._book.log:
            answered = self._book.log[-_GUARD_EXAMPLES:]
            lessons = guard_lessons(self._vectors(shelved), self._vectors(answered))
            self.guard = self._new_model(2)
            self.guard.learn(self.training.chance.shuffled(lessons * _GUARD_PASSES))
        self._hand_over()

    def retrain(self) -> None:
        """Vowpal Wabbit cannot unlearn, so start again from the answer log."""
        self.model, self.training.loss = self._new_model(len(self._task.labels)), 0.0
        for place in range(len(self._book.log)):
            self._learn_from_log(place)
        self.training.version += 1
        self.rebuild_guard()

    def adapt_to_drift(self, since: int) -> None:
        self.training.replay_from = since
        self.model.loosen(_LOOSENING)
        self._hand_over()

    def purge_lessons(self) -> None:
        """Stored lessons hold an event's features, which must go when the event is erased."""
        for model in filter(None, (self.model, self.guard)):
            model.unsaved = None

    def changes(self) -> Changes:
        return self._model_store.changes(self.model) | self._guard_store.changes(self.guard)

    def _new_model(self, label_count: int) -> Model:
        return Model(label_count, damping=self._damping)

    def _learn_from_log(self, place: int) -> None:
        log = self._book.log
        if new := self._lessons([log[place]]):
            weighted = new[0]._replace(weight=self._weight(new[0].label))
            self._learn([weighted, *self._lessons(self._replays(place + 1))])
        if place >= self._task.limits.replay:
            self._book.drop_vector(log[place - self._task.limits.replay])

    def _replays(self, end: int) -> list[Case]:
        """Of a random sample of past answers, those nearest the boundary. Clear mistakes may be slips."""
        count, log = self._rule.replay, self._book.log
        choice = _CANDIDATES_PER_REPLAY if len(self._task.labels) == 2 else _CANDIDATES_WITH_MANY_LABELS
        places = self.training.chance.pick(range(self._replay_start(end), end), count * choice)
        candidates = [log[place] for place in dict.fromkeys(places)]
        if self._rule.quick_start:
            count = int(count * min(_MAX_YOUNG_REPLAYS, max(1, _YOUNG_ANSWERS / end)))
        if len(candidates) <= count:
            return candidates
        margins = self.model.weights.margins(self._book.vectors(candidates))
        return [candidates[row] for row in margins.argsort(kind="stable")[:count].tolist()]

    def _weight(self, label: int) -> float:
        """Replay would drown the first answers of a label that turns up late or seldom."""
        if not self._rule.replay:
            return 1.0
        even_share = len(self._book.log) / len(self._task.labels)
        answers = self.training.answers[self._task.labels[label]]
        return min(_MAX_WEIGHT, max(1.0, _RARE_SHARE * even_share / answers))

    def _replay_start(self, end: int) -> int:
        since_drift = self._book.place_in_log(self.training.replay_from)
        return max(end - self._task.limits.replay, since_drift if since_drift < end else 0)

    def _lessons(self, cases: Sequence[Case]) -> list[TrainingExample]:
        """An answer whose label has left the task stays in the log, and teaches nothing."""
        return [
            TrainingExample(self._book.vector(case), self.numbers[case.ruling.label])
            for case in cases
            if case.ruling and case.ruling.label in self.numbers
        ]

    def _learn(self, lessons: list[TrainingExample]) -> None:
        """The first lesson is new, and the rest are replays."""
        lead = self.model.weights.lead(lessons[0].vector, lessons[0].label)
        self.training.loss += min(50.0, float(np.logaddexp(0, -lead)))
        self.model.learn(lessons)
        self.training.version += 1

    def _teach_guard(self, lesson: TrainingExample) -> None:
        assert self.guard
        pick = self.training.chance.pick
        shelved = pick(list(self._book.stages[Stage.SHELVED].values()), _GUARD_REPLAY)
        answered = pick(self._book.log, _GUARD_REPLAY, self.replay_start)
        self.guard.learn([lesson, *guard_lessons(self._vectors(shelved), self._vectors(answered))])

    def _vectors(self, cases: Sequence[Case]) -> list[Vector]:
        return [self._book.vector(case) for case in cases]

    def _hand_over(self) -> None:
        self._scorer.weights = self.model.weights
        self._scorer.guard = self.guard.weights if self.guard else None
        self._scorer.model_version = self.training.version
        self._scorer.weights_changed()
