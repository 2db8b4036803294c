"""However `label` is stopped and run again, its outputs end up whole."""

import pytest

from tests.support.files import Folder, requests, table

FIRST = table(requests(range(5))) + "too,many,cells\n"
GROWN = FIRST + "one more,money\nagain,too,many\n"


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    folder.label(FIRST)
    folder.label(GROWN, mode="a")
    return folder


@pytest.mark.parametrize("mode", ["w", "a"])
def test_the_same_command_leaves_the_same_result(folder, mode):
    before = folder.records.read_bytes()
    assert sorted(record["id"] for record in folder.label(GROWN, mode=mode)) == ["1", "2", "3", "4", "5", "7"]
    assert folder.records.read_bytes() == before
    assert [rejection["origin"] for rejection in folder.rejections()] == ["6", "8"]


@pytest.mark.parametrize("kept", [0, 3, 20, 200, -30, -1])
def test_a_file_cut_anywhere_is_completed(folder, kept):
    whole = {file: file.read_bytes() for file in (folder.records, folder.rejected)}
    for file, content in whole.items():
        file.write_bytes(content[:kept])
    folder.label(GROWN, mode="a")
    assert {file: file.read_bytes() for file in whole} == whole


@pytest.mark.parametrize("other", [b'{"note": 1}\n', b'{"id":"of another state"}'])
def test_what_else_the_file_holds_is_kept(folder, other):
    whole = folder.records.read_bytes()
    folder.records.write_bytes(other)
    folder.label(GROWN, mode="a")
    assert folder.records.read_bytes() == other.strip() + b"\n" + whole
