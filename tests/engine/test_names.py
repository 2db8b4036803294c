"""The labels' names and descriptions teach the model before any answer does."""

from random import Random

from epical.engine.messages import Descriptions
from epical.parameters import LEARNING
from tests.support.core import HUMAN, Driver, blurred, requests

MEANT = {
    "payments": ["refund the fee", "pay my invoice", "a charge on my card"],
    "music": ["play a song", "that jazz album", "who is the singer"],
    "weather": ["will it rain", "snow in the forecast", "how cold is it"],
}


def plain_requests(count, labels=tuple(MEANT)):
    random = Random(0)
    return [
        {"id": f"e{number}", "text": f"{random.choice(MEANT[label])} {number}", "truth": label}
        for number, label in enumerate(random.choices(labels, k=count))
    ]


def share_guessed(driver):
    assert not driver.status.answers
    right = sum(record["label"] == driver.truth[name] for name, record in driver.current.items())
    return right / len(driver.current)


def test_the_first_records_are_guessed_from_the_names():
    assert share_guessed(Driver(HUMAN, labels=MEANT, model="auto").feed(plain_requests(90))) > 0.8


def test_descriptions_do_the_same_for_names_that_say_nothing():
    called = {label: f"L{number}" for number, label in enumerate(MEANT)}
    events = [event | {"truth": called[event["truth"]]} for event in plain_requests(90)]
    bare, described = (Driver(HUMAN, labels=called.values(), model="auto") for _ in range(2))
    described.step(Descriptions({name: label for label, name in called.items()}))
    assert share_guessed(bare.feed(events)) < 0.6
    assert share_guessed(described.restart().feed(events)) > 0.8


def test_an_edited_description_reaches_a_model_that_has_answers():
    driver = Driver(labels=["money", "other", "third"], model="kernel").feed(requests(200))
    before = driver.chances("snow in the forecast")["third"]
    driver.step(Descriptions({"third": "Rain, snow and the forecast"}))
    assert driver.finish().chances("snow in the forecast")["third"] > 2 * before


def test_answers_overrule_names_that_mislead():
    swapped = dict(zip(MEANT, [*MEANT][1:] + [*MEANT][:1], strict=True))
    events = [event | {"truth": swapped[event["truth"]]} for event in plain_requests(1500)]
    driver = Driver(labels=MEANT, model="auto", pool=True, learner={"target_error": 0.05})
    assert driver.feed(events).finish().status.answers < 300
    assert driver.imputed_error() == 0


def test_names_say_nothing_about_a_table_of_numbers():
    def records(labels):
        events = [each | {"truth": labels[each["truth"] == "other"]} for each in blurred(600)]
        driver = Driver(labels=labels, model="kernel", input={"ignore": ["truth"]}).feed(events).finish()
        return [(each["id"], each["source"], each.get("confidence")) for each in driver.records]

    assert records(["money", "other"]) == records(["x", "y"])


def test_a_pool_finds_a_rare_label_by_its_name():
    events = plain_requests(3000, ["payments", "music"])
    events += [each | {"id": f"rare{each['id']}"} for each in plain_requests(3, ["weather"])]
    driver = Driver(labels=MEANT, model="auto", pool=True).feed(events).finish()
    assert "weather" in [driver.truth[query.event_id] for query in driver.queries[:60]]


def test_a_pool_does_not_wait_for_chance_to_bring_the_labels_that_the_model_already_gives():
    random, labels = Random(0), [f"{product}/{problem}" for product in "abcde" for problem in "vwxyz"]
    rare = labels[::6]
    events = [
        {"id": f"e{number}", "text": f"{label[0] * 5} {label[2] * 5} word{number}", "truth": label}
        for number, label in enumerate([*rare, *random.choices(sorted({*labels} - {*rare}), k=2000)])
    ]
    for vague in events[-500:]:  # they stay the least sure
        vague["text"] = vague["text"][:6] + vague["text"][12:]
    driver = Driver(labels=labels, model="kernel", pool=True, budget={"share": 0.1})
    asked = [driver.truth[query.event_id] for query in driver.feed(events).finish().queries]
    assert {*asked} == {*labels}


def test_labels_that_no_event_has_cost_a_bounded_search():
    def answers(labels):
        driver = Driver(labels=labels, model="kernel", learner={"target_error": 0.05})
        return driver.feed(requests(3000)).finish().status.answers

    absent = [f"absent{number}" for number in range(40)]
    assert answers(["money", "other", *absent]) < answers(["money", "other"]) + LEARNING.patience
