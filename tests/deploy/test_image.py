"""Builds the Dockerfile with buildah, on a base made by debootstrap: no engine and no registry."""

import json
import os
import shutil
import subprocess

import pytest

from tests.deploy.compose import REPOSITORY
from tests.support.servers import installed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(1200),
    pytest.mark.skipif(
        not (shutil.which("buildah") and shutil.which("debootstrap") and os.geteuid() == 0),
        reason="needs buildah, debootstrap and root",
    ),
]

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def bootstrap(folder):
    """What python:3.11-slim-bookworm offers. Like this machine's pip, its own trusts the system's CAs."""
    packages = "--include=python3-venv"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", folder], check=True)
    for unneeded in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"):
        shutil.rmtree(folder / unneeded)
    (folder / "etc/pip.conf").write_text(f"[global]\ncert = {CERTIFICATES}\n")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    store = tmp_path_factory.mktemp("buildah")

    def call(*arguments):
        options = ["--storage-driver", "vfs", "--root", store / "root", "--runroot", store / "run"]
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run(["buildah", *options, *arguments], env=environment, capture_output=True)
        assert done.returncode == 0, (done.stdout[-3000:], done.stderr[-3000:])
        return done.stdout.decode().strip()

    yield call
    shutil.rmtree(store)


@pytest.fixture(scope="module")
def container(buildah):
    base = buildah("from", "scratch")
    buildah("add", base, installed("bookworm-python", bootstrap), "/")
    buildah("commit", "--rm", base, "localhost/base")
    buildah(
        *("build", "--pull-never", "--build-arg", "BASE=localhost/base", "--tag", "localhost/epical"),
        *(
            "--volume",
            f"{CERTIFICATES}:{CERTIFICATES}:ro",
            "--file",
            REPOSITORY / "deploy/Dockerfile",
            REPOSITORY,
        ),
    )
    return buildah("from", "--pull-never", "localhost/epical")


def test_the_demo_runs_inside_and_not_as_root(buildah, container):
    config = json.loads(buildah("inspect", container))["OCIv1"]["config"]
    demo = ["demo", "--events", "4000", "--port", "0"]
    told = buildah("run", container, "--", *config["Entrypoint"], *demo)
    assert "It starts to label" in told
    assert "4,000" in told
    assert buildah("run", container, "--", "id", "-un") == "epical"


def test_it_holds_no_installer_and_its_user_may_write_only_data(buildah, container):
    def run(*command):
        return buildah("run", container, "--", *command)

    print("Epical and its libraries take", run("du", "-sh", "/opt/epical"))
    assert "pip" not in run("ls", "/opt/epical/bin")
    assert "source" not in run("ls", "/").split()
    assert run("find", "/opt/epical", "/data", "-type", "d", "-writable") == "/data"
