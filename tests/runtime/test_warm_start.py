import orjson
import pytest

from epical.errors import UsageError
from epical.runtime.warm_start import read_warm_start
from epical.transport.records import json_lines
from epical.transport.table import as_csv
from oracle_adapters import Form, Question
from tests.support.core import Driver
from tests.support.other_tools import studio_annotation, studio_task

FORM = Form([Question("", "?", ("money", "other"))])


def known(tmp_path, rows):
    driver, path = Driver(), tmp_path / "known.csv"
    path.write_text("text,team\n" + "".join(f"{row}\n" for row in rows))
    return read_warm_start(path, "team", driver.task, driver.reader).labels


def test_labels_may_be_spelled_otherwise_or_missing(tmp_path):
    rows = [f"freeze my card,{value}" for value in ("Other ", " ", "NA", "['money']", "[]")]
    assert known(tmp_path, rows).labels == ["other", "money"]


def test_an_unknown_label_is_named_beside_the_tasks_labels(tmp_path):
    with pytest.raises(UsageError, match=r"row 2: 'team' is 'mony', .* labels: money, other"):
        known(tmp_path, ["a,money", "b,mony"])


def test_a_row_without_an_id_is_known_by_its_content(tmp_path):
    def ids(*rows):
        return [event.id for event in known(tmp_path, rows).batch.events]

    first = ids("refund,money", "weather,money", "weather,money")
    assert len({*first, *ids("loan,money", "recipe,other")}) == 5
    assert ids("weather,other", "refund,money") == [first[1], first[0]]


def learned(tmp_path, rows, field="label", name="known.jsonl", input_file=None, **tables):
    """Pairs of what the model sees and its label."""
    driver, path = Driver(**tables), tmp_path / name
    path.write_bytes(rows if isinstance(rows, bytes) else json_lines(rows))
    found = read_warm_start(path, field, driver.task, driver.reader, input_file).labels
    return list(zip(map(driver.reader.content, found.batch.events), found.labels, strict=True))


def texts(**labels):
    return [({"text": text}, label) for text, label in labels.items()]


def offer(text, label, answer):
    return {"text": text, "label": label, "answer": answer, "_timestamp": len(label + answer)}


TAGS = {"labels": ["cards", "fees", "loans"], "multiple": True, "model": "auto"}
TOPIC = {"name": "topic", "labels": TAGS["labels"], "multiple": True}
QUESTIONS = {"labels": [], "questions": [TOPIC, {"name": "urgent", "labels": ["yes", "no"]}], "model": "auto"}


def test_tags_are_read_as_any_tool_writes_them_and_an_empty_cell_is_no_label(tmp_path):
    cells = [
        "Fees; cards",
        "fees,cards",
        "['fees', 'cards']",
        "['fees' 'cards']",
        '{""choices"": [""fees"", ""cards""]}',
    ]
    rows = "text,label\n" + "".join(f'a,"{cell}"\n' for cell in [*cells, "[]", "", "NA"])
    found = learned(tmp_path, rows.encode(), name="known.csv", **TAGS)
    assert [label for _, label in found] == [["cards", "fees"]] * 5 + [[]]
    with pytest.raises(UsageError, match="row 1: 'label' has 'rye', which is not one of the labels"):
        learned(tmp_path, [{"text": "a", "label": ["fees", "rye"]}], **TAGS)


def test_each_tag_goes_by_its_own_majority(tmp_path):
    def ticked(text, *answers):
        results = [[{"from_name": "topic", "value": {"choices": tags}}] * bool(tags) for tags in answers]
        return {"data": {"text": text}, "annotations": [{"result": result} for result in results]}

    rows = [ticked("a", ["cards"], ["cards", "fees"], ["fees", "loans"]), ticked("b", []), ticked("c")]
    rows += [ticked("tied", ["cards"], ["cards", "fees"]), offer("partial", "cards", "accept")]
    rows += [offer("d", tag, "accept" if tag == "fees" else "reject") for tag in TAGS["labels"]]
    assert learned(tmp_path, rows, **TAGS) == texts(a=["cards", "fees"], b=[], d=["fees"])
    with pytest.raises(UsageError, match="no row has a label that a person gave"):
        learned(tmp_path, rows[:3], field="misspelt", **TAGS)


@pytest.mark.parametrize(
    "row",
    [
        {"text": "a", "label": {"topic": [], "urgent": True}},
        {"text": "a", "topic": "[]", "urgent": "Yes"},
        {"text": "a", "label_topic": [], "label_urgent": "yes"},
        {"text": "a", "epical_label_urgent": "yes", "epical_source": "queried"},
        {
            "data": {"text": "a"},
            "annotations": [{"result": [{"from_name": "urgent", "value": {"choices": ["yes"]}}]}],
        },
    ],
)
def test_the_answers_to_several_questions_are_found_and_hidden(tmp_path, row):
    rows = [row, {"text": "half", "urgent": "no"}, {"text": "b", "topic": "fees", "urgent": "no"}]
    expected = texts(a={"topic": [], "urgent": "yes"}, b={"topic": ["fees"], "urgent": "no"})
    assert learned(tmp_path, rows, **QUESTIONS) == expected
    with pytest.raises(UsageError, match="no row answers 'topic'"):
        learned(tmp_path, rows[1:2], **QUESTIONS)


def test_a_label_that_has_been_renamed_since_is_known_by_its_present_name(tmp_path):
    rows = [{"text": "a", "label": "cash"}, {"text": "b", "label": "spam"}]
    assert learned(tmp_path, rows, renamed_labels={"cash": "money", "spam": ""}) == texts(a="money")


