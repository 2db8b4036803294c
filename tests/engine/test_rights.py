"""Whose label a labeller's answer, undo or correction may replace."""

import pytest

from epical.engine.messages import Correction, GroupDecision
from oracle_adapters import Answer, Retraction
from tests.support.core import HUMAN, Driver

EVENTS = [{"id": "a", "text": "a fee"}, {"id": "copy", "text": "a fee"}]


def asked(*oracles, **tables):
    driver = Driver(*(oracles or [HUMAN]), **tables).feed(EVENTS)
    return driver, driver.queries[0].id


def labelled(how):
    """The event is `money`, and the labeller `late` was once dealt it."""
    driver, query = asked()
    if how == "answer":
        driver.step(Answer(query, "money", "colleague"))
    elif how == "correction":
        driver.step(Answer(query, "other", "late"), Correction("a", "money", "lead"))
    else:
        driver.step(Answer(query, None, "late"), GroupDecision("d", ("a",), "money", "Fees.", "lead"))
    return driver.restart(), query


@pytest.mark.parametrize("how", ["answer", "correction", "decision"])
def test_no_route_lets_a_labeller_replace_anothers_label(how):
    driver, query = labelled(how)
    attempts = [
        Answer(query, "other", "late"),
        Answer(query, None, "late"),
        Retraction(query, "late"),
        Correction("a", "other", "late", decides=False),
        Correction("a", "money", "late", decides=False),
        Correction("copy", "other", "late", decides=False),
    ]
    effects = driver.step(*attempts)
    assert [(each.input, each.reason) for each in effects.refusals] == [(x, "not_allowed") for x in attempts]
    assert effects.labels == []
    driver.step(Correction("a", "other", "late", decides=True))
    assert driver.current["a"]["label"] == "other"


def test_agreeing_late_does_not_make_the_label_ones_own():
    driver, first = asked()
    driver.step(Answer(first, "other", "late"), Retraction(first, "late"))
    second = driver.queries[-1].id
    driver.step(Answer(first, "money", "colleague"))
    assert driver.step(Answer(second, "money", "late")).refusals == []
    assert len(driver.step(Answer(second, "other", "late"), Retraction(second, "late")).refusals) == 2
    assert driver.current["a"]["label"] == "money"


def test_a_labeller_changes_their_own_label_and_a_language_models():
    model = {"kind": "llm", "base_url": "http://127.0.0.1:1/v1", "model": "local"}
    driver, query = asked(model, HUMAN, learner={"mellowness": 0.1})
    driver.step(Answer(query, "money", "local"))
    for label in ("other", "money"):
        driver.step(Correction("a", label, "labeller", decides=False))
        assert driver.current["a"]["label"] == label
    assert driver.story("a")[-3:] == ["queried money", "queried other", "queried money"]


def test_a_late_answer_does_not_replace_a_colleagues_vote():
    driver, query = asked(HUMAN | {"name": "first-line"}, HUMAN)
    driver.step(Answer(query, "money", "colleague"))
    assert driver.step(Answer(query, "other", "late")).refusals
    assert [vote.by for vote in driver.engine.book.current("a").votes] == ["colleague"]


def test_a_late_label_replaces_a_colleagues_i_dont_know_which_can_then_not_undo_it():
    driver, query = asked()
    driver.step(Answer(query, None, "colleague"), Answer(query, "money", "late"))
    assert driver.step(Retraction(query, "colleague")).refusals
    assert driver.current["a"]["label"] == "money"
