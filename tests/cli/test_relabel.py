"""`epical relabel` on a state folder, and the passes of `epical label`."""

import gzip
import time
from contextlib import redirect_stdout
from datetime import UTC, datetime

import orjson
import pytest

from epical.cli.relabel import relabel
from epical.errors import UsageError
from tests.support.commands import records_of
from tests.support.core import TOPICS, requests
from tests.support.files import Folder, table

TASK = """\
name = "files"
labels = ["money", "other"]
input = { text = ["text"], ignore = ["group"] }
learner = { model = "linear", target_error = 0.05, audit_rate = 0.05 }
limits.remembered_ids = 1000
oracles = [{ kind = "simulated" }]
"""
RENAMED = TASK.replace('["money"', '["finance"') + 'renamed_labels.money = "finance"\n'


def relabelled(folder, **options):
    with (folder.path / "revisions").open("w") as output, redirect_stdout(output):
        relabel(folder.task, state=folder.state, **options)
    return records_of((folder.path / "revisions").read_bytes())


def lines(events):
    return b"".join(orjson.dumps(event) + b"\n" for event in events)


def without_ids(events):
    return table([{key: value for key, value in event.items() if key != "id"} for event in events])


def test_a_moved_file_is_counted_and_then_mended_when_it_is_named(tmp_path, capsys):
    folder = Folder(tmp_path, TASK)
    folder.label(gzip.compress(without_ids(requests(1500)).encode()), name="a.csv.gz", in_order=True)
    before = folder.export()
    assert relabelled(folder) == []
    moved = (tmp_path / "a.csv.gz").rename(tmp_path / "b.csv.gz")
    folder.task.write_text(RENAMED)
    imputed = {key for key, each in before.items() if each["source"] == "imputed"}
    old = {key for key in imputed if before[key]["label"] == "money"}

    planned = relabelled(folder, file=moved, dry_run=True)
    assert {each["id"] for each in planned if each["new_label"] == "finance"} >= old
    assert "Other passes are due, and may change more: names." in capsys.readouterr().err
    assert {each["source"] for each in relabelled(folder)} == {"queried"}
    assert f"{len(imputed):,} labels could not be revisited" in capsys.readouterr().err

    revisions = relabelled(folder, file=moved)
    assert {(each["id"], each["label"], each["revision"]) for each in revisions} == {
        (key, "finance", before[key]["revision"] + 1) for key in old
    }
    assert relabelled(folder, file=moved) == []


def test_an_input_that_is_gone_may_have_edited_an_id_so_old_content_does_not_win(tmp_path):
    folder, events = Folder(tmp_path, TASK), requests(1000)
    first = folder.label(lines(events), name="a.jsonl", in_order=True)
    edited = next(each["id"] for each in first if (each["source"], each["label"]) == ("imputed", "other"))
    edit = {"id": edited, "text": "cards0 cards1 cards2", "truth": "money"}
    folder.label(lines([edit, *requests(1200, 1, first=1000)]), name="b.jsonl", in_order=True, new_input=True)
    (tmp_path / "b.jsonl").unlink()
    assert relabelled(folder) == []
    assert folder.export()[edited]["label"] == "money"


def test_since_a_time_leaves_earlier_labels_alone(tmp_path, capsys):
    folder, events = Folder(tmp_path, TASK), requests(1200)
    folder.label(lines(events[:900]), name="a.jsonl", in_order=True)
    between = datetime.fromtimestamp(time.time(), UTC).isoformat()
    folder.label(lines(events), name="a.jsonl", in_order=True)
    later = sum(each["source"] == "imputed" for key, each in folder.export().items() if int(key[1:]) >= 900)
    relabelled(folder, since=between, dry_run=True)
    assert f"Of {later} earlier events" in capsys.readouterr().err


def test_a_drift_is_mended_without_a_state_folder(tmp_path):
    events = requests(2500) + requests(2000, 1, TOPICS | {"cars": "money"}, first=2500)
    records = Folder(tmp_path, TASK).label(lines(events), name="a.jsonl", in_order=True, state=None)
    truth = {event["id"]: event["truth"] for event in events[2500:]}

    def wrong(records):
        labels = {each["id"]: each["label"] for each in records}
        return sum(labels[key] != label for key, label in truth.items())

    assert wrong(records) < wrong(records[::-1]) / 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"since": "yesterday"}, "a time such as"),
        ({"since": "2999-01-01"}, "in the future"),
        ({"redefined": ["spam"]}, "not one of the labels"),
        ({"redefined": ["money"], "dry_run": True}, "no --dry-run"),
        ({"file": "task.toml"}, "task.toml"),
        ({"file": "other.csv"}, "does not begin with"),
    ],
)
def test_a_wrong_call_is_refused(tmp_path, options, words):
    folder = Folder(tmp_path, TASK)
    folder.label(table(requests(5)))
    (tmp_path / "other.csv").write_text(table(requests(5, 1)))
    with pytest.raises(UsageError, match=words):
        relabelled(
            folder, **{key: tmp_path / each if key == "file" else each for key, each in options.items()}
        )
