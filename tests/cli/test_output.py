"""`--output` gives back the user's own table, with the labels added."""

import csv
import io
import json
import zipfile
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from epical.cli.export import Format, export
from epical.cli.predict import predict
from epical.errors import EpicalError, UsageError
from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.runtime.stored import open_stored
from epical.runtime.warm_start import read_warm_start
from epical.task.file import load_task
from epical.transport.output.file import TableOutput
from tests.support.files import TASK, Folder, requests, table
from tests.support.formats import ADDED_COLUMNS, SUFFIXES, loaded, saved, tickets_in_two

LINEAR = TASK + '[learner]\nmodel = "linear"\n'
QUESTIONS = """name = "t"
questions = [
    {name = "topic", labels = ["cards", "-fees"], multiple = true},
    {name = "urgent", labels = ["yes", "no"]},
]
oracles = [{kind = "simulated"}]
"""
OURS = ",".join(ADDED_COLUMNS)
RECORD = {"label": "money", "source": "queried", "confidence": 0.5}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, LINEAR)


def written(folder, content, name, suffix=None, records=()):
    """With these records for the first rows, and RECORD for the rest."""
    source, output = folder.path / name, folder.path / f"out.{suffix or name.partition('.')[2]}"
    source.write_bytes(content)
    TableOutput(output, source, load_task(folder.task), []).write([*records, *[RECORD] * 20])
    return output.read_bytes()


def labelled(folder, content, name="events.csv", **options):
    output = folder.path / f"out.{name.partition('.')[2]}"
    folder.label(content, name=name, output=output, **options)
    return loaded(output.read_bytes(), name.partition(".")[2])


def own(rows):
    return [{name: value for name, value in row.items() if name not in ADDED_COLUMNS} for row in rows]


@pytest.mark.parametrize(
    ("source", "target", "tags", "none"),
    [
        ("csv", "csv", "'-fees; cards", ""),
        ("json", "csv", "'-fees; cards", ""),
        ("xlsx", "xlsx", "-fees; cards", None),
        ("csv", "xlsx", "-fees; cards", None),
        ("csv", "parquet", ["-fees", "cards"], []),
        ("csv", "jsonl", ["-fees", "cards"], []),
    ],
)
def test_each_question_has_a_column_which_can_be_given_back_as_known(folder, source, target, tags, none):
    folder.task.write_text(QUESTIONS)
    labels = [{"topic": ["-fees", "cards"], "urgent": "no"}, {"topic": [], "urgent": "yes"}]
    records = [*(RECORD | {"label": label} for label in labels), {"label": None, "source": "abstained"}]
    content = saved([{"text": f"row {number}"} for number in range(3)], source)
    first, second, third = loaded(written(folder, content, f"in.{source}", target, records), target)
    assert list(first) == ["text", "epical_label_topic", "epical_label_urgent", *ADDED_COLUMNS[1:]]
    assert [row["epical_label_topic"] for row in (first, second)] == [tags, none]
    assert [row["epical_label_urgent"] or None for row in (first, second, third)] == ["no", "yes", None]
    task = load_task(folder.task)
    known = read_warm_start(folder.path / f"out.{target}", "label", task, build_reader(task.input, []))
    assert known.labels.labels == labels


def test_tags_and_questions_in_exports_and_predictions(folder, capsysbinary):
    folder.task.write_text(QUESTIONS)
    truths = [{"topic": ["cards", "-fees"], "urgent": "no"}, {"topic": [], "urgent": "yes"}]
    rows = [
        {"id": f"e{n}", "text": ("card fee", "rain")[n % 2] + f" {n}", "truth": truths[n % 2]}
        for n in range(30)
    ]
    (known := folder.path / "known.jsonl").write_bytes(
        saved([each | {"label": each["truth"]} for each in rows], "jsonl")
    )
    folder.label(
        saved([*rows, rows[0] | {"id": "copy"}], "jsonl"), name="in.jsonl", known_file=known, trust_known=True
    )
    capsysbinary.readouterr()
    export(folder.task, Format.CSV, folder.state)
    exported = {row["id"]: row for row in loaded(capsysbinary.readouterr().out, "csv")}
    assert [list(exported[name].items())[1:3] for name in ("e0", "e1")] == [
        [("label_topic", "'-fees; cards"), ("label_urgent", "no")],
        [("label_topic", ""), ("label_urgent", "yes")],
    ]
    with pytest.raises(UsageError, match=r"cannot hold tags.*--format predictor"):
        export(folder.task, Format.MODEL, folder.state)


