"""What every model family is: a `Trainer` that observes answers, and the `Predictor` that it produces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Floats
from epical.events.sizes import newest
from epical.features.views import KeptEvent, Views
from epical.label_space import Coding, OneHot
from epical.models.neighbours import Unlabelled
from epical.parameters import MEMORY

Parts = Mapping[str, bytes]
"""A serialised model, never a pickle. Only the parts that have changed are written, so keep them stable."""


class ModelSettings(NamedTuple):
    coding: Coding
    seed: int = 0
    replay: int = 0
    """Past answers that are learned again with each new one,"""
    replay_limit: int = 10_000
    """drawn from so many of the newest."""
    quick_start: bool = False

    @property
    def label_count(self) -> int:
        return self.coding.columns


class TrainingExample(NamedTuple):
    event: KeptEvent
    label: int
    probability: float = 1.0
    """The chance that the event had of being asked about. It is under 1 for an audit."""
    was_shelved: bool = False
    is_outdated: bool = False
    """It came after a drift, but tells what was right before. No model learns it."""


class LazyExamples(Sequence[TrainingExample]):
    """Examples that may have to be read from disk."""

    @abstractmethod
    def take(self, places: Iterable[int]) -> list[TrainingExample]: ...

    @abstractmethod
    def without(self, places: Set[int]) -> Self: ...


class Stream(NamedTuple):
    """What the answers came from. A model may spend more on a fit to score a long stream faster."""

    events: int = 0
    asked_margin: float = 0.0
    """The log-odds under which events were last asked about."""
    is_calm: bool = True
    """Audits have lately found no more than the odd mistake."""


class Lessons:
    """One source's labels, which may be wrong. They stay the same, so what is made of them can be kept."""

    def __init__(self, read: Callable[[], Sequence[TrainingExample]], are_old_labels: bool):
        """A vote's own event has it weighed in already. An old label's has not."""
        self.read, self.are_old_labels = read, are_old_labels
        self.made: dict[Hashable, Any] = {}


class History(NamedTuple):
    """The answers in force, the oldest first. There may be millions, so read only those needed."""

    examples: Sequence[TrainingExample]
    drift_start: int = 0
    """The place of the first example since the stream last changed."""
    stream: Stream = Stream()
    hints: Sequence[TrainingExample] = ()
    """Examples that no oracle gave, and that may be worth nothing: the labels' own names."""
    unlabelled: Unlabelled | None = None
    lessons: Sequence[Lessons] = ()

    def take(self, places: Iterable[int]) -> list[TrainingExample]:
        """Quicker than one at a time."""
        examples = self.examples
        return (
            examples.take(places) if isinstance(examples, LazyExamples) else [examples[at] for at in places]
        )

    def without(self, places: Set[int]) -> "History":
        """They lie after the last drift."""
        if isinstance(examples := self.examples, LazyExamples):
            return self._replace(examples=examples.without(places))
        return self._replace(examples=[each for at, each in enumerate(examples) if at not in places])

    def newest_events(self, max_count: int) -> list[KeptEvent]:
        """Fewer if they are large."""
        examples = newest(self.examples, lambda each: each.event.size(), max_count, MEMORY.examples_bytes)
        return [example.event for example in examples]


class Scores(NamedTuple):
    probabilities: Floats
    """A row for each event, and a column for each label."""
    reverting_weights: Floats
    """How far each event lies from the disagreement region: its margin over its sensitivity."""
    sensitivities: Floats
    """How far the margin would move for each unit of weight, were the event learned with the rival label."""
    novelties: Floats
    """How far each event lies from the nearest answer; 0 from a family that cannot tell."""


class Predictor(ABC):
    """Immutable: it scores the same whatever its trainer learns later."""

    @abstractmethod
    def logits(self, views: Views) -> Floats:
        """For each event and label, the logarithm of its chance, give or take a constant for the event."""

    def score(self, views: Views) -> Scores:
        """A family that can tell how easily a margin moves does better to override this.

        So must one that takes tags or questions.
        """
        logits = self.logits(views)
        return scores_from(logits, np.ones(len(views)), OneHot(logits.shape[1]))

    def predict(self, views: Views) -> NDArray[np.intp]:
        return np.asarray(self.logits(views).argmax(axis=1))

    @abstractmethod
    def parts(self) -> Parts:
        """For scorers and the predictor file, which pass them to `Trainer.load_predictor`.

        Files outlive releases. So parts that a release has written must go on giving the same chances.
        """


class Trainer(ABC):
    """A family's class. Made from its settings alone, it has learned nothing."""

    family: str
    """The name of the family whose predictor is in use."""
    loss = 0.0
    """The summed logistic loss of each example before it was learned: t L in the paper's threshold."""
    is_calibrated = True
    """Its margins are log-odds that were fitted to answers which it had not learned."""
    reads_static_embedding = True
    weighs_lessons = True
    """It learns what they are worth. Otherwise it takes old labels at their word, and no votes."""

    def __init__(self, settings: ModelSettings, parts: Parts | None = None):
        self.settings = settings

    @classmethod
    @abstractmethod
    def load_predictor(cls, settings: ModelSettings, parts: Parts) -> Predictor: ...

    @property
    @abstractmethod
    def predictor(self) -> Predictor: ...

    @abstractmethod
    def parts(self) -> Parts:
        """For the state. A trainer that is made from them goes on exactly as this one would."""

    @abstractmethod
    def observe(self, history: History, place: int) -> bool:
        """Take note of the new example at `place`, quickly. Return whether the predictor has changed."""

    def wants_fit(self, history: History) -> bool:
        return False

    @abstractmethod
    def prepare_fit(self, history: History) -> Callable[[], Self]:
        """Return the slow work, which gives a trainer that has learned `history` and nothing else.

        It may run on another thread while this trainer goes on, so it must not touch this one.
        """

    def comparison(self) -> dict[str, float]:
        """For each family that was tried, its last mean logistic loss on answers that it had not learned."""
        return {}

    def learn_imputed(self, views: Views, label: int, weight: float) -> None:
        """Only the paper's rule learns from its own guesses, and it implies the linear family."""
        raise NotImplementedError


def prefixed(prefix: str, parts: Parts) -> dict[str, bytes]:
    """The parts of a model that lies within another."""
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def within(prefix: str, parts: Parts) -> Parts:
    return {name.partition(".")[2]: part for name, part in parts.items() if name.startswith(f"{prefix}.")}


def scores_from(logits: Floats, sensitivities: Floats, coding: Coding) -> Scores:
    weights = coding.margins(logits) / sensitivities
    return Scores(coding.probabilities(logits), weights, sensitivities, np.zeros(len(logits)))
