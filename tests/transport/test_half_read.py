"""State that release 0.1.0 wrote: `state` for half of readings.csv, and `state_with_ids` for with_ids.csv."""

import subprocess
from pathlib import Path

import pytest

from epical.cli.export import export
from epical.compact_json import pack
from epical.errors import UsageError
from epical.events.event import Message
from epical.events.files import read_messages
from epical.events.settings import InputSettings
from epical.features.reader import EventReader
from epical.state.migrations.format_1_cells import had_digest
from tests.support.files import Folder

FIXTURE = Path(__file__).with_name("half_read")
READINGS, WITH_IDS = ((FIXTURE / name).read_text() for name in ("readings.csv", "with_ids.csv"))


@pytest.fixture
def folder(tmp_path):
    subprocess.run(["tar", "-xf", FIXTURE / "states.tar.xz"], cwd=tmp_path, check=True)
    return Folder(tmp_path, (FIXTURE / "task.toml").read_text())


@pytest.mark.parametrize("new_input", [False, True])
def test_it_resumes_whole(folder, new_input):
    before = folder.export()
    records = folder.label(READINGS, new_input=new_input)
    after = folder.export()
    assert list(after) == [str(number) for number in range(2, 61)]
    assert {each: after[each] for each in before} == before
    assert after["31"]["event"]["order"] == "1790123456789012375"
    assert [rejection["origin"] for rejection in folder.rejections()] == ["1"]
    assert folder.label(READINGS) == records


def test_another_file_is_still_told_from_it(folder):
    with pytest.raises(UsageError, match="30 rows"):
        folder.label(READINGS.replace("$", "$1"))


def test_the_first_task_that_uses_it_adopts_it(folder):
    folder.label(READINGS)
    folder.task.write_text(folder.task.read_text().replace("readings", "another"))
    with pytest.raises(UsageError, match="'readings'"):
        folder.export()


def test_a_row_is_recognised_by_its_old_digest_and_an_edit_is_not(folder):
    folder.state, settings = folder.path / "state_with_ids", InputSettings(decimal=",")
    reader = EventReader(settings, ["truth"])
    old = reader.read([Message(pack(record["event"]), "") for record in folder.export().values()]).events
    new = reader.read(list(read_messages(FIXTURE / "with_ids.csv", settings, ["truth"]))).events
    same = [[had_digest(event, each.digest, settings, ["truth"]) for each in old] for event in new]
    assert same == [[row == column for column in range(30)] for row in range(30)]


def test_the_same_rows_in_another_file_are_no_edits(folder):
    folder.state = folder.path / "state_with_ids"
    folder.task.write_text(folder.task.read_text() + '\n[input]\ndecimal = ","\n')
    before = folder.export()
    header, *rows = WITH_IDS.splitlines(keepends=True)
    folder.label("".join([header, *reversed(rows)]), new_input=True)
    assert folder.export() == before


def test_its_rows_without_ids_are_recognised_in_another_order(folder):
    folder.task.write_text(folder.task.read_text() + '\n[input]\ndecimal = ","\n')
    before = folder.export()
    header, _rejected, *rows = READINGS.splitlines(keepends=True)
    folder.label("".join([header, *rows[28::-1]]), new_input=True)
    assert folder.export() == before


def test_its_rows_keep_their_labels_beside_an_unrelated_file_with_ids(folder):
    header, *rows = READINGS.splitlines(keepends=True)
    (folder.path / "old.csv").write_text("".join([header, *rows[:30]]))

    def exported():
        export(folder.task, state=folder.state, file=folder.path / "old.csv", output=folder.path / "out.csv")
        return (folder.path / "out.csv").read_text()

    before = exported()
    numbered = [f"{number},{row}" for number, row in enumerate(rows[30:], 1)]
    folder.label("".join([f"id,{header}", *numbered]), new_input=True)
    assert exported() == before
