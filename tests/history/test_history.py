"""The history beside a real core, across restarts, lost copies and erasures."""

import pytest

from epical.engine.messages import Correction, Erasure
from epical.history import keeper
from epical.history.keeper import Keeper
from epical.history.lookup import Lookup
from epical.history.words import Words
from oracle_adapters import Answer, Retraction
from tests.support.core import HUMAN, Driver, blurred, requests


class Followed(Driver):
    """A core whose every step is followed by a history, as in a run with a page."""

    def __init__(self, file, *oracles, limit=None, **tables):
        self.file, self.limit, self.keeper = file, limit, None
        super().__init__(*oracles, **tables)

    def step(self, *inputs):
        self.now += 10
        effects = self.engine.step(inputs, self.now)
        refused = [refusal.input for refusal in effects.refusals]
        self.keeper.follow([given for given in inputs if given not in refused], self.now)
        self.records += effects.labels
        return effects

    def ask(self, **texts):
        self.feed([{"id": event_id, "text": text} for event_id, text in texts.items()])
        return {query.event_id: query.id for query in self.engine.open_queries()}

    def found(self, text="", limit=10_000, **filters):
        return [hit.event.id for hit in self.lookup.search(text, None, limit, **filters)]

    def timeline(self, event_id):
        return [(each.revision, each.label, each.person) for each in self.lookup.revisions(event_id)]

    def on_disk(self):
        return b"".join(file.read_bytes() for file in self.file.parent.glob(f"{self.file.name}*"))

    def move_to(self, file):
        """As another process would take over, with a copy of its own."""
        self.file = file
        return self.restart()

    def _build(self):
        super()._build()
        if self.keeper:
            self.keeper.close()
        words = Words(self.task, self.reader)
        self.keeper, self.lookup = Keeper(self.file, words, self.limit), Lookup(self.file, words)
        self.keeper.open(self.engine)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "REST_FACTOR", 0)
    return tmp_path / "history.sqlite"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"free" refund', ["a"]),
        ("can't", ["a"]),
        ("REFU", ["a"]),
        ("échec", ["b"]),
        ("退款", ["b"]),
        ("款退", []),
        ("b", ["b"]),
        ("NOT near( * ^ whole:", []),
        ('"', []),
        ("\0", []),
        ("secret", []),
    ],
)
def test_what_is_typed_is_only_ever_words(file, text, expected):
    driver = Followed(file, HUMAN)
    driver.feed([{"id": "a", "text": 'I can\'t get my "free" refund', "truth": "secret"}])
    driver.ask(b="ÉCHEC 我要退款")
    assert driver.found(text) == expected


def test_pages_and_filters_equal_the_records_after_a_restart(file):
    driver = Followed(file).feed(requests(600)).restart()
    newest = {record["id"]: record for record in driver.records}
    pages, before = [], None
    while hits := driver.lookup.search("word", None, 70, before=before):
        pages, before = pages + hits, hits[-1].number
    assert sorted(hit.event.id for hit in pages) == sorted(newest)
    imputed = [each for each in newest.values() if (each["source"], each["label"]) == ("imputed", "money")]
    assert set(driver.found(label="money", source="imputed")) == {each["id"] for each in imputed}
    assert {"e250", "e100", "e500"} & set(driver.found(since=20, until=30)) == {"e250"}

    reviewed, after = [], (0, 0)
    while hits := driver.lookup.least_sure("money", after, 7):
        reviewed, after = reviewed + hits, (hits[-1].newest.confidence, hits[-1].number)
    assert [hit.newest.confidence for hit in reviewed] == sorted(each["confidence"] for each in imputed) != []
    assert driver.lookup.imputed_counts()["money"] == len(imputed)


def test_a_topic_keeps_its_recent_events_and_all_that_were_answered(file):
    driver = Followed(file, limit=50).feed(requests(900))
    answered = {record["id"] for record in driver.records if record["source"] == "queried"}
    imputed = [record["id"] for record in driver.records if record["source"] == "imputed"]
    assert set(driver.found()) == answered | set(imputed[-50:])


def test_large_events_that_wait_to_be_written_are_dropped_by_their_bytes(file):
    driver = Followed(file, limit=5000)
    driver.restart(limits={"store_bytes": 2000}).feed(requests(900), at_once=900)
    imputed = [record["id"] for record in driver.records if record["source"] == "imputed"]
    found = set(driver.found()).intersection(imputed)
    assert 15 < len(found) < 30
    assert found == set(imputed[-len(found) :])


