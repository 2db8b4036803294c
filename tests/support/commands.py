"""Runs `epical` as a user does, in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import orjson

EPICAL = str(Path(sys.executable).with_name("epical"))


def epical(*arguments, stdin=b"", status=0, environment=None, program=EPICAL):
    done = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (environment or {}),
    )
    done.stderr = done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def write_program(path, prelude="", package="epical"):
    """An `epical` that runs `prelude` first, and prefers the packages in its own folder."""
    path.write_text(
        f"#!{sys.executable}\n{prelude}\nfrom {package}.cli.main import main\nraise SystemExit(main())"
    )
    path.chmod(0o755)
    return path


def records_of(output):
    return [orjson.loads(line) for line in output.splitlines()]


def eventually(check, seconds=90):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result
