from epical.monitoring.vitals import OracleVitals
from epical.runtime.worker import MAX_QUERIES_PER_CALL, Worker
from oracle_adapters import Oracle, Query
from tests.support.commands import eventually


class Counting(Oracle):
    def __init__(self):
        self.submitted, self.known_at_polls = 0, []

    def submit(self, queries):
        self.submitted += len(queries)

    def poll(self):
        self.known_at_polls.append(self.submitted)
        return []

    def withdraw(self, query_ids):
        pass


def test_after_a_restart_an_adapter_knows_every_open_query_before_it_is_polled():
    adapter, count = Counting(), 3 * MAX_QUERIES_PER_CALL
    worker = Worker("counting", adapter, OracleVitals(), lambda replies: None, None)
    worker.hand_over(Query(f"q{number}", f"e{number}", "counting", {}) for number in range(count))
    worker.start()
    eventually(lambda: adapter.known_at_polls)
    worker.stop()
    assert adapter.known_at_polls[0] == count


def test_an_adapter_gets_the_newest_priorities_once_and_after_their_queries():
    adapter, calls = Counting(), []
    adapter.reorder = lambda priorities: calls.append((adapter.submitted, priorities))
    worker = Worker("counting", adapter, OracleVitals(), lambda replies: None, None)
    worker.hand_over([], priorities={"q": 1})
    worker.hand_over([], priorities={"q": 2})
    worker.hand_over([Query("q", "e", "counting", {})], priorities={})
    worker.start()
    eventually(lambda: len(adapter.known_at_polls) > 1)
    worker.stop()
    assert calls == [(1, {"q": 2})]
