"""Keeps the model and the guard true to the answer log.

New answers are observed at the end of their epoch. Any other change of the log has one remedy, a fit. The
slow part of a fit is a job that may run elsewhere while the stream goes on, and what comes up meanwhile
shares the next one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import ceil

from epical.control.policy import ASK_ALL
from epical.engine.answers.hints import hints
from epical.engine.answers.lessons import Lesson, LessonKeeper
from epical.engine.answers.log import AnswerLog, LogEntry
from epical.engine.answers.unlabelled import UnlabelledKeeper
from epical.engine.messages import FitJob
from epical.features.reader import EventReader
from epical.features.views import KeptEvent, Views
from epical.label_space import names_in
from epical.models.boundary import History, Predictor, Stream, Trainer
from epical.models.guard import Guard
from epical.models.linear.trainer import vowpal_wabbit_model
from epical.models.registry import trainer_class
from epical.parameters import GUARD, LEARNING, LONG_STREAM
from epical.randomness import RandomStream
from epical.state.codec import Changes, Stored
from epical.state.parts import PartStore
from epical.task.schema import Task


@dataclass(slots=True)
class Training:
    random: RandomStream
    version: int = 0
    drift_serial: int = 0
    """Answers from before this are from before the last drift."""
    rebuild_at: float | None = None
    rebuild_at_answers: int | None = None
    """The model holds something that has left the log. It is rebuilt when either of these is reached."""
    guard_has_strays: bool = False
    """The guard has learned from events that the core no longer keeps."""
    unobserved_serial: int | None = None
    """The answers from this one on are in the log, and the model has yet to observe them."""
    descriptions: dict[str, str] = field(default_factory=dict)
    discovered_at: int = 0
    """The count of answers when a label was last added to the task."""
    discoveries: dict[str, int] = field(default_factory=dict)
    """That count when each of the newest labels got its first answer. It may have been a slip."""
    taught: int = 0
    """The lessons that fits learn from. Those after them wait until they are enough for a new teacher."""


@dataclass(slots=True)
class _RunningFit:
    next_serial: int
    rebuild_at: float | None = None
    rebuild_at_answers: int | None = None
    """As in `Training`, for what has left the log since this fit began."""


class Learner:
    def __init__(
        self,
        task: Task,
        reader: EventReader,
        log: AnswerLog,
        training: Training,
        stream: Callable[[], Stream],
        shelved: Callable[[], list[KeptEvent]],
    ):
        self.log, self.training, self._stream = log, training, stream
        self.generation = 0
        """Rises whenever the model or the guard changes."""
        self._task, self._rule, self._shelved = task, task.learner.rule, shelved
        self.learns_imputed = self._rule.imputed_weight > 0
        self.uses_static = trainer_class(self._rule.model).reads_static_embedding and bool(task.input.text)
        """The guard and the shelf's groups read the static embedding if the model loads it anyway."""
        self.learns_votes = trainer_class(self._rule.model).weighs_lessons
        self.can_compare = self.uses_static or not task.input.text
        """Whether it may tell which events are alike, which takes the static embedding for text."""
        self._fit: _RunningFit | None = None
        self._reader, self._hints = reader, hints(log.labels, training.descriptions, reader)

    def open(self, stored: Stored, renames: Mapping[str, str], *, rebuild: bool) -> None:
        """With `rebuild`, the stored models are of no use to the task as it is now."""
        family, settings = (
            trainer_class(self._rule.model),
            self._task.model_settings(self.training.random.seed),
        )
        self._stores = [PartStore(name, stored) for name in ("model", "guard", "unlabelled", "lessons")]
        *of_task, lessons = self._stores
        model_parts, guard_parts, sample_parts = ({} if rebuild else store.parts for store in of_task)
        self.lessons = LessonKeeper(self._reader, self.log.labels, lessons.parts, renames)
        self.training.taught = min(self.training.taught, len(self.lessons.rows))
        self.unlabelled = UnlabelledKeeper(self._reader, sample_parts, is_wanted=self._rule.gains_by_encoder)
        self.trainer = family(settings, model_parts or None)
        self._guard = Guard(guard_parts) if guard_parts and self._rule.guard else None
        if rebuild:
            self.training.rebuild_at, self.training.unobserved_serial = 0.0, None
            self.finish_fit(self._start_fit()())
        elif not model_parts:
            self._guess_from_hints()

    @property
    def predictor(self) -> Predictor:
        return self.trainer.predictor

    @property
    def guard(self) -> Predictor | None:
        return self._guard.predictor if self._guard else None

    @property
    def version(self) -> int:
        return self.training.version

    @property
    def is_fitting(self) -> bool:
        return self._fit is not None

    @property
    def history(self) -> History:
        drift_start = self.log.place_of(self.training.drift_serial)
        weaker = self._hints, self.unlabelled.sample, self.lessons.first(self.training.taught)
        return History(self.log.examples, drift_start, self._stream(), *weaker)

    @property
    def can_guess(self) -> bool:
        return bool(self.log or self._hints or self.training.taught)

    @property
    def answers_since_drift(self) -> int:
        return len(self.log) - self.log.place_of(self.training.drift_serial)

    @property
    def unseen_labels(self) -> list[str]:
        return self._labels_under(LEARNING.warm_up_answers)

    @property
    def missing_labels(self) -> list[str]:
        """Those that nobody has given, until new labels have stopped coming and these seem absent."""
        found = (at for name, at in self.training.discoveries.items() if self.log.trusted_counts[name])
        is_open = self.log.trusted < max([self.training.discovered_at, *found]) + LEARNING.patience
        return self._labels_under(1) if is_open else []

    def _labels_under(self, examples: int) -> list[str]:
        counts, old = self.log.trusted_counts, self.lessons.old_counts(self.training.taught)
        return [label for label in self._task.labels if counts[label] + old[label] < examples]

    @property
    def min_threshold(self) -> float:
        """A warm-up asks about everything. A quick start eases off as the rarest label gets its answers.

        Most events have the common label, and teach little. But with no floor at all, some runs stall.
        Error control can tell by itself when a model knows enough, so it waits for only two labels.
        """
        labels, counts = self._task.labels, self.log.trusted_counts
        longest = max(LEARNING.max_warm_up_answers, LEARNING.max_warm_up_answers_per_label * len(labels))
        if self.log.trusted >= longest:
            return 0.0
        fewest = sorted(counts[label] for label in labels)[-2 if self._rule.target else 0]
        if self._rule.quick_start and fewest:
            return LEARNING.quick_start_threshold / fewest
        return ASK_ALL if fewest < LEARNING.warm_up_answers or self.missing_labels else 0.0

    @property
    def warming_up(self) -> bool:
        return self.min_threshold == ASK_ALL

    def learn(self, entry: LogEntry, event: KeptEvent) -> None:
        log, training = self.log, self.training
        if entry.trusted and (
            new := [name for name in names_in(entry.label) if not log.trusted_counts[name]]
        ):
            recent = {
                name: at for name, at in training.discoveries.items() if at + LEARNING.patience > log.trusted
            }
            training.discoveries = recent | dict.fromkeys(new, log.trusted)
        self.log.append(entry, event)
        self.training.unobserved_serial = self.training.unobserved_serial or entry.serial

    def describe(self, descriptions: dict[str, str], now: float) -> None:
        if descriptions == self.training.descriptions:
            return
        self.training.descriptions = descriptions
        self._hints = hints(self.log.labels, descriptions, self._reader)
        if self.log or self._fit or self.training.taught:
            self.unlearn(by=now)
        else:
            self._guess_from_hints()

    def add_lesson(self, lesson: Lesson, now: float) -> None:
        if self.lessons.put(lesson):
            self._drop_lesson(by=now)

    def withdraw_lesson(self, event_id: str, source: str, now: float) -> None:
        if self.lessons.remove(event_id, source):
            self._drop_lesson(by=now)

    def teach(self, now: float, growth: float = 0.0, min_new: int = 1) -> None:
        """Fit anew with all the lessons, if they have grown by that share and that number."""
        training = self.training
        if len(self.lessons.rows) - training.taught >= max(min_new, growth * training.taught):
            training.taught = len(self.lessons.rows)
            self.unlearn(by=now)

    def see(self, views: Views) -> None:
        """Events that may join the unlabelled sample. A long input's are too many for the encoder."""
        if self.unlabelled.has_room and not (
            self._reader.embed and self._stream().events > LONG_STREAM.events
        ):
            self.unlabelled.add(views)

    def catch_up(self) -> None:
        """Let the model and the guard observe the new answers."""
        serial, self.training.unobserved_serial = self.training.unobserved_serial, None
        history = self.history
        for place in range(self.log.place_of(serial), len(self.log)) if serial else ():
            self._note_change(self.trainer.observe(history, place))
            if self._guard:
                self._teach_guard([], [history.examples[place].event])

    def learn_imputed(self, views: Views, label: int) -> None:
        self.trainer.learn_imputed(views, label, self._rule.imputed_weight)
        self._note_change(True)

    def learn_abstention(self, event: KeptEvent) -> None:
        """The model itself never learns from an abstention."""
        if self._guard:
            self._teach_guard([event], [])
        else:
            self.rebuild_guard()

    def unlearn(self, *, by: float | None) -> None:
        """Rebuild by that time. Without one it can wait, as a noisy oracle is overruled all the time."""
        for each in (self.training, self._fit) if self._fit else (self.training,):
            if by is not None:
                each.rebuild_at = by if each.rebuild_at is None else min(by, each.rebuild_at)
            elif each.rebuild_at_answers is None:
                each.rebuild_at_answers = ceil(LEARNING.overruled_growth * len(self.log))

    def erase(self, event_id: str, now: float) -> None:
        if self.lessons.remove(event_id):
            self._drop_lesson(by=now + LEARNING.erasure_seconds)
        was_learned = self.log.entries.erase(event_id), self.unlabelled.erase(event_id)
        if any(was_learned) or self.training.guard_has_strays or self.learns_imputed:
            self.unlearn(by=now + LEARNING.erasure_seconds)

    def adapt_to_drift(self, since_serial: int) -> None:
        self.training.drift_serial = since_serial

    def rebuild_guard(self) -> None:
        """Start it again from what is still on the shelf."""
        shelved = self._shelved()[-GUARD.examples :]
        self._guard, self.training.guard_has_strays = None, False
        if self._rule.guard and shelved and self.log:
            answered = self.history.newest_events(GUARD.examples)
            self._guard = Guard.fit(shelved, answered, self.training.random, self.uses_static)
        self.generation += 1

    def start_fit_if_due(self, now: float) -> FitJob | None:
        """Within an epoch, only for what must be unlearned by now."""
        training, at_answers = self.training, self.training.rebuild_at_answers
        if self._fit:
            return None
        is_due = training.rebuild_at is not None and now >= training.rebuild_at
        if not (is_due or training.unobserved_serial):
            is_due = (at_answers is not None and len(self.log) >= at_answers) or self.trainer.wants_fit(
                self.history
            )
        return self._start_fit() if is_due else None

    def finish_fit(self, trainer: Trainer) -> None:
        self.catch_up()
        fit, self._fit, training, history = self._fit, None, self.training, self.history
        assert fit
        self.log.drop_snapshot()
        self.trainer = trainer
        for place in range(self.log.place_of(fit.next_serial), len(self.log)):
            trainer.observe(history, place)
        if training.rebuild_at is not None:
            self.rebuild_guard()
        training.rebuild_at, training.rebuild_at_answers = fit.rebuild_at, fit.rebuild_at_answers
        self._note_change(True)

    def export(self) -> bytes:
        """A Vowpal Wabbit model of the answers in force, whichever family is in use."""
        training = self.training
        is_stale = (training.rebuild_at, training.rebuild_at_answers, training.unobserved_serial) != (
            None,
        ) * 3
        return vowpal_wabbit_model(self.trainer, self.history, afresh=is_stale)

    def changes(self) -> Changes:
        guard = self._guard.parts() if self._guard else {}
        parts = self.trainer.parts(), guard, self.unlabelled.parts(), self.lessons.rows.parts()
        stores = zip(self._stores, parts, strict=True)
        return {key: value for store, own in stores for key, value in store.changes(own).items()}

    def _drop_lesson(self, by: float) -> None:
        self.training.taught = min(self.training.taught, len(self.lessons.rows))
        self.unlearn(by=by)

    def _guess_from_hints(self) -> None:
        """It is quick, and the model's version stays that of one with no answers."""
        if self._hints and not self.log:
            self.trainer = self.trainer.prepare_fit(self.history)()
            self.generation += 1

    def _start_fit(self) -> FitJob:
        self.catch_up()
        self._fit = _RunningFit(self.log.newest_serial + 1)
        return self.trainer.prepare_fit(self.history._replace(examples=self.log.snapshot()))

    def _teach_guard(self, abstained: list[KeptEvent], answered: list[KeptEvent]) -> None:
        if self._guard:
            pick, (examples, drift_start, *_) = self.training.random.pick, self.history
            start = max(len(examples) - self._task.limits.replay, drift_start % max(1, len(examples)))
            answered += [example.event for example in pick(examples, GUARD.replay, start)]
            self._guard.learn(abstained + pick(self._shelved(), GUARD.replay), answered)
            self.generation += 1

    def _note_change(self, changed: bool) -> None:
        self.training.version += changed
        self.generation += changed
