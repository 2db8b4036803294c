"""Whether a new input is an edit or unrelated, and what follows from either."""

import csv
import io
import json
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import epical
from epical.cli.export import export
from epical.errors import UsageError
from epical.transport import file_cursor
from epical.transport.row_diff import overlap, pair_rows
from tests.support.commands import EPICAL
from tests.support.files import TASK, Folder, requests, table

WORDS = {"money": "fee bank card loan debt cash", "other": "rain song film trip cake game"}
POOL = TASK.replace("include_event = true", "").replace(
    "[[oracles]]", '[learner]\ntarget_error = 0.2\nmodel = "linear"\n[[oracles]]'
)


def tickets(seed, count=150, *, ids=True):
    """Unrelated files have the same few words, and by chance some of the same rows."""
    chance = random.Random(seed)
    rows = [
        {"text": " ".join(chance.choices(WORDS[truth].split(), k=4)), "truth": truth}
        for truth in chance.choices(list(WORDS), k=count)
    ]
    return [{"id": number, **row} for number, row in enumerate(rows, 1)] if ids else rows


def changed(rows, *places):
    return [row | {"text": f"{row['text']} again"} if at in places else row for at, row in enumerate(rows)]


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, values in enumerate([rows[0], *(row.values() for row in rows)]):
            sheet.write_row(number, 0, list(values))
    return file.getvalue()


WRITERS = {
    "csv": table,
    "jsonl": lambda rows: "".join(f"{json.dumps(row)}\n" for row in rows),
    "json": json.dumps,
    "parquet": parquet,
    "xlsx": workbook,
}