def test_no_tags_is_a_prediction(folder):
    folder.task.write_text(
        'name = "t"\nlabels = ["a", "b"]\nmultiple = true\noracles = [{kind = "simulated"}]'
    )
    rows = [{"text": f"row {word}", "truth": []} for word in ("one", "two", "three", "four")]
    folder.label(saved(rows, "jsonl"), name="in.jsonl")
    predict(folder.path / "in.jsonl", folder.task, folder.state, output := folder.path / "out.jsonl")
    first = loaded(output.read_bytes(), "jsonl")[0]
    assert (first["epical_label"], first["epical_source"]) == ([], "predicted")


def test_one_data_set_gets_the_same_labels_in_every_format_and_comes_back_unchanged(folder):
    folder.task.write_text(LINEAR + "target_error = 0.1\n")
    rows, results = tickets_in_two(300), []
    for suffix in SUFFIXES:
        back = labelled(folder, content := saved(rows, suffix), f"events.{suffix}", state=None)
        assert own(back) == loaded(content, suffix), suffix
        results.append(
            [(row["epical_label"], row["epical_source"], str(row["epical_confidence"] or "")) for row in back]
        )
    assert results == [results[0]] * len(SUFFIXES)
    assert {source for _, source, _ in results[0]} == {"queried", "imputed"}
    assert sum(label == row["truth"] for (label, *_), row in zip(results[0], rows, strict=True)) > 270


