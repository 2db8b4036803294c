"""An answer that has left memory behaves as one that has not."""

import numpy as np
import pytest

from epical.engine.messages import Correction, Erasure, FittedModel, GroupDecision, Reversal
from epical.engine.queries.cases import Stage
from epical.features.reader import EventReader
from oracle_adapters import Answer, Retraction
from tests.support import core
from tests.support.core import HUMAN, Driver, requests

QUICK = {"target_error": 0.1, "replay": 1}
EVENTS = requests(160)


def long_story(resident_answers):
    """All that can happen to an old answer. Its id is forgotten, so only its case knows the event."""
    driver = Driver(HUMAN, resident_answers=resident_answers, learner=QUICK)
    groups = {event["id"]: event["group"] for event in EVENTS}
    driver.work_through(EVENTS[:80], lambda query: groups[query.event_id] != "cars")
    driver.step(GroupDecision("d", tuple(driver.having("abstained")), "other", "", "lead"))
    driver.work_through(EVENTS[80:])
    asked = [query for query in driver.queries if groups[query.event_id] != "cars"]
    old = [EVENTS[int(query.event_id[1:])] for query in asked[:10]]
    driver.commit()
    driver.stored = {key: value for key, value in driver.stored.items() if not key.startswith("ids/")}
    driver.crash()
    driver.feed([*EVENTS[100:], old[0], old[1] | {"text": "an edit"}, old[1], old[2] | {"group": "hidden"}])
    driver.step(Retraction(asked[3].id), Answer(asked[4].id, None), Answer("\ud800", "money"))
    driver.step(*(Answer(asked[5].id, label) for label in ("money", "other")))
    driver.step(Correction(old[6]["id"], "other", "lead"), Erasure(old[7]["id"]), Reversal("d", "lead"))
    driver.step(Answer(asked[7].id, "money"))
    driver.restart(labels=["cash", "other"], renamed_labels={"money": "cash"}).step(Retraction(asked[8].id))
    driver.restart(input={"text": ["text"], "ignore": ["truth"]}).feed([old[9]]).commit()
    return driver


def test_cold_answers_change_no_effect_and_no_stored_record():
    usual, tight = long_story(None), long_story(8)
    assert len(tight.engine.book.stages[Stage.ANSWERED]) <= 8 < len(tight.engine.learner.log) / 10
    assert (tight.records, tight.queries, tight.withdrawn) == (usual.records, usual.queries, usual.withdrawn)
    assert tight.stored == usual.stored
    assert tight.status == usual.status
    assert tight.status.refusals == {"unknown_query": 2}
    assert tight.engine.browser.unreviewed_answers(500) == usual.engine.browser.unreviewed_answers(500)


def test_the_newest_answers_are_resident_after_a_restart():
    driver = Driver(HUMAN, resident_answers=3, learner=QUICK).work_through(EVENTS[:20]).restart()
    newest = [entry.case for entry in driver.engine.learner.log.in_force(slice(-3, None))]
    assert list(driver.engine.book.stages[Stage.ANSWERED]) == newest


def test_a_fit_learns_the_answers_as_they_were_when_it_began():
    def fitted(resident_answers):
        driver = Driver(HUMAN, resident_answers=resident_answers, fits_at_once=False, learner=QUICK)
        first, second = driver.work_through(EVENTS[:40]).queries[:2]
        job = driver.step(Retraction(first.id)).fit
        driver.step(Erasure(second.event_id))
        driver.work_through(EVENTS[40:60]).step(FittedModel(job()))
        return driver.engine.learner.trainer.parts()

    assert fitted(3) == fitted(None)


class CountingEncoder:
    def __init__(self, fingerprint):
        self.fingerprint, self.texts = fingerprint, 0

    def embed(self, texts):
        self.texts += len(texts)
        return np.array(
            [[text.count(letter) / 9 for letter in self.fingerprint] for text in texts], np.float32
        )


@pytest.mark.parametrize("resident_answers", [None, 3])
def test_a_restart_does_not_embed_again_unless_the_encoder_is_another(resident_answers, monkeypatch):
    encoder = CountingEncoder("acd")
    monkeypatch.setattr(core, "build_reader", lambda *settings: EventReader(*settings, encoder))
    driver = Driver(HUMAN, resident_answers=resident_answers, learner=QUICK, budget={"max_open_queries": 10})
    driver.work_through(EVENTS[:20]).feed(EVENTS[20:]).restart()
    encoder.texts, waiting = 0, len(driver.having("provisional"))
    driver.step(Retraction(driver.queries[0].id))
    driver.answer_all()
    assert waiting == 140
    assert encoder.texts < 5  # an answer came after its query was withdrawn
    encoder = CountingEncoder("acdo")
    assert driver.restart().chances("cards1")["money"] > 0.5
    assert encoder.texts > 20
