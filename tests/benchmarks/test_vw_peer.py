import numpy as np
import pytest
from vowpalwabbit import Workspace

from benchmarks.peers.trial import Oracle, load_data
from benchmarks.peers.vw import OracularVw, PassiveVw
from tests.support.data import data_file

pytestmark = pytest.mark.data


@pytest.fixture(scope="module")
def data():
    yield load_data(data_file("mnist.npz"))
    load_data.cache_clear()


def test_the_weights_that_are_scored_are_vws_own(data):
    peer = PassiveVw(data, 0, "logistic", 0.5)
    list(peer.queries(list(range(300)), Oracle(data, wait=0)))
    weights, intercept = peer.weights()
    predictions = [peer.vw.predict(data.vw_line(row)) for row in range(300, 320)]
    np.testing.assert_allclose(data.pixels[300:320] @ weights + intercept, predictions, atol=0.01)


def test_the_queries_counted_are_those_that_vw_counts(data, monkeypatch):
    def logging(arg_list):
        return Workspace(arg_list=[each for each in arg_list if each != "--quiet"], enable_logging=True)

    monkeypatch.setattr("benchmarks.peers.vw.Workspace", logging)
    peer = OracularVw(data, 0, "squared", 0.5, mellowness=0.03, warm=0)
    queries = len(list(peer.queries(list(range(2000)), Oracle(data, wait=0))))
    peer.vw.finish()
    assert 0 < queries < 2000
    assert f"total queries = {queries}" in map(str.strip, peer.vw.get_log())