@pytest.mark.parametrize("target", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("source", ["csv", "xlsx", "parquet", "json"])
def test_text_stays_as_it_was_between_any_two_formats(folder, source, target):
    texts = [
        "=1+1",
        " 007 ",
        'a "b",\nc',
        "1790123456789012345",
        "12.50",
        "é😀",
        "<r>a</r>" * (source != "xlsx") + ".",
    ]
    rows = [{"text": text, "code": text.removesuffix(".") or "x"} for text in texts]
    back = loaded(written(folder, saved(rows, source), f"events.{source}", target), target)
    assert own(back) == rows
    assert [row["epical_label"] for row in back] == ["money"] * len(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_is_copied_byte_for_byte_around_our_cells(folder, encoding):
    content = 'Export\r\n\r\n;"Text"; n;{}\r\n0;"two\r\nlines\n"; 007 ;{}\r\n;;;\r\n1;=é;1,50{}'
    ours = ";" + OURS.replace(",", ";"), ";money;queried;0.5;", ";;money;queried;0.5;"
    copy = written(folder, content.format("", "", "").encode(encoding), "events.csv")
    assert copy == content.format(*ours).encode(encoding)


def test_only_our_own_cells_are_escaped(folder):
    record = RECORD | {"label": "=cmd"}
    assert written(folder, b"text,n\n=1,@a\n", "events.csv", records=[record]).endswith(
        b"\n=1,@a,'=cmd,queried,0.5,\n"
    )
    for name in ("events.csv", "events.xlsx"):
        copy = written(folder, saved([{"text": "=1", "n": "a"}], name[7:]), name, "xlsx", [record])
        cells = openpyxl.load_workbook(io.BytesIO(copy)).active[2]
        assert [(cell.value, cell.data_type) for cell in cells[:3]] == [
            ("=1", "s"),
            ("a", "s"),
            ("=cmd", "s"),
        ]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text('a ,"\n\r'))
def test_any_csv_comes_back_as_wide_as_its_header_with_no_letter_lost(tmp_path_factory, body):
    folder = Folder(tmp_path_factory.mktemp("any"))
    copy = written(folder, f"id,text\n{body}".encode(), "events.csv").decode()
    rows = list(csv.reader(io.StringIO(copy, newline=""), skipinitialspace=True, strict=True))[1:]
    assert all(len(row) == 6 and row[2] == "money" for row in rows if "a" in "".join(row))
    assert sum("".join(row[:2]).count("a") for row in rows) == body.count("a")


def test_a_row_without_a_label_says_why(folder):
    folder.task.write_text(LINEAR.replace("[output]", "max_bytes = 100\n[output]"))
    lines = [
        "1,old,money",
        "2,too,many,cells",
        '3,"stray,money',
        f"4,{'x' * 200},money",
        "1,new,other",
        "1,new,other",
    ]
    back = labelled(folder, "\n".join(["id,text,truth", *lines, "5,short"]), state=None)
    assert [(row["text"], row["truth"], row["epical_label"], row["epical_source"]) for row in back] == [
        ("old", "money", "", "replaced"),
        ("too", "many,cells", "", "rejected"),
        ('"stray', "money", "", "rejected"),
        ("x" * 200, "money", "", "rejected"),
        ("new", "other", "other", "queried"),
        ("new", "other", "other", "queried"),
        ("short", "", "", "rejected"),
    ]
    assert [row["epical_reason"] for row in back[:2]] == [
        "row 6 has the same id",
        "the header has 3 columns, and this row has 4",
    ]


def test_json_keeps_its_spelling_and_its_broken_lines(folder):
    copy = written(
        folder, b'{"a": 1.10, "b":12345678901234567890123}\n\n{}\nnot JSON', "events.jsonl"
    ).decode()
    ours = json.dumps(dict(zip(ADDED_COLUMNS, [*RECORD.values(), None], strict=True))).removeprefix("{")
    assert copy.splitlines() == [
        '{"a": 1.10, "b":12345678901234567890123, ' + ours,
        "{" + ours,
        '{"epical_original": "not JSON", ' + ours,
    ]


def test_a_workbook_keeps_its_formulas_styles_and_other_sheets(folder):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.write_string("A1", "Tickets")
        sheet.write_row("A3", ["text", "n", "twice"], bold)
        sheet.write_row("A5", ["refund", 2])
        sheet.write_formula("C5", "=B5*2", None, 4)
        sheet.write_blank("E5", None, bold)
        book.add_worksheet("Notes").write_string("A1", "kept")
    copy = io.BytesIO(written(folder, content.getvalue(), "events.xlsx"))
    sheet = openpyxl.load_workbook(copy).active
    assert [row for row in sheet.values if any(row)] == [
        ("Tickets", *[None] * 6),
        ("text", "n", "twice", *ADDED_COLUMNS),
        ("refund", 2, "=B5*2", "money", "queried", 0.5, None),
    ]
    assert sheet["A3"].font.bold
    assert openpyxl.load_workbook(copy, data_only=True).active["C5"].value == 4
    before, after = zipfile.ZipFile(content), zipfile.ZipFile(copy)
    assert [name for name in before.namelist() if before.read(name) != after.read(name)] == [
        "xl/worksheets/sheet1.xml"
    ]


def test_a_formula_with_no_result_stays_beside_the_table(folder):
    book = openpyxl.Workbook()
    for row in (["text", "n"], ["refund", 2, '=IF(B2>9,"check","")'], [None, "=SUM(B2:B2)"]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    copy = io.BytesIO(written(folder, content.getvalue(), "events.xlsx"))
    assert [row[:4] for row in openpyxl.load_workbook(copy, read_only=True).active.values] == [
        ("text", "n", None, "epical_label"),
        ("refund", 2, '=IF(B2>9,"check","")', "money"),
        (None, "=SUM(B2:B2)", None, None),
    ]


def test_nested_values_of_parquet_become_valid_json(folder):
    by_day = pa.array([[(date(2025, 1, 2), float("nan"))]], pa.map_(pa.date32(), pa.float64()))
    pq.write_table(pa.table({"text": ["a"], "by_day": by_day, "n": [float("inf")]}), content := io.BytesIO())
    for suffix, nested in {"jsonl": {"2025-01-02": None}, "csv": '{"2025-01-02": null}'}.items():
        back = loaded(written(folder, content.getvalue(), "events.parquet", suffix), suffix)
        assert own(back) == [{"text": "a", "by_day": nested, "n": "Infinity"}]


def test_parquet_keeps_its_types(folder):
    columns = {
        "text": ["a"],
        "at": pa.array([1], pa.timestamp("ns", "UTC")),
        "n": pa.array([[1]], pa.list_(pa.int8())),
    }
    pq.write_table(pa.table(columns), content := io.BytesIO())
    copy = pq.read_table(io.BytesIO(written(folder, content.getvalue(), "events.parquet")))
    assert copy.select(list(columns)).equals(pq.read_table(content))


def test_a_converted_column_has_the_type_that_holds_all_of_its_values(folder):
    rows = [
        {"text": "a", "id": 2**60, "n": 1, "mixed": 1},
        {"text": "b", "id": 1, "n": 0.5, "mixed": "x", "new": [1]},
    ]
    assert own(loaded(written(folder, saved(rows, "json"), "events.json", "parquet"), "parquet")) == [
        {"text": "a", "id": 2**60, "n": 1.0, "mixed": "1", "new": None},
        {"text": "b", "id": 1, "n": 0.5, "mixed": "x", "new": "[1]"},
    ]
    assert loaded(written(folder, saved(rows, "json"), "events.json", "xlsx"), "xlsx")[0]["id"] == str(2**60)
    dated = [{"text": "a", "day": date(2025, 1, 2)}]
    assert own(loaded(written(folder, saved(dated, "xlsx"), "events.xlsx", "parquet"), "parquet")) == dated


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("text,truth\na,money\n", "out.txt", "must end in .csv"),
        ("text,truth\na,money\n", "events.csv", "will not be written over"),
        ("text,truth\na,money\n", "absent/out.csv", "cannot write"),
        ("text,truth,epical_label\na,money,money\n", "out.csv", "has a column epical_label already"),
        (f"text,truth\na,money\n{'x' * 40_000},money\n", "out.xlsx", "row 2 has a cell of over 32,767"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_wrong_output_is_refused_before_any_question(folder, content, name, cause):
    with pytest.raises(UsageError, match=cause):
        folder.label(content, output=folder.path / name)
    assert not folder.state.exists()


def test_a_failure_leaves_the_old_output_and_no_draft(folder):
    def failing():
        yield RECORD
        raise OSError(28, "No space left on device")

    before = written(folder, table(requests(range(5))).encode(), "events.csv")
    files = sorted(folder.path.iterdir())
    output = TableOutput(folder.path / "out.csv", folder.path / "events.csv", load_task(folder.task), [])
    with pytest.raises(EpicalError, match=r"out\.csv: No space left"):
        output.write(failing())
    assert ((folder.path / "out.csv").read_bytes(), sorted(folder.path.iterdir())) == (before, files)


def test_a_pool_that_is_not_finished_gives_every_row_a_label_so_far(folder, monkeypatch):
    rows, output, meanwhile = tickets_in_two(400), folder.path / "out.csv", folder.path / "meanwhile.csv"
    run = Runtime.run

    def stop_early(runtime, _):
        def watch(status):
            if status.answers and not runtime.stopping:
                export(folder.task, state=folder.state, output=meanwhile)
                runtime.stop()

        return run(runtime, watch)

    monkeypatch.setattr(Runtime, "run", stop_early)
    with pytest.raises(EpicalError, match="stopped before the end"):
        folder.label(table(rows), output=output)
    back, records = loaded(output.read_bytes(), "csv"), folder.export()
    assert {row["epical_source"] for row in back} == {"queried", "provisional"}
    assert [row["epical_label"] for row in back] == [records[row["id"]]["label"] for row in rows]
    assert meanwhile.read_bytes() == output.read_bytes()


def test_a_folder_is_read_as_it_was_when_it_was_opened(folder):
    folder.label(table(requests(range(3))))
    with open_stored(load_task(folder.task), folder.state) as stored:
        folder.label(table(requests(range(6))))
        assert (len(dict(stored.labels())), len(list(stored.answers()))) == (3, 3)


def test_export_joins_each_file_of_a_state_to_its_own_labels(folder):
    monday, tuesday, output = requests(range(4)), requests(range(5, 9)), folder.path / "out.csv"
    folder.label(table(monday), name="monday.csv")
    folder.label(table(tuesday[:3]), name="tuesday.csv", new_input=True)
    (folder.path / "tuesday.csv").write_text(table(tuesday))

    def exported(file=None):
        export(folder.task, state=folder.state, file=file, output=output)
        return [row["epical_label"] or row["epical_source"] for row in loaded(output.read_bytes(), "csv")]

    assert exported() == ["other", "money", "other", "unread"]
    assert exported(folder.path / "monday.csv") == ["money", "other", "money", "other"]
    (folder.path / "monday.csv").write_text(table(monday[::-1]))
    with pytest.raises(UsageError, match=r"the rows of .*monday\.csv are not those that were labelled"):
        exported(folder.path / "monday.csv")


def test_a_row_that_a_later_file_has_edited_does_not_get_that_label(folder):
    folder.label("id,text,truth\n1,old,money\n2,same,money\n", name="first.csv")
    folder.label("id,text,truth\n1,new,other\n2,same,money\n", name="second.csv", new_input=True)
    export(folder.task, state=folder.state, file=folder.path / "first.csv", output=folder.path / "out.csv")
    back = loaded((folder.path / "out.csv").read_bytes(), "csv")
    assert [(row["epical_label"], row["epical_source"]) for row in back] == [
        ("", "replaced"),
        ("money", "queried"),
    ]
