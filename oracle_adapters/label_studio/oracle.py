"""Keeps a project's tasks in step with the open queries, and turns annotations into replies.

`state` holds the `project` in use, and `task/QUERY_ID` for each task: its `id`, its `votes_so_far` and their
`cost`, and its `votes` and `label` once it is answered. A withdrawn task has `delete_at`, which is 0 until
the task is closed, and one that is due for deletion has `unwanted`.
"""

import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oracle_adapters.contract import Answer, Decline, Oracle, OracleContext, Query, Reply, Retraction
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.crowd.workers import Votes, Workers
from oracle_adapters.images import ImageError, images_in
from oracle_adapters.json_api import StatusError
from oracle_adapters.label_studio.api import PAGE_SIZE, LabelStudio, Task
from oracle_adapters.label_studio.options import LabelStudioOptions
from oracle_adapters.label_studio.project import Questionnaire, open_questionnaire
from oracle_adapters.questions import Label
from oracle_adapters.recent import REMEMBERED

SWEEP_SECONDS = 60.0
OVERLAP_SECONDS = 10.0
"""A change can become visible later than its timestamp, so each poll looks back this much further."""
GRACE_SECONDS = 300.0
"""The API does not tell who has a task open, so a withdrawn one stays this long for a late answer."""
MARK = "epical_query"
_WAITING = {"id", "cost", "votes_so_far"}
_INVALID_TASK = (400, 413)
_NOT_ABOUT_A_TASK = (401, 404, 408, 429, 502, 503, 504)


