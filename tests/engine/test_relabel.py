"""The second pass in the core: what starts one, what it changes, and what it never touches."""

from collections import Counter
from random import Random

import pytest

from epical.control.drift import Cusum
from epical.engine import causes
from epical.engine.agenda import Pass
from epical.engine.messages import Correction, Erasure, GroupDecision, Moment, RelabelRequest, Reversal
from oracle_adapters import Answer, Retraction
from tests.support.core import HUMAN, SIMULATED, TOPICS, requests
from tests.support.relabel import Mender

EVERYTHING = RelabelRequest(since=0.0)
LOOSE = {"target_error": 0.05}
CARS_ARE_MONEY = TOPICS | {"cars": "money"}
THREE = {"labels": ["money", "other", "cars"], "learner": LOOSE}
CARS_APART = TOPICS | {"cars": "cars"}


def of(topic, events):
    return [event for event in events if event["group"] == topic]


def revisions_rise(driver):
    last = {}
    for record in driver.records:
        if isinstance(record, Erasure):
            last.pop(record.event_id, None)
            continue
        assert record["revision"] == last.get(record["id"], -1) + 1
        last[record["id"]] = record["revision"]
    assert +Counter(driver.status.current) == Counter(each["source"] for each in driver.current.values())
    return True


def bound_holds(driver):
    error = driver.status.error
    imputed = len(driver.having("imputed"))
    assert imputed <= error.labels <= 1.25 * imputed, "it goes on counting those that a late answer replaced"
    return len(driver.wrong()) <= error.bound * error.labels


def mistaught(**tables):
    """Cars were answered and imputed as `other`. A lead has since corrected those answers to `money`."""
    events = requests(1800)
    driver = Mender(HUMAN, learner=LOOSE, **tables).work_through(events)
    driver.truth |= {event["id"]: "money" for event in of("cars", events)}
    driver.fits_at_once = False  # so that the corrections share one fit
    answered = driver.having("queried", of("cars", events))
    driver.restart().step(*(Correction(each, "money", "lead") for each in answered))
    driver.fits_at_once = True
    driver.restart().step()
    driver.engine.state.agenda.queue.clear()  # they look like a drift, too
    return driver, events


def test_a_pass_that_finds_nothing_to_change_publishes_nothing_and_asks_nothing():
    driver = Mender(learner=LOOSE).feed(requests(3000)).mend()
    records, queries = len(driver.records), len(driver.queries)
    driver.step(EVERYTHING)
    driver.mend()
    assert driver.status.relabelling.outcomes == {"unchanged": len(driver.having("imputed"))}
    assert (len(driver.records), len(driver.queries)) == (records, queries)


def test_it_mends_forgotten_ids_and_spares_answers_erasures_and_edits():
    driver, events = mistaught(limits={"remembered_ids": 1000})
    cars = [event for event in of("cars", events) if event["id"] in driver.having("imputed")]
    corrected, erased, edited, erased_later, edited_later = cars[0], *cars[-4:]
    assert driver.engine.publisher.ids.get(cars[1]["id"]) is None
    audits = driver.status.error.audits
    driver.step(Correction(corrected["id"], "other", "lead"), Erasure(erased["id"]))
    assert driver.status.error.audits == audits, "a correction is no audit"
    music = {"text": "music0 music1 music2", "truth": "other"}
    driver.feed([edited | music])
    answers = {each: driver.current[each] for each in driver.having("queried")}
    meanwhile = [Erasure(erased_later["id"]), driver.batch([edited_later | music])]

    def interfere():
        if driver.status.relabelling.outcomes and meanwhile:
            driver.step(meanwhile.pop())

    driver.step(EVERYTHING)
    driver.mend(after_slice=interfere)

    assert not meanwhile
    assert len(driver.wrong(cars[1:-4])) <= 0.05 * len(cars) > 10
    assert {each: driver.current[each] for each in answers} == answers
    assert {erased["id"], erased_later["id"]}.isdisjoint(driver.current)
    assert [driver.current[each["id"]]["label"] for each in (edited, edited_later)] == ["other"] * 2
    assert driver.status.error.audits > audits + 10
    assert driver.status.relabelling.missed["request"] == 0
    for record in driver.records:
        if isinstance(record, dict) and record["id"] == cars[1]["id"]:
            assert record["revision"] == driver.story(record["id"]).index(
                f"{record.get('reason', record['source'])} {record['label']}"
            )


