import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pydantic import ValidationError

from oracle_adapters import Answer, Decline, Form, OracleError
from oracle_adapters.conformance import Host
from oracle_adapters.crowd import ballots
from oracle_adapters.crowd import invitations as invitations_module
from oracle_adapters.desk import DeskError, Empty
from tests.support.oracles import LABELS, TAGS, labels_of, queries, table, work_until_empty

INVITATIONS = [f"invitation-number-{number}" for number in range(20)]
GOLD = [{"fields": {"text": f"gold {n}", "truth": LABELS[n % 2]}, "label": LABELS[n % 2]} for n in range(30)]


@pytest.fixture
def invitations(tmp_path, monkeypatch):
    monkeypatch.setattr(invitations_module, "SAVING_SECONDS", 0)
    path = tmp_path / "invitations"
    path.write_text("\n".join(INVITATIONS))
    return path


@pytest.fixture
def crowd(invitations):
    def start(open_queries, **keys):
        host = Host(table("crowd", invitations_file=invitations, **keys), LABELS)
        host.state["salt"] = "fixed, so that gold comes in the same places each time"
        host.commit([])
        host.restart()
        host.submit(queries(open_queries))
        return host, [host.oracle.admit({"invitation": invitation}) for invitation in INVITATIONS]

    return start


def vote(host, worker, label="money"):
    (item,) = host.oracle.lease(worker, 1)
    host.oracle.answer(worker, item.id, label)
    return item.id


def test_gold_tags_follow_a_rename_and_catch_a_worker_who_ticks_nothing(invitations):
    gold = [
        {"fields": {"text": str(n), "truth": ["cards", "fees"]}, "label": ["fees", "Cards"]} for n in range(9)
    ]
    host = Host(table("crowd", invitations_file=invitations, gold=gold, gold_rate=1), TAGS)
    host.labels = Form([replace(TAGS.questions[0], labels=("cards", "charges"))])
    with pytest.raises(OracleError, match="label has 'fees', which is not one of the labels"):
        host.restart()
    host.renamed_labels = {"fees": "charges"}
    host.restart()
    host.submit(queries(20))
    honest, idle = (host.oracle.admit({"invitation": one}) for one in INVITATIONS[:2])
    assert len(work_until_empty(host.oracle, honest, lambda _: ["cards", "charges"])[0]) == 29
    assert len(work_until_empty(host.oracle, idle, lambda _: [])[0]) < 20


def test_it_stops_buying_once_sure_and_buys_fewer_from_proven_workers(crowd):
    host, workers = crowd(0, vote_cost=1)
    for number in range(30):
        host.submit(queries(1, number, LABELS[number % 2]))
        for worker in workers:
            work_until_empty(host.oracle, worker)
    assert labels_of(host) == [(f"q{number}", LABELS[number % 2]) for number in range(30)]
    assert (host.replies[0].cost, host.replies[-1].cost) == (4, 2)


def test_a_begun_query_goes_first_but_never_twice_to_one_worker(crowd):
    host, (first, second, *_) = crowd(3)
    begun = vote(host, first)
    assert begun not in [item.id for item in host.oracle.lease(first, 5)]
    assert [item.id for item in host.oracle.lease(second, 5)] == [begun]


def test_a_double_submit_counts_once_before_and_after_the_verdict(crowd):
    host, workers = crowd(1, max_votes=2, vote_cost=1)
    for worker in workers[:2]:
        host.oracle.answer(worker, vote(host, worker), "money")
    assert host.replies == [Answer("q0", "money", cost=2)]


def test_a_vote_can_be_changed_or_undone_only_until_the_verdict(crowd):
    host, (first, second, *_) = crowd(1, max_votes=2, vote_cost=1)
    item_id = vote(host, first)
    assert host.oracle.undo(first, item_id).id == item_id
    host.oracle.answer(first, vote(host, first), "other")
    vote(host, second, "other")
    with pytest.raises(DeskError, match="has been counted"):
        host.oracle.undo(first, item_id)
    with pytest.raises(DeskError, match="has been counted"):
        host.oracle.answer(first, item_id, "money")
    assert host.replies == [Answer("q0", "other", cost=2)]


def test_a_skip_is_no_vote_and_frees_the_item(crowd):
    host, (first, second, *_) = crowd(1, min_votes=1, max_votes=1)
    (item,) = host.oracle.lease(first, 1)
    host.oracle.skip(first, item.id)
    assert (host.oracle.lease(second, 1), host.replies) == ([item], [])


