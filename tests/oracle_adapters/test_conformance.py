"""Label Studio meets the same checks beside its own tests, which have a real server."""

import pytest

from oracle_adapters import Answer, Decline, OracleError
from oracle_adapters.conformance import CHECKS, FORM_CHECKS, BackEnd
from oracle_adapters.llm.oracle import LlmOracle
from tests.support.fake_llm import FakeLlm
from tests.support.oracles import table, work_until_empty


class Simulated(BackEnd):
    def __init__(self, kind, **keys):
        self.settings = table(kind, truth="guess", region="region", unknown=["hard"], beta=0, **keys)

    def work(self, oracle):
        return []

    def whole_event(self, fields):
        if fields["truth"] is not None:
            self.any_label = fields["truth"]
        return {"guess": self.any_label, "region": "hard" if fields["truth"] is None else "easy"}


class Labeller(BackEnd):
    settings = table("human")

    def work(self, oracle):
        return work_until_empty(oracle, "labeller-1")[0]


class TwoWorkers(BackEnd):
    def __init__(self, invitations):
        self.invitations = ("first-invitation-0", "second-invitation-0")
        invitations.write_text("\n".join(self.invitations))
        self.settings = table("crowd", invitations_file=invitations, max_votes=2)

    def work(self, oracle):
        first, second = (
            work_until_empty(oracle, oracle.admit({"invitation": one})) for one in self.invitations
        )
        assert first[0] == second[0]
        return first[0]


class Model(BackEnd):
    def __init__(self, server):
        self.settings = table("llm", base_url=server.url, model="tiny")
        self.outage = server.outage
        self._server = server

    def work(self, oracle):
        asked, self._server.asked = self._server.asked, []
        return asked


@pytest.fixture
def model():
    with FakeLlm() as server:
        yield Model(server)


@pytest.mark.parametrize("check", CHECKS + FORM_CHECKS)
@pytest.mark.parametrize("kind", ["simulated", "simulated_crowd", "human", "crowd", "llm"])
def test_built_in_adapters_conform(kind, check, model, tmp_path):
    back_ends = {
        "simulated": Simulated("simulated"),
        "simulated_crowd": Simulated("simulated_crowd", accuracy=[1.0]),
        "human": Labeller(),
        "crowd": TwoWorkers(tmp_path / "invitations"),
        "llm": model,
    }
    check(back_ends[kind])


def failing_as(replace):
    poll = LlmOracle.poll

    def faulty(self):
        try:
            return poll(self)
        except OracleError:
            return [replace(self._waiting.popitem()[0])] if self._waiting else []

    return faulty


def submit_again(self, queries, submit=LlmOracle.submit):
    self._finished.clear()
    submit(self, queries)


@pytest.mark.parametrize(
    ("method", "fault", "check"),
    [
        ("withdraw", lambda self, ids: None, "drops_withdrawn_queries"),
        ("submit", submit_again, "asks_once_when_submitted_twice"),
        ("poll", failing_as(lambda id: Answer(id, None)), "loses_nothing_in_an_outage"),
        ("poll", failing_as(lambda id: Decline(id, "down")), "loses_nothing_in_an_outage"),
        ("poll", lambda self: [], "answers_each_query_once"),
    ],
)
def test_the_checks_catch_a_broken_adapter(model, monkeypatch, method, fault, check):
    monkeypatch.setattr(LlmOracle, method, fault)
    if check == "answers_each_query_once":
        model.patience_seconds = 0.1  # No reply will ever come.
    with pytest.raises(AssertionError, match="answers"):
        {one.__name__: one for one in CHECKS}[check](model)
