"""A simulated oracle whose epiphany comes after a given wait, so that learners can be dealt the same luck."""

from collections.abc import Mapping
from typing import Any

from oracle_adapters import Answer, Decline, OracleContext, Query
from oracle_adapters.simulated import SimulatedOracle, SimulatedSettings, text_at


class WaitingSettings(SimulatedSettings):
    wait: int
    """Distinct events of the unknown region on which it abstains."""

    def build(self, context: OracleContext) -> SimulatedOracle:
        return WaitingOracle(self, context)


class WaitingOracle(SimulatedOracle):
    def __init__(self, settings: WaitingSettings, context: OracleContext):
        super().__init__(settings, context)
        self._wait = settings.wait
        self._considered: set[str] = set()

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        if text_at(event, self._settings.region) in self._settings.unknown:
            self._considered.add(query.event_id)
            if len(self._considered) <= self._wait:
                return Answer(query.id, None)
        return super().answer(query, event)
