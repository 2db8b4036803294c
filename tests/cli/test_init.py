import json
from itertools import islice

import pytest

from epical.cli.init import init
from epical.demo.tickets import LABELS, TEXT_FIELDS, tickets
from epical.errors import UsageError
from epical.task.file import load_task
from tests.support.data import data_file


@pytest.fixture
def task_for(tmp_path):
    def write_and_load(content, labels=None, name="events"):
        if isinstance(content, list):
            content = "".join(json.dumps(event) + "\n" for event in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        init(str(tmp_path / name), labels, tmp_path / "task.toml")
        return load_task(tmp_path / "task.toml", {})

    return write_and_load


def kinds(task):
    return [oracle.kind for oracle in task.oracles]


def test_labelled_history_gets_a_simulated_oracle(task_for):
    task = task_for(list(islice(tickets(), 100)), name="Support tickets (1).jsonl")
    assert (task.name, task.labels) == ("support-tickets-1", sorted(LABELS))
    assert (task.input.id, task.input.text, task.input.ignore) == ("id", TEXT_FIELDS, [])
    assert (kinds(task), task.hidden_fields) == (["simulated"], ["truth"])


def test_a_packed_file_gives_the_name_of_what_is_in_it(task_for):
    assert task_for([{"text": "freeze my card"}], name="tickets.jsonl.gz").name == "tickets"


@pytest.mark.parametrize(
    "arguments", [{}, {"file": "a.csv", "topic": "a"}, {"file": "a.csv", "bootstrap_servers": "a:1"}]
)
def test_it_takes_either_a_file_or_a_topic(arguments):
    with pytest.raises(UsageError, match="either FILE, or --topic"):
        init(**arguments)


def test_unlabelled_events_go_to_people(task_for):
    events = [
        {
            "ticketId": number,
            "user_id": 5000 + number,
            "at": "2025-01-02 10:00:00 UTC",
            "sent": 1_700_000_000_000 + number,
            "trace": f"9f-{number}-ab-cd",
            "price": number + 0.5,
            "urgent": "yes" if number % 2 else "no",
            "thread": [{"note": "请问怎么退款"}],
        }
        for number in range(30)
    ]
    task = task_for(events, labels="yes, no")
    assert (task.labels, kinds(task)) == (["yes", "no"], ["human"])
    assert (task.input.id, task.input.text) == ("ticketId", ["thread.note"])
    assert task.input.ignore == ["user_id", "at", "sent", "trace"]


def test_without_labels_it_says_to_put_them_in(task_for, capsys):
    assert task_for('{"a": 1}\nbroken\n').labels == ["yes", "no"]
    said = capsys.readouterr().err
    assert "Put in your own" in said
    assert "the first is row 2: not JSON" in said


def test_labels_point_to_their_column_and_people_fill_its_gaps(task_for):
    task = task_for("n,team\n1,red\n2,blue\n3,\n", labels="red,blue")
    assert (kinds(task), task.hidden_fields) == (["simulated", "human"], ["team"])


def test_csv_labels_keep_their_spelling(task_for):
    assert task_for("n;Label\n1;TRUE\n2;2.0\n").labels == ["2.0", "TRUE"]


@pytest.mark.parametrize("labels", [None, "money,other"])
def test_spellings_of_one_label_are_not_several(task_for, labels):
    task = task_for([{"label": each} for each in ("Other ", "other", "other", ["money"])], labels)
    assert (task.labels, kinds(task)) == (["money", "other"], ["simulated"])


def test_an_id_that_names_customers_is_not_the_events(task_for):
    task = task_for([{"id": n % 3, "amount": n} for n in range(30)])
    assert (task.input.id, task.input.ignore) == ("", ["id"])


def test_decimal_commas_in_any_row_set_the_decimal_mark(task_for):
    assert task_for("n;weight\n1;1.234\n2;0,5\n").input.decimal == ","


def test_odd_names_stay_text(task_for, capsys):
    odd = 'a"\\\n[[oracles]]\x7f\x1b[2J{name}😀'
    task = task_for([{odd: "three whole words", "label": label} for label in (odd, "b")], name="é")
    assert (task.name, task.input.text, task.labels) == ("events", [odd], [odd, "b"])
    assert "\x1b" not in capsys.readouterr().err


def test_an_encoding_from_the_environment_is_kept(task_for, monkeypatch):
    monkeypatch.setenv("EPICAL_INPUT__ENCODING", "cp1252")
    task = task_for("n,label\n1,thé\n2,café\n".encode("cp1252"))
    assert (task.input.encoding, task.labels) == ("cp1252", ["café", "thé"])


def test_it_never_overwrites(task_for, tmp_path):
    (tmp_path / "task.toml").write_text("mine")
    with pytest.raises(UsageError, match="exists already"):
        task_for([{"a": 1}])
    assert (tmp_path / "task.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "labels", "cause"),
    [
        ("", None, "found no events"),
        ("{broken\n", None, "row 1: not JSON"),
        ("{}\n", "a,a", "--labels takes"),
    ],
)
def test_a_mistake_writes_nothing(task_for, tmp_path, content, labels, cause):
    with pytest.raises(UsageError, match=cause):
        task_for(content, labels)
    assert not (tmp_path / "task.toml").exists()


@pytest.mark.data
def test_a_public_csv_file(task_for):
    task = task_for(data_file("elec2.csv").read_bytes())
    assert (task.labels, task.hidden_fields, task.input.text, task.input.ignore) == (
        ["0", "1"],
        ["class"],
        [],
        [],
    )
