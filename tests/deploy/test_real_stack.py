"""`docker compose` itself. Collected only where there is a Docker engine. One test alone needs Grafana."""

import json
import os
import re
import shlex
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.deploy.compose import DEPLOY, add_plug_in, change_source, copy_clone
from tests.deploy.dashboards import ANNOTATIONS, DASHBOARDS, SOURCE, Viewer
from tests.deploy.rehearsal import HOST_PORTS
from tests.deploy.team import IN_STACK, TASK, events
from tests.support.commands import epical, eventually
from tests.support.labelling import Client
from tests.support.servers import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

PROJECT = "epical-smoke-test"
WITHOUT_GRAFANA = "services: {grafana: {profiles: [grafana]}}"


class Stack:
    """A project, ports and a `.env` of its own, so that a developer's stack is left alone."""

    def __init__(self, folder):
        self.folder = copy_clone(folder)
        self.variables = {name: str(free_port()) for name in HOST_PORTS} | {"COMPOSE_PROJECT_NAME": PROJECT}
        self.broker = {"EPICAL_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{self.variables['EPICAL_KAFKA_PORT']}"}

    def docker(self, *arguments, stdin=b"", status=0):
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("EPICAL_", "COMPOSE_"))
        }
        done = subprocess.run(
            ["docker", *arguments],
            cwd=self.folder,
            env=own | self.variables,
            input=stdin,
            capture_output=True,
        )
        assert status in (None, done.returncode), done.stderr.decode()[-3000:]
        return (done.stdout if done.returncode == 0 else done.stdout + done.stderr).decode()

    def up(self):
        self.docker("compose", "up", "--detach", "--wait")

    def epical(self, *arguments, **options):
        return self.docker("compose", "exec", "-T", "epical", "epical", *arguments, *IN_STACK, **options)

    def set(self, line):
        with (self.folder / ".env").open("a") as variables:
            print(line, file=variables)

    def containers(self, *services):
        return self.docker("compose", "ps", "--quiet", *services).split()


@contextmanager
def removed_afterwards(stack):
    try:
        yield stack
    finally:
        print(stack.docker("compose", "logs", "--tail", "30"))
        stack.docker("compose", "down", "--volumes")
        stack.docker("image", "rm", f"{PROJECT}-epical", status=None)


