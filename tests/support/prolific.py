"""A stateful stand-in for Prolific, which has no sandbox. It follows the published OpenAPI description.

Where that is silent, it takes the harsher reading: pages hold 20 rows whatever is asked, and the page
after the last is a 404.
"""

import itertools
import math
import re
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

from tests.support.fake_server import FakeServer

TOKEN = "prolific-secret-token"
PROJECT = "project1"
PAGE_SIZE = 20
_REQUIRED = {"name", "description", "external_study_url", "prolific_id_option", "completion_codes"} | {
    "total_available_places",
    "estimated_completion_time",
    "reward",
}
_OPTIONAL = {"internal_name", "project", "filters", "filter_set_id"}
_EDITABLE_WHEN_PUBLISHED = {"internal_name", "total_available_places", "access_details", "submissions_config"}
_TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "START"): "ACTIVE",
    ("PAUSED", "STOP"): "COMPLETED",
}


def cost(reward, places, tax=0):
    """In cents, with a fee of a third, and tax on that fee."""
    return math.ceil(reward * places * (4 + tax) / 3)


def _error(status, detail):
    return status, {"error": {"status": status, "detail": detail}}


class FakeProlific(FakeServer):
    def __init__(self):
        super().__init__()
        self.studies, self.submissions = {}, {}
        self.payments = Counter()
        self.workspace_tax = 0
        """The calculator knows only the account, and so leaves it out."""
        self._ids = (f"{number:024x}" for number in itertools.count(1))

    @property
    def study(self):
        (only,) = self.studies.values()
        return only

    @property
    def committed_cents(self):
        published = [study for study in self.studies.values() if study["status"] != "UNPUBLISHED"]
        return sum(map(self._cost, published))

    def accept_place(self, participant):
        """The parameters of the link that the participant is sent to, or None if there is no place."""
        study = self.study
        if study["status"] != "ACTIVE" or len(self._placed(study)) >= study["total_available_places"]:
            return None
        number = next(self._ids)
        self.submissions[number] = {"id": number, "participant": participant, "study_id": study["id"]}
        self.submissions[number] |= {"status": "ACTIVE", "started_at": "2026-01-01T00:00:00Z"}
        values = {"PROLIFIC_PID": participant, "STUDY_ID": study["id"], "SESSION_ID": number}
        url = re.sub(r"\{\{%(\w+)%\}\}", lambda match: values[match[1]], study["external_study_url"])
        return dict(parse_qsl(urlsplit(url).query))

    def complete(self, link, code):
        assert code == self.study["completion_codes"][0]["code"]
        if self.submissions[link["SESSION_ID"]]["status"] == "ACTIVE":
            self.submissions[link["SESSION_ID"]]["status"] = "AWAITING REVIEW"
            self._close_if_full(self.study)

    def drop_out(self, link, status="RETURNED"):
        self.submissions[link["SESSION_ID"]]["status"] = status

    def respond(self, request):
        if request.headers.get("Authorization") != f"Token {TOKEN}":
            return _error(401, "Invalid token")
        body = request.body
        match request.method, request.path.split("/")[1:]:
            case "POST", ["api", "v1", "study-cost-calculator", ""]:
                return 200, {"total_cost": cost(body["reward"], body["total_available_places"])}
            case "POST", ["api", "v1", "studies", ""]:
                return self._create(body)
            case "GET", ["api", "v1", "projects", project, "studies", ""] if project == PROJECT:
                return self._page(list(self.studies.values()), request)
            case "GET", ["api", "v1", "studies", study, ""] if study in self.studies:
                return 200, self.studies[study]
            case "PATCH", ["api", "v1", "studies", study, ""]:
                return self._update(self.studies[study], body)
            case "GET", ["api", "v1", "studies", study, "cost", ""]:
                return self._projection(self.studies[study], request.params.get("is_projected") == "true")
            case "POST", ["api", "v1", "studies", study, "transition", ""]:
                return self._transition(self.studies[study], body["action"])
            case "GET", ["api", "v1", "submissions", ""]:
                rows = [
                    {key: one[key] for key in ("id", "status", "started_at")}
                    | {"participant_id": one["participant"], "has_siblings": False}
                    for one in self.submissions.values()
                    if one["study_id"] == request.params["study"]
                ]
                return self._page(rows, request)
            case "GET", ["api", "v1", "submissions", submission, ""] if submission in self.submissions:
                return 200, self.submissions[submission]
            case "POST", ["api", "v1", "submissions", submission, "transition", ""]:
                return self._approve(self.submissions[submission], body["action"])
        return _error(404, "Not found")

    def _create(self, body):
        if not _REQUIRED <= body.keys() <= _REQUIRED | _OPTIONAL or body["total_available_places"] < 1:
            return _error(400, "Invalid study")
        study = {**body, "id": next(self._ids), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return 201, study

    def _cost(self, study):
        return cost(study["reward"], study["total_available_places"], self.workspace_tax)

    def _projection(self, study, is_projected):
        rewards = study["reward"] * study["total_available_places"]
        untaxed = cost(study["reward"], study["total_available_places"])
        parts = {"rewards": rewards, "fees": untaxed - rewards, "tax": self._cost(study) - untaxed}
        amounts = {name: {"amount": cents * is_projected, "currency": "GBP"} for name, cents in parts.items()}
        return 200, {"rewards": amounts, "bonuses": None}

    def _update(self, study, members):
        if study["status"] != "UNPUBLISHED":
            if not members.keys() <= _EDITABLE_WHEN_PUBLISHED:
                return _error(400, "The study is published")
            added = (
                members.get("total_available_places", study["total_available_places"])
                - study["total_available_places"]
            )
            if added < 0:
                return _error(400, "Only increasing is allowed")
            if added and study["status"] in ("AWAITING REVIEW", "COMPLETED"):
                study["status"] = "ACTIVE"
        study.update(members)
        return 200, study

    def _transition(self, study, action):
        if (study["status"], action) not in _TRANSITIONS:
            return _error(400, f"Cannot {action} a study that is {study['status']}")
        study["status"] = _TRANSITIONS[study["status"], action]
        return 200, study

    def _approve(self, submission, action):
        if action != "APPROVE" or submission["status"] not in ("AWAITING REVIEW", "APPROVED"):
            return _error(400, "Invalid transition")
        if submission["status"] == "AWAITING REVIEW":
            self.payments[submission["participant"]] += 1
        submission["status"] = "APPROVED"
        self._close_if_full(self.studies[submission["study_id"]])
        return 200, submission

    def _placed(self, study):
        statuses = [one["status"] for one in self.submissions.values() if one["study_id"] == study["id"]]
        return [status for status in statuses if status not in ("RETURNED", "TIMED-OUT", "REJECTED")]

    def _close_if_full(self, study):
        placed = self._placed(study)
        if len(placed) >= study["total_available_places"] and "ACTIVE" not in placed:
            study["status"] = "AWAITING REVIEW" if "AWAITING REVIEW" in placed else "COMPLETED"

    def _page(self, rows, request):
        start = (int(request.params.get("page", 1)) - 1) * PAGE_SIZE
        if start and start >= len(rows):
            return _error(404, "Invalid page")
        return 200, {"results": rows[start : start + PAGE_SIZE]}
