"""Makes the reader for a task, loading whatever model it needs."""

from collections.abc import Collection

from service.features.reader import EventReader
from service.features.settings import InputSettings


def build_reader(settings: InputSettings, hidden: Collection[str] = ()) -> EventReader:
    return EventReader(settings, hidden)
