from dataclasses import replace

from oracle_adapters import Answer, Decline
from oracle_adapters.conformance import Host
from tests.support.oracles import LABELS, queries, table


def crowd(**keys):
    return Host(table("simulated_crowd", vote_cost=1, **keys), LABELS)


def stream(count, first=0, **fields):
    mixed = [queries(1, number, LABELS[number % 2])[0] for number in range(first, first + count)]
    return [replace(query, fields={**query.fields, **fields}) for query in mixed]


def share_right(host, asked):
    right = [reply.label == query.fields["truth"] for reply, query in zip(host.replies, asked, strict=True)]
    return sum(right) / len(right)


def test_the_crowd_is_more_accurate_than_its_workers():
    host, alone = crowd(), crowd(workers=1, min_votes=1)
    host.submit(stream(400))
    alone.submit(stream(400))
    assert 0.74 < share_right(alone, stream(400)) < 0.86
    assert share_right(host, stream(400)) > 0.93
    assert sum(reply.cost for reply in host.replies) < 6 * 400


def test_guessers_stop_being_paid():
    host = crowd(workers=10, accuracy=[0.9, 0.5])
    host.submit(stream(500))
    guessers = {key: value for key, value in host.state.items() if key[:7] == "worker/" and int(key[7:]) % 2}
    host.submit(stream(50, 500))
    assert len(guessers) == 5
    assert sum(host.state[key] == record for key, record in guessers.items()) >= 4


def test_workers_have_their_epiphanies_one_by_one():
    host = crowd(workers=10, accuracy=[1.0], region="group", unknown=["cards"], beta=0.05)
    host.submit(stream(40, group="cards"))
    assert 0 < sum(key.startswith("memory/") for key in host.state) < 10
    host.submit(stream(300, 40, group="cards"))
    assert host.replies[0].label is None
    assert all(reply.label for reply in host.replies[-20:])


def test_a_restart_changes_nothing():
    unbroken, broken = (crowd(region="group", unknown=["cards"], beta=0.2) for _ in range(2))
    unbroken.submit(stream(60, group="cards"))
    for query in stream(60, group="cards"):
        broken.submit([query])
        broken.restart()
    assert broken.replies == unbroken.replies


def test_the_last_votes_that_the_budget_buys_count():
    host = crowd(accuracy=[1.0], max_cost=2)
    host.submit(stream(1))
    assert host.replies == [Answer("q0", "money", cost=2)]


def test_a_spent_budget_is_a_decline():
    host = crowd(max_cost=30)
    host.submit(stream(30))
    assert (type(host.replies[0]), type(host.replies[-1])) == (Answer, Decline)
    assert sum(reply.cost for reply in host.replies) == 30
