"""What holds for every page: its links lead somewhere, and its examples are ones that Epical accepts."""

import re
import shlex
import tomllib
from importlib.util import find_spec

import pytest
import typer

from epical.cli.main import app
from epical.task.schema import Task
from tests.support.manual import PAGES, ROOT, blocks, name_of, prose

MIN_TASK = {"name": "example", "labels": ["money", "other"], "oracles": [{"kind": "human"}]}

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def links(page):
    targets = (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def calls(page):
    """The words after `epical` in each command, up to a pipe or a redirection."""
    lines = "\n".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    found = re.findall(r"(?:^|^\$ |/bin/)epical ([^|<>#&\n]*)", lines, re.MULTILINE)
    return [shlex.split(call) for call in found + re.findall(r"`epical ([a-z][^`]*)`", prose(page))]


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        reached += {target for target, _ in links(page)}.intersection(PAGES).difference(reached)
    assert set(PAGES) - set(reached) == set()


@each_page
def test_the_files_and_modules_that_it_names_exist(page):
    folders = "service|oracle_adapters|tests|deploy|benchmarks|scripts"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []
    modules = re.findall(r"python -m ([a-z_]+\.[a-z_.]+)", page.read_text())
    assert [module for module in modules if not find_spec(module)] == []


@each_page
def test_its_commands_and_options_exist(page):
    for words in calls(page):
        command = typer.main.get_command(app)
        while words and hasattr(command, "get_command"):
            command = command.get_command(None, name := words.pop(0))
            assert command, name
        options = {"--help", *(option for each in command.params for option in each.opts)}
        assert {word for word in words if word.startswith("--")} - options == set(), command.name


@each_page
def test_its_toml_fits_in_a_task(page):
    for block in blocks(page, "toml"):
        example = tomllib.loads(block)
        # The page on plug-ins shows a package, and a kind that only its own test installs.
        if page.name != "plug-ins.md":
            Task.model_validate(MIN_TASK | ({"labels": []} if "questions" in example else {}) | example)
