"""Keeps a project's tasks in step with the open queries, and turns annotations into replies.

`state` holds `task/QUERY_ID` for each task: its `id`, its `votes` and `label` once it is answered,
and `unwanted` while it waits to be deleted.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from oracle_adapters.contract import Answer, Decline, Oracle, OracleContext, Query, Reply, Retraction
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.crowd.workers import Workers
from oracle_adapters.json_api import StatusError
from oracle_adapters.label_studio.api import PAGE_SIZE, LabelStudio, Task
from oracle_adapters.label_studio.project import Form, open_form, task_data
from oracle_adapters.label_studio.settings import LabelStudioSettings
from oracle_adapters.recent import REMEMBERED

SWEEP_SECONDS = 60.0
OVERLAP_SECONDS = 10.0
"""A change can become visible later than its timestamp, so each poll looks back this much further."""
MARK = "epical_query"


class LabelStudioOracle(Oracle):
    def __init__(
        self,
        settings: LabelStudioSettings,
        context: OracleContext,
        clock: Callable[[], float] = time.monotonic,
    ):
        self._settings = settings
        self._context = context
        self._state = context.state
        self._clock = clock
        self._api = LabelStudio(settings.url, settings.read_token)
        self._workers = Workers(context.labels, context.state)
        self._form: Form | None = None
        self._open: dict[str, Query] = {}
        self._read_up_to: float = self._state.get("read_up_to", 0.0)
        self._next_poll_at = clock()
        self._next_sweep_at = clock() + SWEEP_SECONDS

    def submit(self, queries: Sequence[Query]) -> None:
        self._open |= {query.id: query for query in queries if "votes" not in self._record(query.id)}

    def withdraw(self, query_ids: Sequence[str]) -> None:
        for query_id in query_ids:
            self._discard(query_id)

    def poll(self) -> Sequence[Reply]:
        """Each step commits its own replies, so that a later step's failure cannot lose them."""
        if self._clock() >= self._next_poll_at:
            form = self._form = self._form or self._start()
            # Reading comes first: it finds the tasks of an import whose response was lost.
            self._read(form)
            if self._clock() >= self._next_sweep_at:
                self._sweep(form)
            self._delete_unwanted(form)
            self._push(form)
            self._next_poll_at = self._clock() + self._settings.poll_seconds
        return []

    def close(self) -> None:
        self._api.close()

    def _start(self) -> Form:
        # Query ids are unique only within one state, and a project can outlive it.
        self._state.setdefault("run", secrets.token_hex(4))
        self._context.commit([])
        return open_form(self._api, self._settings, self._context)

    def _read(self, form: Form) -> None:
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

    def _reply(self, query_id: str, task: Task, form: Form) -> Reply | None:
        record, votes, wanted = self._record(query_id), dict(form.votes(task)), self._settings.annotations
        answered = "votes" in record
        submitted = sum(not annotation.was_cancelled for annotation in task.annotations)
        if "unwanted" in record or votes == record.get("votes") or (not answered and submitted < wanted):
            return None
        cost = 0.0 if answered else submitted * self._settings.annotation_cost
        if not votes:
            self._discard(query_id)
            return Retraction(query_id) if answered else Decline(query_id, "no annotation has a label", cost)
        by, label = (
            list(votes.items())[-1] if wanted == 1 else (None, self._combine(votes, learn=not answered))
        )
        self._state[f"task/{query_id}"] = {"id": task.id, "votes": votes, "label": label}
        self._open.pop(query_id, None)
        return None if answered and label == record["label"] else Answer(query_id, label, by, cost)

    def _combine(self, votes: dict[str, str | None], *, learn: bool) -> str | None:
        rule = VotingRule()
        verdict = (rule.settle if learn else rule.verdict)(votes, self._workers, last=True)
        return verdict.label if verdict else None

    def _sweep(self, form: Form) -> None:
        """Catch what no listing of changes shows: deleted tasks, and withdrawals lost in a crash."""
        records = self._records()
        waiting = {query_id: record["id"] for query_id, record in records.items() if len(record) == 1}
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

    def _delete_unwanted(self, form: Form) -> None:
        if unwanted := {key: record["id"] for key, record in self._records().items() if "unwanted" in record}:
            self._api.delete_tasks(form.project, list(unwanted.values()))
            for query_id in unwanted:
                del self._state[f"task/{query_id}"]

    def _push(self, form: Form) -> None:
        new = [query for query in self._open.values() if not self._record(query.id)]
        new.sort(key=lambda query: -query.priority)
        for start in range(0, len(new), PAGE_SIZE):
            self._import(form, new[start : start + PAGE_SIZE])

    def _import(self, form: Form, queries: list[Query]) -> None:
        question, guidelines, run = self._context.question, self._context.guidelines(), self._state["run"]
        data = [task_data(query, question, guidelines) | {MARK: f"{run}/{query.id}"} for query in queries]
        try:
            ids = self._api.import_tasks(form.project, data)
        except StatusError as error:
            if error.status not in (400, 413):
                raise
            # One event that does not fit the project's layout fails its whole import.
            if len(queries) == 1:
                self._discard(queries[0].id)
                self._context.commit([Decline(queries[0].id, str(error))])
            else:
                self._import(form, queries[: len(queries) // 2])
                self._import(form, queries[len(queries) // 2 :])
            return
        for query, task_id in zip(queries, ids, strict=False):
            self._state[f"task/{query.id}"] = {"id": task_id}

    def _discard(self, query_id: str) -> None:
        self._open.pop(query_id, None)
        if record := self._record(query_id):
            self._state[f"task/{query_id}"] = {"id": record["id"], "unwanted": True}

    def _record(self, query_id: str) -> dict[str, Any]:
        return dict(self._state.get(f"task/{query_id}", {}))

    def _records(self) -> dict[str, dict[str, Any]]:
        return {key.removeprefix("task/"): self._state[key] for key in self._state if key.startswith("task/")}
