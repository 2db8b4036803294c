"""The stack as Compose itself reads it, from a copy that has no developer's `.env` beside it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.servers import installed

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"
VERSION = "5.5.1"


def copy_stack(folder):
    shutil.copytree(DEPLOY, folder / "deploy")
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    return folder


def services(folder, *options, **variables):
    """Raises if Compose refuses the files, or so much as warns."""
    home = installed(f"docker-compose-{VERSION}", _install)
    done = subprocess.run(
        [home / "bin/docker-compose", *options, "config", "--format", "json"],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": folder, "DOCKER_HOST": f"unix://{folder}/none", **variables},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def overrides(*names):
    files = ["docker-compose.yml", *(f"deploy/compose/{name}.yml" for name in names)]
    return [word for file in files for word in ("-f", file)]


def _install(home):
    package = f"docker-compose={VERSION}"
    subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", package], check=True)
