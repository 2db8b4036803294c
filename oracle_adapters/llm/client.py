"""Sends requests to the model, and keeps what they cost under the cap."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from oracle_adapters.contract import Answer, OracleContext, OracleError, Query
from oracle_adapters.form_replies import FormReplies
from oracle_adapters.json_api import JsonApi, LostResponseError, StatusError
from oracle_adapters.llm.completion import Completion, NoLabelError
from oracle_adapters.llm.options import LlmOptions
from oracle_adapters.llm.prompt import RequestBuilder, most_tokens
from oracle_adapters.llm.truncation import TruncatedError, TruncationCheck

OUTPUT_TOKEN_LIMITS = (256, 1024, 4096, 16384)
"""Tried in turn: a small context has no room for a high limit, and reasoning does not fit in a low one."""
TEMPLATE_TOKENS = 200
"""Room for what a server's chat template adds to the prompt."""
BAD_REQUEST = (400, 413, 422)
_GATEWAY_TIME_OUTS = (504, 524)
_CUT_OFF = Completion.model_validate({"choices": [{"finish_reason": "length"}]})


@dataclass(slots=True)
class Waiting:
    query: Query
    priority: float
    failures: int = 0
    attempts: int = 0
    max_tokens: int = 0
    cost: float = 0.0


@dataclass(frozen=True, slots=True)
class Request:
    waiting: Waiting
    body: dict[str, Any]
    ceiling: float
    """The most that it can cost."""


class ChatClient:
    def __init__(self, options: LlmOptions, context: OracleContext):
        self.builder = RequestBuilder(options, context)
        self._replies = FormReplies(context.form)
        self._options = options
        self._context = context
        self._api = JsonApi(options.base_url, options.authorization, options.request_seconds)
        self._threads = ThreadPoolExecutor(options.concurrency, thread_name_prefix="llm")
        self._limits = [options.max_output_tokens] if options.max_output_tokens else OUTPUT_TOKEN_LIMITS
        self._max_tokens = self._limits[0]
        self._truncation = TruncationCheck()

    def reserve(self, waiting: Waiting, query: Query) -> Request | None:
        """A request with its ceiling set aside, or None if that does not fit under the cap."""
        waiting.max_tokens = max(waiting.max_tokens, self._max_tokens)
        body = self.builder.body(self._context.guidelines(), query, waiting.max_tokens)
        return self._reserve(waiting, body, waiting.max_tokens)

    def ask(self, requests: list[Request]) -> list[Answer | OracleError]:
        return list(map(self._read, requests, self._exchange(requests)))

    def close(self) -> None:
        self._threads.shutdown()
        self._api.close()

    def _reserve(self, waiting: Waiting, body: dict[str, Any], max_tokens: int) -> Request | None:
        prompt_tokens = most_tokens(body) + TEMPLATE_TOKENS
        ceiling, cap = self._options.cost(prompt_tokens, max_tokens), self._options.max_cost
        if cap is not None and self._context.state.get("spent", 0) + ceiling > cap:
            return None
        self._spend(ceiling)
        return Request(waiting, body, ceiling)

    def _exchange(self, requests: list[Request]) -> list[Completion | OracleError]:
        """Send them, and put what each has cost in place of its ceiling."""
        if requests and self._options.max_cost is not None:
            self._context.commit([])  # After a crash, the requests in flight count at their ceilings.
        outcomes = list(self._threads.map(self._send, requests))
        for request, outcome in zip(requests, outcomes, strict=True):
            cost = self._cost(request, outcome)
            self._spend(cost - request.ceiling)
            request.waiting.cost += cost
        return outcomes

    def _send(self, request: Request) -> Completion | OracleError:
        try:
            return self._api.call(Completion, "POST", "/chat/completions", request.body)
        except OracleError as error:
            if isinstance(error, StatusError) and "insufficient_quota" in error.body:
                return OracleError(f"the account's credit is spent: {error}", retryable=False)
            # OpenAI's reasoning models may report as an error what others report as a finish reason.
            if isinstance(error, StatusError) and "model output limit was reached" in error.body:
                return _CUT_OFF
            return error

    def _read(self, request: Request, outcome: Completion | OracleError) -> Answer | OracleError:
        waiting = request.waiting
        if isinstance(outcome, Completion):
            outcome = self._unless_truncated(waiting, outcome)
        if isinstance(outcome, OracleError):
            waiting.failures += 1
            return outcome
        if not outcome.is_cut_off:
            self._max_tokens = max(self._max_tokens, waiting.max_tokens)
        try:
            label = outcome.label(self._replies)
        except NoLabelError as error:
            if outcome.is_cut_off and waiting.max_tokens < self._limits[-1]:
                waiting.max_tokens = self._limits[self._limits.index(waiting.max_tokens) + 1]
            else:
                waiting.attempts += 1
            return error
        return Answer(waiting.query.id, label, self._options.model, waiting.cost, outcome.confidence())

    def _unless_truncated(self, waiting: Waiting, completion: Completion) -> Completion | OracleError:
        if completion.system_fingerprint != "fp_ollama" or not (tokens := completion.tokens()):
            return completion
        try:
            is_truncated = self._truncation.is_truncated(*tokens, partial(self._measure, waiting))
        except OracleError as error:
            return error
        return TruncatedError() if is_truncated else completion

    def _measure(self, waiting: Waiting, tokens: int) -> int | None:
        if not (request := self._reserve(waiting, self.builder.filler(tokens), 1)):
            raise OracleError("max_cost leaves no room to check that Ollama has read the whole prompt")
        (outcome,) = self._exchange([request])
        if isinstance(outcome, Completion):
            return outcome.prompt_tokens
        if isinstance(outcome, StatusError) and outcome.status in BAD_REQUEST:
            return None
        raise outcome

    def _cost(self, request: Request, outcome: Completion | OracleError) -> float:
        """Where the server may have done the work and did not say how much, assume the worst."""
        if isinstance(outcome, Completion):
            tokens = outcome.tokens()
            return self._options.cost(*tokens) if tokens else request.ceiling
        if isinstance(outcome, StatusError):
            return request.ceiling if outcome.status in _GATEWAY_TIME_OUTS else 0.0
        return request.ceiling if isinstance(outcome, LostResponseError) else 0.0

    def _spend(self, amount: float) -> None:
        if amount:
            self._context.state["spent"] = self._context.state.get("spent", 0.0) + amount
