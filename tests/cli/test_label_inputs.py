"""Which rows are which events, across files and runs."""

import json

import pytest

from epical.errors import UsageError
from tests.support.commands import epical, records_of
from tests.support.files import TASK, Folder, requests, table

MONDAY, TUESDAY = table(requests(range(12))), table(requests(range(12, 24)))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def with_ids(ids, rows):
    return [{"id": each, **row} for each, row in zip(ids, rows, strict=True)]


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def texts(records):
    return [record["event"]["text"] for record in records.values()]


@pytest.mark.parametrize(
    "second", [TUESDAY, table(requests([0, 1, *range(14, 24)]))], ids=["new", "same start"]
)
def test_rows_of_different_files_are_different_events(folder, second):
    folder.label(MONDAY)
    monday = folder.export()
    assert list(monday) == [str(number) for number in range(1, 13)]
    with pytest.raises(UsageError, match="--new-input"):
        folder.label(second)
    folder.label(second, new_input=True)
    both = folder.export()
    assert len(both) == 24
    assert {each: both[each] for each in monday} == monday
    assert list(both)[-1].endswith("-12")


def test_the_same_commands_again_change_nothing(folder):
    folder.label(MONDAY, new_input=True)
    whole = folder.label(TUESDAY, new_input=True)
    for content, new_input in [(TUESDAY, True), (MONDAY, False), (TUESDAY, True), (MONDAY, True)]:
        assert folder.label(content, name="renamed.csv", new_input=new_input) == whole
    folder.label(table(requests(range(12, 25))), new_input=True)
    assert len(folder.export()) == 25


def test_a_change_of_the_task_does_not_make_the_file_another(folder):
    content = table([{**row, "amount": 5} for row in requests(range(5))])
    folder.label(content)
    folder.task.write_text(TASK.replace("[input]", '[input]\nignore = ["amount"]'))
    folder.label(content, new_input=True)
    assert len(folder.export()) == 5


@pytest.mark.parametrize("write", [table, json_lines])
@pytest.mark.parametrize("ids", [[3, "x", ""], ["", "x", 1]])
def test_a_generated_id_is_never_a_given_one(folder, write, ids):
    folder.label(write(with_ids(ids, requests(range(3)))))
    assert len(folder.export()) == 3


def test_a_later_file_cannot_take_the_first_ones_row_numbers(folder):
    folder.label(MONDAY)
    monday = folder.export()
    folder.label(table(with_ids(range(1, 13), requests(range(12, 24)))), new_input=True)
    both = folder.export()
    assert len(both) == 24
    assert {each: both[each] for each in monday} == monday


def test_a_later_row_cannot_take_an_earlier_ones_number(folder):
    folder.label(content := json_lines(requests(range(3))))
    with pytest.raises(UsageError, match="the id 1 is taken"):
        folder.label(content + json_lines(with_ids([1], requests([3]))))


def test_row_numbers_may_be_written_into_the_file_to_edit_it(folder):
    folder.label(MONDAY)
    folder.label(table(with_ids(range(1, 13), requests([*range(11), 99]))), new_input=True)
    assert texts(folder.export()) == [row["text"] for row in requests([*range(11), 99])]


def test_an_id_column_that_names_customers_is_refused(folder):
    content = table(with_ids([n % 4 for n in range(30)], requests(range(30))))
    with pytest.raises(UsageError, match="26 of the first 30 rows repeat the 'id'"):
        folder.label(content)
    assert not folder.state.exists()
    piped = epical("label", "-", "--task", folder.task, stdin=content.encode())
    assert "26 of the first 30 rows" in piped.stderr
    folder.task.write_text(TASK.replace("[input]", '[input]\nid = ""'))
    folder.label(content)
    assert len(folder.export()) == 30


def test_real_edits_keep_working(folder):
    drafts = [
        {"id": n % 4, "text": f"please refund order {n % 4}, draft {n}", "truth": "money"} for n in range(40)
    ]
    folder.label(table(drafts))
    assert texts(folder.export()) == [row["text"] for row in drafts[-4:]]
    folder.label(table(with_ids(range(4), requests(range(4)))), edited=True)
    assert texts(folder.export()) == [row["text"] for row in requests(range(4))]
    folder.label(table(drafts), new_input=True)
    assert texts(folder.export()) == [row["text"] for row in drafts[-4:]]


LAST = [{"truth": "money", "text": "refund"}, {"truth": "other", "text": 'the café said:\n"no"\nagain'}]


@pytest.mark.parametrize("write", [table, json_lines])
@pytest.mark.parametrize("last", [LAST, LAST[::-1]], ids=["quoted", "plain"])
def test_a_half_written_last_row_is_read_whole_later(folder, write, last):
    content = write(last).encode()
    for size in range(len(write(last[:1]).encode()), len(content) + 1):
        folder.label(content[:size], mode="a")
    assert {each: record["event"] for each, record in folder.export().items()} == {"1": last[0], "2": last[1]}
    assert folder.rejections() == []


def test_a_finished_file_needs_no_last_newline(folder):
    whole = folder.label(MONDAY.rstrip())
    assert len(folder.export()) == 12
    assert folder.label(MONDAY.rstrip(), report_file=folder.path / "report") == whole
    assert json.loads((folder.path / "report").read_text())["duplicates"] == 0
    with pytest.raises(UsageError, match="--new-input"):
        folder.label(MONDAY.rstrip().replace("a11", "edited"))


def test_a_pipe_is_recognised_too(folder):
    for content in (MONDAY, MONDAY.replace("a11", "edited"), MONDAY.replace("a11", "edited")):
        done = epical(
            "label", "-", "-t", folder.task, "--state", folder.state, "--new-input", stdin=content.encode()
        )
    assert len({record["id"] for record in records_of(done.stdout)}) == 12


def test_the_state_of_another_task_is_refused(folder):
    folder.label(MONDAY)
    folder.task.write_text(TASK.replace('"files"', '"another"'))
    for command in (lambda: folder.label(MONDAY), folder.export):
        with pytest.raises(UsageError, match="state of the task 'files', and this task is 'another'"):
            command()


def test_people_and_outputs_get_a_cell_as_it_was_written(folder):
    cells = {"order": "1790123456789012345", "part": "12E3", "price": "€12.50", "phone": "+4915550100"}
    folder.label(table([requests([0])[0] | cells]))
    assert folder.export()["1"]["event"] == requests([0])[0] | cells
