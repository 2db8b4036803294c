"""One study, whose places are the only thing that is ever bought.

Places are set to a total, never added, and the total's quote stays within the cap. So no retry,
crash or restart can overspend.
"""

import logging
import secrets
from functools import cache
from typing import Any

from oracle_adapters.contract import OracleContext
from oracle_adapters.crowd.prolific.api import Prolific, Study
from oracle_adapters.crowd.prolific.settings import ProlificSettings

FINISHED = ("AWAITING REVIEW", "COMPLETED")
_PARAMETERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"

log = logging.getLogger(__name__)
_warn_once = cache(log.warning)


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
        return None if self.id is None else self._apply_edits(self._api.study(self.id))

    def affordable_places(self, study: Study | None) -> int:
        """By the dearer of Prolific's quote for the account and its projection for this study."""
        reward = study.reward if study else self._details()["reward"]
        price = self._api.quote(reward, 1)
        places = int(self._cap_cents // price)
        while places and self._api.quote(reward, places) > self._cap_cents:
            places -= 1
        if study and (projected := self._api.projected_cost(study.id)):
            price = max(price, projected / study.total_available_places)
            places = min(places, int(self._cap_cents * study.total_available_places // projected))
        if self._state.get("place_cost") != price / 100:
            self._state["place_cost"] = price / 100
        return places

    def pause(self, study: Study) -> None:
        if study.status == "ACTIVE":
            self._remember(paused=True)
            self._api.transition(study.id, "PAUSE")

    def offer(self, study: Study | None, places: int) -> None:
        """Have the study recruit up to `places` in all, as far as the settings allow."""
        if study is None:
            study = self._create(places)
            places = min(places, self.affordable_places(study))
        if not self._settings.publish or not places:
            return
        if study.status == "UNPUBLISHED":
            if study.total_available_places != places:
                self._api.update_study(study.id, total_available_places=places)
            self._api.transition(study.id, "PUBLISH")
            return
        # One that a person paused stays paused.
        if study.status == "PAUSED" and self._state.get("paused"):
            study = self._api.transition(study.id, "START")
        if study.status == "ACTIVE" and self._state.get("paused"):
            self._remember(paused=False)
        if study.status in ("ACTIVE", *FINISHED) and places > study.total_available_places:
            self._api.update_study(study.id, total_available_places=places)

    def _details(self) -> dict[str, Any]:
        """The members of the study that come from the task file."""
        settings = self._settings
        return {
            "name": settings.title,
            "description": settings.description,
            "external_study_url": f"{settings.page_url}/join/{self._oracle}?{_PARAMETERS}",
            "estimated_completion_time": settings.minutes,
            "reward": round(settings.reward * 100),
            "filter_set_id": settings.filter_set,
        }

    def _apply_edits(self, study: Study) -> Study:
        """Send only what has changed in the task file, so that a person's edits of the draft stay."""
        details = self._details()
        sent = self._state.get("details", details)
        edits = {name: value for name, value in details.items() if value != sent[name]}
        if edits and study.status != "UNPUBLISHED":
            _warn_once(f"Prolific study {study.id} is published, so it keeps its old {', '.join(edits)}.")
            return study
        if edits:
            study = self._api.update_study(study.id, **edits)
        if edits or "details" not in self._state:
            self._remember(details=details)
        return study

    def _create(self, places: int) -> Study:
        if "internal_name" not in self._state:
            name = f"epical {self._context.task_name} {secrets.token_hex(6)}"
            self._state.update(completion_code=secrets.token_hex(5).upper(), internal_name=name)
        self._remember(details=self._details())
        code = {
            "code": self.completion_code,
            "code_type": "COMPLETED",
            "actions": [{"action": "MANUALLY_REVIEW"}],
        }
        members = self._details() | {
            "internal_name": self._state["internal_name"],
            "project": self._settings.project,
            "prolific_id_option": "url_parameters",
            "completion_codes": [code],
            "total_available_places": places,
        }
        if not self._settings.filter_set:
            del members["filter_set_id"]
            members["filters"] = []
        study = self._api.create_study(members)
        self._remember(study=study.id)
        if not self._settings.publish:
            log.warning("Prolific study %s is a draft. Set `publish = true` to recruit workers.", study.id)
        return study

    def _remember(self, **values: Any) -> None:
        self._state.update(values)
        self._context.commit([])
