"""The report speaks of the labels as they are now, whatever has happened to them since their proof."""

from random import Random

import pytest

from epical.cli.summary import summary
from epical.engine.messages import Correction, Erasure, RelabelRequest
from oracle_adapters import Decline
from tests.support.core import HUMAN, SIMULATED, blurred, requests
from tests.support.lifetime import Lifetime
from tests.support.relabel import Mender

EASY = {"x": 3.0, "y": 3.0, "truth": "money"}


def proved(target=0.05):
    driver = Mender(HUMAN, pool=True, learner={"target_error": target}).feed(blurred(3000, 0.4)).mend()
    assert driver.status.error.verdict == "confirmed"
    return driver


def right(driver):
    return sorted(set(driver.having("imputed")) - set(driver.wrong()))


def test_every_count_agrees_with_the_records_through_random_lifetimes():
    assert sum(not Lifetime(seed).live(turns=4) for seed in range(8)) <= 1


def test_a_believed_label_whose_audit_got_no_answer_is_counted():
    driver = Mender(SIMULATED, HUMAN | {"audits": True}, learner={"mellowness": 10}).feed(requests(30))
    driver.step(*(Decline(query.id, "busy") for query in driver.engine.open_queries()))
    assert {record["oracle"] for record in driver.current.values()} == {"simulated"}
    assert (driver.status.error.labels, driver.status.error.bound) == (30, 1)


def test_a_proof_does_not_count_the_labels_that_were_edited_away():
    driver = proved()
    driver.deleted = len(driver.sent)  # so that no new proof can follow
    driver.feed([EASY | {"id": each} for each in right(driver)[100:]]).mend()
    error = driver.status.error
    assert driver.imputed_error() > 0.05
    assert (error.labels, error.verdict) == (len(driver.having("imputed")), "unproven")
    assert error.bound >= driver.imputed_error()


def test_the_summarys_shares_are_of_the_events_in_force():
    driver = Mender().feed(blurred(40)).feed([EASY | {"id": f"e{number}"} for number in range(30)]).mend()
    said = summary(driver.status, driver.task)
    assert "40  100.0%" in said
    assert "the place of 30 events" in said


def test_an_event_that_a_pass_asks_about_again_counts_as_asked_once():
    oracle = SIMULATED | {"unknown": ["cards"], "beta": 0.01}
    driver = Mender(oracle, learner={"target_error": 0.05}).feed(requests(1500)).mend()
    assert {query.event_id for query in driver.queries} & set(driver.having("imputed"))
    driver.restart(learner={"passive": True}).step(RelabelRequest(redefined=("money",)))
    assert driver.mend().status.asked_events == len({query.event_id for query in driver.queries})


def test_a_few_more_draws_make_up_for_labels_that_people_have_confirmed():
    driver = proved()
    surplus = int(driver.status.error.labels * (1 - driver.status.error.bound / 0.05)) + 50
    driver.step(*(Correction(each, driver.truth[each], "lead") for each in right(driver)[:surplus]))
    before = driver.status
    after = driver.restart().mend().status
    assert (before.error.verdict, after.error.verdict) == ("unproven", "confirmed")
    assert after.answers - before.answers < 40
    assert after.relabelling.passes == 0


def test_correcting_mistakes_costs_neither_the_verdict_nor_a_question():
    driver = proved()
    before, wrong = driver.status, driver.wrong()
    driver.step(*(Correction(each, driver.truth[each], "lead") for each in wrong))
    after = driver.mend().status
    assert (after.error.verdict, after.queries) == ("confirmed", before.queries)
    assert after.error.labels == before.error.labels - len(wrong) < before.error.labels - 10


@pytest.mark.parametrize(("target", "passes"), [(0.045, 0), (0.015, 1)])
def test_a_tighter_target_is_proved_too(target, passes):
    driver = proved().restart(learner={"target_error": target}).mend()
    status = driver.status
    assert (status.error.verdict, status.relabelling.passes) == ("confirmed", passes)
    assert driver.imputed_error() <= status.error.bound <= target


