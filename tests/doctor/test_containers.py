"""The real docker SDK, against a stand-in for the engine's API."""

import json

import pytest

from epical.doctor.containers import check_containers
from tests.support.commands import epical
from tests.support.fake_server import FakeServer
from tests.support.tickets import write_task

RUNNING = {"Status": "running", "ExitCode": 0, "Error": "", "OOMKilled": False}


class FakeEngine(FakeServer):
    def __init__(self):
        super().__init__()
        self.states = dict.fromkeys(["epical", "grafana", "page", "prometheus"], RUNNING)
        self.states["apply"] = RUNNING | {"Status": "exited"}

    def respond(self, request):
        match request.path.split("/")[1:]:
            case ["version"]:
                return 200, {"ApiVersion": "1.47"}
            case [_, "containers", "json"] if request.params["all"] == "1":
                is_ours = (
                    "com.docker.compose.project=epical" in json.loads(request.params["filters"])["label"]
                )
                return 200, [{"Id": service} for service in self.states if is_ours]
            case [_, "containers", service, "json"]:
                config = {"Labels": {"com.docker.compose.service": service}}
                name = f"/epical-{service}-1"
                return 200, {"Id": service, "Name": name, "Config": config, "State": self.states[service]}
        return 404, {"message": "page not found"}


@pytest.fixture
def engine(monkeypatch):
    with FakeEngine() as server:
        monkeypatch.setenv("DOCKER_HOST", server.url.replace("http", "tcp"))
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "COMPOSE_PROJECT_NAME"):
            monkeypatch.delenv(name, raising=False)
        yield server


def faults(project="epical"):
    return [finding for finding in check_containers(project) if finding.level != "ok"]


@pytest.mark.parametrize(
    ("state", "level", "words"),
    [
        ({"Health": {"Status": "starting", "Log": []}}, "warning", "still starting"),
        ({"Health": {"Status": "unhealthy", "Log": [{"Output": "…\nno broker\n"}]}}, "problem", "no broker"),
        (
            {"Status": "restarting", "ExitCode": 2},
            "problem",
            "exit status 2 Read `docker compose logs epical`",
        ),
        ({"Status": "exited", "ExitCode": 137, "OOMKilled": True}, "problem", "more memory"),
        ({"Status": "exited"}, "problem", "docker compose start epical"),
        ({"Status": "paused"}, "problem", "unpause"),
        ({"Status": "created"}, "problem", "never started"),
        ({"Status": "created", "Error": "port is already allocated"}, "problem", "Free that port"),
    ],
)
def test_each_way_to_fail_has_its_mend(engine, state, level, words):
    engine.states["epical"] = RUNNING | state
    (fault,) = faults()
    assert (fault.level, fault.subject) == (level, "epical-epical-1")
    assert words in f"{fault.seen} {fault.mend}"


def test_a_stopped_feeder_or_a_missing_service_is_only_a_warning(engine):
    assert faults() == []
    engine.states["feeder"] = RUNNING | {"Status": "exited"}
    del engine.states["grafana"]
    assert [(fault.level, fault.subject) for fault in faults()] == [
        ("warning", "epical-feeder-1"),
        ("warning", "grafana"),
    ]


def test_no_stack_and_no_engine(engine, monkeypatch, dead_address):
    assert "has no containers" in faults("another")[0].seen
    monkeypatch.setenv("DOCKER_HOST", f"tcp://{dead_address}")
    assert "Start Docker" in faults()[0].mend


def test_the_engine_is_asked_only_with_the_flag(engine, tmp_path, dead_address):
    task_file = write_task(tmp_path, more=f'[kafka]\nbootstrap_servers = "{dead_address}"')
    epical("doctor", "--task", task_file, status=1)
    assert engine.requests == []
    assert b"epical-grafana-1: running" in epical("doctor", "--compose", "-t", task_file, status=1).stdout
    assert {request.method for request in engine.requests} == {"GET"}
