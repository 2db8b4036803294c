"""`docker compose up` itself. Collected only where there is a Docker engine."""

import os
import shutil
import subprocess
import time

import httpx
import pytest

from tests.deploy.compose import DEPLOY, REPOSITORY
from tests.deploy.dashboards import ANNOTATIONS, DASHBOARDS, SOURCE, Viewer
from tests.deploy.rehearsal import HOST_PORTS
from tests.support.commands import epical, eventually
from tests.support.servers import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture
def variables(tmp_path):
    """A project and ports of its own, and no `.env`, so that a developer's stack is left alone."""
    chosen = {name: str(free_port()) for name in HOST_PORTS} | {"COMPOSE_PROJECT_NAME": "epical-smoke-test"}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EPICAL_")}
    for name in ("service", "oracle_adapters", "deploy"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    for name in ("docker-compose.yml", "pyproject.toml", "requirements-dev.txt", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, tmp_path)

    def compose(*arguments):
        subprocess.run(["docker", "compose", *arguments], cwd=tmp_path, env=environment | chosen, check=True)

    try:
        compose("up", "--build", "--wait")
        yield chosen
    finally:
        compose("logs", "--tail", "30")
        compose("down", "--volumes", "--rmi", "local")


def test_grafana_shows_an_epiphany_and_the_doctor_is_content(variables):
    grafana = f"http://127.0.0.1:{variables['EPICAL_GRAFANA_PORT']}/api"
    listed = httpx.get(f"{grafana}/search", params={"tag": "epical"}).json()
    assert {each["uid"] for each in listed} == {each["uid"] for each in DASHBOARDS.values()}
    home = httpx.get(f"{grafana}/dashboards/home", follow_redirects=True).json()
    if redirect := home.get("redirectUri"):  # to /d/UID/TITLE, where Grafana chooses the UID
        home = httpx.get(f"{grafana}/dashboards/uid/{redirect.split('/')[2]}").json()
    assert home["dashboard"]["title"] == DASHBOARDS["learning"]["title"]

    viewer = Viewer(f"{grafana}/datasources/uid/{SOURCE['uid']}/resources")
    eventually(lambda: time.sleep(2) or viewer.lines(ANNOTATIONS["Epiphanies"]), seconds=120)
    assert viewer.stat("operations", "Learner") == [1]

    broker = {"EPICAL_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{variables['EPICAL_KAFKA_PORT']}"}
    epical("doctor", "--compose", "--task", DEPLOY / "tasks/demo.toml", environment=variables | broker)