def test_a_crash_after_any_slice_loses_and_doubles_nothing():
    steady, crashing = (mistaught()[0] for _ in range(2))
    slices = []

    def crash():
        slices.append(crashing.status.relabelling.outcomes)
        crashing.restart()

    for driver, after_slice in ((steady, lambda: None), (crashing, crash)):
        driver.step(EVERYTHING)
        driver.mend(after_slice=after_slice)
    assert len(slices) > 3
    assert crashing.records == steady.records
    assert crashing.status == steady.status
    assert revisions_rise(crashing)


def test_labels_whose_events_are_gone_are_counted():
    driver, events = mistaught()
    driver.deleted, gone = 900, len(driver.having("imputed", events[:900]))
    driver.step(EVERYTHING)
    assert driver.mend().status.relabelling.missed["request"] == gone


@pytest.mark.parametrize("pool", [False, True])
def test_a_decision_and_its_reversal_reach_the_events_that_were_imputed(pool):
    """Nobody can decide on car loans. The first ones look like loans, and are imputed as `money`."""
    usual = {topic: label for topic, label in TOPICS.items() if topic != "cars"}
    early, later = (
        [
            {"id": f"{name}{n}", "text": f"cars0 cars1 cars2 loans0 {more}{n}", "truth": "other"}
            for n in range(count)
        ]
        for name, more, count in (("early", "loans1 loans2 x", 8), ("later", "y", 40))
    )
    cars = {event["id"] for event in early + later}

    def knows(query):
        return query.event_id not in cars

    def begun(seed):
        driver = Mender(HUMAN, learner=LOOSE, pool=pool, seed=seed)
        driver.work_through(early[: 8 * pool] + requests(2000, topics=usual), knows)
        driver.mend(knows).work_through(early, knows)
        driver.restart(learner=LOOSE | {"audit_rate": 0.5}).work_through(later, knows).mend(knows)
        return driver.restart(learner=LOOSE)

    # A pool often asks about so odd a cluster, and then imputes none of it.
    driver = next(each for each in map(begun, range(20)) if len(each.wrong(early)) > 4)
    wrong = driver.wrong(early)
    driver.step(GroupDecision("d", tuple(driver.having("abstained")), "other", "cars", "lead"))
    driver.mend()
    assert driver.wrong(early) == []
    assert driver.engine.browser.decisions()[0].relabelled >= 0.8 * len(wrong)
    assert bound_holds(driver)
    if pool:
        assert driver.status.error.verdict == "confirmed"
        assert driver.status.error.labels == len(driver.having("imputed"))
        imputed = Counter(each["id"] for each in driver.records if each["source"] == "imputed")
        revised = {event_id for event_id, count in imputed.items() if count > 1}
        assert revised <= cars | {query.event_id for query in driver.queries}

    taught = driver.having("imputed", early + later)
    driver.step(Reversal("d", "lead"))
    driver.mend(knows)
    assert [each for each in taught if driver.current[each]["source"] == "imputed"] == []
    assert revisions_rise(driver)


