"""Runs the examples of docs/oracles/plug-ins.md, today's and the first release's, as an installed package."""

import os
import re
import subprocess
import sys
import tomllib
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from oracle_adapters.conformance import CHECKS
from oracle_adapters.registry import settings_class
from tests.support.commands import epical, records_of

Example = namedtuple("Example", "adapter pyproject table test")
PAGES = [
    Path(__file__).with_name("released_plug_in.txt"),
    Path(__file__).parents[2] / "docs/oracles/plug-ins.md",
]
# While the manual's example is the released one, it runs once.
EXAMPLES = dict.fromkeys(
    Example(*re.findall(r"```\w+\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES
)


def install(folder, package, groups):
    metadata = folder / f"{package}-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    lines = (f"[{group}]\n{kind} = {target}\n" for group in groups for kind, target in groups[group].items())
    (metadata / "entry_points.txt").write_text("".join(lines))


@pytest.fixture(params=EXAMPLES)
def example(request):
    return request.param


@pytest.fixture
def installed(example, tmp_path):
    (tmp_path / "folder_oracle.py").write_text(example.adapter)
    install(tmp_path, "folder_oracle", tomllib.loads(example.pyproject)["project"]["entry-points"])
    return {"PYTHONPATH": str(tmp_path)}


def test_the_example_is_short_and_conforms(example, installed, tmp_path):
    (tmp_path / "test_folder_oracle.py").write_text(example.test)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=os.environ | installed, capture_output=True
    )
    assert f"{len(CHECKS)} passed" in run.stdout.decode()
    assert len(example.adapter.splitlines()) < 40


def answering_money(tables, installed, tmp_path, **options):
    (tmp_path / "task.toml").write_text(f'name = "money"\nlabels = ["money", "other"]\n{tables}')
    (exchange := tmp_path / "exchange").mkdir()
    arguments = ("label", "-", "--task", tmp_path / "task.toml", "--state", tmp_path / "state")
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(epical, *arguments, stdin=b'{"text": "a fee"}', environment=installed, **options)
        while not wait([run], timeout=0.2).done:
            for query in exchange.glob("*.json"):
                (exchange / "draft").write_text("money")
                (exchange / "draft").rename(query.with_suffix(".answer"))
    return run.result()


def test_the_example_labels_a_file(example, installed, tmp_path):
    run = answering_money(example.table, installed, tmp_path)
    assert records_of(run.stdout)[-1].items() >= {"label": "money", "oracle": "folder"}.items()


def test_a_single_label_for_a_task_of_tags_stops_the_run_with_the_reason(example, installed, tmp_path):
    run = answering_money(f"multiple = true\n{example.table}", installed, tmp_path, status=1)
    assert "answered with the single label 'money', and this task needs a list of tags" in str(run.stderr)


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