class Files(Folder):
    def run(self, rows, name="first.csv", **options):
        """Return about how many events the folder has asked in all."""
        report = self.path / "report.json"
        self.label(WRITERS[name.partition(".")[2]](rows), name=name, report_file=report, **options)
        return json.loads(report.read_text())["asked_events"]

    def table(self, name):
        export(self.task, state=self.state, file=self.path / name, output=self.path / "out.csv")
        with (self.path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def has_right_labels(self, name):
        """Of a task that asks about every row."""
        return all(row["epical_label"] == row["truth"] for row in self.table(name))

    def contents(self):
        return {each.name: each.read_bytes() for each in self.state.iterdir()}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture(params=[False, True], ids=["pool", "in order"])
def learning(request, tmp_path):
    """Most rows are imputed, so the state knows only their digests."""
    files = Files(tmp_path, POOL)
    files.run = lambda *arguments, **options: Files.run(files, *arguments, in_order=request.param, **options)
    return files


def test_unrelated_files_with_the_same_ids_keep_their_own_labels(learning):
    learning.run(tickets(1))
    first, first_table = learning.export(), learning.table("first.csv")
    learning.run(tickets(2), "second.csv", new_input=True)
    second_table = learning.table("second.csv")
    learning.run(tickets(3), "third.csv", new_input=True)
    records = learning.export()
    assert len(records) == 450
    assert {each: records[each] for each in first} == first
    assert (learning.table("first.csv"), learning.table("second.csv")) == (first_table, second_table)
    assert sum(row["epical_label"] == row["truth"] for row in second_table) > 120

    learning.run(changed(tickets(2), 7), "second.csv", new_input=True)
    revised = [each for each, record in learning.export().items() if record != records[each]]
    assert [(each[:7], each[-2:]) for each in revised] == [("second-", ":8")]


ROWS = tickets(1, ids=False)
NEW = {"text": "a new loan", "truth": "money"}
EDITS = {
    "one cell": (changed(ROWS, 40), 1, 150),
    "first and last": (changed(ROWS, 0, 149), 2, 150),
    "inserted": ([*ROWS[:9], NEW, *ROWS[9:]], 1, 151),
    "deleted": (ROWS[:9] + ROWS[20:], 0, 150),
    "sorted": (sorted(ROWS, key=str), 0, 150),
    "sorted and changed": (sorted(changed(ROWS, 40, 90), key=str), 2, 150),
    "moved on": (ROWS[20:] + requests(range(20)), 20, 170),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_without_ids_changes_only_its_changed_rows(learning, edit):
    rows, different, events = EDITS[edit]
    learning.run(ROWS)
    before = learning.export()
    learning.run(rows, new_input=True)
    after = learning.export()
    assert len(after) == events
    assert sum(record != before.get(each) for each, record in after.items()) == different
    assert all(row["epical_label"] for row in learning.table("first.csv"))


@pytest.mark.parametrize("suffix", WRITERS)
def test_edits_of_edits_and_of_an_earlier_file_in_any_format(files, suffix):
    rows, name = requests(range(20)), f"first.{suffix}"
    files.run(rows, name)
    files.run(requests(range(21, 41)), "other.csv", new_input=True)
    rows = [NEW, *rows[::-1]]
    assert files.run(rows, name, new_input=True) == 41
    rows = changed(rows, 0, 5)
    assert files.run(rows, name, new_input=True) == 43
    assert files.run([*rows, *requests([99])], name) == 44
    assert len(files.export()) == 42
    assert files.has_right_labels(name)
    assert files.has_right_labels("other.csv")


def test_blank_rows_are_not_asked_about_again_after_a_sort(files):
    rows = [
        row | {"text": "", "truth": "other"} if at % 2 else row for at, row in enumerate(requests(range(20)))
    ]
    asked = files.run(rows)
    assert files.run(sorted(rows, key=str), new_input=True) == asked
    assert len(files.export()) == 20


@pytest.mark.parametrize("ids", [True, False])
def test_a_new_column_is_an_edit(learning, ids):
    learning.run(rows := tickets(1, ids=ids))
    learning.run([row | {"team": "north"} for row in rows], new_input=True)
    assert len(learning.export()) == 150


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(("option", "events"), [("edited", 40), ("unrelated", 80)])
def test_what_is_unclear_changes_nothing_until_the_user_says(files, ids, option, events):
    first, second = requests(range(40)), requests([*range(20), *range(101, 121)])
    if ids:
        first, second = ([{"id": at, **row} for at, row in enumerate(rows)] for rows in (first, second))
    files.run(first)
    before = files.contents()
    with pytest.raises(UsageError, match=r"edit of .*first\.csv: .*add --edited.*add --unrelated"):
        files.run(second, "second.csv", new_input=True)
    assert files.contents() == before
    asked = files.run(second, "second.csv", **{option: True})
    assert files.run(second, "second.csv", **{option: True}) == asked <= events + 20
    assert len(files.export()) == events
    assert files.has_right_labels("second.csv")
    assert files.has_right_labels("first.csv") == (option == "unrelated")


def test_a_file_whose_every_row_was_reworded_is_not_taken_for_another(files):
    files.run(rows := [{"id": at, **row} for at, row in enumerate(requests(range(20)))])
    with pytest.raises(UsageError, match="--edited"):
        files.run([row | {"text": row["text"].replace("c", "d")} for row in rows], new_input=True)


def test_a_file_cannot_grow_into_the_ids_of_another(files):
    rows = [{"id": at, **row} for at, row in enumerate(requests(range(30)))]
    files.run(rows[:10])
    others = [{"id": at, **row} for at, row in enumerate(requests(range(101, 111)), 20)]
    files.run(others, "second.csv", new_input=True)
    files.run(rows[:20])
    with pytest.raises(UsageError, match=r"10 of the rows that the input has gained.*--edited"):
        files.run(rows)
    files.run(rows[20:], "rest.csv", unrelated=True)
    assert all(map(files.has_right_labels, ["second.csv", "rest.csv"]))
    assert len(files.export()) == 40


def test_edited_takes_a_file_that_has_nothing_left(files):
    files.run(requests(range(12)))
    files.run(requests(range(21, 33)), edited=True)
    assert [record["revision"] for record in files.export().values()] == [1] * 12


def test_ids_that_the_core_has_forgotten_are_not_overwritten(tmp_path):
    files = Files(tmp_path, POOL + "[limits]\nremembered_ids = 1000\n")
    files.run(tickets(1, 2000), in_order=True)
    first = files.export()
    files.run(tickets(2, 2000)[700:900], "second.csv", unrelated=True, in_order=True)
    records = files.export()
    assert len(records) == 2200
    assert all(records[each]["label"] == first[each]["label"] for each in first)


def test_a_pipe_that_stays_open_is_labelled_as_it_comes(files):
    files.run(requests(range(12)), "first.jsonl")
    program = f"import {file_cursor.__name__} as c, epical.cli.main as m; c._PIPE_SECONDS = 0.3; m.main()"
    command = [EPICAL.replace("/bin/epical", "/bin/python"), "-c", program, "label", "-", "--new-input"]
    command += ["--task", files.task, "--state", files.state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdin.write(WRITERS["jsonl"](changed(requests(range(12)), 0)).encode())
        run.stdin.flush()
        records = [json.loads(run.stdout.readline()) for _ in range(13)]
    assert (records[-1]["id"], records[-1]["revision"]) == ("1", 1)


@pytest.mark.parametrize("suffix", WRITERS)
def test_two_exports_in_one_file_do_not_replace_each_other_in_silence(files, suffix):
    rows = [{"id": at % 30, **row} for at, row in enumerate(requests(range(45)))]
    with pytest.raises(UsageError, match=r"15 of the first 45 rows repeat.*input\.id.*--edited"):
        files.run(rows, f"first.{suffix}")
    assert not files.state.exists()
    files.run(rows, f"first.{suffix}", edited=True)
    assert len(files.export()) == 30


def test_repeats_are_found_at_the_end_of_a_long_file(files):
    rows = [{"id": at % 4000, "note": "x" * 400, **row} for at, row in enumerate(requests(range(4100)))]
    with pytest.raises(UsageError, match="100 of the first 4,100 rows repeat"):
        files.run(rows)


def test_a_stray_quote_hides_no_repeats(files):
    header, rest = table([{"id": at % 30, **row} for at, row in enumerate(requests(range(45)))]).split(
        "\n", 1
    )
    with pytest.raises(UsageError, match="rows repeat"):
        files.label(f'{header}\n77,a b c,money\n78,"a b,money\n{rest}')


def test_python_has_the_same_choices(tmp_path):
    def label(numbers, **options):
        rows = [{"id": at % 40, **row} for at, row in enumerate(requests(numbers))]
        keywords = {"labels": list(WORDS), "text": ["text"], "ignore": ["truth"], "progress": False}
        result = epical.label(rows, oracle=lambda row: row["truth"], state=tmp_path, **keywords, **options)
        assert result.labels == [row["truth"] for row in rows]
        return result.report["events"]

    half = [*range(20), *range(201, 221)]
    with pytest.raises(UsageError, match="add edited=True"):
        label(range(60))
    assert (label(range(40)), label(range(101, 141), new_input=True), label(range(40))) == (40, 80, 80)
    with pytest.raises(UsageError, match=r"add edited=True.*add unrelated=True"):
        label(half, new_input=True)
    assert label(half, edited=True) == 100


@pytest.mark.parametrize("seed", range(20))
def test_each_old_row_is_continued_at_most_once_and_equal_rows_first(seed):
    chance = random.Random(seed)
    old, new = (chance.choices(range(30), k=chance.randrange(40)) for _ in range(2))
    pairs = [(at, digest) for at, digest in zip(pair_rows(old, new), new, strict=True) if at is not None]
    assert len(dict(pairs)) == len(pairs)
    assert sum(old[at] == digest for at, digest in pairs) == overlap(old, new)[0]


def test_unrelated_files_share_as_many_rows_as_chance_foretells():
    chance = random.Random(0)
    found = [overlap(chance.choices(range(200), k=300), chance.choices(range(200), k=100)) for _ in range(50)]
    shared, foretold = map(sum, zip(*found, strict=True))
    assert shared == pytest.approx(foretold, rel=0.04)


def test_repeats_of_a_nested_field_with_the_ids_name_are_no_repeated_ids(files):
    files.run([{"user": {"id": 1}, **row, "id": at} for at, row in enumerate(requests(range(45)))], "a.jsonl")
    assert len(files.export()) == 45