class LabelStudioOracle(Oracle):
    def __init__(
        self,
        options: LabelStudioOptions,
        name: str,
        context: OracleContext,
        clock: Callable[[], float] = time.monotonic,
    ):
        self._options = options
        self._name = name
        self._context = context
        self._state = context.state
        self._clock = clock
        self._api = LabelStudio(options.url, options.read_token)
        self._workers = Workers(context.form, context.state, context.renamed_labels)
        self._form: Questionnaire | None = None
        self._open: dict[str, Query] = {}
        self._has_images = False
        self._read_up_to: float = self._state.get("read_up_to", 0.0)
        self._next_poll_at = clock()
        self._next_sweep_at = clock() + SWEEP_SECONDS

    def submit(self, queries: Sequence[Query]) -> None:
        self._open |= {query.id: query for query in queries if "votes" not in self._record(query.id)}
        self._has_images |= any(images_in(query.fields) for query in queries)

    def withdraw(self, query_ids: Sequence[str]) -> None:
        """The annotations that a task has so far settle it if they can, since they were paid for."""
        answers = []
        for query_id in query_ids:
            self._open.pop(query_id, None)
            if "votes" in (record := self._record(query_id)):
                self._discard(query_id)
            elif record:
                self._state[f"task/{query_id}"] = {"delete_at": 0} | record
                answers.append(self._settle_early(query_id))
        if any(answers):
            self._context.commit(list(filter(None, answers)))

    def poll(self) -> Sequence[Reply]:
        """Each step commits its own replies, so that a later step's failure cannot lose them."""
        if self._clock() >= self._next_poll_at:
            if not (form := self._form) or (form.lacks_images and self._has_images):
                form = self._form = self._start()
            # Reading comes first: it finds the tasks of an import whose response was lost.
            self._read(form)
            if self._clock() >= self._next_sweep_at:
                self._sweep(form)
            self._close_withdrawn()
            self._delete_unwanted(form)
            self._push(form)
            self._next_poll_at = self._clock() + self._options.poll_seconds
        return []

    def close(self) -> None:
        self._api.close()

    def _start(self) -> Questionnaire:
        # Query ids are unique only within one state, and a project can outlive it.
        self._state.setdefault("run", secrets.token_hex(4))
        form = open_questionnaire(
            self._api, self._options, self._name, self._context, with_images=self._has_images
        )
        project = [form.project, form.created_at]
        if self._state.get("project", project) != project:  # The old numbers would name other tasks here.
            for query_id in self._records():
                del self._state[f"task/{query_id}"]
            self._read_up_to = self._state["read_up_to"] = 0.0
        self._state["project"] = project
        self._context.commit([])
        return form

    def _read(self, form: Questionnaire) -> None:
        anything_new = False
        for page in self._api.tasks_updated_since(form.project, self._read_up_to):
            replies, doubles = [], []
            for task in page:
                run, _, query_id = str(task.data.get(MARK)).partition("/")
                if run != self._state["run"]:
                    continue
                if self._state.setdefault(f"task/{query_id}", {"id": task.id})["id"] != task.id:
                    doubles.append(task.id)
                elif reply := self._reply(query_id, task, form):
                    replies.append(reply)
            if replies:
                self._context.commit(replies)
            if doubles:
                self._api.delete_tasks(form.project, doubles)
            anything_new |= bool(page)
        self._read_up_to = self._api.server_time - OVERLAP_SECONDS
        if anything_new:
            self._state["read_up_to"] = self._read_up_to

    def _reply(self, query_id: str, task: Task, form: Questionnaire) -> Reply | None:
        record, votes, wanted = self._record(query_id), dict(form.votes(task)), self._options.annotations
        answered = "votes" in record
        submitted = sum(not annotation.was_cancelled for annotation in task.annotations)
        if "unwanted" in record or votes == record.get("votes"):
            return None
        cost = 0.0 if answered else submitted * self._options.annotation_cost
        if not answered and submitted < wanted:
            if submitted or "cost" in record:
                self._state[f"task/{query_id}"] = record | {"cost": cost, "votes_so_far": votes}
            return self._settle_early(query_id) if "delete_at" in record else None
        if not votes:
            self._discard(query_id)
            return Retraction(query_id) if answered else Decline(query_id, "no annotation has a label", cost)
        by, label = (
            list(votes.items())[-1] if wanted == 1 else (None, self._combine(votes, learn=not answered))
        )
        self._state[f"task/{query_id}"] = record | {"votes": votes, "label": label}
        self._open.pop(query_id, None)
        return None if answered and label == record["label"] else Answer(query_id, label, by, cost)

    def _settle_early(self, query_id: str) -> Answer | None:
        record = self._record(query_id)
        votes = record.pop("votes_so_far", {})
        if not (verdict := VotingRule().settle_early(votes, self._workers)):
            return None
        self._state[f"task/{query_id}"] = record | {"votes": votes, "label": verdict.label}
        return Answer(query_id, verdict.label, cost=record["cost"])

    def _combine(self, votes: Votes, *, learn: bool) -> Label | None:
        rule = VotingRule()
        verdict = (rule.settle if learn else rule.verdict)(votes, self._workers, last=True)
        return verdict.label if verdict else None

    def _sweep(self, form: Questionnaire) -> None:
        """Catch what no listing of changes shows: deleted tasks, and withdrawals lost in a crash."""
        waiting = {key: one["id"] for key, one in self._records().items() if one.keys() <= _WAITING}
        existing = self._api.task_ids_from(form.project, min(waiting.values())) if waiting else set()
        gone = [
            query_id for query_id in waiting if query_id in self._open and waiting[query_id] not in existing
        ]
        self.withdraw([*gone, *(waiting.keys() - self._open.keys())])
        self._context.commit([Decline(query_id, "its task was deleted") for query_id in gone])
        answered = [(record["id"], key) for key, record in self._records().items() if "votes" in record]
        for _, query_id in sorted(answered)[:-REMEMBERED]:
            del self._state[f"task/{query_id}"]
        self._next_sweep_at = self._clock() + SWEEP_SECONDS

    def _close_withdrawn(self) -> None:
        """Each takes a request, so of very many only the oldest, which are handed out first, are kept."""
        now, closed = self._api.server_time, 0
        for query_id, record in self._records().items():
            if record.get("delete_at") == 0 and closed < PAGE_SIZE:
                with suppress(StatusError):  # It may have been deleted by hand.
                    self._api.close_task(record["id"])
                record = self._state[f"task/{query_id}"] = record | {"delete_at": now + GRACE_SECONDS}
                closed += 1
            if record.get("delete_at", math.inf) <= now:
                self._discard(query_id)
                if record.get("cost") and "votes" not in record:
                    self._context.commit([Decline(query_id, "it was withdrawn", record["cost"])])

    def _delete_unwanted(self, form: Questionnaire) -> None:
        if unwanted := {key: record["id"] for key, record in self._records().items() if "unwanted" in record}:
            self._api.delete_tasks(form.project, list(unwanted.values()))
            for query_id in unwanted:
                del self._state[f"task/{query_id}"]

    def _push(self, form: Questionnaire) -> None:
        new = [query for query in self._open.values() if not self._record(query.id)]
        new.sort(key=lambda query: -query.priority)
        for start in range(0, len(new), PAGE_SIZE):
            self._import(form, new[start : start + PAGE_SIZE])

    def _import(self, form: Questionnaire, queries: list[Query]) -> None:
        """One task that is refused fails its whole import, so a failed import is halved until it is found."""
        if not (error := self._try_import(form, queries)):
            return
        if len(queries) > 1:
            self._import(form, queries[: len(queries) // 2])
            self._import(form, queries[len(queries) // 2 :])
        elif error.status in _INVALID_TASK or self._fails_alone(form, queries[0]):
            self._discard(queries[0].id)
            self._context.commit([Decline(queries[0].id, str(error))])

    def _fails_alone(self, form: Questionnaire, query: Query) -> bool:
        """Raises if a task with empty fields fails too: then the fault is the server's, not the event's."""
        trial = replace(query, id=f"{query.id}-trial", fields=dict.fromkeys(query.fields, ""))
        if (error := self._try_import(form, [trial])) and error.status not in _INVALID_TASK:
            raise error
        self._discard(trial.id)
        self._delete_unwanted(form)
        return self._try_import(form, [query]) is not None

    def _try_import(self, form: Questionnaire, queries: list[Query]) -> StatusError | None:
        data, guidelines = {}, self._context.guidelines()
        for query in queries:
            try:
                data[query.id] = form.task_data(query, guidelines) | {
                    MARK: f"{self._state['run']}/{query.id}"
                }
            except ImageError as error:
                if query.id in self._open:
                    self._discard(query.id)
                    self._context.commit([Decline(query.id, str(error))])
        try:
            ids = self._api.import_tasks(form.project, list(data.values())) if data else []
        except StatusError as error:
            if error.status in _NOT_ABOUT_A_TASK:
                raise
            return error
        for query_id, task_id in zip(data, ids, strict=False):
            self._state[f"task/{query_id}"] = {"id": task_id}
        return None

    def _discard(self, query_id: str) -> None:
        self._open.pop(query_id, None)
        if record := self._record(query_id):
            self._state[f"task/{query_id}"] = {"id": record["id"], "unwanted": True}

    def _record(self, query_id: str) -> dict[str, Any]:
        return dict(self._state.get(f"task/{query_id}", {}))

    def _records(self) -> dict[str, dict[str, Any]]:
        return {key.removeprefix("task/"): self._state[key] for key in self._state if key.startswith("task/")}
