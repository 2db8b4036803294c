"""Puts a pool's questions: those for learning, those for the proof, and those to the cheaper oracles."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from epical.arrays import Indices
from epical.control.plan import Plan, draw_weights
from epical.engine.answers.lessons import Lesson
from epical.engine.controller import Prediction
from epical.engine.core import Core, Part
from epical.engine.moves import Moves
from epical.engine.pool.coverage import covering
from epical.engine.pool.planner import Planner
from epical.engine.pool.survey import UNSCORED, Doubt, Place
from epical.engine.pool.surveyor import Surveyor
from epical.engine.pool_progress import Question
from epical.engine.pool_rows import PoolRows
from epical.engine.queries.cases import Case, Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.repeats import Repeats
from epical.engine.rules import Quota, draw_for_proof, lowest, most_useful
from epical.events.sizes import first_chunk
from epical.features.views import KeptEvent, Views
from epical.label_space import NO_LABEL
from epical.parameters import EPOCH, KERNEL, MEMORY, POOL, TEACHING


class Questions(Part):
    def __init__(self, core: Core, moves: Moves, surveyor: Surveyor, rows: PoolRows):
        super().__init__(core)
        self._moves, self._surveyor, self._rows = moves, surveyor, rows
        self._repeats = Repeats(core, moves)

    def explore(self, count: int) -> int:
        self._ask(entries := self.unexplored()[:count], self._router.reference)
        return len(entries)

    def unexplored(self) -> Indices:
        """What the model cannot read, and a sample of where only questions can bring an epiphany on."""
        survey = self._surveyor.survey
        share = slice(int(self._controller.explore_probability * len(survey)))
        is_wanted = survey.doubts == Doubt.UNREADABLE
        is_wanted[share] |= survey.doubts[share] == Doubt.UNDECIDED
        return np.flatnonzero((survey.places == Place.REST) & is_wanted)

    def ask_to_learn(self, count: int, sought: int, *, needs_votes: bool) -> int:
        survey, random = self._surveyor.survey, self.generator()
        rest = np.flatnonzero((survey.places != Place.ASKED) & (survey.doubts < Doubt.UNDECIDED))
        scored = rest[survey.scored_at[rest] != UNSCORED]
        ready = scored[~self._lacks_vote(scored)] if needs_votes else scored
        others = random.binomial(count, EPOCH.random_share)
        missing = min(len(self._learner.missing_labels), random.binomial(count, POOL.search_share))
        quota = Quota(count, others, min(max(sought, missing), count - others))
        shuffled = random.choice(rest, min(len(rest), others), replace=False)
        ranked = ready if len(scored) else rest
        best = None if len(ready) else ranked[:count]
        if count and len(ready) and self._learner.can_compare:
            best = self._covering(ready, count, random)
            if not self._is_starting:  # only half, as a label stays missing while its rows get abstentions
                best = np.append(self._guessed_missing(ready)[: count // 2], best)
        entries = most_useful(survey, ranked, quota, shuffled, best)
        self._progress.sought += min(sought, quota.suspect, len(ready))
        self._ask(entries, self._router.reference)
        return len(entries)

    def _covering(self, ready: Indices, count: int, random: np.random.Generator) -> Indices:
        """At first a margin says little, so the choice is among all rows. Later, among the least sure."""
        survey = self._surveyor.survey
        weights, asked = survey.reverting_weights, np.flatnonzero(survey.places == Place.ASKED)
        if self._is_starting:
            choice = random.choice(ready, min(len(ready), POOL.first_choice), replace=False)
            doubts = np.exp(-weights[choice] / max(float(np.median(weights[choice])), 1e-9))
        else:
            choice, asked = lowest(weights, ready, POOL.choice * count), asked[:0]
            doubts = np.ones(len(choice))
        entries = np.append(choice, asked)
        events = first_chunk(
            self._surveyor.events(entries), KeptEvent.size, len(entries), MEMORY.examples_bytes
        )
        return np.append(
            choice[covering(Views.stack(events), doubts[: len(events)], count)], choice[len(events) :]
        )

    @property
    def _is_starting(self) -> bool:
        asked = np.count_nonzero(self._surveyor.survey.places == Place.ASKED)
        return bool(asked < POOL.first_questions + POOL.first_per_label * len(self._labels.names))

    def _guessed_missing(self, ready: Indices) -> Indices:
        """A row for each label that only the model gives. The proof waits for those, however sure it is."""
        if not (missing := [self._labels.columns[name] for name in self._learner.missing_labels]):
            return ready[:0]
        guesses = self._surveyor.survey.labels
        firsts = np.sort(ready[np.unique(guesses.places[ready], return_index=True)[1]])
        marks = self._coding.marks(guesses[firsts])[:, missing]
        return np.unique(firsts[marks.argmax(axis=0)[marks.any(axis=0)]])

    def wants_lessons(self, plan: Plan) -> bool:
        """Whether a vote on any row is worth its price, for what it teaches."""
        questions = plan.questions + self._counts.oracles[self._router.reference].queries
        worthwhile = min(KERNEL.max_support, TEACHING.votes_per_question * questions)
        has_teacher = self._votes.last_useful >= 0 and self._learner.learns_votes
        lessons = self._learner.lessons.rows
        return has_teacher and lessons.has_room and max(len(lessons), self._votes_sought) < worthwhile

    def unvoted(self, planner: Planner, plan: Plan) -> Indices:
        """The rows about which a cheaper oracle should be asked, the least sure first."""
        chances = planner.outlook.chances
        worthwhile = chances[min(max(plan.cut, 1), len(chances) - 1)] / POOL.vote_worth
        entries = planner.rest[(chances[planner.bins] >= worthwhile) | self.wants_lessons(plan)]
        affordable = POOL.vote_share * (self._budget.share_left + self._counts.queries) - self._votes_sought
        count = int(max(0, min(POOL.rows_at_once, affordable)))
        return lowest(self._surveyor.survey.reverting_weights, entries[self._lacks_vote(entries)], count)

    def seek_votes(self, entries: Indices, count: int, *, may_lead: bool) -> bool:
        """Ask about the first few for each of the reference's `count` questions. Return whether any were."""
        asked, room = self._counts.oracles[self._router.reference].queries, POOL.votes_per_answer * count
        if not may_lead:
            room = min(room, POOL.votes_per_answer * (asked + count) - self._votes_sought)
        entries = entries[: max(0, min(room, self._budget.room(reserved=True, for_votes=True)))]
        entries = entries[: len(first_chunk(self._surveyor.events(entries), KeptEvent.size, len(entries)))]
        voters = self._surveyor.survey.voters[entries]
        for last in np.unique(voters).tolist():
            self._ask(entries[voters == last], self._votes.useful_after(last))
        return bool(len(entries))

    def take_vote(self, case: Case, oracle: str) -> bool:
        """The row goes back to the rest, whatever the reply was. Return False if it is too late for that."""
        survey = self._surveyor.survey
        entry = int(survey.find([case.digest])[0])
        if entry < 0 or self._progress.is_frozen or not case.current:
            return False
        survey.places[entry], survey.voters[entry] = Place.REST, self._votes.voters.index(oracle)
        vote = case.vote if case.vote and case.vote.oracle == oracle else None
        survey.votes[entry] = vote.label if vote else NO_LABEL
        survey.vote_confidences[entry] = vote.confidence if vote and vote.confidence is not None else np.nan
        survey.scored_at[entry], survey.is_due[entry] = UNSCORED, True
        if vote and self._learner.learns_votes:
            lesson = Lesson(oracle, self._labels[vote.label], case.event_id, case.event.payload)
            self._learner.add_lesson(lesson, self._router.now)
        self._moves.set_aside(case)
        return True

    def repeat_expired(self, count: int, before: int) -> bool:
        """Put the proof's questions again that got no reply in an earlier run. Return whether any were."""
        waiting = self._book.stages[Stage.WAITING]
        cases = [waiting[each.case] for each in self._progress.proof if each.case in waiting]
        cases = [case for case in cases if case.entered <= before][:count]
        for case in cases:
            self._moves.ask(case, CHECK_PRIORITY, self._router.reference)
        return bool(cases)

    def settle_proof(self) -> bool:
        """Ask for the repeats that lacked budget or a reply when they were due. Return whether any were."""
        queries = self._counts.queries
        for question in self._progress.proof:
            case = self._book.get(question.case) if question.weight else None
            if case and case.answer and case.answer.label != self._labels[question.label]:
                self._repeats.follow(case, question.copies, is_doubted=True)
        return self._counts.queries > queries

    def settle_copied(self) -> bool:
        """Before an answer's many copies are published. Return whether all such answers have settled."""
        survey, is_settled = self._surveyor.survey, True
        entries = np.flatnonzero((survey.copies > self._repeats.many_copies) & (survey.places == Place.ASKED))
        for event, copies in zip(
            self._rows.read(survey.numbers[entries]), survey.copies[entries], strict=True
        ):
            for case in self._book.answered_like(event.digest)[-1:]:
                is_settled &= not self._repeats.is_due(case, copies)
                self._repeats.follow(case, copies)
        return is_settled

    def take_back_outdated(self) -> None:
        """The oldest open questions only kept people from waiting. The proof can cover their rows."""
        survey, cases = self._surveyor.survey, list(self._router.open[self._router.reference].values())
        cases = [case for case in cases[: -POOL.fresh_queries] if case.stage is Stage.ASKED and case.current]
        if self._budget.answers_left < len(cases):  # their late answers would exceed it
            return
        entries = survey.find([case.digest for case in cases])
        are_plain = np.append(survey.doubts, Doubt.UNREADABLE)[entries] == Doubt.NONE
        for case in compress(cases, are_plain):
            self._moves.set_aside(case)
        survey.places[entries := entries[are_plain]] = Place.REST
        self._surveyor.score_now(entries)

    def ask_to_mend(self, planner: Planner, quota: Quota) -> None:
        """Once the labels are frozen. Those about which the model has changed its mind come first."""
        changed = planner.rest[planner.bins == 0][: quota.total]
        quota = Quota(quota.total - len(changed), suspect=quota.suspect)
        others = most_useful(self._surveyor.survey, planner.rest[planner.bins > 0], quota)
        self._progress.sought += min(quota.suspect, len(changed) + len(others))
        cases = self._ask(entries := np.append(changed, others), self._router.reference)
        self._enter(entries, cases)
        for place, prediction in enumerate(self._predictions(cases)):
            prediction.is_typical &= place >= len(changed)
            prediction.confident |= self._evidence.control.noise.slips > 0  # a slip must not pass for a find

    def draw(self, planner: Planner, plan: Plan, count: int) -> None:
        copies = self._surveyor.survey.copies[planner.rest]
        weights = draw_weights(planner.outlook.chances, plan.tilt)[planner.bins]
        drawn, totals = draw_for_proof(weights, copies, count, self.generator())
        entries = planner.rest[drawn]
        cases = self._ask(entries, self._router.reference, CHECK_PRIORITY)
        self._enter(entries, cases, totals / weights[drawn], plan.boldness * weights.min() / totals)
        self._counts.audits += len(entries)
        for prediction in self._predictions(cases):
            prediction.is_check = prediction.confident = True

    def drop_vote(self, case: Case, oracle: str) -> None:
        """A frozen label stays, but is no longer published as that oracle's."""
        self._learner.withdraw_lesson(case.event_id, oracle, self._router.now)
        survey = self._surveyor.survey
        entry = int(survey.find([case.digest])[0])
        if entry >= 0 and (vote := self._surveyor.vote(entry)) and vote.oracle == oracle:
            survey.votes[entry] = NO_LABEL

    def _predictions(self, cases: list[Case]) -> Iterator[Prediction]:
        for case, score in zip(cases, self._moves.scores(cases), strict=True):
            case.prediction = case.prediction or self._controller.predict(score)
            yield case.prediction

    def _enter(self, entries: Indices, cases: list[Case], *of_draw: Indices) -> None:
        survey = self._surveyor.survey
        columns = survey.frozen_labels[entries], survey.copies[entries], *of_draw
        for case, *fields in zip(cases, *(column.tolist() for column in columns), strict=True):
            self._progress.proof.append(Question(case.number, *fields))

    def _ask(self, entries: Indices, oracle: str, priority: float | None = None) -> list[Case]:
        cases = list(map(self._case, entries.tolist(), self._surveyor.events(entries)))
        records = self._rows.records_of(self._surveyor.survey.numbers[entries])
        for case in cases:
            if case.event_id in records:
                self._publisher.resume(case.event, records[case.event_id])
        self._surveyor.survey.places[entries] = Place.ASKED
        if oracle == self._router.reference:
            self._surveyor.let_go(entries)
        # The newest round goes first, as the best model chose it. Older ones keep people from waiting.
        priority = priority or 1 - 1 / (2 + self._counts.queries)
        for case, score in zip(cases, self._moves.scores(cases), strict=True):
            self._moves.ask_again(case, priority, oracle, score)
        return cases

    def _case(self, entry: int, kept: KeptEvent) -> Case:
        case = self._book.current(kept.event.id) or self._book.add(kept.copy())
        if not case.answer and (vote := case.vote or self._surveyor.vote(entry)):
            self._votes.attach(case, vote)
        return case

    @property
    def _votes_sought(self) -> int:
        return self._counts.queries - self._counts.oracles[self._router.reference].queries

    def _lacks_vote(self, entries: Indices) -> Indices:
        survey = self._surveyor.survey
        return np.asarray(
            (survey.voters[entries] < self._votes.last_useful) & (survey.places[entries] == Place.REST)
        )

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(int(self._progress.random.draw() * 2**53))
