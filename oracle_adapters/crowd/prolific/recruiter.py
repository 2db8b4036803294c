"""Recruits as many workers as the open queries need, checks who they are, and has them paid.

`state` holds `shift/WORKER`: their `submission`, their `votes` and `skips`, and at last an `outcome`.
"""

import math
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from oracle_adapters.contract import OracleContext, OracleError
from oracle_adapters.crowd.prolific.api import Prolific, Submission
from oracle_adapters.crowd.prolific.settings import PROLIFIC_ID, ProlificSettings
from oracle_adapters.crowd.prolific.study import FINISHED, StudyKeeper
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.desk import DeskError, Empty
from oracle_adapters.json_api import StatusError

IDLE_SECONDS = 60.0
"""A worker who has had nothing to do for this long is let go, with full pay."""
COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc="
_AT_WORK = ("ACTIVE", "RESERVED")
_PLACE_FREED = ("RETURNED", "TIMED-OUT", "REJECTED", "SCREENED OUT")


class ProlificRecruiter(Recruiter):
    exhausted = False

    def __init__(
        self,
        settings: ProlificSettings,
        oracle: str,
        max_cost: float,
        context: OracleContext,
        clock: Callable[[], float] = time.monotonic,
    ):
        settings.read_token()
        self._settings = settings
        self._context = context
        self._clock = clock
        self._api = Prolific(settings)
        self._study = StudyKeeper(self._api, settings, oracle, max_cost, context)
        self._lock = threading.Lock()
        self._idle_since: dict[str, float] = {}
        self._next_check_at = clock()

    def admit(self, params: Mapping[str, str]) -> str:
        """Anyone can invent the link's parameters, so Prolific is asked about them."""
        worker, submission_id = params.get("PROLIFIC_PID", ""), params.get("SESSION_ID", "")
        submission = self._look_up(submission_id)
        if not submission or (submission.participant, submission.study_id) != (worker, self._study.id):
            raise DeskError("Prolific does not know this link. Please open the study from Prolific.")
        with self._lock:
            progress = self._progress(worker)
            if progress.get("submission") != submission_id or progress.get("outcome") == "left":
                if submission.status not in _AT_WORK:
                    raise DeskError("Your submission on Prolific is no longer active.")
                self._context.state[f"shift/{worker}"] = {"submission": submission_id, "votes": 0, "skips": 0}
                self._charge(1)
        self._context.commit([])
        return worker

    def allowance(self, worker: str) -> int:
        progress = self._progress(worker)
        if not progress or "outcome" in progress:
            return 0
        return max(0, self._settings.items - int(progress["votes"]))

    def count(self, worker: str, *, votes: int = 0, skips: int = 0) -> None:
        with self._lock:
            self._idle_since.pop(worker, None)
            progress = self._progress(worker)
            self._amend(worker, votes=progress["votes"] + votes, skips=progress["skips"] + skips)

    def turn_away(self, worker: str, *, spammer: bool) -> Empty:
        with self._lock:
            progress = self._progress(worker)
            if not progress or progress.get("outcome") == "left":
                return Empty("Your submission on Prolific is no longer active.", final=True)
            if "outcome" not in progress:
                now = self._clock()
                idle_seconds = now - self._idle_since.setdefault(worker, now)
                if self.allowance(worker) and not spammer and idle_seconds < IDLE_SECONDS:
                    return Empty("Please wait. If no question comes within a minute, you have finished.")
                del self._idle_since[worker]
                # To reject someone harms their standing, so that is left to a person.
                self._amend(
                    worker, outcome="review" if spammer or progress["skips"] > progress["votes"] else "pay"
                )
        self._context.commit([])
        code = self._study.completion_code
        return Empty(f"Thank you. Your completion code is {code}.", COMPLETION_URL + code, final=True)

    def recruit(self, votes_wanted: Callable[[], Sequence[int]]) -> None:
        if self._clock() >= self._next_check_at:
            self._check(votes_wanted())
            self._next_check_at = self._clock() + self._settings.poll_seconds

    def close(self) -> None:
        """Newcomers would find no page."""
        with suppress(OracleError):
            if self._study.id and (study := self._study.fetch()):
                self._study.pause(study)
        self._api.close()

    def _check(self, votes_wanted: Sequence[int]) -> None:
        study = self._study.fetch()
        if study is None and not votes_wanted:
            return
        submissions = self._api.submissions(study.id) if study else []
        affordable = self._study.affordable_places(study)
        placed = [one for one in submissions if one.status not in _PLACE_FREED]
        at_work = sum(one.status in _AT_WORK for one in placed)
        bought = study.total_available_places if study and study.status != "UNPUBLISHED" else 0
        stopped_by_hand = study is not None and study.status in FINISHED and len(placed) < bought
        # Places cannot be taken back, so a cap lowered beneath them ends the recruiting.
        barred = stopped_by_hand or bought > affordable
        self.exhausted = not at_work and (barred or len(placed) >= affordable)
        wanted = not barred and not self.exhausted and len(votes_wanted) >= self._settings.min_open_queries
        if study and not wanted:
            self._study.pause(study)
        for submission in submissions:
            self._review(submission)
        if wanted:
            workers = max(math.ceil(sum(votes_wanted) / self._settings.items), *votes_wanted)
            self._study.offer(study, min(affordable, len(placed) - at_work + workers))

    def _review(self, submission: Submission) -> None:
        """The completion code can be passed around, so only our own record of the work earns approval."""
        with self._lock:
            progress = self._progress(submission.participant)
            if progress.get("submission") != submission.id:
                return
            if submission.status in _PLACE_FREED and progress.get("outcome") != "left":
                self._amend(submission.participant, outcome="left")
                self._charge(-1)
        if submission.status == "AWAITING REVIEW" and progress.get("outcome") == "pay":
            self._api.approve(submission.id)

    def _look_up(self, submission_id: str) -> Submission | None:
        if self._study.id is None or not re.fullmatch(PROLIFIC_ID, submission_id):
            return None
        try:
            return self._api.submission(submission_id)
        except StatusError as error:
            if error.status in (400, 403, 404):
                return None
            raise

    def _progress(self, worker: str) -> dict[str, Any]:
        return dict(self._context.state.get(f"shift/{worker}", {}))

    def _amend(self, worker: str, **members: Any) -> None:
        self._context.state[f"shift/{worker}"] = self._progress(worker) | members

    def _charge(self, places: int) -> None:
        state = self._context.state
        state["spent"] = round(state.get("spent", 0.0) + places * state["place_cost"], 9)