@pytest.mark.parametrize("oracle", [SIMULATED, HUMAN])
@pytest.mark.usefixtures("no_proofs")
def test_a_drift_is_mended_back_to_the_change_and_no_further(oracle):
    before, after = requests(4000), requests(3000, 1, CARS_ARE_MONEY, first=4000)
    driver = Mender(oracle, learner={"audit_rate": 0.05}).work_through(before + after)
    wrong, old = len(driver.wrong(after)), {each["id"]: driver.current[each["id"]] for each in before[:3800]}
    assert "drift" in driver.status.relabelling.queued
    driver.mend(after_slice=lambda: driver.restart() if driver.engine.open_queries() else None)
    assert len(driver.wrong(after)) <= min(wrong / 3, 0.04 * len(of("cars", after)))
    probed = [each for each in old if driver.current[each] != old[each]]
    assert 0 < len(probed) < 10
    assert all(driver.story(each)[-1] == f"queried {driver.truth[each]}" for each in probed)
    assert bound_holds(driver)
    assert revisions_rise(driver)


@pytest.mark.usefixtures("no_proofs")
def test_a_decision_leaves_alone_the_other_subjects_labels_from_before_a_drift():
    before, after = requests(4000), requests(3000, 1, CARS_ARE_MONEY, first=4000)
    early, later = (
        [{"id": f"{name}{n}", "text": f"music0 music1 gift {more}{n}", "truth": "money"} for n in range(30)]
        for name, more in (("early", "x"), ("later", "y"))
    )
    driver = Mender(HUMAN, learner={"audit_rate": 0.05})

    def knows(query):
        return "gift" not in query.fields["text"]

    driver.work_through(before[:2000] + early + before[2000:] + after, knows).mend(knows)
    driver.restart(learner={"audit_rate": 0.5}).work_through(later, knows).restart(
        learner={"audit_rate": 0.05}
    )
    cars = {each: driver.current[each] for each in driver.having("imputed", of("cars", before[:3000]))}
    assert len(cars) > 400
    assert len(driver.wrong(early)) > 10
    driver.step(GroupDecision("d", tuple(driver.having("abstained")), "money", "", "lead"))
    driver.mend()
    assert {each: driver.current[each] for each in cars} == cars
    assert len(driver.wrong(early)) <= 2


@pytest.mark.usefixtures("no_proofs")
def test_a_drift_pass_spares_the_labels_of_models_that_had_long_known_of_it(monkeypatch):
    monkeypatch.setattr(causes, "RELABEL", causes.RELABEL._replace(drift_records=2000))
    after = requests(8000, 1, CARS_ARE_MONEY, first=4000)
    driver = Mender(learner={"audit_rate": 0.05}).feed(requests(4000) + after)
    wrong = len(driver.wrong(after[:1500]))
    driver.restart().mend()
    assert 0 < sum(driver.status.relabelling.outcomes.values()) < 3500
    assert len(driver.wrong(after[:1500])) < wrong / 3


def test_a_calm_stream_that_comes_to_need_every_answer_gets_a_pass_without_an_alarm(monkeypatch):
    monkeypatch.setattr(Cusum, "add", lambda *_: None)  # as if no audit had met a mistake
    driver = Mender().feed(requests(3000))
    hard = [
        each | {"truth": ["money", "other"][n % 2]} for n, each in enumerate(requests(900, 1, first=3000))
    ]
    unsure = [each | {"text": f"{each['text'].split()[0]} cards0 music0"} for each in hard]
    driver.feed(unsure).feed(requests(3000, 2, first=4000))
    assert (driver.status.drift_alarms, driver.status.relabelling.queued) == (0, ["drift"])


def test_a_backlog_larger_than_its_store_leaves_no_guess():
    driver = Mender(HUMAN, limits={"provisional": 200}, budget={"max_open_queries": 150}).feed(requests(4000))
    assert {(each["reason"], each["confidence"]) for each in driver.current.values()} == {
        ("awaiting_answer", None),
        ("queue_full", None),
    }
    sizes = []
    driver.mend(after_slice=lambda: sizes.append(driver.status.sizes["provisional"][0]))
    assert driver.having("provisional") == []
    assert driver.status.answers < 1000
    assert max(sizes) <= 200
    assert driver.imputed_error() < 0.02
    assert bound_holds(driver)
    assert revisions_rise(driver)


