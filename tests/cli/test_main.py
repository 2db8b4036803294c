import re
import subprocess
import sys
from pathlib import Path

import typer

from epical.cli.main import COMMANDS, app
from tests.support.commands import epical


def test_help_lists_every_command():
    shown = epical("--help").stdout.decode()
    assert [name for name in COMMANDS if name not in shown] == []


def test_a_wrong_call_exits_with_2():
    assert "lable" in epical("lable", status=2).stderr
    assert "absent.toml" in epical("serve", "--task", "absent.toml", status=2).stderr


def test_label_loads_no_library_that_it_does_not_need():
    heavy = "{'kafka', 'fastapi', 'matplotlib', 'prometheus_client', 'docker', 'pyarrow', 'openpyxl'}"
    code = f"import sys, epical.cli.main, epical.cli.label; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_reference_names_every_flag_and_no_other():
    def flags(command):
        names = (name for each in command.params for name in each.opts + each.secondary_opts)
        own = {name for name in names if name.startswith("--")}
        return own.union(*map(flags, getattr(command, "commands", {}).values()))

    group = typer.main.get_command(app)
    real = flags(group).union(*(flags(group.get_command(None, name)) for name in COMMANDS))
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    assert set(re.findall(r"--[a-z][a-z-]+", page)) - {"--help"} == real
