from itertools import count

import pytest

from epical.engine.engine import Engine
from epical.engine.messages import Erasure
from epical.events.event import Message
from epical.features.build import build_reader
from epical.task.schema import Task
from epical.web.shelf_cache import REST_FACTOR, ShelfCache
from oracle_adapters import Answer

TASK = Task.model_validate({"name": "t", "labels": ["a", "b"], "oracles": [{"kind": "human"}]})


class SlowShelf:
    """A real core, and a clock by which grouping takes a second."""

    def __init__(self):
        self.reader = build_reader(TASK.input)
        self.engine = Engine(TASK, self.reader)
        self.cache = ShelfCache(self, None, count().__next__)

    def inspect(self, look):
        return look(self.engine)

    def shelve(self, name):
        batch = self.reader.read([Message(f'{{"kind": "{name}"}}'.encode(), name)])
        (query,) = self.engine.step([batch], 0).queries
        self.engine.step([Answer(query.id, None)], 0)

    def shown(self):
        return sorted(event.id for group in self.cache.groups() for event in group.events)


@pytest.fixture
def shelf():
    shelf = SlowShelf()
    shelf.shelve("first")
    assert shelf.shown() == ["first"]
    shelf.shelve("second")
    return shelf


def test_a_slow_grouping_is_repeated_only_after_a_rest(shelf):
    looks = [shelf.shown() for _ in range(REST_FACTOR)]
    assert (looks[0], looks[-1]) == (["first"], ["first", "second"])


def test_a_persons_change_shows_at_once(shelf):
    shelf.cache.forget()
    assert shelf.shown() == ["first", "second"]


def test_an_erased_event_goes_at_once(shelf):
    shelf.engine.step([Erasure("first")], 0)
    assert shelf.shown() == ["second"]
