from random import Random

import pytest

from epical.engine.messages import Correction, GroupDecision, Reversal
from tests.support.commands import records_of
from tests.support.core import HUMAN, SIMULATED, Driver, requests
from tests.support.data import data_file

FIXED = {"mellowness": 0.003}


def among(events, topic):
    return [event for event in events if event["group"] == topic]


def test_the_guard_holds_back_labels_where_the_oracle_cannot_decide():
    events, stubborn = requests(3000), SIMULATED | {"unknown": ["cards"], "beta": 0}
    guarded, bare = (Driver(stubborn, learner=FIXED | {"guard": on}).feed(events) for on in (True, False))
    cards, music = among(events, "cards"), among(events, "music")
    assert len(guarded.having("imputed", cards)) < len(bare.having("imputed", cards)) / 10
    assert {guarded.current[each]["reason"] for each in guarded.having("provisional")} == {"undecided_region"}
    assert len(guarded.having("provisional", music)) < len(music) / 100


def test_an_epiphany_empties_the_shelf_and_revises_what_was_held():
    events = requests(4000)
    driver = Driver(SIMULATED | {"unknown": ["cards"], "beta": 0.02}, learner=FIXED).feed(events).finish()
    status = driver.status
    assert (status.epiphanies, status.unresolved_b_t) == (1, 0)
    assert status.b_t > 0
    assert driver.having("abstained") == driver.having("provisional") == []
    assert driver.imputed_error(among(events, "cards")) < 0.02


def test_an_epiphany_in_one_region_leaves_the_other_guarded():
    events = requests(3000)
    driver = Driver(HUMAN, learner=FIXED)
    driver.work_through(events[:1000], knows=lambda query: not {"cards", "music"} & topics_in(query))
    driver.work_through(events[1000:], knows=lambda query: "music" not in topics_in(query))
    assert len(driver.having("abstained", among(events, "cards"))) < 5
    assert len(driver.having("imputed", among(events[1000:], "music"))) < 10


def topics_in(query):
    return {word.rstrip("0123456789") for word in query.fields["text"].split()}


def test_a_screenful_can_bring_an_epiphany_on():
    oracle = SIMULATED | {"unknown": ["cards"], "beta": 0, "screenful_beta": 0.1}
    driver = Driver(oracle, learner=FIXED).feed(requests(2000)).finish()
    assert driver.status.screenfuls > 0
    assert (driver.status.epiphanies, driver.having("abstained")) == (1, [])


def test_a_group_decision_teaches_the_model_and_its_reversal_unteaches_it():
    driver = Driver(HUMAN, learner=FIXED, guidelines="Be kind.")
    driver.work_through(requests(1000), knows=lambda query: "cards" not in topics_in(query))
    shelved = tuple(
        event.id
        for group in driver.engine.browser.shelf_groups(20, driver.task.oracles[0].fields)
        for event in group.events
    )
    decision = GroupDecision("d", shelved, "money", "Cards are money.", "lead")

    driver.step(decision, decision)
    assert {driver.story(each)[-1] for each in shelved} == {"queried money"}
    assert driver.restart().engine.guidelines() == ["Be kind.", "money: Cards are money."]
    assert driver.chances("cards0 cards1 cards2")["money"] > 0.9

    driver.step(Reversal("d", "chief"))
    assert {driver.story(each)[-1] for each in shelved} == {"abstained None"}
    assert driver.chances("cards0 cards1 cards2") == driver.chances("")
    assert driver.engine.guidelines() == ["Be kind."]
    assert [(each.by, each.reversed_by) for each in driver.engine.browser.decisions()] == [("lead", "chief")]


def test_a_groups_words_come_only_from_fields_that_people_may_see():
    driver = Driver(HUMAN | {"fields": ["text"]}, learner=FIXED)
    events = [event | {"secret": event["group"]} for event in requests(300)]
    driver.work_through(events, knows=lambda query: "cards" not in topics_in(query))
    words = [
        word
        for group in driver.engine.browser.shelf_groups(20, driver.task.oracles[0].fields)
        for word in group.words
    ]
    assert words
    assert not any("secret" in word for word in words)


@pytest.mark.data
@pytest.mark.parametrize("at_once", [True, False])
def test_settling_a_group_that_resembles_another_label_does_not_change_the_model(at_once):
    rows = records_of(data_file("clinc150.jsonl").read_bytes())
    Random(2).shuffle(rows)
    parts = {"limits": [], "money": [], "other": []}
    for number, row in enumerate(rows):
        truth = "money" if row["group"] in ("banking", "credit_cards") else "other"
        part = "limits" if row["category"].startswith("credit_limit") else truth
        parts[part].append({"id": f"{part}{number}", "text": row["text"], "truth": truth})
    events = parts["limits"][:207] + parts["money"][:200] + parts["other"][:350]
    Random(2).shuffle(events)
    driver = Driver(HUMAN, model="auto").feed(events, at_once=1000)
    shelved = driver.answer_all(knows=lambda query: "limits" not in query.event_id).having("abstained")
    assert len(shelved) == 207
    if at_once:
        driver.step(GroupDecision("d", tuple(shelved), "other", "", "lead"))
    else:
        driver.step(*(Correction(each, "other", "lead") for each in shelved))
    assert driver.engine.learner.trainer.family == "kernel"