def test_confirmed_votes_outlast_a_restart(crowd):
    host, (first, second, *_) = crowd(1, max_votes=2)
    vote(host, first)
    (item,) = host.oracle.lease(second, 1)
    host.restart()
    host.submit(queries(1))
    assert isinstance(host.oracle.lease(first, 1), Empty)
    host.oracle.answer(second, item.id, "money")
    assert labels_of(host) == [("q0", "money")]


@pytest.mark.parametrize("crash", [False, True])
def test_a_verdict_outlasts_a_failed_commit(crowd, crash):
    host, workers = crowd(0, min_votes=1, max_votes=1)
    failures = [OracleError("the broker is away")]

    def commit(replies):
        if failures:
            host.commit([])  # Another worker's commit takes the state, but not this reply.
            raise failures.pop()
        host.commit(replies)

    host.oracle = host.settings.build(replace(host.context, commit=commit))
    host.submit(queries(1))
    with pytest.raises(OracleError):
        vote(host, workers[0])
    if crash:
        host.restart()
        host.submit(queries(1))
    host.poll()
    host.poll()
    assert labels_of(host) == [("q0", "money")]


def test_only_the_newest_closed_ballots_are_kept(crowd, monkeypatch):
    monkeypatch.setattr(ballots, "MAX_CLOSED_BALLOTS", 1)
    host, workers = crowd(4)
    work_until_empty(host.oracle, workers[0])
    host.restart()
    host.submit(queries(3))
    host.oracle.withdraw(["q1", "q2"])
    host.poll()
    assert [key for key in host.state if key.startswith("ballot/")] == ["ballot/q0", "ballot/q2"]


@pytest.mark.parametrize("restart", ["never", "before", "instead"])
@pytest.mark.parametrize(("second", "reply_type"), [("money", Answer), ("other", Decline), (None, Decline)])
def test_the_votes_on_a_withdrawn_query_settle_it_if_they_agree_and_are_in_its_cost_once(
    crowd, restart, second, reply_type
):
    host, workers = crowd(1, vote_cost=0.5)
    vote(host, workers[0])
    vote(host, workers[1], second)
    if restart != "never":
        host.restart()
    if restart == "instead":
        host.poll()
    else:
        host.submit(queries(1))
        host.oracle.withdraw(["q0"])
    assert [(type(reply), reply.query_id, reply.cost) for reply in host.replies] == [(reply_type, "q0", 1)]
    host.restart()
    host.oracle.withdraw(["q0"])
    host.poll()
    assert len(host.replies) == 1


