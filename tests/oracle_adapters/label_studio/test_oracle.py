"""All against one real Label Studio. A proxy in front of it makes the faults."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
import pytest

from oracle_adapters import Answer, Decline, OracleError, Query, Retraction
from oracle_adapters.conformance import CHECKS, FORM_CHECKS, BackEnd, Host
from oracle_adapters.label_studio import oracle as oracle_module
from oracle_adapters.label_studio.oracle import LabelStudioOracle
from oracle_adapters.questions import as_list
from tests.support.commands import epical, records_of
from tests.support.fake_server import FakeServer
from tests.support.label_studio_server import TOKEN, label_studio
from tests.support.oracles import LABELS, Clock, Photo, labels_of, queries, table

pytestmark = pytest.mark.slow
DONT_KNOW = "I don't know"
_names = (f"oracle-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("label-studio")) as url:
        yield httpx.Client(base_url=url, headers={"Authorization": f"Token {TOKEN}"}, timeout=120)


class Studio(FakeServer, BackEnd):
    """The proxy, and a person who works in one project."""

    patience_seconds = 120

    def __init__(self, api):
        super().__init__()
        self.api, self.name = api, next(_names)
        self.settings = self.table()

    def table(self, **keys):
        return table(
            "label_studio", **{"name": self.name, "url": self.url, "token": TOKEN, "poll_seconds": 0, **keys}
        )

    def respond(self, request):
        headers = {"Authorization": request.headers.get("Authorization", "")}
        response = self.api.request(
            request.method, request.path, params=request.params, json=request.body, headers=headers
        )
        return response.status_code, response.json() if response.content else None

    def call(self, method, path, body=None, **params):
        response = self.api.request(method, f"/api{path}", json=body, params=params)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def project(self):
        (only,) = self.call("GET", "/projects/", title=f"({self.name})")["results"]
        return only

    def tasks(self):
        return self.call("GET", "/tasks/", project=self.project()["id"], page_size=1000)["tasks"]

    def annotate(self, task, choice, **members):
        return self.call("POST", f"/tasks/{task['id']}/annotations/", {"result": result(choice), **members})

    def work(self, oracle):
        waiting = [task for task in self.tasks() if not task["total_annotations"]]
        for task in waiting:
            truth = task["data"].get("truth")
            if truth is None:
                truth = dict.fromkeys(self.project()["parsed_label_config"], DONT_KNOW)
            answers = truth if isinstance(truth, dict) else {"label": truth}
            self.annotate(task, None, result=[result(one, tag)[0] for tag, one in answers.items() if one])
        return [task["data"] for task in waiting]

    def ask(self, count, **keys):
        host = Host(self.table(**keys), LABELS)
        host.submit(queries(count))
        host.poll()
        return host


def result(choice, tag="label"):
    return [{"from_name": tag, "to_name": "event", "type": "choices", "value": {"choices": as_list(choice)}}]


@pytest.fixture
def studio(api):
    with Studio(api) as running:
        yield running


@pytest.mark.parametrize("check", CHECKS + FORM_CHECKS)
def test_it_conforms(studio, check):
    check(studio)


def test_an_edit_is_a_changed_mind_and_a_deletion_is_a_retraction(studio):
    host = studio.ask(1, annotation_cost=0.5)
    annotation = studio.annotate(studio.tasks()[0], "money")
    host.poll()
    host.restart()
    host.poll()
    studio.call("PATCH", f"/annotations/{annotation['id']}/", {"result": result("other")})
    host.poll()
    studio.call("DELETE", f"/annotations/{annotation['id']}/")
    host.poll()
    assert host.replies == [
        Answer("q0", "money", "user-1", 0.5),
        Answer("q0", "other", "user-1"),
        Retraction("q0"),
    ]
    assert studio.tasks() == []


def test_a_skip_is_no_answer_and_a_useless_annotation_is_no_abstention(studio):
    host = studio.ask(3)
    skipped, off_the_list, empty = studio.tasks()
    studio.annotate(skipped, "money", was_cancelled=True)
    studio.annotate(off_the_list, "wealth")
    studio.annotate(empty, "money", result=[])
    host.poll()
    assert [(type(reply), reply.query_id) for reply in host.replies] == [(Decline, "q1"), (Decline, "q2")]


def test_its_own_project_follows_the_labels_and_shows_images(studio):
    host = studio.ask(2)
    first, second = studio.tasks()
    studio.annotate(first, "money")
    host.labels, host.renamed_labels = ("cash", "other", "spam"), {"money": "cash"}
    host.restart()
    photos = {"q2": Photo("spam.jpg"), "q3": Photo("lost.jpg")}
    host.submit([*queries(2), *(Query(name, "e", "oracle", {"photo": photos[name]}) for name in photos)])
    host.poll()
    studio.annotate(second, "spam")
    host.poll()
    assert host.replies.pop(1) == Decline("q3", "lost.jpg is gone")
    assert labels_of(host) == [("q0", "cash"), ("q1", "spam")]
    layout, data = studio.project()["label_config"], studio.tasks()[-1]["data"]
    assert re.findall(r'<Choice value="(\w+)" ?/>', layout) == ["other", "cash", "spam"]
    assert 'valueList="$epical_images"' in layout
    assert data["epical_images"] == [photos["q2"].data_url(1024)]
    assert len(first["data"]["epical_images"]) == 1  # With none, Label Studio's page would hang.
    assert "spam.jpg" not in json.dumps(data)


def test_several_annotations_are_votes(studio):
    people = [studio.call("POST", "/users/", {"email": f"{n}@example.com", "username": n}) for n in "abc"]
    host = studio.ask(2, annotations=3)
    assert studio.project()["maximum_annotations"] == 3
    tasks = studio.tasks()
    for person, votes in zip(
        people, [("other", DONT_KNOW), ("money", DONT_KNOW), ("money", "other")], strict=True
    ):
        assert host.replies == []
        for task, vote in zip(tasks, votes, strict=True):
            studio.annotate(task, vote, completed_by=person["id"])
        host.poll()
    assert labels_of(host) == [("q0", "money"), ("q1", None)]


@pytest.mark.parametrize("path", ["/import", "/projects/"])
@pytest.mark.parametrize("crash", [False, True])
def test_a_lost_response_makes_nothing_twice(studio, path, crash):
    studio.lose_response("POST", path)
    host = Host(studio.settings, LABELS)
    host.submit(queries(2))
    with pytest.raises(OracleError):
        host.poll()
    if crash:
        host.restart()
        host.submit(queries(2))
    host.poll()
    assert len(studio.tasks()) == 2
    assert sum(request.path.endswith("/import") for request in studio.requests) == 1


def test_a_withdrawn_task_is_handed_to_nobody_else_and_a_late_answer_counts(studio):
    host = studio.ask(3)
    next_task = f"/projects/{studio.project()['id']}/next/"
    on_screen = studio.call("GET", next_task)
    host.oracle.withdraw(["q0", "q1"])
    host.poll()
    host.restart()
    host.submit(queries(1, 2))
    studio.annotate(on_screen, "other")
    host.poll()
    assert labels_of(host) == [("q0", "other")]
    assert studio.call("GET", next_task)["data"]["text"] == "event 2"


def test_a_withdrawn_task_then_leaves_the_project(studio, monkeypatch):
    monkeypatch.setattr(oracle_module, "GRACE_SECONDS", -60)
    host = studio.ask(3)
    studio.annotate(studio.tasks()[0], "other")
    host.oracle.withdraw(["q0", "q1"])
    host.poll()
    assert labels_of(host) == [("q0", "other")]
    assert [task["data"]["text"] for task in studio.tasks()] == ["event 2"]


def test_two_agreeing_annotations_of_three_settle_a_withdrawn_query(studio):
    host = studio.ask(1, annotations=3, annotation_cost=0.5)
    for name in "de":
        person = studio.call("POST", "/users/", {"email": f"{name}@example.com", "username": name})
        studio.annotate(studio.tasks()[0], "other", completed_by=person["id"])
    host.poll()
    assert host.replies == []
    host.oracle.withdraw(["q0"])
    host.poll()
    assert host.replies == [Answer("q0", "other", cost=1)]


def test_annotations_that_were_too_few_at_a_withdrawal_are_paid_for(studio, monkeypatch):
    monkeypatch.setattr(oracle_module, "GRACE_SECONDS", -60)
    host = studio.ask(1, annotations=2, annotation_cost=0.5)
    studio.annotate(studio.tasks()[0], "other")
    host.oracle.withdraw(["q0"])
    host.poll()
    assert host.replies == [Decline("q0", "it was withdrawn", 0.5)]


def refuse_imports(studio, status, holding):
    """The test server runs on SQLite, which stores anything, so the proxy refuses in its place."""
    respond = studio.respond
    studio.respond = lambda request: (
        (status, {"detail": "refused"})
        if request.path.endswith("/import") and holding in json.dumps(request.body)
        else respond(request)
    )


def test_an_event_with_a_nul_is_asked_about(studio):
    refuse_imports(studio, 500, holding="\\u0000")
    host = Host(studio.settings, LABELS)
    host.guidelines.append("\0")
    host.submit([Query("nul", "e", "oracle", {"text": "a\0b", "\0": [{"deep": "\0"}]}), *queries(1)])
    host.poll()
    assert [task["data"]["text"] for task in studio.tasks()] == ["a␀b", "event 0"]


@pytest.mark.parametrize("status", [403, 500])
@pytest.mark.parametrize("others", [0, 4])
def test_a_task_that_is_refused_is_declined_and_blocks_no_other(studio, status, others):
    refuse_imports(studio, status, holding="event 0")
    host = studio.ask(1 + others)
    assert [(type(reply), reply.query_id) for reply in host.replies] == [(Decline, "q0")]
    assert len(studio.tasks()) == others


def test_a_server_that_refuses_every_task_loses_no_query(studio):
    refuse_imports(studio, 500, holding="")
    host = Host(studio.settings, LABELS)
    host.submit(queries(4))
    with pytest.raises(OracleError, match="HTTP 500"):
        host.poll()
    del studio.respond
    host.poll()
    assert (host.replies, len(studio.tasks())) == ([], 4)


def test_the_sweep_finds_deleted_tasks_and_stale_ones_and_bounds_the_state(studio, monkeypatch):
    monkeypatch.setattr(oracle_module, "REMEMBERED", 1)
    monkeypatch.setattr(oracle_module, "GRACE_SECONDS", -60)
    host, clock = studio.ask(5), Clock()
    deleted, _stale, *others = studio.tasks()
    studio.call("DELETE", f"/tasks/{deleted['id']}/")
    for task in others[1:]:
        studio.annotate(task, "money")
    host.oracle = LabelStudioOracle(host.settings, studio.name, host.context, clock)
    host.submit([query for query in queries(5) if query.id != "q1"])
    clock.now += oracle_module.SWEEP_SECONDS
    host.poll()
    assert host.replies[2:] == [Decline("q0", "its task was deleted")]
    assert studio.tasks()[0] == others[0]
    assert {key for key in host.state if key.startswith("task/")} == {"task/q2", "task/q4"}


def test_a_fresh_state_does_not_take_an_earlier_runs_answers(studio):
    studio.ask(1)
    studio.annotate(studio.tasks()[0], "other")
    host = studio.ask(1)
    host.poll()
    assert (host.replies, len(studio.tasks())) == ([], 2)


def own_project(studio, *choices):
    tags = "".join(f'<Choice value="{choice}"/>' for choice in choices)
    control = f'<Choices name="topic" toName="event">{tags}</Choices>'
    layout = f'<View><Text name="event" value="$text"/>{control}</View>'
    return studio.call("POST", "/projects/", {"title": f"Ours ({studio.name})", "label_config": layout})["id"]


def test_an_adopted_project_keeps_its_layout_and_its_own_tasks(studio):
    project = own_project(studio, *LABELS, DONT_KNOW)
    studio.call("POST", f"/projects/{project}/import", [{"data": {"text": "not a query"}}])
    host = Host(studio.table(project=project), LABELS)
    host.submit([*queries(2), Query("misfit", "e", "oracle", {"body": "no text field"})])
    host.poll()
    for task in studio.tasks():
        studio.annotate(task, None, result=result("other", tag="topic"))
    host.poll()
    declined = host.replies.pop(0)
    assert (declined.query_id, "key is expected" in declined.reason) == ("misfit", True)
    assert labels_of(host) == [("q0", "other"), ("q1", "other")]


def test_an_adopted_project_may_spell_the_labels_its_own_way(studio):
    host = studio.ask(1, project=own_project(studio, "Money", "OTHER", "i don't know"))
    studio.annotate(studio.tasks()[0], None, result=result("OTHER", tag="topic"))
    host.poll()
    assert labels_of(host) == [("q0", "other")]


def test_a_renamed_project_is_still_read_after_a_restart(studio):
    host = studio.ask(1)
    studio.annotate(studio.tasks()[0], "other")
    studio.call("PATCH", f"/projects/{studio.project()['id']}/", {"title": f"Renamed {studio.name}"})
    host.restart()
    host.submit(queries(1))
    host.poll()
    assert labels_of(host) == [("q0", "other")]


def test_open_queries_follow_a_move_to_another_project(studio):
    host, studio.name = studio.ask(1), f"{studio.name}-moved"
    host.settings = studio.table(project=own_project(studio, *LABELS, DONT_KNOW))
    host.restart()
    host.submit(queries(1))
    host.poll()
    studio.annotate(studio.tasks()[0], None, result=result("other", tag="topic"))
    host.poll()
    assert labels_of(host) == [("q0", "other")]


def test_a_project_without_dont_know_is_refused(studio):
    with pytest.raises(OracleError, match=re.escape(DONT_KNOW)) as raised:
        studio.ask(1, project=own_project(studio, *LABELS))
    assert not raised.value.retryable


def test_the_command_labels_a_file_through_it(studio, tmp_path):
    (tmp_path / "task.toml").write_text(f"""
        name = "money"
        labels = ["money", "other"]
        [[oracles]]
        kind = "label_studio"
        name = "{studio.name}"
        url = "{studio.url}"
        poll_seconds = 0.5
    """)
    events = (
        b'{"text": "fee", "truth": "money"}\n{"text": "rain", "truth": "other"}\n{"text": "?", "truth": null}'
    )
    arguments = ("label", "-", "--task", tmp_path / "task.toml", "--state", tmp_path / "state")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(epical, *arguments, stdin=events, environment={"EPICAL_ORACLES__0__TOKEN": TOKEN})
        while not wait([run], timeout=0.5).done:
            if any(request.path.endswith("/import") for request in studio.requests):
                studio.work(None)
    current = {
        record["id"]: (record["source"], record["label"]) for record in records_of(run.result().stdout)
    }
    assert list(current.values()) == [("queried", "money"), ("queried", "other"), ("abstained", None)]
    assert TOKEN not in run.result().stderr


def test_a_personal_token_works_and_a_wrong_one_says_so(studio):
    studio.ask(1, token=studio.call("POST", "/token/")["token"])
    assert len(studio.tasks()) == 1
    for wrong in ("0" * 40, "a.b.c"):
        with pytest.raises(OracleError, match="token was refused"):
            studio.ask(1, token=wrong)
