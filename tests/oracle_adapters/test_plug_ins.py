"""Runs the examples of docs/oracles/plug-ins.md as an installed package."""

import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from oracle_adapters.conformance import CHECKS
from oracle_adapters.registry import settings_class
from tests.support.commands import epical, records_of

PAGE = (Path(__file__).parents[2] / "docs/oracles/plug-ins.md").read_text()
ADAPTER, ITS_TEST = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PYPROJECT, TABLE = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


def install(folder, package, groups):
    metadata = folder / f"{package}-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    lines = (f"[{group}]\n{kind} = {target}\n" for group in groups for kind, target in groups[group].items())
    (metadata / "entry_points.txt").write_text("".join(lines))


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "folder_oracle.py").write_text(ADAPTER)
    install(tmp_path, "folder_oracle", tomllib.loads(PYPROJECT)["project"]["entry-points"])
    return {"PYTHONPATH": str(tmp_path)}


def test_the_example_is_short_and_conforms(installed, tmp_path):
    (tmp_path / "test_folder_oracle.py").write_text(ITS_TEST)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=os.environ | installed, capture_output=True
    )
    assert f"{len(CHECKS)} passed" in run.stdout.decode()
    assert len(ADAPTER.splitlines()) < 40


def test_the_example_labels_a_file(installed, tmp_path):
    (tmp_path / "task.toml").write_text(f'name = "money"\nlabels = ["money", "other"]\n{TABLE}')
    (exchange := tmp_path / "exchange").mkdir()
    arguments = ("label", "-", "--task", tmp_path / "task.toml", "--state", tmp_path / "state")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(epical, *arguments, stdin=b'{"text": "a fee"}', environment=installed)
        while not wait([run], timeout=0.2).done:
            for query in exchange.glob("*.json"):
                (exchange / "draft").write_text("money")
                (exchange / "draft").rename(query.with_suffix(".answer"))
    assert records_of(run.result().stdout)[-1].items() >= {"label": "money", "oracle": "folder"}.items()


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        (["no_such_module:Settings"], "cannot be loaded: ModuleNotFoundError"),
        (["json:loads"], "must name a subclass"),
        (["oracle_adapters:OracleSettings"], "that has `build`"),
        (["one:Settings", "two:Settings"], "several plug-ins claim"),
        ([], "unknown kind 'mine'; choose from crowd, human"),
    ],
)
def test_a_broken_plug_in_is_named(tmp_path, monkeypatch, targets, cause):
    for number, target in enumerate(targets):
        install(tmp_path, f"package{number}", {"epical.oracles": {"mine": target}})
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=cause):
        settings_class("mine")
