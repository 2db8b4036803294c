import json
from collections import Counter
from itertools import islice

import pytest

from epical.demo.stream import visitor_messages
from epical.demo.tickets import AMBIGUOUS_AFTER_EVENTS, AMBIGUOUS_GROUP, LABELS, tickets


def sample(seed, size):
    return list(islice(tickets(seed), size))


def test_a_seed_fixes_the_stream():
    assert sample(1, 50) == sample(1, 50) != sample(2, 50)


def test_tickets_are_varied_and_cover_every_label():
    some = sample(0, 3000)
    assert len({ticket["id"] for ticket in some}) == 3000
    assert len({(ticket["subject"], ticket["body"]) for ticket in some}) > 2700
    assert not any("{" in ticket["subject"] + ticket["body"] for ticket in some)
    counts = Counter(ticket["truth"] for ticket in some)
    assert set(counts) == set(LABELS)
    assert min(counts.values()) > 400


def test_the_ambiguous_group_comes_late_and_has_one_true_label():
    some = sample(0, AMBIGUOUS_AFTER_EVENTS + 3000)
    assert all(ticket["group"] != AMBIGUOUS_GROUP for ticket in some[:AMBIGUOUS_AFTER_EVENTS])
    truths = [ticket["truth"] for ticket in some if ticket["group"] == AMBIGUOUS_GROUP]
    assert len(truths) / 3000 == pytest.approx(0.08, abs=0.015)
    assert len(set(truths)) == 1


def test_a_visitor_meets_the_ambiguous_group_as_soon_as_the_model_labels():
    labels = []
    groups = (json.loads(each.payload)["group"] for each in visitor_messages(0, lambda: bool(labels)))
    assert AMBIGUOUS_GROUP not in islice(groups, 500)
    labels.append("billing")
    assert AMBIGUOUS_GROUP in islice(groups, 50)
