"""A CloudEvent's id is unique only within its source, and several sources may share a topic."""

import logging
from collections.abc import Callable, Iterable

from epical.events.envelopes import Envelope
from epical.events.parsing import BadEventError, event_id
from epical.events.settings import InputSettings
from oracle_adapters.recent import Recent

log = logging.getLogger(__name__)


class CloudEventIds:
    def __init__(self, settings: InputSettings, oldest: Callable[[], Iterable[Envelope]]):
        """`oldest` reads the first messages of the topic."""
        self._settings, self._oldest = settings, oldest
        self._first_source: str | None = None
        self._has_warned = False
        self._old_sources, self._recent_sources = dict[str, str](), Recent[str]()
        """By id. They are kept only while the task names no main source."""

    def of(self, envelope: Envelope) -> str | None:
        """Raises BadEventError if the event would replace one from another source."""
        own = event_id(envelope.id, "", self._settings) or None
        if own and envelope.source and not self._settings.main_source:
            self._refuse_clash(own, envelope.source)
        return own and self.within(envelope.source, own)

    def within(self, source: str | None, own: str) -> str:
        main = self._settings.main_source
        return event_id(f"{source}#{own}", "", self._settings) if main and source and source != main else own

    def _refuse_clash(self, own: str, source: str) -> None:
        if self._first_source is None:
            # A new source that counts from 1 meets the oldest ids first.
            oldest = [(str(each.id), each.source) for each in self._oldest() if each.id and each.source]
            self._old_sources = dict(reversed(oldest))
            self._first_source = oldest[0][1] if oldest else source
        if source != self._first_source and not self._has_warned:
            self._has_warned = True
            log.warning(
                "CloudEvents come from %.200r and from %.200r, whose ids may clash. Set input.main_source",
                self._first_source,
                source,
            )
        owner = self._old_sources.get(own) or self._recent_sources.get(own, source)
        if owner != source:
            raise BadEventError(
                "bad_id",
                f"the source {owner!r:.200} has used this id; set input.main_source to tell their ids apart",
            )
        self._recent_sources[own] = source