def test_a_pass_waits_for_its_audits():
    driver = Mender(HUMAN, limits={"provisional": 200}, budget={"max_open_queries": 150}).feed(requests(9000))
    driver.answer_all().finish()
    while driver.rereading.has_work:
        driver.step(*driver.rereading.take())
    assert driver.status.relabelling.running == "backlog"
    assert len(driver.having("provisional")) > 3000


@pytest.mark.parametrize("pool", [False, True])
def test_swapped_names_reach_every_record_and_cost_no_question(pool):
    driver = Mender(HUMAN, learner=LOOSE, pool=pool).work_through(requests(1500)).mend()
    swap, before, queries = {"money": "other", "other": "money"}, dict(driver.current), len(driver.queries)
    driver.restart(renamed_labels=swap).mend().restart().mend()
    assert len(driver.queries) == queries
    for each, record in before.items():
        now = driver.current[each]
        assert (now["label"], now["source"]) == (swap[record["label"]], record["source"])
        assert now["revision"] == record["revision"] + 1


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("change", ["added", "redefined"])
def test_a_change_of_meaning_asks_again_about_the_doubtful_answers_alone(change, pool):
    events = requests(1200)
    driver = Mender(HUMAN, learner=LOOSE, pool=pool).work_through(events).mend()
    answers, label = driver.having("queried"), "cars" if change == "added" else "money"
    cars = {event["id"] for event in of("cars", events)}
    driver.truth |= dict.fromkeys(cars, label)
    if change == "added":
        driver.restart(labels=["money", "other", "cars"])
    else:
        driver.step(RelabelRequest(redefined=("money",)))
    before = {each: driver.current[each] for each in answers}
    driver.mend()

    assert sum(driver.current[each]["label"] != label for each in cars) <= 0.05 * len(cars)
    assert driver.status.relabelling.rechecks <= len(cars.intersection(answers)) + 160
    assert all(driver.current[each] == before[each] for each in answers if each not in cars)
    assert driver.status.uncovered == 0
    assert driver.status.relabelling.outcomes["reopened"] > 0
    assert len(driver.having("imputed")) > 300
    assert bound_holds(driver)
    assert revisions_rise(driver)


def test_asking_again_keeps_to_the_budget():
    driver = Mender(HUMAN, learner=LOOSE).work_through(requests(1000)).mend()
    driver.restart(budget={"max_open_queries": 5}).step(RelabelRequest(redefined=("money",)))
    assert 0 < len(driver.engine.open_queries()) <= 5
    first = driver.engine.open_queries()[0]
    assert driver.step(Answer(first.id, driver.truth[first.event_id])).labels == []


def test_an_added_label_is_sought_among_the_old_answers_when_no_new_one_can_show_it():
    events = requests(150)
    driver = Mender(HUMAN, learner=LOOSE).feed(events).answer_all()
    assert driver.having("imputed") == []
    cars = [event["id"] for event in of("cars", events)]
    driver.truth |= dict.fromkeys(cars, "cars")
    driver.restart(**THREE).mend()
    assert {driver.current[each]["label"] for each in cars} == {"cars"}


def test_an_added_label_that_no_old_event_has_costs_three_rounds():
    driver = Mender(HUMAN, learner=LOOSE).feed(requests(150)).answer_all()
    assert driver.restart(**THREE).mend().status.relabelling.rechecks == 60


@pytest.mark.parametrize("pool", [False, True])
def test_a_dropped_label_that_one_pass_missed_is_taken_off_by_a_later_one(pool):
    events = requests(900, topics=CARS_APART)
    driver = Mender(HUMAN, pool=pool, **THREE).work_through(events).mend()
    assert driver.having("imputed", of("cars", events))
    driver.truth |= {event["id"]: "other" for event in of("cars", events)}
    driver.deleted = len(events)
    driver.restart(labels=["money", "other"], renamed_labels={"cars": ""}).mend()
    driver.deleted = 0
    driver.step(EVERYTHING)
    assert {each["label"] for each in driver.mend().current.values()} == {"money", "other"}


