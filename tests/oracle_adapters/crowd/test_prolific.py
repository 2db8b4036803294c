import json
import random
from contextlib import suppress

import pytest
from pydantic import ValidationError

from oracle_adapters import Answer, Decline, OracleError
from oracle_adapters.conformance import Host
from oracle_adapters.crowd.prolific import recruiter
from oracle_adapters.desk import DeskError
from tests.support.commands import epical
from tests.support.oracles import LABELS, queries, table, work_until_empty
from tests.support.prolific import PROJECT, TOKEN, FakeProlific

STUDY = {
    "token": TOKEN,
    "project": PROJECT,
    "page_url": "https://labels.example.org",
    "title": "Sort requests",
    "description": "Say what each request is about.",
    "reward": 1.5,
    "minutes": 10,
    "items": 5,
    "publish": True,
    "poll_seconds": 0,
}
"""With the fee, a place costs 2."""


@pytest.fixture
def prolific(monkeypatch):
    monkeypatch.setattr(recruiter, "IDLE_SECONDS", 0)
    with FakeProlific() as server:
        yield server


def settings(prolific, max_cost=100, **study):
    study = {**STUDY, "api_url": prolific.url, **study}
    return table("crowd", max_cost=max_cost, max_votes=2, prolific=study)


def start(prolific, open_queries, **keys):
    host = Host(settings(prolific, **keys), LABELS)
    host.submit(queries(open_queries))
    return host


def crash(host, open_queries):
    host.oracle = None  # No chance to close.
    host.restart()
    settled = {reply.query_id for reply in host.replies}
    host.submit([query for query in queries(open_queries) if query.id not in settled])


def take_part(host, prolific, participant):
    link = prolific.accept_place(participant)
    seen, farewell = work_until_empty(host.oracle, host.oracle.admit(link))
    assert farewell.final
    prolific.complete(link, farewell.link.rpartition("cc=")[2])
    return link, len(seen)


def test_from_the_first_query_to_payment(prolific):
    host = start(prolific, 0)
    host.poll()
    assert prolific.requests == []
    host.submit(queries(5))
    host.poll()
    assert prolific.study["external_study_url"].startswith("https://labels.example.org/join/crowd?")
    assert (prolific.study["reward"], prolific.study["total_available_places"]) == (150, 2)
    assert [take_part(host, prolific, name)[1] for name in ("p1", "p2")] == [5, 5]
    host.poll()
    assert [reply.label for reply in host.replies] == ["money"] * 5
    assert sum(reply.cost for reply in host.replies) == pytest.approx(4)
    assert (prolific.payments, prolific.study["status"]) == ({"p1": 1, "p2": 1}, "COMPLETED")
    host.submit(queries(1, 5))
    host.poll()
    assert (prolific.study["status"], prolific.study["total_available_places"]) == ("ACTIVE", 4)


def test_nothing_is_published_unless_asked_for(prolific):
    study = {key: value for key, value in STUDY.items() if key != "publish"} | {"api_url": prolific.url}
    host = Host(table("crowd", max_cost=100, prolific=study), LABELS)
    host.submit(queries(5))
    host.poll()
    host.poll()
    assert (prolific.study["status"], prolific.committed_cents) == ("UNPUBLISHED", 0)


def test_edits_of_the_task_reach_the_draft_and_leave_a_persons_edits_alone(prolific):
    host = start(prolific, 5, publish=False)
    host.poll()
    prolific.study["description"] = "Edited on Prolific."
    host.settings = settings(prolific, reward=3, title="Sort these")
    crash(host, 5)
    host.poll()
    expected = {"status": "ACTIVE", "reward": 300, "name": "Sort these", "description": "Edited on Prolific."}
    assert prolific.study.items() >= expected.items()


def test_a_published_study_only_gains_places_and_other_edits_are_named(prolific, caplog):
    host = start(prolific, 5)
    host.poll()
    host.settings = settings(prolific, reward=3)
    crash(host, 10)
    host.poll()
    assert (prolific.study["reward"], prolific.study["total_available_places"]) == (150, 4)
    assert "keeps its old reward" in caplog.text