def test_the_votes_are_counted_just_before_a_time_out(crowd):
    host, workers = crowd(0, timeout_seconds=1000)
    nearly_due, fresh = queries(2)
    host.submit([replace(nearly_due, asked_at=time.time() - 999), replace(fresh, asked_at=time.time())])
    for worker in workers[:2]:
        work_until_empty(host.oracle, worker)
    host.poll()
    assert host.replies == [Answer("q0", "money")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_lone_vote_passes_to_the_next_query_about_the_same_content(crowd, restart):
    host, (first, second, *_) = crowd(2, max_votes=2)
    work_until_empty(host.oracle, first)
    host.oracle.withdraw(["q0", "q1"])
    host.poll()
    if restart:
        host.restart()
    same, edited = queries(2)
    host.submit([replace(same, id="same"), replace(edited, id="edited", fields={"truth": "money"})])
    work_until_empty(host.oracle, second)
    assert labels_of(host) == [("same", "money")]


def test_a_late_second_vote_settles_a_withdrawn_query(crowd):
    host, (first, second, *_) = crowd(1)
    vote(host, first)
    (item,) = host.oracle.lease(second, 1)
    host.oracle.withdraw(["q0"])
    host.oracle.answer(second, item.id, "money")
    assert labels_of(host) == [("q0", "money")]


def test_it_says_once_whom_the_queries_wait_for_and_gives_no_invitation_away(crowd, invitations, caplog):
    host, (first, second, *_) = crowd(2)
    invitations.write_text("\n".join(INVITATIONS[:3]) + f" # night shift, was {INVITATIONS[3]}")
    host.poll()
    assert host.oracle.waiting_for() is None
    for worker in (first, second):
        work_until_empty(host.oracle, worker)
    host.poll()
    host.poll()
    assert "not here: line 3 (night shift, was …) of" in host.oracle.waiting_for()
    assert caplog.messages == [f"Oracle crowd: {host.oracle.waiting_for()}"]


def test_with_too_few_invitations_it_says_so_before_any_query(invitations, caplog):
    invitations.write_text(INVITATIONS[0])
    Host(table("crowd", invitations_file=invitations), LABELS).poll()
    assert "needs 2 workers (min_votes), and the invitations file has 1." in caplog.text


def test_a_file_that_is_half_saved_settles_nothing_and_sends_nobody_home(crowd, invitations, monkeypatch):
    monkeypatch.setattr(invitations_module, "SAVING_SECONDS", 1000)
    host, (first, second, third, *_) = crowd(1)
    vote(host, first)
    vote(host, second, "other")
    invitations.write_text("\n".join(INVITATIONS[:2]))
    host.poll()
    assert (host.replies, host.oracle.admits(third), host.oracle.lease(third, 1).final) == ([], False, False)
    invitations.write_text("\n".join(INVITATIONS))
    assert host.oracle.admits(third)
    vote(host, third)


def test_a_worker_who_is_revoked_while_the_service_is_stopped_loses_their_items(crowd, invitations):
    host, (first, second, *_) = crowd(1)
    held = host.oracle.lease(first, 1)
    host.poll()
    invitations.write_text("\n".join(INVITATIONS[1:]))
    host.restart()
    host.submit(queries(1))
    host.poll()
    assert host.oracle.lease(second, 1) == held


def test_the_cost_of_an_erased_event_goes_with_the_next_reply(crowd):
    host, workers = crowd(0, max_votes=2, vote_cost=1)
    host.oracle = host.settings.build(replace(host.context, commit=lambda ones: host.commit(ones) or ["q0"]))
    host.submit(queries(2))
    vote(host, workers[0])
    host.oracle.withdraw(["q0"])
    vote(host, workers[0])
    vote(host, workers[1])
    assert host.replies[-1] == Answer("q1", "money", cost=3)


@pytest.mark.parametrize("restart", [False, True])
def test_a_late_vote_is_paid_once_and_can_settle_a_withdrawn_query(crowd, restart):
    host, (first, second, *_) = crowd(1, max_votes=2, vote_cost=1)
    vote(host, first)
    (item,) = host.oracle.lease(second, 1)
    host.oracle.withdraw(["q0"])
    assert "event 0" not in repr(host.state)
    for _ in range(2):
        if restart:
            host.restart()
        host.oracle.answer(second, item.id, "money")
    assert host.replies[1:] == [Answer("q0", "money", cost=1)]
    assert host.replies[0].cost + 1 == host.state["spent"] == 2


def test_a_vote_that_comes_after_the_verdict_is_paid_and_changes_nothing(crowd):
    host, (slow, quick, *_) = crowd(1, min_votes=1, max_votes=1, vote_cost=1, lease_seconds=1e-9)
    (item,) = host.oracle.lease(slow, 1)
    vote(host, quick)
    host.oracle.answer(slow, item.id, "other")
    assert (labels_of(host), host.state["spent"]) == ([("q0", "money")], 2)


def test_an_item_on_screen_goes_to_nobody_else_after_a_restart(crowd):
    host, (first, second, *_) = crowd(1)
    host.oracle.lease(first, 1)
    host.poll()
    host.restart()
    host.submit(queries(1))
    assert isinstance(host.oracle.lease(second, 1), Empty)


@pytest.mark.parametrize(
    ("votes", "label"),
    [(["money"] * 3, "money"), (["other"] * 2, "other"), (["money", "other"], None), ([None] * 2, None)],
)
def test_a_query_is_settled_once_every_invited_worker_has_voted(crowd, invitations, votes, label):
    host, workers = crowd(1, dont_know_votes=3)
    invitations.write_text("\n".join(INVITATIONS[: len(votes)]))
    host.poll()
    for worker, each in zip(workers, votes, strict=False):
        assert host.replies == []
        vote(host, worker, each)
    assert labels_of(host) == [("q0", label)]


def test_workers_who_all_agree_settle_even_a_rare_label(crowd, invitations):
    host, workers = crowd(1)
    host.state["label_counts"] = {"other": 10_000}
    invitations.write_text("\n".join(INVITATIONS[:3]))
    host.poll()
    for worker in workers[:3]:
        vote(host, worker)
    assert labels_of(host) == [("q0", "money")]


def test_no_query_waits_for_a_revoked_worker_but_all_wait_for_enough_invitations(crowd, invitations):
    host, (first, second, third, *_) = crowd(2)
    work_until_empty(host.oracle, first)
    vote(host, second)
    invitations.write_text("")
    host.poll()
    assert host.replies == []
    invitations.write_text(INVITATIONS[0])
    host.poll()
    assert host.replies == [Answer("q0", "money")]
    invitations.write_text(f"{INVITATIONS[0]}\n{INVITATIONS[2]}")
    host.poll()
    vote(host, third)
    assert labels_of(host) == [("q0", "money"), ("q1", "money")]


def test_no_query_waits_for_a_spammer(crowd, invitations):
    host, (spammer, *honest) = crowd(50, gold=GOLD)
    invitations.write_text("\n".join(INVITATIONS[:3]))
    host.poll()
    for worker in honest[:2]:
        work_until_empty(host.oracle, worker)
    work_until_empty(host.oracle, spammer, lambda fields: LABELS[fields["truth"] == "money"])
    host.poll()
    assert len(host.replies) == 50


def test_twenty_workers_at_once(crowd):
    host, workers = crowd(60, vote_cost=1)

    def work(worker):
        return len(work_until_empty(host.oracle, worker)[0])

    with ThreadPoolExecutor(20) as threads:
        votes = sum(threads.map(work, workers))
    votes += sum(map(work, workers))
    assert sorted(labels_of(host)) == sorted((query.id, "money") for query in queries(60))
    assert sum(reply.cost for reply in host.replies) == pytest.approx(votes)


def test_gold_is_mixed_in_once_each_and_looks_like_the_rest(crowd):
    host, workers = crowd(100, gold=GOLD)
    hand = host.oracle.lease(workers[0], 5)
    assert host.oracle.lease(workers[0], 5) == hand
    seen, _ = work_until_empty(host.oracle, workers[0])
    gold = [fields["text"] for fields in seen if fields["text"].startswith("gold")]
    assert 8 <= len(gold) == len(set(gold)) <= 25
    assert len(seen) - len(gold) == 100
    assert {len(item_id) for item_id in host.state[f"gold/{workers[0]}"]} == {len(hand[0].id)}


def test_gold_shows_only_the_oracles_fields(crowd):
    gold = [{"fields": {"user": {"plan": "pro", "email": "a@example.org"}, "note": "x"}, "label": "money"}]
    host, workers = crowd(1, gold=gold, gold_rate=1, fields=["user.plan"])
    assert host.oracle.lease(workers[0], 1)[0].fields == {"user": {"plan": "pro"}}
    with pytest.raises(ValidationError, match="would show nothing"):
        crowd(1, gold=gold, fields=["text"])


def test_gold_alone_is_never_served(crowd):
    host, workers = crowd(0, gold=GOLD, gold_rate=1)
    assert isinstance(host.oracle.lease(workers[0], 1), Empty)


def test_a_worker_who_fails_gold_is_stopped_and_their_open_votes_are_dropped(crowd):
    host, (spammer, *honest) = crowd(50, gold=GOLD, max_votes=2)
    seen, empty = work_until_empty(host.oracle, spammer, lambda fields: LABELS[fields["truth"] == "money"])
    assert (len(seen) < 30, empty.final) == (True, True)
    host.restart()
    host.submit(queries(50))
    assert host.oracle.lease(spammer, 1).final
    for worker in honest[:2]:
        work_until_empty(host.oracle, worker)
    assert [label for _, label in labels_of(host)] == ["money"] * 50


def test_a_spammer_whom_others_votes_expose_loses_their_open_votes_too(crowd):
    host, (spammer, *honest) = crowd(0)
    host.submit([replace(queries(1, 1000)[0], fields={"text": "held back"})])
    held_back = vote(host, spammer)
    for worker in honest[:6]:
        host.oracle.skip(worker, held_back)
    for number in range(200):
        host.submit(queries(1, number, LABELS[number % 2]))
        if work_until_empty(host.oracle, spammer, lambda _: "money")[1].final:
            break
        assert host.state["ballot/q1000"]["votes"] == {spammer: "money"}
        for worker in honest[:6]:
            host.oracle.skip(worker, held_back)
            work_until_empty(host.oracle, worker)
    assert host.state["ballot/q1000"]["votes"] == {}


def test_skip_and_undo_neither_show_gold_up_nor_get_round_it(crowd):
    host, (worker, *_) = crowd(5, gold=GOLD, gold_rate=1)
    (item,) = host.oracle.lease(worker, 1)
    assert item.fields["text"].startswith("gold")
    host.oracle.skip(worker, item.id)
    assert host.oracle.undo(worker, item.id) == item
    assert vote(host, worker, item.fields["truth"]) == item.id
    assert host.state[f"worker/{worker}"]["gold_right"] == 1
    with pytest.raises(DeskError, match="has been counted"):
        host.oracle.undo(worker, item.id)


def test_the_cap_holds_across_a_restart_and_only_what_the_votes_do_not_settle_is_declined(crowd):
    host, workers = crowd(5, vote_cost=0.1, max_cost=0.7)
    votes = len(work_until_empty(host.oracle, workers[0])[0])
    host.restart()
    host.submit(queries(5))
    votes += sum(len(work_until_empty(host.oracle, worker)[0]) for worker in workers)
    host.poll()
    assert votes == 7
    assert [type(reply) for reply in host.replies] == [Answer] * 2 + [Decline] * 3
    assert sum(reply.cost for reply in host.replies) == pytest.approx(0.7)


@pytest.mark.parametrize("params", [{}, {"invitation": ""}, {"invitation": "invitation-number-99"}])
def test_a_link_without_an_invitation_is_refused(crowd, params):
    host, _ = crowd(1)
    with pytest.raises(DeskError, match="not valid"):
        host.oracle.admit(params)


def test_invitations_are_added_and_revoked_without_a_restart(crowd, invitations):
    host, workers = crowd(2)
    voted_on = vote(host, workers[0])
    (item,) = host.oracle.lease(workers[0], 1)
    invitations.write_text("a-newcomers-invitation\r\n")
    host.poll()
    for item_id in (item.id, voted_on):
        with pytest.raises(DeskError):
            host.oracle.answer(workers[0], item_id, "other")
    assert host.oracle.lease(workers[0], 1).final
    assert item in host.oracle.lease(host.oracle.admit({"invitation": "a-newcomers-invitation"}), 2)


@pytest.mark.parametrize("stray", [b"short", b"caf\xe9", b"not an invitation"])
def test_a_stray_word_is_named_admits_nobody_and_undoes_no_revocation(crowd, invitations, caplog, stray):
    host, (kept, commented, deleted, *_) = crowd(3, min_votes=1)
    invitations.write_bytes(f"{INVITATIONS[0]} # first\n# {INVITATIONS[1]}\n".encode() + stray)
    host.poll()
    host.poll()
    assert host.oracle.lease(commented, 1).final
    assert host.oracle.lease(deleted, 1).final
    vote(host, kept)
    assert [message.split(", ")[1][:7] for message in caplog.messages] == ["line 3:"]
    with pytest.raises(DeskError, match="not valid"):
        host.oracle.admit({"invitation": "short"})


def test_nobody_votes_while_the_invitations_cannot_be_read(crowd, invitations):
    host, workers = crowd(1)
    (item,) = host.oracle.lease(workers[0], 1)
    invitations.unlink()
    with pytest.raises(OracleError, match="cannot read"):
        host.poll()
    with pytest.raises(OracleError, match="cannot be checked"):
        host.oracle.answer(workers[0], item.id, "money")


def test_gold_with_an_unknown_label_stops_the_start(crowd):
    with pytest.raises(OracleError, match="'wealth'"):
        crowd(0, gold=[{"fields": {"text": "x"}, "label": "wealth"}])


@pytest.mark.parametrize(
    ("keys", "cause"), [({"max_cost": 5}, "needs vote_cost"), ({"min_votes": 3, "max_votes": 2}, "min_votes")]
)
def test_keys_that_contradict_each_other(crowd, keys, cause):
    with pytest.raises(ValidationError, match=cause):
        crowd(0, **keys)


def test_new_priorities_do_not_put_off_a_begun_query(crowd):
    host, (first, second, *_) = crowd(3)
    vote(host, first)
    host.oracle.reorder({"q0": 0, "q1": 0.1, "q2": 0.2})
    assert [item.fields["text"] for item in host.oracle.lease(second, 3)] == ["event 0", "event 2", "event 1"]
