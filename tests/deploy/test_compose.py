import re

import pytest

from epical.doctor.env_file import check_env_file
from epical.task.file import load_task
from tests.deploy.compose import REPOSITORY, copy_stack, overrides, services
from tests.support.kafka import VERSION as TESTED_KAFKA
from tests.support.manual import blocks

pytestmark = pytest.mark.slow

WAYS = {
    "default": [],
    "standby": ["--profile", "standby"],
    "human": overrides("human"),
    "scorers": overrides("scorers"),
    "human and every profile": [*overrides("human"), "--profile", "*"],
    "scorers and every profile": [*overrides("scorers"), "--profile", "*"],
}


@pytest.fixture
def folder(tmp_path):
    return copy_stack(tmp_path)


def running(stack):
    return {name for name, service in stack.items() if service.get("scale", 1)}


def task_file(service):
    (mount,) = [each for each in service["volumes"] if each["target"] == service["command"][-1]]
    return mount["source"]


@pytest.mark.parametrize("way", WAYS)
def test_every_service_is_pinned_watched_restarted_and_kept_off_the_network(folder, way):
    stack = services(folder, *WAYS[way])
    for name, service in stack.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert service["restart"] == "unless-stopped", name
        assert "healthcheck" in service or name == "feeder", name
        assert not [key for key in service.get("environment", {}) if re.search("PASSWORD|TOKEN|SECRET", key)]
        assert all(each["read_only"] for each in service["volumes"] if each["type"] == "bind"), name
    ports = [port for service in stack.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)
    assert stack["kafka"]["image"] == f"apache/kafka:{TESTED_KAFKA}"


@pytest.mark.parametrize("way", WAYS)
def test_all_replicas_share_one_valid_task_and_can_be_reached(folder, way):
    ours = {name: each for name, each in services(folder, *WAYS[way]).items() if "build" in each}
    assert len(set(map(task_file, ours.values()))) == 1
    for name, service in ours.items():
        task = load_task(task_file(service), service["environment"])
        assert task.web.host == task.monitoring.host == "0.0.0.0"
        assert [port["target"] for port in service.get("ports", [])] in ([], [task.web.port])
        assert name == "feeder" or service["networks"]["default"]["aliases"] == ["replicas"]


def test_scorers_have_learners_and_partitions_to_share(folder):
    stack = services(folder, *overrides("scorers"), "--profile", "standby")
    roles = {name: stack[name]["command"][2] for name in ("epical", "standby", "scorer")}
    assert roles == {"epical": "learner", "standby": "learner", "scorer": "scorer"}
    assert 1 < stack["scorer"]["scale"] <= load_task(task_file(stack["scorer"]), {}).kafka.partitions


def test_grafana_keeps_the_plug_ins_of_its_image(folder):
    assert services(folder)["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_AUTO_UPDATE"] == "false"


def test_your_own_task_gets_no_demo_tickets(folder):
    stack = services(folder, EPICAL_TASK="./my task.toml")
    assert task_file(stack["epical"]) == str(folder / "my task.toml")
    assert running(services(folder)) - running(stack) == {"feeder"}


def test_your_own_broker_replaces_kafka(folder):
    (folder / ".env").write_text("EPICAL_BROKER=one:9092,two:9092\nEPICAL_BUDGET__SHARE=0.1\n")
    stack = services(folder)
    assert running(stack) == {"epical", "feeder", "prometheus", "grafana"}
    task = load_task(task_file(stack["epical"]), stack["epical"]["environment"])
    assert (task.kafka.bootstrap_servers, task.budget.share) == ("one:9092,two:9092", 0.1)


def test_the_manual_names_every_variable_and_file():
    page = (REPOSITORY / "docs/deployment.md").read_text()
    variables = set(re.findall(r"\$\{(\w+)", (REPOSITORY / "docker-compose.yml").read_text()))
    assert set(re.findall(r"^\| `(EPICAL_\w+)`", page, re.MULTILINE)) == variables
    for path in re.findall(r"(?:tests/)?deploy/[\w/.]+\w", page):
        assert (REPOSITORY / path).exists(), path


def test_a_secret_written_as_the_manual_shows_arrives_whole(folder):
    (line,) = blocks(REPOSITORY / "docs/deployment.md", "dotenv")
    (folder / ".env").write_text(line)
    name, quoted = line.strip().split("=")
    assert "$" in quoted
    assert received(folder)[name] == quoted.strip("'")


def test_doctor_names_the_values_that_compose_changes(folder):
    written = {"A": "pa$HOME", "B": '"pa$HOME"', "C": "pa$$word", "D": "'pa$HOME'", "E": "pa$1", "F": "pa$"}
    (folder / ".env").write_text("".join(f"{name}={value}\r\n" for name, value in written.items()))
    environment, findings = received(folder), list(check_env_file(folder / ".env"))
    changed = [name for name, value in written.items() if environment[name] != value.strip("'\"")]
    assert changed == [re.search(r" in (\w+)", each.seen)[1] for each in findings] == ["A", "B", "C"]
    assert not any("pa$" in each.seen + each.mend for each in findings)


def received(folder):
    """`config` doubles each `$` that it prints."""
    environment = services(folder)["epical"]["environment"]
    return {name: value.replace("$$", "$") for name, value in environment.items()}
