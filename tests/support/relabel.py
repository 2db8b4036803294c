"""The core with its second passes, over a past that is kept in memory."""

import orjson

from epical.engine.messages import EndOfInput, Erasure
from epical.features.reader import EventBatch
from epical.runtime.rereading import Rereading
from epical.transport.past import Chunk
from tests.support.core import Driver


class Mender(Driver):
    """Events before `deleted` are gone, as after Kafka's retention."""

    rereads = True

    def __init__(self, *oracles, **tables):
        self.sent, self.deleted = [], 0
        super().__init__(*oracles, **tables)

    def step(self, *inputs):
        self.sent += [event for given in inputs if isinstance(given, EventBatch) for event in given.events]
        effects = super().step(*inputs)
        self.rereading.follow(inputs, [], effects, 0.0)
        return effects

    def mend(self, knows=lambda query: True, after_slice=lambda: None):
        """Until no pass and no query is left."""
        while True:
            self.finish()
            if self.rereading.has_work:
                self.step(*self.rereading.take())
                after_slice()
            elif self.engine.open_queries():
                self.answer_all(knows)
            elif not self.step(EndOfInput()).has_more:
                return self

    def wrong(self, among=None):
        return [
            each for each in self.having("imputed", among) if self.current[each]["label"] != self.truth[each]
        ]

    def _build(self):
        super()._build()
        self.rereading = Rereading(self.engine, _Past(self), is_file=True)


class _Past:
    has_records = True

    def __init__(self, driver):
        self._driver = driver

    def ends(self):
        return {"p": len(self._driver.sent)}

    def starts(self, since):
        return {}

    def records(self, since, size):
        records = self._driver.records[since.records :]
        yield [each.event_id if isinstance(each, Erasure) else orjson.dumps(each) for each in records]

    def events(self, start, end, size):
        driver = self._driver
        at, last = max(driver.deleted, start.get("p", 0)), (self.ends() if end is None else end).get("p", 0)
        while at < last:
            events = driver.sent[at : min(last, at + size())]
            at += len(events)
            yield Chunk("p", at, [EventBatch(driver.reader.views(events))])

    def has_lost(self, start):
        return self._driver.deleted > 0

    def may_be_outdated(self, part):
        return False

    def close(self):
        pass
