"""A random life of one state. After each turn the report is compared with the records and the truth."""

from random import Random

from epical.engine.messages import Correction, Erasure, GroupDecision
from tests.support.checker import Checker
from tests.support.core import HUMAN, blurred
from tests.support.periods import check_announced, check_periods
from tests.support.relabel import Mender

CHEAP = {"kind": "simulated", "name": "cheap", "truth": "guess"}
TARGETS = (0.06, 0.1, 0.15)


class Checked(Mender):
    def __init__(self, *oracles, **tables):
        self.checker = Checker(CHEAP["name"])
        super().__init__(*oracles, **tables)

    def step(self, *inputs):
        self.checker.follow(inputs, effects := super().step(*inputs))
        return effects


class Lifetime:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.is_pool, self.has_voter = random.random() < 0.6, random.random() < 0.3
        self.target, self.spread = random.choice(TARGETS), random.uniform(0.35, 0.55)
        self.driver = Checked(
            *[CHEAP] * self.has_voter,
            HUMAN,
            seed=seed,
            pool=self.is_pool,
            learner=self._learner(),
            input={"ignore": ["truth", "guess"]},
        )
        self.events, self.undecided, self.made, self.story = {}, set(), 0, []

    def live(self, turns):
        """Return whether the bound held after every turn. Any count that is wrong raises."""
        moves = [self.add_file, self.edit, self.correct, self.decide, self.change_target, self.restart]
        moves += [self.change_reference] * (self.random.random() < 0.3)
        moves += [] if self.is_pool else [self.erase]
        held = True
        for move in [self.add_file, *self.random.choices(moves, k=turns)]:
            self.story.append(move.__name__)
            move()
            self.driver.mend(self._knows)
            held &= self.check()
        return held

    def add_file(self):
        events = self._new(self.random.randint(500, 900))
        copies = [each | {"id": f"copy-{each['id']}"} for each in self.random.sample(events, 10)]
        self._send(events + copies + self.random.sample(events, 5))

    def edit(self):
        """As an adversary would: only right labels go, for rows that anyone can label."""
        ids = self._some(self._having_right_label())
        easy = {"x": 3.0, "y": 3.0, "truth": "money", "guess": "money"}
        self._send([easy | {"id": each} for each in ids if self.events[each]["x"] != easy["x"]])

    def erase(self):
        for each in self._some(self._having_right_label()):
            self.driver.step(Erasure(each))
            del self.events[each]

    def correct(self):
        ids = self.random.choice([self._having_right_label(), self.driver.wrong()])
        for each in self._some(ids)[:40]:
            self.driver.step(Correction(each, self.driver.truth[each], "lead", "page"))

    def decide(self):
        """A new subject comes, on which nobody can answer until a lead has decided it."""
        subject = {"x": -4.0, "truth": "money", "guess": "money", "kind": f"gift{self.made}"}
        events = [each | subject for each in self._new(30)]
        self.undecided = {each["id"] for each in events}
        self._send(events)
        shelved = self.driver.mend(self._knows).having("abstained")
        self.undecided = set()
        self.driver.step(GroupDecision(f"d{self.made}", tuple(shelved), "money", "", "lead", "page"))

    def change_target(self):
        self.target = self.random.choice(TARGETS)
        self.driver.restart(learner=self._learner())

    def change_reference(self):
        """No audit so far speaks for the new one."""
        self.driver.checker.former_references.add(self.driver.task.reference_oracle.name)
        reference = HUMAN | {"name": f"team{len(self.story)}"}
        self.driver.restart(oracles=[*[CHEAP] * self.has_voter, reference])

    def restart(self):
        self.driver.restart()

    def check(self):
        status, unchecked = self.driver.status, self.driver.checker.unchecked
        self.driver.checker.compare(status, self.driver.task)
        self.driver.commit()
        check_periods(self.driver.stored, self.driver.current)
        check_announced(self.driver.proofs, status)
        assert status.error.verdict != "confirmed" or status.error.bound <= self.target + 1e-9
        if self.is_pool and not (status.pool.obstacle or status.uncovered):
            assert status.error.verdict == "confirmed", self.story
        wrong = sum(each["label"] != self.events[each["id"]]["truth"] for each in unchecked)
        return wrong <= status.error.bound * status.error.labels + status.uncovered + 1e-9

    def _learner(self):
        """At the usual audit rate, so short a stream would have a bound too high to test."""
        return {"target_error": self.target, "audit_rate": 0.2}

    def _new(self, count):
        events = blurred(count, self.spread, seed=self.random.randrange(2**32))
        self.made += 1
        for each in events:
            each["id"] += f"-{self.made}"
            each["guess"] = each["truth"] if self.random.random() < 0.9 else "other"
        return events

    def _send(self, events):
        self.events |= {each["id"]: each for each in events}
        if self.is_pool:
            self.driver.feed(events)
        else:
            self.driver.work_through(events, self._knows)

    def _knows(self, query):
        return query.event_id not in self.undecided

    def _having_right_label(self):
        wrong = set(self.driver.wrong())
        return [each for each in self.driver.having("imputed") if each not in wrong]

    def _some(self, ids):
        return self.random.sample(ids, int(len(ids) * self.random.choice([0.02, 0.2, 0.8])))