def test_corrected_mistakes_do_not_count_twice_once_more_rows_are_drawn():
    driver = proved()
    driver.step(*(Correction(each, driver.truth[each], "lead") for each in driver.wrong()))
    status = driver.restart(learner={"target_error": 0.045}).mend().status
    allowed_for = driver.engine.state.evidence.pooled.pooled_wrong
    assert (status.error.verdict, status.relabelling.passes) == ("confirmed", 0)
    assert status.error.bound == pytest.approx(allowed_for / status.error.labels)


def test_a_proof_that_goes_on_waits_for_an_oracle_that_gives_no_answers():
    driver = proved().restart(learner={"target_error": 0.045}).finish()
    first_round, before = driver.engine.open_queries(), driver.status
    assert "Run `epical label` again" in summary(before, driver.task)
    driver.step(*(Decline(query.id, "max_cost is spent") for query in first_round))
    stopped = driver.finish().status
    assert (stopped.pool.obstacle, stopped.queries) == ("no_answers", before.queries)
    after = driver.restart().mend().status
    assert (after.error.verdict, after.pool.obstacle, after.relabelling.passes) == ("confirmed", None, 0)


def test_a_proof_that_cannot_go_on_names_the_budget():
    driver = proved().restart(learner={"target_error": 0.045}, budget={"share": 0.01}).mend()
    assert (driver.status.error.verdict, driver.status.pool.obstacle) == ("unproven", "budget")
    status = driver.restart(budget={}).mend().status
    assert (status.error.verdict, status.pool.obstacle) == ("confirmed", None)


def test_one_edit_does_not_confirm_labels_that_no_audit_speaks_of():
    driver = proved().restart(oracles=[HUMAN | {"name": "another"}])
    status = driver.feed([EASY | {"id": right(driver)[0]}]).mend().status
    assert (status.error.verdict, status.error.bound) == ("unproven", 1)
    assert status.uncovered == sum(each.get("oracle") != "another" for each in driver.current.values())


def test_labels_that_replace_uncovered_ones_are_covered():
    driver = proved().restart(oracles=[HUMAN | {"name": "another"}])
    kept, *edited = driver.having("imputed")
    contents = blurred(len(edited), 0.4, seed=1)
    status = driver.feed([new | {"id": old} for old, new in zip(edited, contents, strict=True)]).mend().status
    assert driver.current[kept]["source"] == "imputed"
    former = sum(each.get("oracle") == "human" for each in driver.current.values())
    assert (status.uncovered, status.error.labels) == (1 + former, len(driver.having("imputed")) - 1)
    assert 0 < driver.imputed_error() <= status.error.bound


def test_a_new_row_does_not_reopen_a_pool_that_could_not_be_proved():
    driver = Mender(HUMAN, pool=True, learner={"target_error": 0.02})
    before = driver.feed(blurred(3000, 0.3)).mend(lambda query: Random(query.event_id).random() > 0.06).status
    assert (before.relabelling.passes, before.error.verdict) == (0, "unproven")
    after = driver.restart().feed([EASY | {"id": "new"}]).mend().status
    assert after.queries - before.queries < 20
    assert after.error.verdict == "unproven"


def test_an_audit_whose_event_is_erased_no_longer_counts_as_a_mistake():
    driver = Mender(HUMAN, learner={"target_error": 0.05, "audit_rate": 0.1}).work_through(requests(2000))
    before = driver.status.error.bound
    driver.feed(requests(1000, 1, first=2000))
    assert driver.status.error.bound > 3 * before
    driver.step(*(Erasure(query.event_id) for query in driver.engine.open_queries()))
    assert driver.imputed_error() <= driver.restart().status.error.bound <= before


