import os
import re
import shutil
import tomllib
from itertools import product
from pathlib import Path

import pytest

from epical.doctor.env_file import check_env_file
from epical.task.file import load_task
from epical.task.stack import Stack, mark_of
from oracle_adapters.container import HOST
from tests.deploy.compose import NEWEST, OLDEST, REPOSITORY, copy_stack, overrides, services
from tests.support.kafka import VERSION as TESTED_KAFKA
from tests.support.manual import blocks

pytestmark = pytest.mark.slow

TEAM = "EPICAL_TASK=./team/task.toml\nEPICAL_STANDBY=1\nEPICAL_SCORERS=3\n"
PROFILE = "--profile", "standby"
SHAPES = {
    "default": ("", [], {}),
    "zeros": ("EPICAL_STANDBY=0\nEPICAL_SCORERS=0\n", [], {}),
    "standby": ("EPICAL_STANDBY=1\n", [], {"standby": 1}),
    "a team's": (TEAM, [], {"standby": 1, "scorer": 3}),
    "a team's, with the profile too": (TEAM, PROFILE, {"standby": 1, "scorer": 3}),
    "own broker": ("EPICAL_BROKER=one:9092\nEPICAL_SCORERS=1\n", [], {"scorer": 1}),
    "human": (
        "COMPOSE_FILE=docker-compose.yml:deploy/compose/human.yml\nEPICAL_STANDBY=1\nEPICAL_SCORERS=2\n",
        [],
        {"standby": 1, "scorer": 2},
    ),
    "released profile": ("", PROFILE, {"standby-by-profile": 1}),
    "released human": ("", [*overrides("human"), *PROFILE], {"standby-by-profile": 1}),
    "released scorers": ("", [*overrides("scorers"), *PROFILE], {"standby-by-profile": 1, "scorer": 2}),
}
"""What `.env` holds, the command's options, and the replicas beside `epical`."""


@pytest.fixture
def folder(tmp_path):
    return copy_stack(tmp_path)


@pytest.fixture(scope="module", params=product(SHAPES, [OLDEST, NEWEST]), ids=" in ".join)
def shape(request, tmp_path_factory):
    """The services that run, and how many more replicas should."""
    (name, version), folder = request.param, copy_stack(tmp_path_factory.mktemp("shape"))
    variables, options, more = SHAPES[name]
    (folder / ".env").write_text(variables)
    (folder / "team").mkdir()
    shutil.copy(folder / "deploy/tasks/demo.toml", folder / "team/task.toml")
    stack = services(folder, *options, version=version)
    return {name: stack[name] for name in running(stack)}, more


def running(stack):
    return {name for name, service in stack.items() if service.get("scale", 1)}


def ours(stack):
    return {name: each for name, each in stack.items() if each["image"] == stack["epical"]["image"]}


def mounted(service, target="/data/task.toml"):
    (mount,) = [each for each in service["volumes"] if each["target"] == target]
    return Path(os.path.normpath(mount["source"]))


def test_every_service_is_pinned_watched_restarted_and_kept_off_the_network(shape):
    stack, _ = shape
    for name, service in stack.items():
        assert name in ours(stack) or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert service["restart"] == ("no" if name == "apply" else "unless-stopped"), name
        assert "healthcheck" in service or name in ("apply", "feeder"), name
        assert not [key for key in service.get("environment", {}) if re.search("PASSWORD|TOKEN|SECRET", key)]
        assert all(each["read_only"] for each in service["volumes"] if each["type"] == "bind"), name
    ports = [port for service in stack.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)


def test_all_replicas_share_one_task_and_role_and_the_page_leads_to_them(shape):
    stack, more = shape
    replicas = {name: each for name, each in stack.items() if "serve" in (each.get("command") or [])}
    assert {name: each.get("scale", 1) for name, each in replicas.items()} == {"epical": 1, **more}
    (task_file,) = set(map(mounted, ours(stack).values()))
    assert {mounted(each, "/task") for each in ours(stack).values()} == {task_file.parent}
    assert mounted(stack["apply"], "/mark") == mark_of(task_file)
    upstreams = stack["page"]["environment"]["REPLICAS"].split()
    for name, service in replicas.items():
        task, names = load_task(task_file, service["environment"]), service["networks"]["default"]["aliases"]
        assert task.web.host == task.monitoring.host == "0.0.0.0"
        assert ("replicas" in names, service["environment"]["EPICAL_STACK_SERVICE"]) == (True, name)
        assert Stack.of(service["environment"]).host == HOST
        assert re.match(rf"{HOST}[=:]host-gateway", service["extra_hosts"][0])
        if name != "scorer":
            assert {f"{each}:{task.web.port}" for each in [name, *names]} & set(upstreams), name
            assert Stack.of(service["environment"]).has_scorers == ("scorer" in more), name
    published = {port["published"] for port in stack["page"]["ports"]}
    assert published == ({"8080", "8081"} if "standby" in more else {"8080"})


