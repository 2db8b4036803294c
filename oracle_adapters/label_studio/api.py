"""The few calls of Label Studio's API that the oracle needs."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from textwrap import shorten
from typing import Any

from pydantic import BaseModel

from oracle_adapters.choices import choices
from oracle_adapters.json_api import JsonApi, http_date, parse
from oracle_adapters.questions import Form, Question
from oracle_adapters.spelling import LabelSpellings

PAGE_SIZE = 100
ACCESS_TOKEN_SECONDS = 120
"""It lasts for 300."""


class Annotation(BaseModel):
    completed_by: int | None = None
    was_cancelled: bool = False
    updated_at: datetime
    result: Any = None


class Task(BaseModel):
    id: int
    data: dict[str, Any] = {}
    annotations: list[Annotation] = []


class Control(BaseModel):
    type: str
    labels: list[str] = []


class Project(BaseModel):
    id: int
    title: str | None = None
    created_at: str | None = None
    maximum_annotations: int = 1
    parsed_label_config: dict[str, Control] = {}
    label_config: str = ""

    def choices_tag(self, question: Question) -> str | None:
        """The first that offers all its choices, in any spelling, and has its name if it has one."""
        find = LabelSpellings(offered := choices(question.labels)).find
        for tag, control in self.parsed_label_config.items():
            is_its_own = control.type == "Choices" and question.name in ("", tag)
            if is_its_own and offered.keys() <= set(map(find, control.labels)):
                return tag
        return None

    def lack(self, form: Form) -> str | None:
        """What it needs before it can ask these questions."""
        for each in form.questions:
            if not self.choices_tag(each):
                named, offered = f' name="{each.name}"' * bool(each.name), str(list(choices(each.labels)))
                return (
                    f"a <Choices{named}> tag that offers each of {shorten(offered, 500, placeholder=' ...')}"
                )
        return None


class _Tasks(BaseModel):
    tasks: list[Task]
    total: int


class _Projects(BaseModel):
    results: list[Project]


class _Imported(BaseModel):
    task_ids: list[int] = []


class _Access(BaseModel):
    access: str


class LabelStudio:
    def __init__(self, url: str, read_token: Callable[[], str]):
        self._read_token = read_token
        self._anonymous = JsonApi(f"{url}/api", lambda: "")
        self._api = JsonApi(f"{url}/api", self._authorization)
        self._access, self._access_until = "", 0.0
        self.server_time = 0.0
        """By the server's own clock, when the newest listing of tasks began, or a little earlier."""

    def project(self, number: int) -> Project:
        return self._api.call(Project, "GET", f"/projects/{number}/")

    def find_project(self, title: str) -> Project | None:
        alike = self._api.call(_Projects, "GET", "/projects/", title=title, page_size=PAGE_SIZE).results
        number = min((project.id for project in alike if project.title == title), default=None)
        return None if number is None else self.project(number)

    def create_project(self, **members: Any) -> Project:
        return self._api.call(Project, "POST", "/projects/", members)

    def update_project(self, number: int, **members: Any) -> Project:
        return self._api.call(Project, "PATCH", f"/projects/{number}/", members)

    def import_tasks(self, project: int, data: Sequence[dict[str, Any]]) -> list[int]:
        """Not idempotent. An edition that imports in the background returns no ids."""
        tasks = [{"data": one} for one in data]
        path = f"/projects/{project}/import"
        return self._api.call(_Imported, "POST", path, tasks, return_task_ids=True).task_ids

    def close_task(self, task: int) -> None:
        """It is handed to nobody else, but whoever has it open can still submit."""
        self._api.send("PATCH", f"/tasks/{task}/", {"is_labeled": True, "overlap": 0})

    def delete_tasks(self, project: int, ids: Sequence[int]) -> None:
        selection = {"selectedItems": {"all": False, "included": list(ids)}}
        self._api.send("POST", "/dm/actions", selection, id="delete_tasks", project=project)

    def tasks_updated_since(self, project: int, seconds: float) -> Iterator[list[Task]]:
        since = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return self._pages(project, 0, [_above("updated_at", "Datetime", since)], fields="all")

    def task_ids_from(self, project: int, first: int) -> set[int]:
        return {task.id for page in self._pages(project, first - 1, [], include="id") for task in page}

    def close(self) -> None:
        self._anonymous.close()
        self._api.close()

    def _pages(self, project: int, start: int, filters: list[Any], **params: Any) -> Iterator[list[Task]]:
        """By id, not by page number: a task deleted meanwhile would shift the pages and hide another."""
        after = start
        params |= {"project": project, "page_size": PAGE_SIZE, "resolve_uri": False}
        while True:
            items = [*filters, _above("id", "Number", after)]
            query = json.dumps({"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]})
            response = self._api.send("GET", "/tasks/", query=query, **params)
            if after == start:
                answered_at = http_date(response.headers.get("Date", "")) or time.time()
                self.server_time = answered_at - response.elapsed.total_seconds()
            page = parse(_Tasks, response)
            yield page.tasks
            if not page.tasks or len(page.tasks) >= page.total:
                return
            after = page.tasks[-1].id

    def _authorization(self) -> str:
        token = self._read_token()
        if token.count(".") != 2:
            return f"Token {token}"
        # A personal token is a JWT that is only good for getting a short-lived one.
        if time.monotonic() >= self._access_until:
            self._access = self._anonymous.call(_Access, "POST", "/token/refresh/", {"refresh": token}).access
            self._access_until = time.monotonic() + ACCESS_TOKEN_SECONDS
        return f"Bearer {self._access}"


def _above(column: str, kind: str, value: Any) -> dict[str, Any]:
    return {"filter": f"filter:tasks:{column}", "operator": "greater", "type": kind, "value": value}