def test_a_copy_of_an_erased_event_keeps_a_models_answer_as_a_models():
    llm = {"kind": "llm", "model": "small", "base_url": "http://127.0.0.1/never-called"}
    first = {"id": "a", "text": "freeze my card", "status": "open", "truth": "money"}
    driver = Mender(llm).feed([first, first | {"id": "b"}]).answer_all()
    driver.step(Erasure("a"))
    driver.restart().feed([first | {"id": "b", "status": "closed"}])
    assert driver.story("b")[-2:] == ["queried money", "awaiting_answer money"]


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("corrected", ["asked0", "asked2", "sure0"])
def test_a_correction_reaches_every_identical_copy(pool, corrected):
    events = requests(1500)
    asked = [{"id": f"asked{n}", "text": "cards0 music0 quite new", "truth": "money"} for n in range(3)]
    sure = [{"id": f"sure{n}", "text": "cards0 cards1 loans0 loans1", "truth": "money"} for n in range(3)]
    driver = Mender(HUMAN, seed=1, pool=pool, learner={"target_error": 0.05})
    driver.work_through(asked + events + sure)
    if pool:  # a stream's proof might draw one of them
        driver.mend()
    twins = asked if corrected.startswith("asked") else sure
    assert {driver.current[each["id"]]["source"] for each in twins} == {
        "queried" if twins is asked else "imputed"
    }
    for label in ("other", "money"):
        driver.restart().step(Correction(corrected, label, "lead"))
        assert {driver.story(each["id"])[-1] for each in twins} == {f"queried {label}"}


def test_correcting_a_label_that_no_audit_covers_does_not_lower_the_bound():
    """Its mistake was in no account, so no account has lost one."""
    learner = {"target_error": 0.05, "audit_rate": 0.2}
    driver = Mender(HUMAN, learner=learner).work_through(requests(1000))
    uncovered = driver.having("imputed")
    driver.restart(oracles=[HUMAN | {"name": "another"}]).work_through(requests(1000, 1, first=1000))
    covered = sorted(set(driver.having("imputed")) - set(uncovered))
    driver.step(*map(Erasure, covered[:200]))
    before = driver.status.error
    opposite = {"money": "other", "other": "money"}
    driver.step(
        *(Correction(each, opposite[driver.current[each]["label"]], "lead") for each in uncovered[:20])
    )
    assert driver.status.error.bound >= before.bound


@pytest.mark.parametrize("pool", [False, True])
def test_a_former_references_answers_are_uncovered_and_a_new_name_costs_no_verdict(pool):
    driver = Mender(HUMAN, pool=pool, learner={"target_error": 0.1, "audit_rate": 0.2})
    driver.work_through(requests(500)).mend().restart(oracles=[HUMAN | {"name": "another"}])
    assert driver.status.uncovered == 500
    before = driver.work_through(requests(1000, 1, first=1000)).mend().status
    after = driver.restart(labels=["money", "rest"], renamed_labels={"other": "rest"}).status
    assert (after.error, after.uncovered) == (before.error, before.uncovered)
    assert (after.error.verdict, after.imputed_error) == ("confirmed", after.error)


def test_an_oracles_labels_are_no_longer_uncovered_once_it_is_the_reference():
    driver = Mender(SIMULATED, HUMAN | {"audits": True}, learner={"mellowness": 10}).feed(requests(30))
    assert driver.restart(oracles=[SIMULATED]).status.uncovered == 0


def test_correcting_a_forgotten_label_that_audits_cover_leaves_the_uncovered_ones():
    driver = Mender(SIMULATED, learner={"mellowness": 0.001}, limits={"remembered_ids": 1000}).feed(
        requests(200)
    )
    driver.restart(oracles=[SIMULATED | {"name": "another"}]).feed(later := requests(1600, 1, first=200))
    before, early = driver.status, driver.having("imputed", later)[0]
    assert early not in driver.engine.publisher.ids
    driver.step(Correction(early, "money", "lead"))
    assert (driver.status.uncovered, driver.current[early]["revision"]) == (before.uncovered, 1)


def test_a_renewed_proof_keeps_the_answers_of_a_former_reference():
    driver = proved()
    answers = {each: driver.current[each] for each in driver.having("queried")}
    driver.restart(oracles=[HUMAN | {"name": "renamed"}]).mend().step(RelabelRequest(redefined=("money",)))
    assert (driver.mend().status.error.verdict, driver.status.uncovered) == ("confirmed", 0)
    kept = answers.keys() & {entry.event_id for entry in driver.engine.learner.log.in_force()}
    assert len(kept) > 0.9 * len(answers)
    assert driver.status.error.labels == sum(
        each.get("oracle") != "renamed" for each in driver.current.values()
    )