def test_an_event_whose_id_was_forgotten_is_corrected_as_its_next_revision(file):
    driver = Followed(file, limits={"remembered_ids": 1000}, learner={"mellowness": 0.001})
    early = driver.feed(requests(1600)).restart().found(source="imputed")[-1]
    assert driver.engine.publisher.ids.get(early) is None
    driver.step(Correction(early, "other", "lead"))
    assert driver.timeline(early)[1:] == [(1, "other", "lead")]
    assert sum(driver.status.current.values()) == 1600


def test_revisions_and_workloads_say_who_did_what(file):
    driver = Followed(file, HUMAN)
    queries = driver.ask(a="a fee", b="rain", c="a voucher", d="a loan")
    for event_id, label in {"a": "other", "b": "other", "c": None, "d": "money"}.items():
        driver.step(Answer(queries[event_id], label, "first"))
    driver.step(Retraction(queries["d"]), Correction("a", "money", "lead"))
    driver.step(Answer(queries["b"], "other", "second"))
    assert driver.timeline("a") == [(0, None, None), (1, "other", "first"), (2, "money", "lead")]
    assert driver.timeline("c")[-1] == (1, None, "first")
    assert driver.found(person="second") == ["b"]
    first = driver.lookup.workloads()[0]
    assert (first.name, first.answers, first.abstentions, first.seconds_per_answer) == ("first", 2, 1, 10)
    assert (first.comparisons, first.agreements) == (2, 1)


def test_agreement_compares_each_persons_newest_label(file):
    driver = Followed(file, HUMAN)
    driver.step(Answer(driver.ask(a="a fee")["a"], "other", "first"))
    for person in ("first", "lead"):
        driver.step(Correction("a", "money", person))
    assert [(each.comparisons, each.agreements) for each in driver.lookup.workloads()] == [(1, 1)] * 2


def test_a_lost_copy_is_restored_from_the_state(file):
    driver = Followed(file, HUMAN)
    queries = driver.ask(a="a fee", b="rain", copy="rain", open="a loan")
    driver.step(Answer(queries["a"], "other", "first"), Answer(queries["b"], None, "first"))
    driver.step(Correction("a", "money", "lead"))
    driver.move_to(file.with_name("other"))
    assert sorted(driver.found()) == ["a", "b", "copy", "open"]
    assert driver.timeline("a") == [(None, "other", "first"), (2, "money", "lead")]
    assert sorted(driver.found("rain", source="abstained")) == ["b", "copy"]


@pytest.mark.parametrize("limit", [None, 50])
@pytest.mark.parametrize("by_another", [False, True])
def test_an_erased_event_leaves_the_file_even_if_another_process_erased_it(file, by_another, limit):
    driver = Followed(file, limit=limit).feed(requests(600))
    driver.feed([{"id": "gone", "text": "loans0 loans0 loans1 xylophone", "truth": "money"}])
    kept = set(driver.found()) - {"gone"}
    assert b"xylophone" in driver.on_disk()
    if by_another:
        driver.move_to(file.with_name("other")).step(Erasure("gone"))
        driver.move_to(file).step()
    else:
        driver.step(Erasure("gone"))
    assert set(driver.found()) == kept
    assert b"ylophone" not in driver.on_disk()
    assert driver.step(Correction("gone", "money", "lead")).refusals


def test_a_restored_backup_takes_back_what_came_after_it(file):
    driver = Followed(file, HUMAN)
    queries = driver.ask(a="a fee")
    driver.commit()
    driver.step(Answer(queries["a"], "money", "first"))
    driver.ask(b="rain")
    driver.crash()
    assert (driver.found(), driver.timeline("a"), driver.lookup.people()) == (["a"], [(0, None, None)], [])


def test_it_follows_a_change_of_the_task(file):
    driver = Followed(file).feed(requests(600))
    money = set(driver.found(label="money"))
    assert driver.found("word1")
    driver.restart(labels=["finance", "other"], renamed_labels={"money": "finance"}).step()
    assert set(driver.found(label="finance")) == money
    assert driver.restart(input={"ignore": ["text", "truth", "group"]}).found("word1") == []


def test_a_pools_believed_votes_stay_when_the_history_catches_up(file):
    cheap = {"kind": "simulated", "name": "cheap"}
    driver = Followed(file, cheap, {"kind": "simulated"}, pool=True, learner={"target_error": 0.05})
    driver.feed(blurred(1500, 0.5)).finish()
    believed = {each["id"] for each in driver.records if each.get("oracle") == "cheap"}
    assert any(not driver.engine.book.current(each) for each in believed)
    driver.engine.step([Erasure("absent")], 0)  # which the history misses, as in a crash
    assert believed <= set(driver.restart().found())
