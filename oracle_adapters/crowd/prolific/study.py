"""One study, whose places are the only thing that is ever bought.

Places are set to a total, never added, and the total's quote stays within the cap. So no retry,
crash or restart can overspend.
"""

import logging
import secrets
from typing import Any

from oracle_adapters.contract import OracleContext
from oracle_adapters.crowd.prolific.api import Prolific, Study
from oracle_adapters.crowd.prolific.settings import ProlificSettings

FINISHED = ("AWAITING REVIEW", "COMPLETED")
_PARAMETERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"

log = logging.getLogger(__name__)


class StudyKeeper:
    def __init__(
        self, api: Prolific, settings: ProlificSettings, oracle: str, max_cost: float, context: OracleContext
    ):
        self._api = api
        self._settings = settings
        self._oracle = oracle
        self._cap_cents = round(max_cost * 100, 6)
        self._context = context
        self._state = context.state
        self._affordable: dict[float, int] = {}
        """By reward, which a person may edit in the draft."""

    @property
    def id(self) -> str | None:
        return self._state.get("study")

    @property
    def completion_code(self) -> str:
        return str(self._state["completion_code"])

    def fetch(self) -> Study | None:
        """Also finds a study whose creation was cut off before its id came back."""
        if self.id is None and (name := self._state.get("internal_name")):
            for listed in self._api.studies(self._settings.project):
                if listed.internal_name == name:
                    self._remember(study=listed.id)
        return None if self.id is None else self._api.study(self.id)

    def affordable_places(self, study: Study | None) -> int:
        reward = study.reward if study else round(self._settings.reward * 100)
        if reward not in self._affordable:
            price = self._api.quote(reward, 1)
            places = int(self._cap_cents // price)
            while places and self._api.quote(reward, places) > self._cap_cents:
                places -= 1
            self._affordable[reward] = places
            self._state["place_cost"] = price / 100
        return self._affordable[reward]

    def pause(self, study: Study) -> None:
        if study.status == "ACTIVE":
            self._remember(paused=True)
            self._api.transition(study.id, "PAUSE")

    def offer(self, study: Study | None, places: int) -> None:
        """Have the study recruit up to `places` in all, as far as the settings allow."""
        study = study or self._create(places)
        if not self._settings.publish:
            return
        if study.status == "UNPUBLISHED":
            if study.total_available_places != places:
                self._api.set_places(study.id, places)
            self._api.transition(study.id, "PUBLISH")
            return
        # One that a person paused stays paused.
        if study.status == "PAUSED" and self._state.get("paused"):
            study = self._api.transition(study.id, "START")
        if study.status == "ACTIVE" and self._state.get("paused"):
            self._remember(paused=False)
        if study.status in ("ACTIVE", *FINISHED) and places > study.total_available_places:
            self._api.set_places(study.id, places)

    def _create(self, places: int) -> Study:
        settings = self._settings
        if "internal_name" not in self._state:
            name = f"epical {self._context.task_name} {secrets.token_hex(6)}"
            self._state.update(completion_code=secrets.token_hex(5).upper(), internal_name=name)
        self._context.commit([])
        code = {
            "code": self.completion_code,
            "code_type": "COMPLETED",
            "actions": [{"action": "MANUALLY_REVIEW"}],
        }
        members: dict[str, Any] = {
            "name": settings.title,
            "internal_name": self._state["internal_name"],
            "description": settings.description,
            "project": settings.project,
            "external_study_url": f"{settings.page_url}/join/{self._oracle}?{_PARAMETERS}",
            "prolific_id_option": "url_parameters",
            "completion_codes": [code],
            "total_available_places": places,
            "estimated_completion_time": settings.minutes,
            "reward": round(settings.reward * 100),
        }
        if settings.filter_set:
            members["filter_set_id"] = settings.filter_set
        else:
            members["filters"] = []
        study = self._api.create_study(members)
        self._remember(study=study.id)
        if not settings.publish:
            log.warning("Prolific study %s is a draft. Set `publish = true` to recruit workers.", study.id)
        return study

    def _remember(self, **values: Any) -> None:
        self._state.update(values)
        self._context.commit([])