class TestTeam:
    """They follow one story."""

    @pytest.fixture(scope="class")
    def stack(self, tmp_path_factory):
        with removed_afterwards(Stack(tmp_path_factory.mktemp("team"))) as stack:
            (stack.folder / "docker-compose.override.yml").write_text(WITHOUT_GRAFANA)
            (stack.folder / "team").mkdir(0o755)
            (stack.folder / "team/task.toml").write_text(TASK)
            # An absolute path, which Compose passes on with its `..`.
            stack.set(f"EPICAL_TASK={stack.folder}/team/task.toml\nEPICAL_STANDBY=1")
            stack.up()
            stack.epical("feed", "-", stdin=events(range(50)))
            yield stack

    @pytest.fixture(scope="class")
    def lead(self, stack):
        refusal = epical(
            "labellers", "add", "lead", "--task", stack.folder / "team/task.toml", status=2
        ).stderr
        command = re.search("docker compose exec (.*)", refusal)[1]
        return Client(*stack.docker("compose", "exec", "-T", *shlex.split(command)).strip().split("/#token="))

    def test_a_link_outlasts_a_takeover(self, stack, lead):
        (item,) = eventually(lead.lease)
        stack.docker("compose", "kill", "epical")
        eventually(
            lambda: (
                lead.post("oracles/human/answer", json={"item_id": item["id"], "label": "money"}).is_success
            )
        )
        stack.up()
        assert len(stack.epical("export", "--format", "answers").splitlines()) == 1

    def test_up_applies_an_edit_that_replaces_the_file(self, stack, lead):
        (edit := stack.folder / "team/edit").write_text(f'question = "Edited?"\n{TASK}')
        edit.replace(stack.folder / "team/task.toml")
        stack.up()
        assert lead.call("session")["question"] == "Edited?"

    def test_scorers_score_beside_a_standby_with_the_hosts_known_labels(self, stack):
        (stack.folder / "team/known.jsonl").write_text(
            json.dumps({"id": "old", "text": "a fee", "label": "money"})
        )
        stack.set("EPICAL_SCORERS=2\nEPICAL_SERVE_OPTIONS=--known /task/known.jsonl")
        stack.up()
        stack.epical("feed", "-", stdin=events([50]))
        eventually(lambda: '"e50"' in stack.epical("export"))
        assert "Scoring partitions" in stack.docker("compose", "logs", "scorer")

    def test_up_upgrades_every_replica_and_keeps_the_libraries(self, stack, lead):
        def layers():
            return json.loads(stack.docker("image", "inspect", f"{PROJECT}-epical"))[0]["RootFS"]["Layers"]

        before = layers()
        change_source(stack.folder)
        stack.up()
        assert layers()[:-2] == before[:-2]
        replicas = stack.containers("epical", "standby", "scorer")
        assert len(replicas) == 4
        for container in replicas:
            assert "a new release" in stack.docker("exec", container, "python", "-c", "import epical.new")
        assert lead.call("session")["name"] == "lead"

    def test_a_plug_in_an_encoder_and_a_server_on_the_host_are_found(self, stack):
        stack.set(f"EPICAL_PACKAGES=.[images,msk,registry] {add_plug_in(stack.folder)}")
        stack.docker("compose", "build")
        port = free_port()  # Nothing listens there, so the doctor is to give the address to use.
        (stack.folder / "team/other.toml").write_text(f"""
            input.embeddings = "Xenova/all-MiniLM-L6-v2"
            {TASK}
            [[oracles]]
            kind = "folder"
            folder = "."
            [[oracles]]
            kind = "llm"
            model = "m"
            base_url = "http://127.0.0.1:{port}/v1"
        """)
        told = stack.docker(
            "compose", "run", "--rm", "-T", "epical", "doctor", "-t", "/task/other.toml", status=1
        )
        assert re.search("ok +task: the sentence encoder", told)
        assert re.search("ok +oracle folder", told)
        assert f"the host is http://host.docker.internal:{port}" in told

    def test_init_writes_in_a_users_own_folder(self, stack, tmp_path):
        (tmp_path / "events.jsonl").write_bytes(events(range(50)))
        options = "--rm", "--user", f"{os.getuid()}:{os.getgid()}", "-v", f"{tmp_path}:/data"
        stack.docker("run", *options, f"{PROJECT}-epical", "init", "events.jsonl")
        assert (tmp_path / "task.toml").exists()

    def test_plain_down_leaves_nothing(self, stack):
        stack.docker("compose", "down")
        assert (
            stack.docker("ps", "--all", "--quiet", "--filter", f"label=com.docker.compose.project={PROJECT}")
            == ""
        )


def test_grafana_shows_an_epiphany_and_the_doctor_is_content(tmp_path):
    with removed_afterwards(Stack(tmp_path)) as stack:
        stack.up()
        grafana = f"http://127.0.0.1:{stack.variables['EPICAL_GRAFANA_PORT']}/api"
        listed = httpx.get(f"{grafana}/search", params={"tag": "epical"}).json()
        assert {each["uid"] for each in listed} == {each["uid"] for each in DASHBOARDS.values()}
        home = httpx.get(f"{grafana}/dashboards/home", follow_redirects=True).json()
        if redirect := home.get("redirectUri"):  # to /d/UID/TITLE, where Grafana chooses the UID
            home = httpx.get(f"{grafana}/dashboards/uid/{redirect.split('/')[2]}").json()
        assert home["dashboard"]["title"] == DASHBOARDS["learning"]["title"]

        viewer = Viewer(f"{grafana}/datasources/uid/{SOURCE['uid']}/resources")
        eventually(lambda: time.sleep(2) or viewer.lines(ANNOTATIONS["Epiphanies"]), seconds=120)
        assert viewer.stat("operations", "Learner") == [1]

        variables = stack.variables | stack.broker
        epical("doctor", "--compose", "--task", DEPLOY / "tasks/demo.toml", environment=variables)
