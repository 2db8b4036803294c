"""Asks a model about the most pressing queries, one round of concurrent requests for each poll."""

import heapq
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oracle_adapters.contract import Answer, Decline, Oracle, OracleContext, OracleError, Query, Reply
from oracle_adapters.images import ImageError
from oracle_adapters.json_api import StatusError
from oracle_adapters.llm.client import BAD_REQUEST, ChatClient, Request, Waiting
from oracle_adapters.llm.completion import NoLabelError, UnreadableError
from oracle_adapters.llm.options import LlmOptions
from oracle_adapters.llm.truncation import TruncatedError
from oracle_adapters.recent import Recent

MAX_ATTEMPTS = 2
MAX_DECLINES_IN_A_ROW = 20
PAUSE_SECONDS = 300
"""How long nothing is sent to a model whose responses are paid for but never hold a label."""


class LlmOracle(Oracle):
    def __init__(self, options: LlmOptions, context: OracleContext):
        self._options = options
        self._context = context
        self._client = ChatClient(options, context)
        self._waiting: dict[str, Waiting] = {}
        self._finished: Recent[None] = Recent()
        self._has_answered, self._declines_in_a_row = False, 0
        self._paused_until, self._pause_cause = 0.0, ""

    def submit(self, queries: Sequence[Query]) -> None:
        for query in queries:
            if query.id not in self._finished:
                self._waiting.setdefault(query.id, Waiting(query, query.priority))

    def withdraw(self, query_ids: Sequence[str]) -> None:
        for query_id in query_ids:
            if (waiting := self._waiting.pop(query_id, None)) and waiting.cost:
                self._context.commit([Decline(query_id, "it was withdrawn", waiting.cost)])

    def reorder(self, priorities: Mapping[str, float]) -> None:
        for query_id, waiting in self._waiting.items():
            waiting.priority = priorities.get(query_id, waiting.priority)

    def poll(self) -> Sequence[Reply]:
        if self._waiting and time.monotonic() < self._paused_until:
            raise OracleError(self._pause_cause, retryable=False)
        requests, replies = self._plan()
        errors, unlabelled = [], []
        for request, outcome in zip(requests, self._client.ask(requests), strict=True):
            if isinstance(outcome, Answer):
                replies.append(outcome)
                self._has_answered, self._declines_in_a_row = True, 0
            elif _is_bad_request(outcome) or (
                isinstance(outcome, NoLabelError) and request.waiting.attempts >= MAX_ATTEMPTS
            ):
                unlabelled.append((request.waiting, outcome))
            elif not isinstance(outcome, NoLabelError):
                errors.append(outcome)
        try:
            if unlabelled and self._events_are_to_blame(*unlabelled[0], count=len(unlabelled)):
                replies += [Decline(one.query.id, str(error), one.cost) for one, error in unlabelled]
                self._declines_in_a_row += len(unlabelled)
        except OracleError as error:
            errors.append(error)
        if errors:
            self._context.commit(replies)
        for reply in replies:
            del self._waiting[reply.query_id]
            self._finished[reply.query_id] = None
        if errors:
            raise max(errors, key=lambda error: (error.retryable, error.retry_after_seconds or 0))
        return replies

    def close(self) -> None:
        self._client.close()

    def _plan(self) -> tuple[list[Request], list[Reply]]:
        """The next round, and a Decline for each query that the cap or a lost image rules out."""
        requests, declines = list[Request](), list[Reply]()
        # Those that have failed go last, so one event that breaks the server holds up no other.
        line = [(one.failures, -one.priority, at, one) for at, one in enumerate(self._waiting.values())]
        heapq.heapify(line)
        while line and len(requests) < self._options.concurrency:
            waiting = heapq.heappop(line)[-1]
            try:
                request = self._client.reserve(waiting, waiting.query)
            except ImageError as error:
                declines.append(Decline(waiting.query.id, str(error), waiting.cost))
                continue
            except OracleError:  # Its image is out of reach for now.
                waiting.failures += 1
                if requests:
                    break
                raise
            if request:
                requests.append(request)
            elif requests:
                break  # It may fit once this round's true cost is known.
            else:
                declines.append(Decline(waiting.query.id, "max_cost is spent", waiting.cost))
        return requests, declines

    def _events_are_to_blame(self, waiting: Waiting, error: OracleError, count: int) -> bool:
        """Send the same request with empty fields. If that fails too, every event would: raise the cause.

        Return False if the server named a part of the request that later ones will do without.
        """
        is_bad_request, cause = _is_bad_request(error), None
        if is_bad_request or not self._has_answered:
            trial = Waiting(waiting.query, 0)
            blank = replace(waiting.query, fields=dict.fromkeys(waiting.query.fields, ""), examples=())
            request = self._client.reserve(trial, blank)
            outcome = self._client.ask([request])[0] if request else None
            waiting.cost += trial.cost
            if isinstance(outcome, StatusError) and _is_bad_request(outcome):
                if self._client.builder.drop_part_named_in(outcome.body):
                    return False
                raise OracleError(f"the server refuses every request: {outcome}", retryable=False)
            if isinstance(outcome, NoLabelError):
                # A model that talks may well have no label for an empty event, so one event proves nothing.
                is_alone = isinstance(error, UnreadableError) and count + self._declines_in_a_row == 1
                cause = None if is_bad_request or is_alone else f"the model labels no event: {error}"
            elif isinstance(outcome, OracleError):
                raise outcome
        if self._declines_in_a_row >= MAX_DECLINES_IN_A_ROW:
            cause = f"over {MAX_DECLINES_IN_A_ROW} events in a row got no label: {error}"
        if cause and not is_bad_request:
            self._paused_until, self._pause_cause = time.monotonic() + PAUSE_SECONDS, cause
        if cause:
            raise OracleError(cause, retryable=False)
        return True


def _is_bad_request(outcome: object) -> bool:
    """Some servers forbid log probabilities for a model, with the status of a wrong key."""
    if isinstance(outcome, StatusError):
        return outcome.status in BAD_REQUEST or "logprobs" in outcome.body
    return isinstance(outcome, TruncatedError)
