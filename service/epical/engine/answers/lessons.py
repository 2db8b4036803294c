"""Keeps the labels that may be wrong, for the model to learn from: old labels, and a pool's votes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import orjson

from epical.engine.answers.kept_rows import KeptRows
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.label_space import LabelSpace, names_in, renamed
from epical.models.boundary import Lessons, Parts, TrainingExample
from epical.parameters import MEMORY, TEACHING

OLD_LABELS = ""
"""The source that is no oracle."""


class Lesson(NamedTuple):
    source: str
    label: str
    event_id: str
    payload: bytes

    def packed(self) -> bytes:
        return orjson.dumps(self[:3]) + b"\n" + self.payload

    @classmethod
    def of(cls, row: bytes) -> Self:
        head, _, payload = row.partition(b"\n")
        source, label, event_id = orjson.loads(head)
        return cls(source, label, event_id, payload)


class LessonKeeper:
    """An event has one lesson, from the first source that gave it one."""

    def __init__(self, reader: EventReader, labels: LabelSpace, parts: Parts, renames: Mapping[str, str]):
        self._reader, self._labels = reader, labels
        self.rows = KeptRows(parts, TEACHING.max_lessons, MEMORY.examples_bytes)
        self._taught: tuple[int, Sequence[Lessons]] = 0, ()
        self._old_counts: Counter[str] = Counter()
        for lesson in list(map(Lesson.of, self.rows)) if renames else ():
            self.rows.remove(lesson.event_id)
            if label := renamed(lesson.label, renames):
                self.put(lesson._replace(label=label))

    def put(self, lesson: Lesson) -> bool:
        """Return whether it has replaced another of its source."""
        if is_changed := self.rows.get(lesson.event_id) != (row := lesson.packed()):
            is_changed = self.remove(lesson.event_id, lesson.source)
        self.rows.add(lesson.event_id, row)
        return is_changed

    def remove(self, event_id: str, source: str | None = None) -> bool:
        """Return whether there was one."""
        if not ((row := self.rows.get(event_id)) and source in (None, Lesson.of(row).source)):
            return False
        self._taught, self._old_counts = (0, ()), Counter()
        return self.rows.remove(event_id)

    def first(self, count: int) -> Sequence[Lessons]:
        """By source."""
        if count != self._taught[0]:
            by_source = defaultdict(list)
            for lesson in map(Lesson.of, islice(self.rows, count)):
                if lesson.label in self._labels:
                    by_source[lesson.source].append(lesson)
            lessons = (
                Lessons(partial(self._read, own), name == OLD_LABELS) for name, own in by_source.items()
            )
            self._taught = count, tuple(lessons)
            self._old_counts = Counter(
                name for each in by_source.get(OLD_LABELS, ()) for name in names_in(each.label)
            )
        return self._taught[1]

    def old_counts(self, count: int) -> Counter[str]:
        """By label: the old labels among the first so many."""
        self.first(count)
        return self._old_counts

    def _read(self, lessons: list[Lesson]) -> list[TrainingExample]:
        reader, events = self._reader, (Event(each.event_id, each.payload, 0) for each in lessons)
        return [
            TrainingExample(
                reader.keep(event._replace(digest=reader.digest(event))), self._labels.number(each.label)
            )
            for event, each in zip(events, lessons, strict=True)
        ]
