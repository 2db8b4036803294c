"""Asks a model about the most pressing queries, one round of concurrent requests for each poll."""

import heapq
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import httpx

from oracle_adapters.contract import Answer, Decline, Oracle, OracleContext, OracleError, Query, Reply
from oracle_adapters.json_api import JsonApi, LostResponseError, StatusError
from oracle_adapters.llm.prompt import Completion, read_label, request_body
from oracle_adapters.llm.settings import LlmSettings
from oracle_adapters.recent import Recent

UNUSABLE_RESPONSES = 2
"""A query is declined after this many."""
TEMPLATE_TOKENS = 200
"""Room for what a server's chat template adds to the prompt."""
_REFUSED_FOR_ITS_CONTENT = (400, 413, 422)
_GATEWAY_TIME_OUTS = (504, 524)


@dataclass(slots=True)
class _Waiting:
    query: Query
    priority: float
    failures: int = 0
    unusable: int = 0
    cost: float = 0.0


@dataclass(frozen=True, slots=True)
class _Request:
    waiting: _Waiting
    body: dict[str, Any]
    ceiling: float
    """The most that it can cost: no token is shorter than a byte."""


class LlmOracle(Oracle):
    def __init__(self, settings: LlmSettings, context: OracleContext):
        self._settings = settings
        self._context = context
        self._api = JsonApi(settings.base_url, self._authorization, settings.request_seconds)
        self._threads = ThreadPoolExecutor(settings.concurrency, thread_name_prefix=settings.name)
        self._waiting: dict[str, _Waiting] = {}
        self._finished: Recent[None] = Recent()

    def submit(self, queries: Sequence[Query]) -> None:
        for query in queries:
            if query.id not in self._finished:
                self._waiting.setdefault(query.id, _Waiting(query, query.priority))

    def withdraw(self, query_ids: Sequence[str]) -> None:
        for query_id in query_ids:
            self._waiting.pop(query_id, None)

    def reorder(self, priorities: Mapping[str, float]) -> None:
        for query_id, waiting in self._waiting.items():
            waiting.priority = priorities.get(query_id, waiting.priority)

    def poll(self) -> Sequence[Reply]:
        requests, replies = self._plan()
        if requests and self._settings.max_cost is not None:
            self._context.commit([])  # After a crash, the requests in flight count at their ceilings.
        errors = []
        for request, outcome in zip(requests, self._threads.map(self._send, requests), strict=True):
            if reply := self._read(request, outcome):
                replies.append(reply)
            elif isinstance(outcome, OracleError):
                errors.append(outcome)
        if errors:
            self._context.commit(replies)
        for query_id in (reply.query_id for reply in replies):
            del self._waiting[query_id]
            self._finished[query_id] = None
        if errors:
            raise max(errors, key=lambda error: (error.retryable, error.retry_after_seconds or 0))
        return replies

    def close(self) -> None:
        self._threads.shutdown()
        self._api.close()

    def _authorization(self) -> str:
        token = self._settings.read_token()
        return token and f"Bearer {token}"

    def _plan(self) -> tuple[list[_Request], list[Reply]]:
        """The next round, its ceilings set aside, and a Decline for each query that the cap rules out."""
        settings, requests = self._settings, list[_Request]()
        declines: list[Reply] = []
        # Those that have failed go last, so one event that breaks the server holds up no other.
        line = [(one.failures, -one.priority, at, one) for at, one in enumerate(self._waiting.values())]
        heapq.heapify(line)
        guidelines = list(self._context.guidelines()) if line else []
        while line and len(requests) < settings.concurrency:
            waiting = heapq.heappop(line)[-1]
            body = request_body(self._context, guidelines, waiting.query) | settings.parameters
            prompt_tokens = len(json.dumps(body, ensure_ascii=False).encode()) + TEMPLATE_TOKENS
            ceiling = settings.cost(prompt_tokens, settings.max_output_tokens)
            if settings.max_cost is None or self._spent + ceiling <= settings.max_cost:
                self._spend(ceiling)
                requests.append(_Request(waiting, body, ceiling))
            elif requests:
                break  # It may fit once this round's true cost is known.
            else:
                declines.append(Decline(waiting.query.id, "max_cost is spent", waiting.cost))
        return requests, declines

    def _send(self, request: _Request) -> Completion | OracleError:
        settings = self._settings
        # OpenAI's reasoning models refuse the older name, and several other servers ignore the newer one.
        is_openai = httpx.URL(settings.base_url).host.endswith((".openai.com", ".openai.azure.com"))
        limit = "max_completion_tokens" if is_openai else "max_tokens"
        body = {**request.body, "model": settings.model, limit: settings.max_output_tokens}
        try:
            return self._api.call(Completion, "POST", "/chat/completions", body)
        except OracleError as error:
            return error

    def _read(self, request: _Request, outcome: Completion | OracleError) -> Answer | Decline | None:
        """None leaves the query waiting."""
        waiting, cost = request.waiting, self._cost(request, outcome)
        self._spend(cost - request.ceiling)
        waiting.cost += cost
        if isinstance(outcome, StatusError) and outcome.status in _REFUSED_FOR_ITS_CONTENT:
            return Decline(waiting.query.id, str(outcome), waiting.cost)
        if isinstance(outcome, OracleError):
            waiting.failures += 1
            return None
        try:
            label = read_label(self._context, outcome)
        except ValueError as unusable:
            waiting.unusable += 1
            given_up = waiting.unusable >= UNUSABLE_RESPONSES
            return Decline(waiting.query.id, str(unusable), waiting.cost) if given_up else None
        return Answer(waiting.query.id, label, by=self._settings.model, cost=waiting.cost)

    def _cost(self, request: _Request, outcome: Completion | OracleError) -> float:
        """Where the server may have done the work and did not say how much, assume the worst."""
        if isinstance(outcome, Completion):
            tokens = outcome.tokens()
            return self._settings.cost(*tokens) if tokens else request.ceiling
        if isinstance(outcome, StatusError):
            return request.ceiling if outcome.status in _GATEWAY_TIME_OUTS else 0.0
        return request.ceiling if isinstance(outcome, LostResponseError) else 0.0

    @property
    def _spent(self) -> float:
        return float(self._context.state.get("spent", 0.0))

    def _spend(self, amount: float) -> None:
        if amount:
            self._context.state["spent"] = self._spent + amount