def test_each_up_builds_the_one_image_that_all_of_epicals_containers_run(shape):
    """By Compose's specification, `build` rebuilds an image that is present, and `never` asks no registry."""
    stack, more = shape
    assert ours(stack).keys() >= {"epical", "apply", *more}
    assert [name for name, service in stack.items() if "build" in service] == ["epical"]
    for name, service in ours(stack).items():
        assert service["pull_policy"] == ("build" if name == "epical" else "never")
        assert name == "epical" or "epical" in service["depends_on"], "or `up NAME` would not build it"
    assert all(stack[name]["depends_on"]["apply"]["restart"] for name in ("page", "prometheus"))


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_plain_commands_know_a_standby_and_scorers_whose_lines_are_gone(folder, version):
    """`up` removes the containers of a service whose scale is 0, and `down` those of any that it knows."""
    stack = services(folder, version=version)
    assert stack["standby"]["scale"] == stack["scorer"]["scale"] == 0
    with pytest.raises(AssertionError, match="EPICAL_STANDBY-is-0-or-1"):
        services(folder, version=version, EPICAL_STANDBY="yes")


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_the_variable_lets_plain_up_remove_a_standby_that_the_profile_started(folder, version):
    assert services(folder, version=version, EPICAL_STANDBY="1")["standby-by-profile"]["scale"] == 0


def test_kafka_is_the_tested_release_and_the_demo_has_partitions_for_scorers(folder):
    stack = services(folder, *overrides("scorers"))
    assert stack["kafka"]["image"] == f"apache/kafka:{TESTED_KAFKA}"
    assert stack["scorer"]["scale"] <= load_task(mounted(stack["scorer"]), {}).kafka.partitions


def test_the_image_installs_what_the_variable_says_and_by_default_every_extra_of_a_service(folder):
    def packages(**variables):
        return services(folder, **variables)["epical"]["build"]["args"]["PACKAGES"]

    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert packages() == f".[{','.join(sorted(name for name in extras if extras[name] and name != 'plots'))}]"
    assert f"ARG PACKAGES={packages()}\n" in (folder / "deploy/Dockerfile").read_text()
    assert packages(EPICAL_PACKAGES=".[msk] my-oracle") == ".[msk] my-oracle"


def test_grafana_keeps_the_plug_ins_of_its_image(folder):
    assert services(folder)["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_AUTO_UPDATE"] == "false"


def test_your_own_task_gets_no_demo_tickets(folder):
    stack = services(folder, EPICAL_TASK="./my task.toml")
    assert mounted(stack["epical"]) == folder / "my task.toml"
    assert running(services(folder)) - running(stack) == {"feeder"}


def test_your_own_broker_replaces_kafka(folder):
    (folder / ".env").write_text("EPICAL_BROKER=one:9092,two:9092\nEPICAL_BUDGET__SHARE=0.1\n")
    stack = services(folder)
    assert running(stack) == {"apply", "epical", "feeder", "page", "prometheus", "grafana"}
    task = load_task(mounted(stack["epical"]), stack["epical"]["environment"])
    assert (task.kafka.bootstrap_servers, task.budget.share) == ("one:9092,two:9092", 0.1)


def test_the_manual_names_every_variable_and_file():
    page = (REPOSITORY / "docs/deployment.md").read_text()
    variables = set(re.findall(r"\$\{(\w+)", (REPOSITORY / "docker-compose.yml").read_text()))
    assert set(re.findall(r"^\| `(EPICAL_\w+)`", page, re.MULTILINE)) == variables - {"COMPOSE_PROJECT_NAME"}
    for path in re.findall(r"(?:tests/)?deploy/(?!plugins/)[\w/.]+\w", page):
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
