"""Tags and several questions go through the same loop as single labels."""

from random import Random

import pytest

from epical.engine.messages import Correction, GroupDecision, KnownLabels
from epical.errors import UsageError
from oracle_adapters import Answer
from tests.support.core import HUMAN, SIMULATED, Driver

# The used ones come last, so that their numbers are too long for a machine's integers.
TAGS = [*(f"unused{number}" for number in range(64)), "cards", "loans", "music"]
USED = TAGS[-3:]
KINDS = {
    "tags": {"labels": TAGS, "multiple": True},
    "questions": {
        "labels": [],
        "questions": [
            {"name": "topic", "labels": TAGS, "multiple": True},
            {"name": "mood", "labels": ["calm", "cross"]},
        ],
    },
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def tickets(count, kind="tags", seed=0):
    random, events = Random(seed), []
    for number in range(count):
        tags, mood = sorted(random.sample(USED, random.randrange(3))), random.choice(["calm", "cross"])
        columns = {name: random.gauss(name in (*tags, mood), 0.2) for name in (*USED, "calm")}
        truth = tags if kind == "tags" else {"topic": tags, "mood": mood}
        events.append({"id": f"e{number}", **columns, "truth": truth, "group": "+".join(tags)})
    return events


def driver(kind, *oracles, **more):
    tables = {"input": {"ignore": ["truth", "group"]}, "learner": {"target_error": 0.1}}
    return Driver(*oracles, model="auto", **KINDS[kind], **tables | more)


@pytest.mark.parametrize(("kind", "pool"), [("tags", True), ("questions", True), ("tags", False)])
def test_the_target_is_proved_with_an_oracle_that_slips_and_across_a_restart(kind, pool):
    events = tickets(1600, kind)
    run = driver(kind, SIMULATED | {"noise": 0.02}, pool=pool).feed(events[:900])
    if pool:
        run.finish()
    status = run.restart().feed(events[900:]).finish().status
    assert status.error.verdict == "confirmed"
    assert run.imputed_error() <= status.error.bound <= 0.1
    assert status.error.labels == len(run.having("imputed")) > 800
    name = "cards" if kind == "tags" else "topic/cards"
    assert min(status.labels[name].precision, status.labels[name].recall) > 0.85
    assert list(status.question_errors) == ([] if kind == "tags" else ["topic", "mood"])


def test_a_pool_goes_on_from_its_stored_survey_and_weighs_votes():
    events, cheap = tickets(600), SIMULATED | {"name": "cheap", "noise": 0.1}
    run = driver("tags", cheap, HUMAN, pool=True).feed(events)
    while run.finish().engine.open_queries():
        run.step(*(Answer(each.id, run.truth[each.event_id]) for each in run.engine.open_queries()))
        run.restart()
    assert run.status.error.verdict == "confirmed"
    assert run.status.oracles["cheap"].agreements > 0.7 * run.status.oracles["cheap"].comparisons > 0


@each_kind
def test_an_answer_a_correction_a_decision_and_a_known_label_may_have_no_tags(kind):
    events, run = tickets(4, kind), driver(kind, HUMAN)
    none = [] if kind == "tags" else {"topic": [], "mood": "calm"}
    first, _, third, _ = run.feed(events).engine.open_queries()
    run.step(Answer(first.id, none), Correction("e1", none, "ana"), Answer(third.id, None))
    run.step(GroupDecision("d", ("e2",), none, "Spam", "ana"), KnownLabels(run.batch(events[3:]), [none]))
    assert [(each["source"], each["label"]) for each in run.current.values()] == [("queried", none)] * 4


@pytest.mark.parametrize("given", [["cards"], {"topic": ["cards"]}, {"topic": ["rye"], "mood": "calm"}])
def test_an_answer_must_cover_every_question(given):
    run = driver("questions", HUMAN).feed(tickets(1, "questions"))
    (refusal,) = run.step(Answer(run.queries[0].id, given)).refusals
    assert (refusal.reason, len(run.engine.open_queries())) == ("unknown_label", 1)


def test_each_tag_settles_by_itself():
    run = driver("tags", HUMAN, learner={"target_error": 0.1, "audit_rate": 0.5}).work_through(tickets(120))
    run.feed([{"id": "x", "cards": 1, "loans": 1, "music": 0, "calm": 0}])
    # Nobody gives the right label whole.
    for said in (
        ["music"],
        ["cards"],
        ["loans"],
        ["cards", "loans", "unused1"],
        ["cards", "loans", "unused2"],
    ):
        run.step(Answer(run.engine.open_queries()[0].id, said))
    run.step(Answer(run.engine.open_queries()[0].id, ["cards", "loans", "unused3"]))
    assert (run.current["x"]["label"], run.engine.open_queries()) == (["cards", "loans"], [])


def test_tags_are_renamed_merged_dropped_and_reordered_in_the_answers():
    run = driver("tags", HUMAN).feed(tickets(1))
    run.step(Answer(run.queries[0].id, USED))
    run.restart(labels=["money", "other"], renamed_labels={"cards": "money", "loans": "money", "music": ""})
    run.step()
    assert run.current["e0"]["label"] == ["money"]
    assert run.restart(labels=["other", "money"]).status.labels["money"].answers == 1


def test_a_state_is_refused_for_another_kind_of_label():
    run = driver("tags", HUMAN).feed(tickets(1))
    with pytest.raises(UsageError, match="one question that takes tags, and the task now has the questions"):
        run.restart(multiple=False, **KINDS["questions"])


@pytest.mark.parametrize(
    ("learner", "what"), [({"preset": "paper"}, "preset"), ({"model": "trees"}, "model")]
)
def test_what_takes_single_labels_only_says_so(learner, what):
    with pytest.raises(ValueError, match=f"{what} takes single labels only"):
        driver("tags", learner=learner)
