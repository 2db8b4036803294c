"""Against stand-ins on loopback, which note every request."""

import pytest

from epical.doctor.oracles import check_oracles
from epical.task.schema import Task
from oracle_adapters.choices import DONT_KNOW
from tests.support import prolific
from tests.support.commands import epical
from tests.support.fake_server import FakeServer
from tests.support.oracles import LABELS
from tests.support.tickets import write_task

TOKEN = "the-right-token"


class Pages(FakeServer):
    def __init__(self, pages):
        super().__init__()
        self.pages = pages

    def respond(self, request):
        assert request.method == "GET"
        if not request.headers.get("Authorization", "").endswith(TOKEN):
            return 401, {"detail": f"wrong: {request.headers.get('Authorization')}"}
        return (200, self.pages[request.path]) if request.path in self.pages else (404, {})


def check(kind, **keys):
    (finding,) = check_oracles(Task(name="t", labels=list(LABELS), oracles=[{"kind": kind, **keys}]))
    return finding.level, f"{finding.seen} {finding.mend}"


def project(*offered):
    return {"id": 1, "parsed_label_config": {"label": {"type": "Choices", "labels": offered}}}


@pytest.fixture(scope="module")
def server():
    pages = {
        "/v1/models": {"data": [{"id": "small"}, {"id": "odd\x1b[2J\nok       name"}]},
        "/api/projects/": {"results": []},
        "/api/projects/1/": project(*LABELS, DONT_KNOW),
        "/api/projects/2/": project(*LABELS),
    }
    with Pages(pages) as running:
        yield running


@pytest.mark.parametrize(
    ("path", "keys", "level", "words"),
    [
        ("/v1", {}, "ok", "serves small"),
        ("/v1", {"model": "large"}, "warning", "does not list large"),
        ("", {}, "warning", "ends in /v1"),
        ("/v1", {"token": "mistyped"}, "problem", "Check its token"),
    ],
)
def test_llm(server, path, keys, level, words):
    found, told = check("llm", **{"base_url": server.url + path, "model": "small", "token": TOKEN, **keys})
    assert (found, words in told, "mistyped" in told) == (level, True, False), told


@pytest.mark.parametrize(
    ("keys", "level", "words"),
    [
        ({}, "ok", "accepts the token"),
        ({"project": 1}, "ok", "offers every label"),
        ({"project": 2}, "problem", DONT_KNOW),
        ({"project": 3}, "problem", "its project"),
        ({"token": "mistyped"}, "problem", "Check its token"),
    ],
)
def test_label_studio(server, keys, level, words):
    found, told = check("label_studio", **{"url": server.url, "token": TOKEN, **keys})
    assert (found, words in told) == (level, True), told


def test_prolific_is_only_read():
    with prolific.FakeProlific() as server:
        study = {"api_url": server.url, "page_url": server.url, "title": "t", "description": "d"}
        study |= {"token": prolific.TOKEN, "project": prolific.PROJECT, "reward": 1, "minutes": 5}
        changes = [{"publish": True}, {}, {"project": "other"}, {"token": "mistyped"}]
        levels = [check("crowd", max_cost=5, prolific=study | change)[0] for change in changes]
    assert levels == ["ok", "warning", "problem", "problem"]
    assert {request.method for request in server.requests} == {"GET"}


def test_a_server_that_is_down_and_files_that_are_missing(dead_address, tmp_path):
    llm = {"base_url": f"http://{dead_address}", "model": "small"}
    assert "the server is running" in check("llm", **llm)[1]
    assert "cannot read" in check("llm", **llm, token_file=tmp_path / "absent")[1]
    assert check("crowd", invitations_file=tmp_path / "absent")[0] == "problem"


@pytest.mark.parametrize("kind", ["human", "topic", "simulated", "simulated_crowd"])
def test_an_oracle_with_no_server(kind):
    assert check(kind)[0] == "ok"


def test_the_command_goes_on_past_a_problem_and_keeps_a_servers_words_as_text(server, dead_address, tmp_path):
    (tmp_path / "labellers.json").write_text("{")
    task_file = write_task(
        tmp_path,
        oracle=f'kind = "llm"\nbase_url = "{server.url}/v1"\nmodel = "large"\ntoken = "{TOKEN}"',
        more=f'[kafka]\nbootstrap_servers = "{dead_address}"\n[web]\nlabellers_file = "labellers.json"',
    )
    done = epical("doctor", "--task", task_file, status=1)
    told = done.stdout.decode()
    levels = [line.split()[0] for line in told.splitlines() if not line.startswith(" ")]
    assert levels == ["ok", "problem", "problem", "warning"]
    assert "2 problems" in done.stderr
    assert "\x1b" not in told
    assert TOKEN not in told


def test_a_mistake_in_the_task_file_exits_with_2(tmp_path):
    task_file = write_task(tmp_path, learner="target_eror = 0.1")
    assert "did you mean 'target_error'" in epical("doctor", "--task", task_file, status=2).stderr