@pytest.mark.parametrize(("max_cost", "cents"), [(20, 1890), (2, 0)])
def test_the_cap_holds_where_the_study_costs_more_than_the_quote(prolific, max_cost, cents):
    prolific.workspace_tax = 0.2
    host = start(prolific, 50, max_cost=max_cost)
    host.poll()
    host.poll()
    assert prolific.committed_cents == cents


def test_it_pauses_while_the_queue_is_empty_or_the_service_is_stopped(prolific):
    host, statuses = start(prolific, 1), []
    for step in (host.poll, lambda: host.oracle.withdraw(["q0"]), lambda: host.submit(queries(1, 1))):
        step()
        host.poll()
        statuses.append(prolific.study["status"])
    host.close()
    assert [*statuses, prolific.study["status"]] == ["ACTIVE", "PAUSED", "ACTIVE", "PAUSED"]


@pytest.mark.parametrize(("status", "declined"), [("PAUSED", 0), ("COMPLETED", 50)])
def test_a_study_that_a_person_halted_stays_halted(prolific, status, declined):
    host = start(prolific, 1)
    host.poll()
    prolific.study["status"] = status
    host.submit(queries(50))
    host.poll()
    assert (prolific.study["status"], len(host.replies)) == (status, declined)


@pytest.mark.parametrize("lost", ["/studies/", "/transition/"])
def test_a_crash_before_the_response_makes_one_study(prolific, lost):
    prolific.lose_response("POST", lost)
    prolific.studies |= {f"old{n}": {"id": f"old{n}", "internal_name": None} for n in range(45)}
    host = start(prolific, 5)
    with pytest.raises(OracleError):
        host.poll()
    crash(host, 5)
    host.poll()
    prolific.studies = {key: study for key, study in prolific.studies.items() if not key.startswith("old")}
    assert take_part(host, prolific, "p1")[1] == 5


@pytest.mark.parametrize(
    "forged",
    [{"PROLIFIC_PID": "p2"}, {"SESSION_ID": "f" * 24}, {"SESSION_ID": "../studies"}, {"SESSION_ID": ""}],
)
def test_an_invented_link_is_refused(prolific, forged):
    host = start(prolific, 5)
    host.poll()
    with pytest.raises(DeskError, match="does not know this link"):
        host.oracle.admit(prolific.accept_place("p1") | forged)


def test_a_visitor_is_not_told_why_prolific_is_out_of_reach(prolific):
    host = start(prolific, 5)
    host.poll()
    with prolific.outage(), pytest.raises(OracleError, match=r"^Your link cannot be checked just now"):
        host.oracle.admit(prolific.accept_place("p1"))


def test_a_submission_to_another_study_is_refused(prolific):
    host = start(prolific, 5)
    host.poll()
    link = prolific.accept_place("p1")
    prolific.submissions[link["SESSION_ID"]]["study_id"] = "another"
    with pytest.raises(DeskError):
        host.oracle.admit(link)


@pytest.mark.parametrize("status", ["RETURNED", "TIMED-OUT"])
def test_a_drop_out_frees_their_place_and_their_items(prolific, status):
    host = start(prolific, 5, max_cost=4)
    host.poll()
    link = prolific.accept_place("quitter")
    assert len(host.oracle.lease(host.oracle.admit(link), 5)) == 5
    prolific.drop_out(link, status)
    host.poll()
    assert [take_part(host, prolific, name)[1] for name in ("p1", "p2")] == [5, 5]
    host.poll()
    with pytest.raises(DeskError, match="no longer active"):
        host.oracle.admit(link)
    assert host.oracle.lease("quitter", 1).link is None
    assert (prolific.payments, prolific.committed_cents) == ({"p1": 1, "p2": 1}, 400)


def test_coming_back_gives_the_same_code_and_no_more_work(prolific):
    host = start(prolific, 20)
    host.poll()
    link, _ = take_part(host, prolific, "p1")
    host.poll()
    crash(host, 20)
    seen, farewell = work_until_empty(host.oracle, host.oracle.admit(link))
    prolific.complete(link, farewell.link.rpartition("cc=")[2])
    host.poll()
    assert (seen, prolific.payments) == ([], {"p1": 1})


