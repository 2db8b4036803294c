"""The stack as Compose itself reads it, from a copy that has no developer's `.env` beside it."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from tests.support.manual import blocks
from tests.support.servers import installed

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"
OLDEST, NEWEST = "2.26.1", "5.5.1"


def copy_stack(folder):
    shutil.copytree(DEPLOY, folder / "deploy", dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    return folder


def copy_clone(folder):
    """All that the image is built from, too."""
    for name in ("service", "oracle_adapters"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".dockerignore", "pyproject.toml", "requirements-dev.txt", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, folder)
    return copy_stack(folder)


def add_plug_in(clone):
    """The manual's example. Return what pip is to be given for it."""
    page, folder = REPOSITORY / "docs/oracles/plug-ins.md", clone / "deploy/plugins/my-oracle"
    folder.mkdir()
    (folder / "folder_oracle.py").write_text(blocks(page, "python")[0])
    project = '[project]\nname = "folder-oracle"\nversion = "1"\ndependencies = ["epical>=0.3"]\n'
    (folder / "pyproject.toml").write_text(project + blocks(page, "toml")[0])
    return f"./{folder.relative_to(clone)}"


def change_source(clone):
    """As a new release would. `python -c "import epical.new"` then works."""
    (clone / "service/epical/new.py").write_text("print('a new release')\n")


def services(folder, *options, version=NEWEST, **variables):
    """Raises if Compose refuses the files, or so much as warns."""
    home = installed(f"docker-compose-{version}", partial(_install, version))
    done = subprocess.run(
        [home / "bin/docker-compose", *options, "config", "--format", "json"],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": folder, "DOCKER_HOST": f"unix://{folder}/none", **variables},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)["services"]


def overrides(*names):
    files = ["docker-compose.yml", *(f"deploy/compose/{name}.yml" for name in names)]
    return [word for file in files for word in ("-f", file)]


def _install(version, home):
    package = f"docker-compose={version}"
    subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", package], check=True)
