"""A task that was written on the host, with the variables that the stack gives its containers."""

import socket

import pytest

from epical.task.file import load_task
from epical.transport.kafka.replicas import task_digest
from oracle_adapters.container import HOST
from oracle_adapters.contract import OracleError
from oracle_adapters.json_api import JsonApi
from tests.support.commands import epical
from tests.support.fake_server import FakeServer

TASK = """
name = "t"
labels = ["a", "b"]
input = { text = ["text"], embeddings = "models/small", images = ["photo"], image_root = "." }
kafka = { security_protocol = "SSL", ssl_ca_file = "ca.pem", schema_registry_url = "http://localhost:8081" }
web = { labellers_file = "people/labellers.json", public_url = "http://localhost:8000" }

[[oracles]]
kind = "llm"
model = "small"
base_url = "http://127.0.0.1:8000/v1"
token_file = "key.txt"

[[oracles]]
kind = "llm"
name = "elsewhere"
model = "large"
base_url = "http://localhost.example.org/v1"

[[oracles]]
kind = "human"
"""


@pytest.fixture
def folders(tmp_path):
    """The host's, and the volume."""
    for name in ("host", "volume"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "task.toml").write_text(TASK)
    (tmp_path / "host/models/small").mkdir(parents=True)
    (tmp_path / "host/people").mkdir()
    return tmp_path / "host", tmp_path / "volume"


def variables(host_folder, host=HOST):
    return {"EPICAL_STACK_FOLDER": str(host_folder), "EPICAL_STACK_HOST": host}


def test_it_reads_the_hosts_files_writes_in_the_volume_and_calls_the_host(folders):
    host, volume = folders
    (volume / "ca.pem").touch()  # As the override in the manual of 0.2.0 mounts it.
    (host / "people/labellers.json").touch()
    task = load_task(volume / "task.toml", variables(host))
    assert (task.input.embeddings, task.input.image_root) == (str(host / "models/small"), host)
    assert (task.oracles[0].token_file, task.kafka.ssl_ca_file) == (host / "key.txt", volume / "ca.pem")
    assert task.web.labellers_file == volume / "people/labellers.json"
    assert [task.oracles[0].base_url, task.kafka.schema_registry_url] == [
        f"http://{HOST}:8000/v1",
        f"http://{HOST}:8081",
    ]
    assert (task.oracles[1].base_url, task.web.url()) == (
        "http://localhost.example.org/v1",
        "http://localhost:8000",
    )
    assert task_digest(task) == task_digest(load_task(host / "task.toml", {}))


def test_labellers_from_the_host_are_taken_over_once(folders):
    host, volume = folders

    def in_stack(*arguments):
        return epical(*arguments, "--task", volume / "task.toml", environment=variables(host)).stdout

    epical("labellers", "add", "early", "--task", host / "task.toml")
    in_stack("apply")
    assert (volume / "people/labellers.json").read_bytes() == (host / "people/labellers.json").read_bytes()
    in_stack("labellers", "revoke", "early")
    in_stack("apply")
    assert in_stack("labellers", "list") == b""


def test_labellers_that_cannot_be_read_are_neither_passed_over_nor_taken_over(folders):
    host, volume = folders
    (host / "people/labellers.json").write_text("{")
    refusal = epical("apply", "--task", volume / "task.toml", environment=variables(host), status=2).stderr
    assert str(host / "people/labellers.json") in refusal
    assert not (volume / "people/labellers.json").exists()


def test_a_model_server_on_the_host_answers(folders):
    class Models(FakeServer):
        def respond(self, request):
            return 200, {"data": [{"id": "small"}]}

    host, volume = folders
    (host / "key.txt").write_text("secret")
    with Models() as server:
        (volume / "task.toml").write_text(TASK.replace("127.0.0.1:8000", f"[::1]:{server.url.split(':')[2]}"))
        oracle = load_task(volume / "task.toml", variables(host, "127.0.0.1")).oracles[0]
        assert JsonApi(oracle.base_url, oracle.authorization).send("GET", "/models").is_success
    assert server.requests[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("in_image", ["1", ""])
def test_only_in_the_image_a_refused_connection_gives_the_address_to_use(monkeypatch, in_image):
    monkeypatch.setenv("EPICAL_IN_IMAGE", in_image)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        with pytest.raises(OracleError, match="refused") as failure:
            JsonApi(f"http://127.0.0.1:{port}", str).send("GET", "/models")
    assert (f"http://{HOST}:{port}" in str(failure.value)) == bool(in_image)
