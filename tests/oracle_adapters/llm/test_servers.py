"""Servers differ in what they accept, and in how they say that nothing will work."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest

from oracle_adapters import Answer, Decline, OracleError
from oracle_adapters.conformance import Host
from tests.support.commands import epical, records_of
from tests.support.fake_llm import FakeLlm, completion
from tests.support.oracles import LABELS, labels_of, queries, table


class Server(FakeLlm):
    """`rule(body)` gives a status and a body, or None to answer as usual."""

    def __init__(self, rule):
        super().__init__()
        self.rule = rule

    def respond(self, request):
        return self.rule(request.body) or super().respond(request)


def error(message, status=400, **members):
    return status, {"error": {"message": message, **members}}


def reasoning_model(body):
    if "max_tokens" in body:
        return error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in body:
        return error("Unsupported value: 'temperature' does not support 0 with this model.")
    return (200, completion("", "length")) if body["max_completion_tokens"] < 3000 else None


def reasoning_model_that_fails_at_the_limit(body):
    if reasoning_model(body) == (200, completion("", "length")):
        return error("Could not finish the message because max_tokens or model output limit was reached.")
    return reasoning_model(body)


def local_reasoning_model(body):
    return (
        (200, completion('<think>Maybe {"label": "other"}', "length")) if body["max_tokens"] < 900 else None
    )


def small_context(body):
    if "max_completion_tokens" in body or body["max_tokens"] > 512:
        return error("'max_tokens' or 'max_completion_tokens' is too large")
    return None


def no_schema(body):
    is_schema = body["response_format"]["type"] == "json_schema"
    return error("This response_format type is unavailable now", 422) if is_schema else None


def no_format(body):
    return error("Unknown field: response_format") if "response_format" in body else None


def no_system_role(body):
    return error("System role not supported") if body["messages"][0]["role"] == "system" else None


def ask(server, count, **keys):
    host = Host(table("llm", base_url=server.url, model="any", **keys), LABELS)
    host.submit(queries(count))
    return host


def drain(host):
    for _ in range(30):
        host.poll()


@pytest.mark.parametrize(
    "rule",
    [
        reasoning_model,
        reasoning_model_that_fails_at_the_limit,
        local_reasoning_model,
        small_context,
        no_schema,
        no_format,
        no_system_role,
    ],
)
def test_the_defaults_work_and_what_was_found_out_is_kept(rule):
    with Server(rule) as server:
        host = ask(server, 5)
        drain(host)
        sent = len(server.requests)
        host.submit(queries(1, 5))
        drain(host)
    assert sorted(labels_of(host)) == [(f"q{number}", "money") for number in range(6)]
    assert len(server.requests) == sent + 1


def test_a_parameter_that_the_task_sets_is_never_dropped():
    with Server(reasoning_model) as server, pytest.raises(OracleError, match="'temperature' does not"):
        drain(ask(server, 1, parameters={"temperature": 0.2}))


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (error("too long: the temperature is rising"), "too long"),
        ((200, completion(None, refusal="I cannot help with that.")), "refused: 'I cannot help with that.'"),
        ((200, completion(None, "content_filter")), "refused: 'content_filter'"),
        ((200, completion("", "length")), "cut off"),
    ],
)
@pytest.mark.parametrize("others", [0, 5])
def test_what_fails_for_one_event_declines_that_event(response, reason, others):
    with Server(lambda body: response if "event 0" in json.dumps(body) else None) as server:
        host = ask(server, 1 + others)
        drain(host)
    (decline,) = [reply for reply in host.replies if isinstance(reply, Decline)]
    assert (decline.query_id, len(host.replies)) == ("q0", 1 + others)
    assert reason in decline.reason
    assert all("temperature" in request.body for request in server.requests)


FAULTS = {
    "API key not valid": error("API key not valid"),
    "credit is spent": error("Check your plan. " * 30, 429, code="insufficient_quota"),
    "raise max_output_tokens": (200, completion("", "length")),
    "names none of the labels": (200, completion("Once upon a time")),
}


def label(tmp_path, server, more="", status=0):
    (task := tmp_path / "task.toml").write_text(f"""
        name = "money"
        labels = ["money", "other"]
        [[oracles]]
        kind = "llm"
        base_url = "{server.url}"
        model = "any"
        {more}
    """)
    return epical("label", "-", "--task", task, stdin=b'{"text": "a fee", "truth": "money"}', status=status)


@pytest.mark.parametrize("cause", FAULTS)
def test_what_fails_for_every_event_declines_none_and_is_not_worth_retrying(cause):
    with Server(lambda body: FAULTS[cause]) as server:
        host = ask(server, 6)
        with pytest.raises(OracleError, match=cause) as raised:
            drain(host)
    assert (raised.value.retryable, host.replies) == (False, [])


def test_the_command_stops_with_the_cause(tmp_path):
    with Server(lambda body: FAULTS["API key not valid"]) as server:
        assert "API key not valid" in label(tmp_path, server, status=1).stderr.splitlines()[-1]


def test_earlier_in_the_chain_the_cause_is_shown_and_the_next_oracle_answers(tmp_path):
    with Server(lambda body: FAULTS["credit is spent"]) as server:
        run = label(tmp_path, server, '[[oracles]]\nkind = "simulated"')
    assert "credit is spent" in run.stderr
    assert records_of(run.stdout)[-1]["oracle"] == "simulated"


def test_a_key_that_expires_and_is_replaced_loses_no_query():
    with Server(lambda body: None) as server:
        host = ask(server, 9)
        host.poll()
        server.rule = lambda body: error("API key expired")
        for _ in range(3):
            with pytest.raises(OracleError, match="expired"):
                host.poll()
        server.rule = lambda body: None
        drain(host)
    assert [type(reply) for reply in host.replies] == [Answer] * 9


def test_a_model_that_labels_only_empty_events_stops_and_is_paid_no_more():
    with Server(
        lambda body: (200, completion("", "length")) if "event " in body["messages"][1]["content"] else None
    ) as server:
        host = ask(server, 60, max_output_tokens=50)
        with pytest.raises(OracleError, match=r"in a row .* raise max_output_tokens"):
            drain(host)
        sent = len(server.requests)
        with suppress(OracleError):
            host.poll()
    assert (len(host.replies), len(server.requests)) == (20, sent)


def test_the_schema_has_only_the_enums_that_gemini_takes():
    def gemini(body):
        members = body["response_format"]["json_schema"]["schema"]["properties"].values()
        if not all(isinstance(value, str) for each in members for value in each["enum"]):
            return error("properties[confidence].enum: only allowed for STRING type")
        return 200, completion('{"label": "money", "confidence": "90"}')

    with Server(gemini) as server:
        (host := ask(server, 1)).poll()
    assert host.replies == [Answer("q0", "money", by="any", confidence=0.9)]


def test_an_unreadable_response_to_the_first_event_stops_nothing():
    with Server(lambda body: None if "event 1" in json.dumps(body) else (200, completion("Hmm."))) as server:
        drain(host := ask(server, 2, concurrency=1))
    assert [type(reply) for reply in host.replies] == [Decline, Answer]


def ollama(context, cut_to, reasoning=10):
    """A word is a token. It says `other` once it has dropped the instructions. No `cut_to`: it refuses."""

    def rule(body):
        prompt = sum(len(message["content"].split()) for message in body["messages"])
        response = min(reasoning, body["max_tokens"])
        if prompt > context and not cut_to:
            return error("the prompt is longer than the context length")
        usage = {"prompt_tokens": cut_to if prompt > context else prompt, "completion_tokens": response}
        reply = completion("other" if prompt + response > context else "money")
        return 200, reply | {"usage": usage, "system_fingerprint": "fp_ollama"}

    return rule


@pytest.mark.parametrize("cut_to", [4096, 2050])
@pytest.mark.parametrize("order", [1, -1])
def test_ollama_is_believed_exactly_where_it_has_kept_the_instructions(cut_to, order):
    lengths = [5, 900, 2000, 3000, 3700, 3900, 4100, 20_000][::order]
    with Server(ollama(4096, cut_to, reasoning=200)) as server:
        host = ask(server, 0)
        host.submit([replace(queries(1, n)[0], fields={"text": "fee " * n}) for n in lengths])
        drain(host)
    told = {int(reply.query_id[1:]): getattr(reply, "label", None) for reply in host.replies}
    assert told == {n: "money" if n <= 3700 else None for n in lengths}


@pytest.mark.parametrize(("context", "cut_to"), [(4096, 2050), (200, None)])
def test_ollama_is_measured_once_for_events_of_one_size(context, cut_to):
    with Server(ollama(context, cut_to)) as server:
        drain(host := ask(server, 20))
    assert (len(labels_of(host)), len(server.requests)) == (20, 21)


def test_instructions_that_do_not_fit_ollamas_context_stop_the_oracle():
    with Server(ollama(4096, 2050)) as server:
        host = ask(server, 3)
        host.guidelines.append("A fee is money. " * 1100)
        with pytest.raises(OracleError, match="raise OLLAMA_CONTEXT_LENGTH") as raised:
            host.poll()
    assert (raised.value.retryable, host.replies) == (False, [])
