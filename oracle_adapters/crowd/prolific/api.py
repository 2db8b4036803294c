"""The few calls of Prolific's API that recruiting needs. Money is in cents."""

import itertools
from typing import Any, Generic, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from oracle_adapters.crowd.prolific.settings import ProlificSettings
from oracle_adapters.json_api import JsonApi, StatusError


class _Identified(BaseModel):
    id: str


class Listed(_Identified):
    internal_name: str | None = None


class Study(_Identified):
    status: str
    reward: float
    total_available_places: int


class Submission(_Identified):
    participant: str = Field(validation_alias=AliasChoices("participant", "participant_id"))
    status: str
    study_id: str | None = None
    """Absent from listings."""


class _Quote(BaseModel):
    total_cost: float


class _ProjectedCost(BaseModel):
    rewards: float | None = Field(None, validation_alias=AliasPath("rewards", "rewards", "amount"))
    fees: float | None = Field(None, validation_alias=AliasPath("rewards", "fees", "amount"))
    tax: float | None = Field(None, validation_alias=AliasPath("rewards", "tax", "amount"))


Row = TypeVar("Row", bound=_Identified)


class _Page(BaseModel, Generic[Row]):
    results: list[Row]


class Prolific:
    def __init__(self, settings: ProlificSettings):
        self._api = JsonApi(f"{settings.api_url}/api/v1", lambda: f"Token {settings.read_token()}")

    def quote(self, reward: float, places: int) -> float:
        """With the account's fees and tax, which need not be those of the study's workspace."""
        body = {"reward": reward, "total_available_places": places}
        return self._api.call(_Quote, "POST", "/study-cost-calculator/", body).total_cost

    def projected_cost(self, study_id: str) -> float:
        """Of all the study's places, with its own fees and tax."""
        cost = self._api.call(_ProjectedCost, "GET", f"/studies/{study_id}/cost/", is_projected=True)
        return sum(amount or 0 for _, amount in cost)

    def studies(self, project: str) -> list[Listed]:
        return self._all(_Page[Listed], f"/projects/{project}/studies/", ordering="-date_created")

    def create_study(self, members: dict[str, Any]) -> Study:
        """Not idempotent."""
        return self._api.call(Study, "POST", "/studies/", members)

    def study(self, study_id: str) -> Study:
        return self._api.call(Study, "GET", f"/studies/{study_id}/")

    def update_study(self, study_id: str, **members: Any) -> Study:
        """Of what we set, only the places can change once the study is published, and only upwards."""
        return self._api.call(Study, "PATCH", f"/studies/{study_id}/", members)

    def transition(self, study_id: str, action: str) -> Study:
        return self._api.call(Study, "POST", f"/studies/{study_id}/transition/", {"action": action})

    def submissions(self, study_id: str) -> list[Submission]:
        return self._all(_Page[Submission], "/submissions/", study=study_id, ordering="started_at")

    def submission(self, submission_id: str) -> Submission:
        return self._api.call(Submission, "GET", f"/submissions/{submission_id}/")

    def approve(self, submission_id: str) -> None:
        """Idempotent."""
        self._api.send("POST", f"/submissions/{submission_id}/transition/", {"action": "APPROVE"})

    def close(self) -> None:
        self._api.close()

    def _all(self, shape: type[_Page[Row]], path: str, **params: str) -> list[Row]:
        """The spec gives no count, no largest page size, and no word on the page after the last."""
        rows: dict[str, Row] = {}
        for page in itertools.count(1):
            try:
                results = self._api.call(shape, "GET", path, page=page, page_size=100, **params).results
            except StatusError as error:
                if page == 1 or error.status != 404:
                    raise
                break
            if all(row.id in rows for row in results):
                break
            rows |= {row.id: row for row in results}
        return list(rows.values())