def test_a_request_since_a_drift_also_gives_the_names_that_were_missed_before_it():
    driver = Mender(learner=LOOSE).feed(requests(600))
    driver.engine.state.agenda.last_drift = Moment(records=len(driver.records))
    driver.deleted = 600
    driver.restart(labels=["finance", "other"], renamed_labels={"money": "finance"}).mend()
    driver.deleted = 0
    driver.step(RelabelRequest())
    assert {each["label"] for each in driver.mend().current.values()} == {"finance", "other"}
    assert not any(driver.status.relabelling.missed.values())


def test_a_rename_that_stays_in_the_task_file_starts_no_more_passes():
    driver = Mender(learner=LOOSE).feed(requests(400))
    driver.restart(labels=["finance", "other"], renamed_labels={"money": "finance"}).mend()
    assert driver.restart(budget={"max_open_queries": 99}).status.relabelling.queued == []


@pytest.mark.parametrize(
    "fields",
    [{"label": ["money"]}, {"confidence": "high"}, {"revision": 1e30}, {"source": "manual", "label": "mine"}],
)
@pytest.mark.usefixtures("no_proofs")
def test_what_others_wrote_among_the_records_is_left_alone(fields):
    driver = Mender(learner=LOOSE).feed(requests(400))
    foreign = driver.current[driver.having("imputed")[-1]] | fields
    driver.records.append(foreign)
    driver.restart(renamed_labels={"money": "other", "other": "money"}).mend()
    assert [each for each in driver.records if each["id"] == foreign["id"]][-1] is foreign


def test_the_state_does_not_grow_with_a_pass_that_needs_no_answers():
    driver = Mender(learner={"mellowness": 0.001}).feed(requests(2500))
    driver.step(RelabelRequest(redefined=("money",)))
    sizes, tally = [], driver.engine.state.scoring.tally
    driver.mend(after_slice=lambda: sizes.append(len(tally.sensitivities)))
    assert driver.status.relabelling.outcomes["unchanged"] > 1500
    assert max(sizes) <= 500


def test_a_change_of_meaning_audits_the_labels_of_a_cheaper_oracle_anew():
    cheap = SIMULATED | {"name": "cheap"}
    driver = Mender(cheap, SIMULATED, learner={"mellowness": 10}).feed(requests(500))

    def unchecked():
        return sum(each.get("oracle") != "simulated" for each in driver.current.values())

    assert len(driver.having("imputed")) + 100 < unchecked()
    driver.step(RelabelRequest(redefined=("money",)))
    status = driver.mend().status
    assert status.uncovered == 0
    assert unchecked() <= status.error.labels <= 1.1 * unchecked()


def test_a_pass_that_a_decision_overtakes_takes_no_mistakes_off_the_account():
    driver, _ = mistaught()
    driver.step(EVERYTHING)
    driver.finish().step(*driver.rereading.take())
    driver.engine.state.agenda.add("decision")
    assert driver.mend().engine.state.evidence.revised.missed.min() >= 0


def test_an_event_that_a_pass_frees_from_the_guard_does_not_keep_its_reason():
    driver = Mender(HUMAN, limits={"provisional": 20}, budget={"max_open_queries": 10}).feed(requests(100))
    driver.records.append(driver.current["e30"] | {"reason": "undecided_region"})
    driver.engine.state.agenda.running = Pass("request", end={"p": 100})
    while driver.status.relabelling.running:
        driver.step(*driver.rereading.take())
    assert driver.story("e30")[-1].startswith("queue_full")


