import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from rich.console import Console

from epical.demo.story import Story
from epical.demo.stream import PacedRows, demo_task, ticket_messages
from epical.demo.view import picture
from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.transport.file_transport import FileTransport

ROOT = Path(__file__).parents[2]


def test_queries_fall_and_b_t_rises_until_the_epiphany_and_a_proof_comes_early():
    task, story = demo_task(), Story()
    reader = build_reader(task.input, task.hidden_fields)
    rows = PacedRows(islice(ticket_messages(0), 14_000), None)
    Runtime(task, reader, FileTransport(rows, reader, in_order=True)).run(story.follow)

    asked, b_t = story.curves(24)
    assert asked[-1] < asked[0] / 3
    assert b_t[0] == 0 < b_t[-1] < 0.7 * max(b_t)
    assert len(story.moments) == 6
    assert max(story.moments.values()) < 6000
    assert story.status.error.verdict == "confirmed"

    console = Console(width=80)
    with console.capture() as screen:
        console.print(picture(story, 80))
    assert "generated" in screen.get()
    assert len(screen.get().splitlines()) < 24


@pytest.mark.long
def test_it_runs_outside_the_checkout_from_a_wheel_and_from_git(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "venv", "fresh")
    pip, epical = tmp_path / "fresh/bin/pip", tmp_path / "fresh/bin/epical"
    run(pip, "wheel", "--no-deps", ROOT)
    for source in (next(tmp_path.glob("epical-*.whl")), f"git+{ROOT.as_uri()}"):
        run(pip, "install", "--no-compile", source)
        shown = run(epical, "demo", "--events", "2000")
        assert "generated" in shown
        assert "2,000 events" in shown
        assert "serve" in run(epical, "--help")
        run(pip, "uninstall", "--yes", "epical")
