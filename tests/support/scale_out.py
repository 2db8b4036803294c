"""Scorers and the learner, joined by their packed messages and no broker."""

from collections import defaultdict

from epical.engine.messages import Erasure
from epical.engine.scale_out.learner import RemoteLearner
from epical.engine.scale_out.model_updates import Mirror
from epical.engine.scale_out.referrals import pack_referral, read_referrals
from epical.engine.scale_out.scorer import PartitionScorer
from epical.events.event import Message
from epical.features.build import build_reader
from epical.state.table import StateTable


class Cluster:
    def __init__(self, task):
        self.task, self.reader = task, build_reader(task.input, task.hidden_fields)
        self.learner, self.mirror = RemoteLearner(task, self.reader), Mirror()
        self.restart_scorer({})
        self.labels, self.referrals, self.broadcasts = [], [], []
        self.learn()

    def score(self, *inputs, may_impute=True):
        read = [
            each if isinstance(each, Erasure) else self.reader.read([Message(line, "0") for line in each])
            for each in inputs
        ]
        self.labels += self.scorer.step(read, may_impute=may_impute).labels
        self.referrals += map(pack_referral, self.scorer.take_referrals("events-0", 0))
        self.scorer.save()

    def learn(self):
        now = len(self.broadcasts)
        effects = self.learner.step([read_referrals(self.referrals, self.reader, now)], now)
        self.labels += effects.labels
        self.referrals = []
        self.broadcasts += effects.broadcasts
        for record in effects.broadcasts:
            self.mirror.take(*record)
        self.mirror.refresh()

    def run(self, lines):
        for first in range(0, len(lines), 100):
            self.score(lines[first : first + 100])
            self.learn()
        return self

    @property
    def stored(self):
        return dict(self.table.with_prefix(""))

    def restart_learner(self, task):
        self.learner.save()
        self.learner = RemoteLearner(task, self.reader, table=self.learner.table)

    def restart_scorer(self, stored):
        self.table = StateTable.new()
        self.table.write(stored)
        self.scorer = PartitionScorer(self.task, self.mirror, 0, 1, 0, self.table)

    def history(self):
        found = defaultdict(list)
        for record in self.labels:
            if not isinstance(record, Erasure):
                found[record["id"]].append(record)
        return found