def test_a_pool_that_closed_before_the_pass_for_a_merge_is_in_the_new_proof_too():
    driver = Mender(pool=True, **THREE).feed(requests(700, topics=CARS_APART)).mend()
    driver.restart(labels=["money", "other"], renamed_labels={"cars": "other"})
    later = requests(700, 1, first=700)
    assert driver.feed(later).finish().having("imputed", later)
    driver.mend()
    assert driver.status.error.labels == len(driver.having("imputed"))


def test_in_a_table_the_asking_follows_a_label_that_has_narrowed():
    """The first few rows that show the change say little of which others are like them."""
    random, labels = Random(0), list("abcdef")
    centres = {label: [random.randrange(3, 12) for _ in range(12)] for label in labels}
    events = [
        {"id": f"e{number}", "truth": label}
        | {f"x{column}": round(random.gauss(centre, 2)) for column, centre in enumerate(centres[label])}
        for number, label in enumerate(labels * 100)
    ]
    driver = Mender(HUMAN, labels=labels, input={"ignore": ["truth"]}).feed(events).answer_all()
    moved = [each["id"] for each in events if each["truth"] == "a" and each["x0"] > centres["a"][0]]
    driver.truth |= dict.fromkeys(moved, "b")
    driver.step(RelabelRequest(redefined=("a",)))
    driver.answer_all()
    assert {driver.current[each]["label"] for each in moved} == {"b"}
    assert driver.status.relabelling.rechecks < 300


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("change", ["correction", "undo"])
def test_copies_that_have_left_their_store_follow_an_overturned_answer(change, pool):
    first = requests(1)[0] | {"truth": "money"}
    same = [first | {"id": f"same{number}"} for number in range(4)]
    driver = Mender(HUMAN, pool=pool, limits={"copies": 4}).feed(same).mend()
    driver.feed([requests(1, 1)[0] | {"id": f"other{number}"} for number in range(6)]).mend()
    assert driver.status.evictions["copies"] >= 3
    asked = driver.queries[0]
    driver.truth |= {event["id"]: "other" for event in same}
    driver.restart().step(
        Correction(asked.event_id, "other", "lead") if change == "correction" else Retraction(asked.id)
    )
    driver.restart().mend()
    assert {driver.story(event["id"])[-1] for event in same} == {"queried other"}
    assert revisions_rise(driver)


def test_copies_that_have_left_their_store_return_to_the_shelf_after_a_reversal():
    same = [requests(1)[0] | {"id": f"same{number}"} for number in range(4)]
    driver = Mender(HUMAN, limits={"copies": 4}).feed(same).answer_all(lambda query: False)
    driver.step(GroupDecision("d", ("same0",), "money", "", "lead"))
    driver.feed([requests(1, 1)[0] | {"id": f"other{number}"} for number in range(5)]).mend()
    driver.step(Reversal("d", "lead"))
    assert driver.mend().having("abstained", same) == [event["id"] for event in same]


@pytest.mark.parametrize("is_new_run", [False, True])
def test_rechecks_that_time_out_confirm_nothing_and_are_put_again_once_people_are_back(is_new_run):
    events = requests(60)
    driver = Mender(HUMAN | {"timeout_seconds": 10}, learner=LOOSE).feed(events).answer_all()
    cars = [event["id"] for event in of("cars", events)]
    driver.truth |= dict.fromkeys(cars, "cars")
    driver.restart(**THREE)
    for _ in range(5):
        driver.now += 11
        driver.step()
    assert (driver.status.relabelling.rechecks, driver.status.open_queries) == (20, 0)
    (driver.restart() if is_new_run else driver.feed(requests(1, first=60))).mend()
    assert {driver.current[each]["label"] for each in cars} == {"cars"}


def test_a_pass_shelves_a_stranded_copy_although_the_store_of_copies_is_full():
    same = [requests(1)[0] | {"id": f"same{number}"} for number in range(6)]
    driver = Mender(HUMAN, limits={"copies": 2}).feed(same).mend(lambda query: False)
    assert driver.having("abstained", same) == [event["id"] for event in same]
    assert driver.status.relabelling.queued == []
