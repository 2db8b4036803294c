"""The votes on each open query. They are bought one at a time, so that none is bought in vain.

`state` holds `ballot/QUERY_ID`: the `votes`, and the `verdict` until its answer is known to be durable.
"""

import hmac
import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from oracle_adapters.contract import Answer, Decline, OracleContext, Query
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.crowd.workers import Votes, Workers
from oracle_adapters.desk import Item
from oracle_adapters.leases import LeaseQueue
from oracle_adapters.recent import Recent


class Ballots:
    """The caller holds the lock."""

    def __init__(self, rule: VotingRule, context: OracleContext, queue: LeaseQueue):
        self.workers = Workers(context.labels, context.state)
        self._rule = rule
        self._state = context.state
        self._queue = queue
        self._salt = self._state.setdefault("salt", secrets.token_hex(16)).encode()
        self._open: dict[str, Query] = {}
        """By item id."""
        self._closed: Recent[Votes] = Recent()
        """By item id."""
        self._voted: defaultdict[str, set[str]] = defaultdict(set)
        """By worker: the open queries that have their vote."""
        self._unsent: list[Answer | Decline] = []

    def item_id(self, name: str) -> str:
        """Queries and gold questions get ids that look alike."""
        return hmac.new(self._salt, name.encode(), "sha256").hexdigest()[:24]

    def is_open(self, item_id: str) -> bool:
        return item_id in self._open

    def votes(self, item_id: str) -> Votes:
        query = self._open.get(item_id)
        return self._votes(query.id) if query else self._closed.get(item_id, {})

    def votes_wanted(self) -> list[int]:
        return [max(1, self._rule.min_votes - len(self._votes(query.id))) for query in self._open.values()]

    def add(self, query: Query) -> None:
        item_id = self.item_id(query.id)
        if item_id in self._open or item_id in self._closed:
            return
        self._open[item_id] = query
        record = self._state.get(f"ballot/{query.id}", {})
        if "verdict" in record:
            self._close(item_id, Answer(query.id, record["verdict"]))
        else:
            self._line_up(query)

    def withdraw(self, query_id: str) -> None:
        if (item_id := self.item_id(query_id)) in self._open:
            self._close(item_id, None)
        self._state.pop(f"ballot/{query_id}", None)

    def reorder(self, priorities: Mapping[str, float]) -> None:
        begun = set[str]().union(*self._voted.values())
        self._queue.reorder({query_id: priorities[query_id] for query_id in priorities.keys() - begun})

    def decline_all(self, reason: str) -> None:
        for item_id, query in list(self._open.items()):
            self._close(item_id, Decline(query.id, reason))

    def drop_orphans(self) -> None:
        """Forget ballots whose query was closed just before a crash, and so never came again."""
        live = {query.id for query in self._open.values()} | {reply.query_id for reply in self._unsent}
        for key in list(self._state):
            if key.startswith("ballot/") and key.removeprefix("ballot/") not in live:
                del self._state[key]

    def lease(self, worker: str, count: int) -> list[Item]:
        queries = self._queue.lease(worker, count, barred=self._voted[worker])
        return [Item(self.item_id(query.id), query.fields) for query in queries]

    def skip(self, worker: str, item_id: str) -> None:
        if query := self._open.get(item_id):
            self._queue.skip(worker, query.id)

    def lend_again(self, worker: str, item_id: str) -> Item | None:
        query = self._open[item_id]
        if self._queue.holder(query.id) not in (None, worker):
            return None
        return Item(item_id, self._queue.lend_next(worker, query.id).fields)

    def cast(self, worker: str, item_id: str, label: str | None) -> None:
        query = self._open[item_id]
        votes = {**self._votes(query.id), worker: label}
        if verdict := self._rule.settle(votes, self.workers):
            self._state[f"ballot/{query.id}"] = {"votes": votes, "verdict": verdict.label}
            self._close(item_id, Answer(query.id, verdict.label))
            self.strike_out_spammers(votes)  # The verdict has changed each voter's record.
        else:
            self._state[f"ballot/{query.id}"] = {"votes": votes}
            self._line_up(query)

    def take_back(self, worker: str, query_id: str) -> None:
        votes = {name: vote for name, vote in self._votes(query_id).items() if name != worker}
        self._state[f"ballot/{query_id}"] = {"votes": votes}
        self._voted[worker].discard(query_id)

    def query_id(self, item_id: str) -> str:
        return self._open[item_id].id

    def strike_out_spammers(self, among: Iterable[str]) -> None:
        """Drop their votes on the queries that are still open."""
        for worker in filter(self.workers.is_spammer, among):
            for query_id in list(self._voted[worker]):
                self.take_back(worker, query_id)

    def take_replies(self) -> list[Answer | Decline]:
        """Each carries what was spent since the one before, so gold and wasted votes are counted too."""
        replies, self._unsent = self._unsent, []
        owed = self._state.get("spent", 0.0) - self._state.get("billed", 0.0)
        if replies and owed > 0:
            self._state["billed"] = self._state.get("billed", 0.0) + owed
            replies = [replace(reply, cost=reply.cost + owed / len(replies)) for reply in replies]
        return replies

    def put_back(self, replies: list[Answer | Decline]) -> None:
        self._unsent += replies

    def _votes(self, query_id: str) -> Votes:
        return dict(self._state.get(f"ballot/{query_id}", {}).get("votes", {}))

    def _line_up(self, query: Query) -> None:
        """A ballot that has begun goes first: votes spread over many would settle none."""
        votes = self._votes(query.id)
        for worker in votes:
            self._voted[worker].add(query.id)
        self._queue.remove(query.id)
        self._queue.add(replace(query, priority=math.inf) if votes else query)

    def _close(self, item_id: str, reply: Answer | Decline | None) -> None:
        query = self._open.pop(item_id)
        self._queue.remove(query.id)
        self._closed[item_id] = votes = self._votes(query.id)
        for worker in votes:
            self._voted[worker].discard(query.id)
        if reply:
            self._unsent.append(reply)
