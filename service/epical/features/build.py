"""Makes the reader for a task, loading whatever model it needs."""

from collections.abc import Collection

from epical.errors import UsageError
from epical.events.settings import InputSettings
from epical.features.reader import Embedder, EventReader


def build_reader(settings: InputSettings, hidden: Collection[str] = ()) -> EventReader:
    return EventReader(settings, hidden, _embedder(settings.embeddings) if settings.embeddings else None)


def _embedder(model: str) -> Embedder:
    try:
        from epical.features.embeddings import SentenceEncoder
    except ImportError as error:
        raise UsageError(
            f"input.embeddings needs {error.name}. Install Epical with its extra: epical[embeddings]"
        ) from None
    return SentenceEncoder(model)
