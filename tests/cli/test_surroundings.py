"""Read-only folders, closed streams, network disks and `kill -9`."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from epical.runtime.stored import open_stored
from epical.task.file import load_task
from epical.transport import scratch
from tests.support.commands import EPICAL, epical, eventually, records_of, write_program
from tests.support.files import TASK, Folder, requests, table

ROWS = table(requests(range(20)))
# Root ignores a file's permissions unless it gives up these rights.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
CRASH = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(sys.argv[2])
os._exit(0)
"""
LEFT_BEHIND = {
    "nothing": "",
    "an unfinished commit": "PRAGMA cache_size = 1; BEGIN; UPDATE state SET value = zeroblob(50000)",
    "a write-ahead log": """PRAGMA journal_mode = WAL; UPDATE progress SET committed = -committed;
        PRAGMA wal_checkpoint; UPDATE progress SET committed = -committed""",
}
DIE_WHILE_WRITING = """
import signal
from epical.transport.output import file
def one_label(labels):
    yield next(iter(labels))
    signal.raise_signal(signal.SIGKILL)
file.Added = lambda form, labels, Added=file.Added: Added(form, one_label(labels))
"""


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    folder.label(ROWS)
    return folder


@pytest.mark.parametrize("left", LEFT_BEHIND)
def test_a_read_only_folder_can_be_read(folder, left):
    expected = folder.export()
    subprocess.run(
        [sys.executable, "-c", CRASH, folder.state / "state.sqlite", LEFT_BEHIND[left]], check=True
    )
    (folder.state / "state.sqlite-shm").unlink(missing_ok=True)
    for path in (*folder.state.iterdir(), folder.state):
        path.chmod(0o555)
    assert subprocess.run([*AS_A_USER, "touch", folder.state / "new"], capture_output=True).returncode
    command = [*AS_A_USER, EPICAL, "export", "--task", folder.task, "--state", folder.state]
    done = subprocess.run(command, capture_output=True)
    assert records_of(done.stdout) == list(expected.values()), done.stderr


def test_no_database_of_a_folder_keeps_a_write_ahead_log(tmp_path):
    folder = Folder(tmp_path, TASK + "[web]\nport = 0\n")

    def set_modes(mode=""):
        for name in ("state.sqlite", "history.sqlite"):
            with closing(sqlite3.connect(folder.state / name)) as database:
                yield from database.execute(f"PRAGMA journal_mode {mode}").fetchone()

    for _ in ("a new folder", "an older one"):
        folder.label(ROWS)
        assert list(set_modes()) == ["delete", "delete"]
        assert list(set_modes("= WAL")) == ["wal", "wal"]


def test_a_reader_holds_no_lock_while_it_works(folder):
    with open_stored(load_task(folder.task), folder.state) as stored:
        labels = stored.labels()
        next(labels)
        with closing(sqlite3.connect(folder.state / "state.sqlite", timeout=0)) as database:
            database.execute("BEGIN EXCLUSIVE")
            assert len(list(labels)) == 19


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("export --state state >&-", 1, "epical: standard output is closed\n"),
        ("label events.csv >&-", 1, "epical: standard output is closed, so the labels would be lost\n"),
        ("label events.csv --output out.csv >&- 2>&- <&- && test -s out.csv", 0, ""),
    ],
)
def test_closed_streams(folder, command, status, said):
    line = f"{EPICAL} {command}".replace(" >", " --task task.toml >", 1)
    done = subprocess.run(line, shell=True, cwd=folder.path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, said)


def test_labelling_goes_on_when_nobody_reads_its_messages(folder):
    reading, writing = os.pipe()
    os.close(reading)
    command = [EPICAL, "label", folder.path / "events.csv", "--task", folder.task]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert (done.returncode, len(records_of(done.stdout))) == (0, 20)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_kill_during_output_leaves_nothing(folder, name):
    (outputs := folder.path / "outputs").mkdir()
    (temporary := folder.path / "temporary").mkdir()
    (outputs / name).write_text("as it was")
    epical(
        *("label", folder.path / "events.csv", "--task", folder.task, "--output", outputs / name),
        program=write_program(folder.path / "dying", DIE_WHILE_WRITING),
        environment={"TMPDIR": str(temporary)},
        status=-signal.SIGKILL,
    )
    eventually(lambda: [*outputs.iterdir(), *temporary.iterdir()] == [outputs / name], 20)
    assert (outputs / name).read_text() == "as it was"


def test_output_is_written_where_files_must_have_names(folder, monkeypatch):
    folder.label(ROWS, output=folder.path / "first.csv")
    (outputs := folder.path / "outputs").mkdir()
    shutil.copy(folder.task, outputs / "out.csv")
    monkeypatch.setattr(scratch, "_nameless_file", lambda _: None)
    folder.label(ROWS, output=outputs / "out.csv")
    assert [each.read_bytes() for each in outputs.iterdir()] == [(folder.path / "first.csv").read_bytes()]