def test_a_rejected_label_is_evidence_against_it(tmp_path):
    rows = [offer("a", "money", "accept"), offer("b", "money", "reject"), offer("c", "odd", "ignore")]
    rows += [offer("d", "money", "accept"), offer("d", "money", "reject")]
    rows += [offer("e", "money", "reject"), offer("e", "other", "reject")]
    assert learned(tmp_path, rows) == texts(a="money", b="other")
    assert learned(tmp_path, rows, labels=["money", "other", "spam"]) == texts(a="money", e="spam")


def test_prodigys_chosen_options_count_only_if_accepted(tmp_path):
    options = [{"id": 0, "text": "money"}, {"id": "other", "text": "Anything else"}]
    chosen = {"a": [0], "b": ["other"], "c": [], "d": [0, "other"]}
    rows = [
        {"text": key, "options": options, "accept": ids, "answer": "accept"} for key, ids in chosen.items()
    ]
    rows.append({"text": "e", "options": options, "accept": [0], "answer": "reject"})
    assert learned(tmp_path, rows) == texts(a="money", b="other")


def test_a_field_called_answer_may_itself_be_the_label(tmp_path):
    rows = [{"text": "a", "answer": "reject"}]
    assert learned(tmp_path, rows, "answer", labels=["accept", "reject"]) == texts(a="reject")


@pytest.mark.parametrize("field", ["label", "annotations", "topic"])
def test_label_studios_export_gives_what_its_annotators_agree_on(tmp_path, field, caplog):
    cancelled, ruling = (
        studio_annotation("money", was_cancelled=True),
        studio_annotation("other", ground_truth=True),
    )
    given = {"a": ["money"], "b": [], "c": [cancelled], "d": [cancelled, "other"], "e": ["money", "other"]}
    given |= {"f": ["other", "money", "other"], "g": ["money", "money", ruling]}
    tasks = [studio_task(n, text, *annotations) for n, (text, annotations) in enumerate(given.items())]
    found = learned(tmp_path, orjson.dumps(tasks), field, "export.json")
    assert found == texts(a="money", d="other", f="other", g="other")
    assert "learns 4 of 7 events" in caplog.text


def test_label_studios_csv_has_a_row_for_each_annotator(tmp_path):
    rows = b"annotation_id,annotator,id,lead_time,text,topic\n"
    rows += b"1,1,1,2.5,a,money\n2,2,1,3,a,other\n3,1,2,4,b,other\n"
    assert learned(tmp_path, rows, "topic", "export.csv") == texts(b="other")


def record(name, label, source):
    event = {"text": f'{name}, "quoted"', "truth": label}
    return {"id": name, "label": label, "source": source, "revision": 0, "model_version": 1, "event": event}


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_our_own_export_gives_the_answers_and_not_the_models_labels(tmp_path, form):
    records = [
        record("a", "other", "queried"),
        record("b", "money", "imputed"),
        record("c", None, "abstained"),
    ]
    records += [
        record("d", "money", "queried"),
        record("d", "money", "provisional"),
        record("a", "money", "queried"),
    ]
    written = (
        b"".join(as_csv(list(map(orjson.dumps, records)), FORM, with_event=True))
        if form == "csv"
        else records
    )
    assert learned(tmp_path, written, name=f"export.{form}") == [({"text": 'a, "quoted"'}, "money")]


@pytest.mark.parametrize("field", ["label", "epical_label"])
def test_our_own_table_gives_only_the_answers(tmp_path, field):
    rows = b"text,epical_label,epical_source\na,money,queried\nb,other,imputed\n"
    assert learned(tmp_path, rows, field, "out.csv") == texts(a="money")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"body": "a", "label": "money"}], r"any of the task's fields \(text\). Its first has: body"),
        (b"body,label\na,money\n", r"any of the task's fields \(text\)"),
        (
            b"".join(as_csv([orjson.dumps(record("a", "money", "queried"))], FORM, with_event=False)),
            "--format answers",
        ),
        ([studio_task(1, "a")], "no row has a label .* Label Studio"),
    ],
)
def test_a_file_that_would_teach_nothing_is_an_error(tmp_path, rows, cause):
    with pytest.raises(UsageError, match=cause):
        learned(tmp_path, rows, name="known")


def test_a_task_that_names_no_fields_has_those_of_its_input(tmp_path):
    (events := tmp_path / "events.csv").write_text("id,x\n1,0.5\n")
    assert learned(tmp_path, [{"x": 1, "label": "money"}], input_file=events, input={}) == [
        ({"x": 1}, "money")
    ]
    with pytest.raises(UsageError, match=r"any of the task's fields \(x\)"):
        learned(tmp_path, [{"y": 1, "label": "money"}], input_file=events, input={})


@pytest.mark.parametrize("header", [["text,label"], ["text,label", "Why did you write?,Our verdict"]])
def test_a_known_file_may_have_fewer_header_rows_than_the_input(tmp_path, header):
    rows = "\n".join([*header, "a,money", "b,other"]).encode()
    assert learned(tmp_path, rows, name="known.csv", input={"header_rows": 2}) == texts(a="money", b="other")


def test_only_the_references_own_exported_answers_count_as_its_labels(tmp_path):
    driver, path = Driver(), tmp_path / "answers.jsonl"
    line = {"label": "money", "by": None, "answered_at": "2026-03-02T09:30:00+00:00"}
    oracles = ["simulated", "llm", "warm_start"]
    path.write_bytes(json_lines([line | {"id": o, "oracle": o, "event": {"text": o}} for o in oracles]))
    usual, trusted = (
        read_warm_start(path, "label", driver.task, driver.reader, is_trusted=each) for each in (False, True)
    )
    assert (usual.labels.unchecked, trusted.labels.unchecked) == ({1, 2}, set())
    assert known(tmp_path, ["refund,money"]).unchecked == {0}
