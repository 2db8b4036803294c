"""The pace of a second pass on a topic, by a simulated clock."""

from benchmarks.stand_ins import Clock
from epical.engine.messages import RelabelRequest
from epical.runtime.rereading import Rereading
from tests.support.core import requests
from tests.support.relabel import Mender, _Past


def test_slow_commits_get_longer_slices(monkeypatch):
    def commits(seconds):
        monkeypatch.setattr("epical.runtime.rereading.time", clock := Clock())
        driver, count = Mender(learner={"mellowness": 0.001}).feed(requests(3000)), 0
        driver.rereading = rereading = Rereading(driver.engine, _Past(driver), is_file=False)
        driver.step(RelabelRequest(since=0.0))
        while not driver.status.relabelling.passes:
            taken = rereading.take()
            clock.sleep(seconds)
            driver.step(*taken)
            clock.sleep(rereading.rest_seconds)
            count += 1
        return count

    assert commits(seconds=0.3) < 0.8 * commits(seconds=0.01)
