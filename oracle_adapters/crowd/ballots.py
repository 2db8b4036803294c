"""The votes on each query. They are bought one at a time, so that none is bought in vain.

A ballot is the record `ballot/QUERY_ID` in `state`. It is made when the query is first dealt, and holds the
`votes`, then any `verdict`, and whether its cost was `reported`. It never holds the event's fields, only a
keyed hash of them, `about`. It is kept for a while after the query closes, so that a late vote counts and
unused votes can pass to a later query about the same event.
"""

import hmac
import json
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from oracle_adapters.contract import Answer, Decline, OracleContext, Query
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.crowd.workers import Votes, Workers
from oracle_adapters.desk import Item
from oracle_adapters.leases import LeaseQueue
from oracle_adapters.questions import Label
from oracle_adapters.recent import Recent

MAX_CLOSED_BALLOTS = 1000
MAX_NOTICE_SECONDS = 2.0
"""The votes are counted this long before a time-out, which would pass the query to the next oracle."""


class Ballots:
    """The caller holds the lock."""

    def __init__(
        self, rule: VotingRule, context: OracleContext, queue: LeaseQueue, timeout_seconds: float | None
    ):
        self.workers = Workers(context.form, context.state, context.renamed_labels)
        self._rule = rule
        self._state = context.state
        self._queue = queue
        timeout = timeout_seconds or math.inf
        self._patience_seconds = timeout - min(MAX_NOTICE_SECONDS, timeout / 10)
        self._salt = self._state.setdefault("salt", secrets.token_hex(16)).encode()
        stored = [key.removeprefix("ballot/") for key in self._state if key.startswith("ballot/")]
        self._open: dict[str, Query] = {}
        """By item id."""
        self._closed = {self.item_id(query_id): query_id for query_id in stored}
        """Query ids by item id, the oldest first. A stored ballot is closed until its query comes again."""
        self._submitted = Recent[None]()
        self._voted: defaultdict[str, set[str]] = defaultdict(set)
        """By worker: the open queries that have their vote."""
        self._invited: Collection[str] = ()
        """Everyone who could vote. Empty if that is not known."""
        self._voters_changed = False
        self._unsent: list[Answer | Decline] = []
        self._restored = stored
        """Their queries may have been withdrawn around the restart, with votes still to count."""
        self._unsettled = Recent[str]()
        """By `about`: the id of the query whose ballot closed with votes but no verdict."""
        for query_id in stored:
            self._keep_votes(query_id)

    def item_id(self, name: str) -> str:
        """Queries and gold questions get ids that look alike."""
        return hmac.new(self._salt, name.encode(), "sha256").hexdigest()[:24]

    def is_open(self, item_id: str) -> bool:
        return item_id in self._open

    def exists(self, item_id: str) -> bool:
        return item_id in self._open or item_id in self._closed

    def votes(self, item_id: str) -> Votes:
        return self._votes(self._query_id(item_id)) if self.exists(item_id) else {}

    def voters(self, workers: Iterable[str]) -> list[str]:
        return [worker for worker in workers if not self.workers.is_spammer(worker)]

    def voted_on_by(self, worker: str) -> set[str]:
        """Open queries only."""
        return self._voted[worker]

    def holders(self) -> set[str]:
        return self._queue.people()

    def votes_wanted(self) -> list[int]:
        return [max(1, self._rule.min_votes - len(self._votes(query.id))) for query in self._open.values()]

    def add(self, query: Query) -> None:
        item_id = self.item_id(query.id)
        if item_id in self._open or query.id in self._submitted:
            return
        self._submitted[query.id] = None
        self._closed.pop(item_id, None)
        self._open[item_id] = query
        if "verdict" in (ballot := self._ballot(query.id)):
            self._close(item_id, Answer(query.id, ballot["verdict"]))
        else:
            if not ballot and self._unsettled:
                self._take_over_votes(query)
            self._enqueue(query)
            self._conclude_if_all_voted(item_id)

    def withdraw(self, query_id: str) -> None:
        if (item_id := self.item_id(query_id)) in self._open:
            self._end(item_id)

    def reorder(self, priorities: Mapping[str, float]) -> None:
        begun = set[str]().union(*self._voted.values())
        self._queue.reorder({query_id: priorities[query_id] for query_id in priorities.keys() - begun})

    def end_all(self, reason: str) -> None:
        """Those that their votes do not settle are declined."""
        for item_id, query in list(self._open.items()):
            self._end(item_id, Decline(query.id, reason))

    def review(self, invited: Collection[str]) -> None:
        """Call it often, but only once every open query has been added."""
        if self._voters_changed or invited != self._invited:
            self._invited, self._voters_changed = invited, False
            for item_id in list(self._open):
                self._conclude_if_all_voted(item_id)
        due = time.time() - self._patience_seconds
        for item_id in list(takewhile(lambda one: self._open[one].asked_at <= due, self._open)):
            self._settle_early(item_id)
        while self._restored:
            if (item_id := self.item_id(self._restored.pop())) in self._closed:
                self._end(item_id)
        while len(self._closed) > MAX_CLOSED_BALLOTS:
            self._state.pop(f"ballot/{self._closed.pop(next(iter(self._closed)))}", None)

    def lease(self, worker: str, count: int) -> list[Item]:
        queries = self._queue.lease(worker, count, barred=self._voted[worker])
        for query in queries:
            if not self._ballot(query.id):
                self._update(query.id, votes={}, about=self._about(query))
        return [Item(self.item_id(query.id), query.fields) for query in queries]

    def skip(self, worker: str, item_id: str) -> None:
        if query := self._open.get(item_id):
            self._queue.skip(worker, query.id)

    def end_lease(self, worker: str) -> None:
        self._queue.end_lease(worker)

    def lend_again(self, worker: str, item_id: str) -> Item | None:
        query = self._queue.lend_next(worker, self._query_id(item_id))
        return Item(item_id, query.fields) if query else None

    def vote(self, worker: str, item_id: str, label: Label | None) -> None:
        """A late vote can still settle a withdrawn query, but changes no verdict."""
        query_id = self._query_id(item_id)
        votes = {**self._votes(query_id), worker: label}
        self._update(query_id, votes=votes)
        if "verdict" in self._ballot(query_id):
            return
        if verdict := self._rule.settle(votes, self.workers):
            self._answer(item_id, verdict.label)
        elif item_id in self._open:
            self._queue.remove(query_id)
            self._enqueue(self._open[item_id])
            self._conclude_if_all_voted(item_id)
        else:
            self._end(item_id)

    def remove_vote(self, worker: str, item_id: str) -> None:
        query_id = self._query_id(item_id)
        self._update(
            query_id, votes={name: vote for name, vote in self.votes(item_id).items() if name != worker}
        )
        self._voted[worker].discard(query_id)

    def remove_votes_of_spammers(self, among: Iterable[str]) -> None:
        for worker in filter(self.workers.is_spammer, among):
            self._voters_changed = True
            for query_id in list(self._voted[worker]):
                self.remove_vote(worker, self.item_id(query_id))

    def take_replies(self) -> list[Answer | Decline]:
        """Each carries what was spent since the one before, so gold and wasted votes are counted too."""
        replies, self._unsent = self._unsent, []
        if replies and (cost := self._unreported_cost()):
            self._state["billed"] = self._state["spent"]
            replies = [replace(reply, cost=cost / len(replies)) for reply in replies]
        for reply in replies:
            if self._ballot(reply.query_id):
                self._update(reply.query_id, reported=True)
        return replies

    def put_back(self, replies: list[Answer | Decline], *, retry: bool) -> None:
        """These did not count, so their cost is still to be reported."""
        self._state["billed"] = self._state.get("billed", 0.0) - sum(reply.cost for reply in replies)
        if retry:
            self._unsent += [replace(reply, cost=0.0) for reply in replies]

    def _report_cost(self, query_id: str) -> None:
        """A closed query gets one Decline, if no other reply is about to carry the cost."""
        ballot, is_closed = self._ballot(query_id), self.item_id(query_id) in self._closed
        if is_closed and "reported" not in ballot and self._unreported_cost() and not self._unsent:
            self._unsent.append(Decline(query_id, "it was withdrawn before the votes settled it"))

    def _unreported_cost(self) -> float:
        return max(0.0, round(float(self._state.get("spent", 0.0) - self._state.get("billed", 0.0)), 9))

    def _query_id(self, item_id: str) -> str:
        return self._open[item_id].id if item_id in self._open else self._closed[item_id]

    def _ballot(self, query_id: str) -> dict[str, Any]:
        return dict(self._state.get(f"ballot/{query_id}", {}))

    def _votes(self, query_id: str) -> Votes:
        return dict(self._ballot(query_id).get("votes", {}))

    def _update(self, query_id: str, **members: Any) -> None:
        self._state[f"ballot/{query_id}"] = self._ballot(query_id) | members

    def _enqueue(self, query: Query) -> None:
        """A ballot that has begun goes first: votes spread over many would settle none."""
        votes = self._votes(query.id)
        for worker in votes:
            self._voted[worker].add(query.id)
        self._queue.add(replace(query, priority=math.inf) if votes else query)

    def _conclude_if_all_voted(self, item_id: str) -> None:
        """With too few votes it waits for more workers to be invited."""
        votes = self.votes(item_id)
        can_vote = (name not in votes and not self.workers.is_spammer(name) for name in self._invited)
        if self._invited and len(votes) >= self._rule.min_votes and not any(can_vote):
            verdict = self._rule.settle_early(votes, self.workers)
            self._answer(item_id, verdict.label if verdict else None)

    def _settle_early(self, item_id: str) -> bool:
        if verdict := self._rule.settle_early(self._honest_votes(self._query_id(item_id)), self.workers):
            self._answer(item_id, verdict.label)
        return verdict is not None

    def _end(self, item_id: str, decline: Decline | None = None) -> None:
        """No more votes will be sought. Those that it has settle it, or are kept for another query."""
        query_id = self._query_id(item_id)
        if "verdict" in self._ballot(query_id) or not self._settle_early(item_id):
            self._close(item_id, decline)
            self._keep_votes(query_id)
            self._report_cost(query_id)

    def _keep_votes(self, query_id: str) -> None:
        ballot = self._ballot(query_id)
        if ballot.get("about") and ballot["votes"] and "verdict" not in ballot:
            self._unsettled[ballot["about"]] = query_id

    def _take_over_votes(self, query: Query) -> None:
        earlier = self._unsettled.pop(about := self._about(query), "")
        if self.item_id(earlier) in self._closed and "verdict" not in self._ballot(earlier):
            self._update(earlier, about=None)
            self._update(query.id, votes=self._honest_votes(earlier), about=about)

    def _about(self, query: Query) -> str:
        return self.item_id(json.dumps([query.event_id, query.fields]))

    def _honest_votes(self, query_id: str) -> Votes:
        votes = self._votes(query_id)
        return {worker: votes[worker] for worker in self.voters(votes)}

    def _answer(self, item_id: str, label: Label | None) -> None:
        self._update(query_id := self._query_id(item_id), verdict=label)
        self._close(item_id, Answer(query_id, label))
        self.remove_votes_of_spammers(self._votes(query_id))  # The verdict has changed each voter's record.

    def _close(self, item_id: str, reply: Answer | Decline | None) -> None:
        if query := self._open.pop(item_id, None):
            self._queue.remove(query.id)
            if self._ballot(query.id):
                self._closed[item_id] = query.id
            for worker in self._votes(query.id):
                self._voted[worker].discard(query.id)
        if reply:
            self._unsent.append(reply)
