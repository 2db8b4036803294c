import sys
from contextlib import closing

import pytest

from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.parameters import PERIOD
from epical.runtime import spare_cores
from epical.runtime.scoring_process import ScoringProcess
from epical.runtime.spare_cores import SpareCores
from tests.support.core import Driver, requests

EVENTS = requests(12_000)


@pytest.fixture
def answered(monkeypatch):
    """Whether each block that a process was given came back with scores."""
    outcomes, score = [], ScoringProcess.score

    def noting(*arguments):
        outcomes.append((scores := score(*arguments)) is not None)
        return scores

    monkeypatch.setattr(ScoringProcess, "score", noting)
    monkeypatch.setattr(spare_cores, "core_count", lambda: 2)
    monkeypatch.setattr(spare_cores, "_MIN_ROWS", 0)
    monkeypatch.setattr(spare_cores, "_MIN_ROWS_OF_MODEL", 0)
    return outcomes


def test_the_records_are_those_of_one_core_also_when_the_process_dies(answered, monkeypatch):
    """Questions are rare here, as on a long stream, so that a model lasts for several blocks."""
    monkeypatch.setattr("epical.engine.controller.PERIOD", PERIOD._replace(watch_audits=1, close_calls=0))
    alone, helped = (Driver(model="kernel", learner={"target_error": 0.05}) for _ in "12")
    with closing(SpareCores(helped.engine.task, helped.reader)) as cores:
        helped.engine = Engine(helped.task, helped.reader, host=Host(score_blocks=cores.scores))
        cores._threads = cores._start()
        cores._idle.put(process := cores._idle.get())
        for driver in (alone, helped):
            driver.step(driver.batch(EVENTS[:8000]))
        assert any(answered)
        cores._threads.submit(process._process.kill).result()
        for driver in (alone, helped):
            driver.step(driver.batch(EVENTS[8000:]))
        assert not answered[-1]
    assert helped.records == alone.records


def test_the_process_starts_in_an_odd_python_says_nothing_and_ends_with_its_input(
    tmp_path, monkeypatch, capfd
):
    """Notebooks put `Path`s in `sys.path`, and an agent for tracing may greet in each process."""
    greeting = "import os; os.write(1, b'Loading\\nan agent'); os.write(2, b'Loaded')"
    (tmp_path / "sitecustomize.py").write_text(greeting)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path, tmp_path])
    driver = Driver(model="kernel", input={})
    task, parts = driver.engine.task, driver.engine.learner.predictor.parts()
    with closing(ScoringProcess((task.input, ()), "kernel", task.model_settings(0))) as process:
        assert process.score(parts, [b"{}"]).probabilities.tolist() == [[0.5, 0.5]]
        process._process.stdin.close()
        assert process._process.wait(60) == 0
    assert capfd.readouterr() == ("", "")
