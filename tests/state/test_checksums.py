import pytest

from epical.errors import StateError
from epical.state import checksums
from epical.state.checksums import MANIFEST_KEY, Checksums


@pytest.fixture
def commits():
    writer = Checksums()
    return writer.seal({"a": b"1", "b": b"2", "c": b""}), writer.seal({"a": b"3", "b": None})


@pytest.fixture
def store(commits):
    return {key: value for key, value in (commits[0] | commits[1]).items() if value is not None}


def test_what_was_sealed_is_read_back_and_can_be_carried_on(store):
    reopened = Checksums()
    assert reopened.open(store) == {"a": b"3", "c": b""}
    assert Checksums().open(store | reopened.seal({"c": b"4"})) == {"a": b"3", "c": b"4"}


def test_what_has_not_changed_is_not_written(store):
    reopened = Checksums()
    reopened.open(store)
    assert reopened.seal({"a": b"3", "b": None}) == {}


@pytest.mark.parametrize("key", ["a", "c", MANIFEST_KEY])
def test_a_missing_or_damaged_record_is_refused(store, key):
    for damaged in (store[key][:-1], store[key] + b"0", b""):
        with pytest.raises(StateError, match="damaged"):
            Checksums().open(store | {key: damaged})
    del store[key]
    with pytest.raises(StateError, match=r"missing|lost"):
        Checksums().open(store)


@pytest.mark.parametrize("key", ["a", "b", MANIFEST_KEY])
def test_an_older_record_is_refused(commits, store, key):
    with pytest.raises(StateError, match="out of date"):
        Checksums().open(store | {key: commits[0][key]})


def test_records_cannot_change_places(store):
    with pytest.raises(StateError, match="damaged"):
        Checksums().open(store | {"a": store["c"], "c": store["a"]})


def test_another_format_is_named(store, monkeypatch):
    monkeypatch.setattr(checksums, "FORMAT", 0)
    with pytest.raises(StateError, match="has format 3"):
        Checksums().open(store)
