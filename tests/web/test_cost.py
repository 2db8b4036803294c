"""What the page says beforehand that a decision or its reversal may cost, against what the core then asks."""

import pytest

from epical.engine.messages import GroupDecision, Reversal
from epical.web.cost import cost_of_change
from oracle_adapters import Answer
from tests.support.core import HUMAN, TOPICS, requests
from tests.support.relabel import Mender


@pytest.mark.parametrize("pool", [False, True])
def test_neither_costs_more_than_was_said(pool):
    events = requests(2500, topics=TOPICS | {"gifts": "money"})
    unknown = {event["id"] for event in events if event["group"] == "gifts"}
    run = Mender(HUMAN, pool=pool, learner={"target_error": 0.05})

    def knows(query):
        return query.event_id not in unknown

    def replies_after(change, *knowledge):
        before = run.status.answers + run.status.abstentions
        run.step(change)
        return run.mend(*knowledge).status.answers + run.status.abstentions - before

    if pool:
        run.feed(events)
        while run.finish().status.pool.phase != "proving":
            queries = run.engine.open_queries()
            run.step(
                *(Answer(each.id, run.truth[each.event_id] if knows(each) else None) for each in queries)
            )
        early = cost_of_change(run.engine)
        assert early.held == len(unknown) - run.status.shelved > 0 < early.checks
    else:
        run.work_through(events, knows)
    said = cost_of_change(run.mend(knows).engine)
    assert said.held == sum(each.get("reason") == "undecided_region" for each in run.current.values()) > 0
    assert 0 < said.checks < len(run.having("imputed")) / 2
    decision = GroupDecision("one", tuple(run.having("abstained")), "money", "Gifts are.", "lead", "human")
    assert 0 < replies_after(decision) <= said.held + said.checks
    said = cost_of_change(run.engine)
    assert replies_after(Reversal("one", "lead"), knows) <= said.checks
