"""How long two people wait on the labelling page when the stack's active replica is killed or frozen."""

import shutil
import signal
import statistics
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from playwright.sync_api import sync_playwright

from tests.deploy.compose import copy_stack
from tests.deploy.rehearsal import Rehearsal
from tests.deploy.team import (
    IN_STACK,
    TASK,
    Labeller,
    answers,
    events,
    finish,
    in_stack,
    label_through_takeover,
    saved_answers,
)
from tests.web.conftest import QUIET


def main(kills: int = 6, freezes: int = 2) -> None:
    subprocess.run(["caddy", "version"], check=True)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        stack = Rehearsal(copy_stack(Path(folder)), without=["prometheus"])
        (stack.folder / "task.toml").write_text(TASK)
        (stack.folder / ".env").write_text("EPICAL_TASK=./task.toml\nEPICAL_STANDBY=1\n")
        try:
            stack.up()
            in_stack(stack, "feed", "-", *IN_STACK, stdin=events(range(2000)))
            browser, people = (
                playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET),
                {},
            )
            for name in ("first", "second"):
                people[name] = Labeller(page := browser.new_page())
                page.goto(in_stack(stack, "labellers", "add", name, *IN_STACK).strip())
            both = list(people.values())
            for how, times in ((signal.SIGKILL, kills), (signal.SIGSTOP, freezes)):
                if waits := [label_through_takeover(stack, both, how) for _ in range(times)]:
                    median = statistics.median(waits)
                    print(f"{how.name} x {times}: median {median:.1f} s, longest {max(waits):.1f} s")
            finish(both)
            saved, exported = saved_answers(people), answers(stack)
            print(f"{saved.total()} answers saved; loads of each page: {[each.navigations for each in both]}")
            assert exported == saved == Counter(set(saved))
        finally:
            stack.close()


if __name__ == "__main__":
    typer.run(main)
