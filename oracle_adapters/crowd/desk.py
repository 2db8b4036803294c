"""The crowd's side of the labelling page."""

import logging
import threading
from collections.abc import Mapping, Sequence

from oracle_adapters.contract import OracleContext, OracleError, Query, Reply
from oracle_adapters.crowd.attendance import Attendance
from oracle_adapters.crowd.ballots import Ballots
from oracle_adapters.crowd.gold import Gold
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.desk import Desk, DeskError, Empty, Item
from oracle_adapters.questions import Label

_COUNTED = "That vote has been counted, and can no longer be changed."

log = logging.getLogger(__name__)


class CrowdDesk(Desk):
    def __init__(
        self,
        name: str,
        context: OracleContext,
        ballots: Ballots,
        gold: Gold,
        recruiter: Recruiter,
        attendance: Attendance,
    ):
        self._name = name
        self._context = context
        self._ballots = ballots
        self._gold = gold
        self._recruiter = recruiter
        self._attendance = attendance
        self._last_warning: str | None = None
        self._lock = threading.Lock()
        self._dealt: dict[str, list[str]] = {}
        """By worker: the ids of the items that they were last dealt, gold among them."""

    def submit(self, queries: Sequence[Query]) -> None:
        with self._lock:
            for query in queries:
                self._ballots.add(query)

    def withdraw(self, query_ids: Sequence[str]) -> None:
        with self._lock:
            for query_id in query_ids:
                self._ballots.withdraw(query_id)
        self._commit(only_replies=True)  # A file's run may end now, with no further poll.

    def reorder(self, priorities: Mapping[str, float]) -> None:
        with self._lock:
            self._ballots.reorder(priorities)

    def poll(self) -> Sequence[Reply]:
        self._commit(only_replies=True)
        self._recruiter.recruit(self._votes_wanted)
        with self._lock:
            for person in self._ballots.holders():
                if not self._recruiter.allowance(person):
                    self._deal(person, 0)
            if self._recruiter.exhausted:
                self._ballots.end_all("no more votes can be bought")
            self._ballots.review(self._recruiter.invited or ())
        self._commit(only_replies=True)
        if (why := self.waiting_for()) and why != self._last_warning:
            self._last_warning = why
            log.warning("Oracle %s: %s", self._name, why)
        return []

    def waiting_for(self) -> str | None:
        invited = self._recruiter.invited
        with self._lock:
            return None if invited is None else self._attendance.waiting_for(invited)

    def not_come(self) -> list[str]:
        invited = self._recruiter.invited
        with self._lock:
            return self._attendance.not_come(invited or {})

    def close(self) -> None:
        self._recruiter.close()

    def admit(self, params: Mapping[str, str]) -> str:
        try:
            return self._recruiter.admit(params)
        except OracleError as error:
            # The cause is not for a stranger's eyes.
            log.warning("A worker could not be admitted: %s", error)
            raise OracleError("Your link cannot be checked just now. Please try again shortly.") from None

    def admits(self, worker: str) -> bool:
        return self._recruiter.admits(worker)

    def lease(self, person: str, count: int, seat: str = "") -> Sequence[Item] | Empty:
        """A worker has one vote on an item, and their gold is dealt in turn, so all their seats are one."""
        with self._lock:
            self._attendance.note(person)
            spammer = self._ballots.workers.is_spammer(person)
            items = self._deal(person, 0 if spammer else min(count, self._recruiter.allowance(person)))
        return items or self._recruiter.turn_away(person, spammer=spammer)

    def answer(self, person: str, item_id: str, label: Label | None) -> None:
        with self._lock:
            if self._gold.has_met(person, item_id):
                pass  # A double submit. It too waits for a commit, since the first one's may have failed.
            elif person not in (votes := self._ballots.votes(item_id)):
                self._vote(person, item_id, label)
            elif votes[person] != label:
                if not self._ballots.is_open(item_id) or not self._may_work(person):
                    raise DeskError(_COUNTED)
                self._ballots.vote(person, item_id, label)
        self._commit()

    def skip(self, person: str, item_id: str) -> None:
        with self._lock:
            if item_id in self._dealt.get(person, ()):
                self._dealt[person].remove(item_id)
                self._recruiter.count(person, skips=1)
                self._gold.skip(person, item_id)
            self._ballots.skip(person, item_id)

    def undo(self, person: str, item_id: str, seat: str = "") -> Item | None:
        with self._lock:
            if not self._may_undo(person, item_id):
                raise DeskError(_COUNTED)
            item = self._gold.undo_skip(person, item_id) or self._undo_on_ballot(person, item_id)
            self._dealt[person] = [item_id, *self._dealt.get(person, ())]
        self._commit()
        return item

    def may_undo(self, person: str, item_id: str) -> bool:
        with self._lock:
            return self._may_undo(person, item_id)

    def release(self, person: str, seat: str | None = None) -> None:
        if seat is None:
            with self._lock:
                self._deal(person, 0)

    def _may_undo(self, person: str, item_id: str) -> bool:
        is_pending = self._ballots.is_open(item_id) or self._gold.has_skipped(person, item_id)
        return self._may_work(person) and is_pending

    def _may_work(self, person: str) -> bool:
        return self._recruiter.allowance(person) > 0 and not self._ballots.workers.is_spammer(person)

    def _deal(self, person: str, count: int) -> list[Item]:
        held = self._dealt.pop(person, [])
        if not count:
            self._ballots.end_lease(person)
            return []
        items = self._ballots.lease(person, count)
        fresh = [item.id for item in items if item.id not in held]
        gold = self._gold.next_for(person)
        if gold and (gold.id in held or (fresh and self._gold.is_due(person, fresh[0]))):
            items.insert(0, gold)
        items.sort(key=lambda item: held.index(item.id) if item.id in held else len(held))
        self._dealt[person] = [item.id for item in items]
        return items[:count]

    def _vote(self, person: str, item_id: str, label: Label | None) -> None:
        truth = self._gold.label(item_id)
        if not self._may_work(person) or (truth is None and not self._ballots.exists(item_id)):
            raise DeskError("That item needs no vote from you any more.")
        self._recruiter.count(person, votes=1)
        if truth is None:
            self._ballots.vote(person, item_id, label)
        else:
            self._gold.meet(person, item_id)
            self._ballots.workers.grade(person, label, truth)
            self._ballots.remove_votes_of_spammers([person])

    def _undo_on_ballot(self, person: str, item_id: str) -> Item | None:
        if person in self._ballots.votes(item_id):
            self._ballots.remove_vote(person, item_id)
            self._recruiter.count(person, votes=-1)
        return self._ballots.lend_again(person, item_id)

    def _votes_wanted(self) -> list[int]:
        with self._lock:
            return self._ballots.votes_wanted()

    def _commit(self, *, only_replies: bool = False) -> None:
        """Outside the lock, so that workers' commits overlap."""
        with self._lock:
            replies = self._ballots.take_replies()
        if only_replies and not replies:
            return
        try:
            refused = self._context.commit(replies) or ()
        except BaseException:
            with self._lock:
                self._ballots.put_back(replies, retry=True)
            raise
        if refused:
            with self._lock:
                self._ballots.put_back([one for one in replies if one.query_id in refused], retry=False)
