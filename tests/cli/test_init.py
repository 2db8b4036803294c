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
    def write_and_load(content, labels=None, name="events", **options):
        if isinstance(content, list):
            content = "".join(json.dumps(event) + "\n" for event in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        init(str(tmp_path / name), labels, tmp_path / "task.toml", **options)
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
    assert (task.input.show_only, task.input.ignore) == (["user_id", "at", "sent", "trace"], [])


def test_without_labels_it_says_to_put_them_in(task_for, capsys):
    assert task_for('{"a": 1}\nbroken\n').labels == ["yes", "no"]
    said = capsys.readouterr().err
    assert "Put in your own" in said
    assert "the first is row 2: not JSON" in said


def test_labels_point_to_their_column_and_people_fill_its_gaps(task_for):
    task = task_for("n,team\n1,red\n2,blue\n3,\n", labels="red,blue")
    assert (kinds(task), task.reference_oracle.known_field) == (["human"], "team")


def test_dates_links_and_images_are_shown_and_what_gives_the_label_away_is_not(task_for):
    events = [
        {
            "Timestamp": f"2025/03/0{n} 9:0{n}:07 PM GMT+1",
            "Due": f"{n} Mar 2025" if n > 1 else "not yet known",
            "DOI": f"10.1000/x{n}",
            "photo": f"my holiday photo {n}.JPG",
            "referrer": "https://shop.example/cart",
            "Message": "hello",
            "label": (label := "cat" if n % 2 else "dog"),
            "label_id": n % 2,
            "file": f"{label}s/{n}.png",
            "epical_confidence": 0.5,
        }
        for n in range(1, 9)
    ]
    found = task_for(events).input
    assert (found.text, found.show_only) == (["Message"], ["Timestamp", "Due", "DOI", "photo"])
    assert sorted(found.ignore) == ["epical_confidence", "file", "label_id"]


@pytest.mark.parametrize(
    ("labels", "cell"),
    [
        ('"cards, loans",other', ""),
        ("'cards, loans' , other", ""),
        ("“cards, loans”, other", ""),
        ("cards, loans,other", '"cards, loans"'),  # what a shell leaves of the first
        (None, '"cards, loans"'),
        (None, """"['cards, loans']\""""),
    ],
)
def test_a_label_may_hold_a_comma(task_for, labels, cell):
    task = task_for(f"text,label\nhi,{cell}\nho,other\n", labels)
    assert task.labels == ["cards, loans", "other"]


def test_a_field_that_restates_the_label_is_ignored(task_for):
    events = [
        {"label": n % 2, "team": ["billing and refunds", "the rest"][n % 2], "plan": n % 3} for n in range(30)
    ]
    found = task_for(events).input
    assert (found.ignore, found.text) == (["team"], [])


def test_short_names_that_never_repeat_are_text_if_their_words_do(task_for):
    names = [f"{a} {b}" for a in ("red", "blue", "big", "old") for b in ("hat", "cup", "pan", "bag", "mug")]
    found = task_for([{"product": name, "code": f"SKU {n}"} for n, name in enumerate(names)]).input
    assert (found.text, found.show_only) == (["product"], ["code"])


def test_labels_sorted_past_the_sample_are_all_found(task_for):
    task = task_for("n,label\n" + "1,money\n" * 2100 + "2,other\n")
    assert (task.labels, kinds(task)) == (["money", "other"], ["simulated"])


def test_a_mark_for_no_label_is_no_label(task_for):
    assert task_for("n,label\n1,a\n2,b\n3,NA\n4,none\n").labels == ["a", "b", "none"]


@pytest.mark.parametrize("answer", ["accept", "reject"])
def test_prodigys_verdict_is_no_feature_and_a_rejected_label_is_no_truth(task_for, answer):
    rows = [
        {"text": text, "label": text, "answer": answer, "_input_hash": n} for n, text in enumerate("ab", 1)
    ]
    task = task_for(rows)
    assert {*task.input.ignore, *task.hidden_fields} == {"label", "answer", "_input_hash"}
    assert kinds(task) == ["simulated" if answer == "accept" else "human"]


def test_csv_labels_keep_their_spelling(task_for):
    assert task_for("n;Label\n1;TRUE\n2;2.0\n").labels == ["2.0", "TRUE"]


@pytest.mark.parametrize("labels", [None, "money,other"])
def test_spellings_of_one_label_are_not_several(task_for, labels):
    task = task_for([{"label": each} for each in ("Other ", "other", "other", ["money"])], labels)
    assert (task.labels, kinds(task)) == (["money", "other"], ["simulated"])


def test_an_id_that_names_customers_is_not_the_events(task_for):
    task = task_for([{"id": n % 3, "amount": n} for n in range(30)])
    assert (task.input.id, task.input.show_only) == ("", ["id"])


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
        ("{}\n", "cards, loans,other", "a label may hold one"),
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


def test_it_says_what_a_small_file_can_save(task_for, capsys):
    task_for([{"text": f"refund number {row} please"} for row in range(1000)], "money,other")
    assert "1,000 rows take at least about" in capsys.readouterr().err


def tagged(name, *cells):
    return [{"text": f"my card fails, time {n}", name: cell} for n, cell in enumerate(cells * 3)]


@pytest.mark.parametrize(
    ("events", "labels", "oracle"),
    [
        (tagged("truth", ["cards", "fees"], ["fees"], []), None, "simulated"),
        (tagged("tags", "fees; Cards", "cards", "cards; fees"), None, "simulated"),
        (tagged("label", "['cards', 'fees']", "['fees']", ""), None, "human"),
        (tagged("topics", "cards|fees", "fees"), "cards,fees", "simulated"),
    ],
)
def test_a_column_of_tags_is_recognised_and_hidden(task_for, events, labels, oracle):
    task = task_for(events, labels)
    assert (task.multiple, task.labels, kinds(task)) == (True, ["cards", "fees"], [oracle])
    assert (task.hidden_fields, task.input.text, task.input.ignore) == ([[*events[0]][1]], ["text"], [])


@pytest.mark.parametrize(
    "cells", [("cards; lost", "fees"), ("cards, lost", "cards, new"), ([0, 1, 0], [1, 0, 0])]
)
def test_a_label_with_a_separator_in_it_and_a_vector_are_no_tags(task_for, cells):
    assert not task_for(tagged("label", *cells)).multiple


def test_multiple_says_that_commas_separate_tags(task_for):
    task = task_for(tagged("label", "cards, lost", "cards, new"), multiple=True)
    assert (task.multiple, task.labels) == (True, ["cards", "lost", "new"])


def test_several_label_fields_or_an_object_are_questions(task_for, tmp_path):
    answers = [{"Main topic": "cards; fees", "urgent": "yes"}, {"Main topic": "fees", "urgent": "no"}]
    events = [{"text": "my card has failed", **each} for each in answers]
    task = task_for(events, label_fields=["Main topic", "urgent"])
    assert task.labels == ["main_topic/cards", "main_topic/fees", "urgent/no", "urgent/yes"]
    assert [each.multiple for each in task.questions] == [True, False]
    assert task.oracles[0].truth == {"main_topic": "Main topic", "urgent": "urgent"}
    with pytest.raises(UsageError, match="no event has a label in 'urgnet'"):
        task_for(events, label_fields=["Main topic", "urgnet"])

    (tmp_path / "task.toml").unlink()
    task = task_for(
        tagged("truth", {"topic": "the card is lost", "urgent": True}, {"topic": "b", "urgent": False}, None)
    )
    assert task.labels == ["topic/b", "topic/the card is lost", "urgent/false", "urgent/true"]
    assert (task.oracles[0].known_field, task.input.text, task.input.ignore) == ("truth", ["text"], [])


@pytest.mark.parametrize(
    ("values", "count"),
    [([f"intent {n}" for n in range(1000)], 1000), (range(1001), 2), ([n / 7 for n in range(200)], 2)],
    ids=["1000", "1001", "measures"],
)
def test_a_field_may_hold_a_thousand_labels(task_for, values, count):
    assert len(task_for(tagged("label", *values)).labels) == count