def test_a_borrowed_code_or_skipping_everything_is_left_for_a_person_to_review(prolific):
    host = start(prolific, 1)
    host.poll()
    borrower, skipper = prolific.accept_place("borrower"), prolific.accept_place("skipper")
    host.oracle.admit(borrower)
    host.oracle.skip("skipper", host.oracle.lease(host.oracle.admit(skipper), 1)[0].id)
    code = host.oracle.lease("skipper", 1).link.rpartition("cc=")[2]
    for link in (borrower, skipper):
        prolific.complete(link, code)
    host.poll()
    assert [one["status"] for one in prolific.submissions.values()] == ["AWAITING REVIEW"] * 2


def test_a_worker_with_nothing_to_do_first_waits(prolific, monkeypatch):
    monkeypatch.setattr(recruiter, "IDLE_SECONDS", 3600)
    host = start(prolific, 1)
    host.poll()
    _, empty = work_until_empty(host.oracle, host.oracle.admit(prolific.accept_place("p1")))
    assert (empty.final, empty.link) == (False, None)


def test_a_rate_limit_ends_the_poll_and_says_how_long_to_wait(prolific):
    prolific.fail_once("POST", "/studies/", 429, headers={"Retry-After": "30"})
    host = start(prolific, 5)
    with pytest.raises(OracleError) as raised:
        host.poll()
    assert (raised.value.retryable, raised.value.retry_after_seconds) == (True, 30)
    host.poll()
    assert prolific.study["status"] == "ACTIVE"


def test_a_cap_lowered_below_the_places_bought_pauses_the_study(prolific):
    host = start(prolific, 50)
    host.poll()
    host.settings = settings(prolific, max_cost=10)
    crash(host, 50)
    host.poll()
    assert prolific.study["status"] == "PAUSED"
    assert [type(reply) for reply in host.replies] == [Decline] * 50


@pytest.mark.parametrize("seed", range(2))
def test_the_cap_holds_and_everyone_is_paid_once_whatever_goes_wrong(prolific, seed):
    chance, finished = random.Random(seed), []
    host = start(prolific, 80, max_cost=45)
    calls = [("POST", "/studies/"), ("POST", "/transition/"), ("GET", "/submissions/"), ("PATCH", "/")]
    for number in range(70):
        if number < 40 and chance.random() < 0.3:
            method, path = chance.choice(calls)
            prolific.lose_response(method, path) if chance.random() < 0.5 else prolific.fail_once(
                method, path, 429
            )
        if chance.random() < 0.2:
            crash(host, 80)
        with suppress(OracleError):
            host.poll()
        assert prolific.committed_cents <= 4500
        if prolific.studies and (link := prolific.accept_place(f"p{number}")):
            host.oracle.admit(link)
            prolific.drop_out(link)
            if chance.random() < 0.8:
                finished.append(f"p{number}")
                take_part(host, prolific, f"p{number}")
    assert prolific.payments == dict.fromkeys(finished, 1)
    assert len(finished) == 22
    assert sorted(reply.query_id for reply in host.replies) == sorted(query.id for query in queries(80))
    assert sum(isinstance(reply, Answer) for reply in host.replies) == 55


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"reward": 0.5}, "3.00 an hour"),
        ({"reward": 150}, "not cents"),
        ({"max_cost": None}, "needs max_cost"),
    ],
)
def test_unfair_pay_and_a_missing_cap_are_refused(prolific, keys, cause):
    with pytest.raises(ValidationError, match=cause):
        settings(prolific, **keys)


def test_a_file_is_not_labelled_through_prolific(prolific, tmp_path):
    study = "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in (STUDY | {"api_url": prolific.url}).items()
    )
    oracle = f'[[oracles]]\nkind = "crowd"\nmax_cost = 10\n[oracles.prolific]\n{study}'
    (tmp_path / "task.toml").write_text(f'name = "money"\nlabels = ["money", "other"]\n{oracle}')
    run = epical("label", "-", "--task", tmp_path / "task.toml", "--state", tmp_path / "state", status=2)
    assert "Prolific needs `epical serve`" in run.stderr
