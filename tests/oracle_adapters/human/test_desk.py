from dataclasses import replace

import pytest

from oracle_adapters import Answer, OracleError, Query, Retraction
from oracle_adapters.conformance import Host
from oracle_adapters.desk import DeskError, Empty, Item
from oracle_adapters.human.desk import HumanDesk
from oracle_adapters.human.settings import HumanSettings
from oracle_adapters.leases import LeaseQueue


class Office:
    """One open query, a clock, and a service that asks again after a retraction."""

    def __init__(self):
        self.now, self.replies, self.down = 0.0, [], False
        self.refused = []
        context = replace(Host(HumanSettings(kind="human"), ("yes", "no")).context, commit=self.commit)
        self.desk = HumanDesk(context, LeaseQueue(10, {}, lambda: self.now))
        self.desk.submit([Query("q", "e", "human", {"text": "hello"})])
        self.desk.lease("first", 1)

    def commit(self, replies):
        if self.down:
            raise OracleError("down")
        self.replies += replies
        if isinstance(replies[0], Retraction):
            self.desk.submit([Query("again", "e", "human", {"text": "hello"})])
        return self.refused


@pytest.fixture
def office():
    return Office()


def test_a_double_submit_is_refused_once_the_first_no_longer_stands(office):
    office.desk.answer("first", "q", "yes")
    office.refused = ["q"]
    with pytest.raises(DeskError, match="corrected"):
        office.desk.answer("first", "q", "yes")


def test_a_failed_commit_leaves_the_item_with_its_labeller(office):
    office.down = True
    with pytest.raises(OracleError):
        office.desk.answer("first", "q", "yes")
    assert isinstance(office.desk.lease("second", 1), Empty)
    office.down = False
    office.desk.answer("first", "q", "yes")
    assert office.replies == [Answer("q", "yes", "first")]


def test_a_late_answer_counts_while_nobody_else_has_the_item(office):
    office.now = 11
    office.desk.answer("first", "q", None)
    assert office.replies == [Answer("q", None, "first")]


def test_after_a_lapsed_lease_both_labellers_answers_count(office):
    office.now = 11
    office.desk.lease("second", 1)
    office.desk.answer("first", "q", "yes")
    office.desk.answer("second", "q", "no")
    assert office.replies == [Answer("q", "yes", "first"), Answer("q", "no", "second")]
    assert isinstance(office.desk.lease("third", 1), Empty)


def test_undo_retracts_once_and_brings_the_event_back_to_the_same_person(office):
    office.desk.answer("first", "q", "yes")
    with pytest.raises(DeskError):
        office.desk.undo("second", "q")
    assert (
        office.desk.undo("first", "q") == office.desk.undo("first", "q") == Item("again", {"text": "hello"})
    )
    assert office.replies == [Answer("q", "yes", "first"), Retraction("q", "first")]
    assert isinstance(office.desk.lease("second", 1), Empty)


def test_a_skip_is_no_answer_and_can_be_undone(office):
    office.desk.skip("first", "q")
    assert office.desk.undo("first", "q").id == "q"
    assert office.replies == []


def test_an_empty_queue_says_why(office):
    assert "Other labellers" in office.desk.lease("second", 1).message
    office.desk.skip("first", "q")
    assert "You skipped" in office.desk.lease("first", 1).message
    office.desk.withdraw(["q"])
    assert "No question is open" in office.desk.lease("first", 1).message


def test_an_answer_to_a_withdrawn_query_counts_and_can_be_undone(office):
    office.desk.withdraw(["q"])
    assert isinstance(office.desk.lease("first", 1), Empty)
    office.desk.answer("first", "q", "yes")
    assert office.desk.undo("first", "q").id == "again"
    assert office.replies == [Answer("q", "yes", "first"), Retraction("q", "first")]


def test_new_priorities_decide_what_is_shown_next(office):
    office.desk.submit([Query(name, name, "human", {}) for name in ("older", "newer")])
    office.desk.reorder({"newer": 1})
    assert [item.id for item in office.desk.lease("second", 2)] == ["newer", "older"]
