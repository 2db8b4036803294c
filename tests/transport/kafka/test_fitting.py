"""The default model, whose fits run beside the stream, under a learner with a standby and a scorer."""

import re

import orjson
import pytest

from epical.arrays import unpack_arrays
from epical.engine.scale_out.model_updates import Mirror
from epical.events.event import Message
from epical.features.build import build_reader
from epical.state.parts import PartStore
from epical.task.file import load_task
from tests.support.commands import write_program
from tests.support.labelling import Client
from tests.support.tickets import ticket_lines

pytestmark = pytest.mark.kafka

HOLD_FITS = """
import pathlib, time
from epical import parameters
parameters.LEARNING = parameters.LEARNING._replace(erasure_seconds=0.5)
from epical.runtime.fitting import Fitter
def start(fitter, job, start=Fitter.start):
    def held():
        while pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(0.05)
        return job()
    start(fitter, held)
Fitter.start = start
"""
SECRET = orjson.dumps({"id": "secret", "subject": "Qzxjvkw", "body": "qzxjvkw"})


def live(broker, topic):
    return {key.decode(): value for key, value in dict(broker.read(topic)).items() if value is not None}


def test_a_fit_holds_nothing_up_and_its_model_is_shared_kept_and_erased(broker, make_service, tmp_path):
    lines, known = [line.strip() for line in ticket_lines(41)], tmp_path / "known.jsonl"
    known.write_bytes(b"\n".join(lines[:30]))
    program = write_program(tmp_path / "epical", HOLD_FITS)
    first = make_service(program=program, learner="", oracle='kind = "human"', more="[web]\nport = 0")
    arguments = "--role", "learner", "--known", known, "--known-field", "truth"
    first.start(*arguments)
    scorer = make_service(first.task_file).launch("--role", "scorer")
    second = make_service(first.task_file, program).launch(*arguments)
    task = load_task(first.task_file)
    reader = build_reader(task.input, task.hidden_fields)
    first.until(lambda: first.metric("model_version") and not first.metric("model_fitting"))

    def views(*payloads):
        return reader.read([Message(payload, "0") for payload in payloads]).views

    def traces():
        """The topics that have the secret's text, or an n-gram that only it has."""
        own = set(views(SECRET).ngrams.indices) - set(views(*lines).ngrams.indices)
        state = {key: record[8:] for key, record in live(broker, task.topics.state).items()}
        found = set()
        for name, records in (("state", state), ("model", live(broker, task.topics.model))):
            ngrams = unpack_arrays(PartStore("model", records).parts["kernel.ngrams"])[0]
            if own & set(ngrams) or any(b"qzxjvkw" in value for value in records.values()):
                found.add(name)
        return found

    (tmp_path / "hold").touch()
    page = Client(*first.until(lambda: re.search(r"(http://\S+)/#token=(\S+)", first.log)).groups())
    for number, line in enumerate([SECRET, *lines[30:40]], 1):
        first.send("events", [line])
        page.answer(first.until(page.lease)[0], orjson.loads(line).get("truth", "billing"))
        first.reaches("answers_total", number)
    assert first.metric("model_fitting") == 1
    assert traces() == {"state"}
    (tmp_path / "hold").unlink()
    first.until(lambda: not first.metric("model_fitting"))
    assert traces() == {"state", "model"}

    version, model = first.metric("model_version"), live(broker, task.topics.model)
    second.until(lambda: second.health().get("status") == "standby")
    first.stop()
    second.until(lambda: second.health()["status"] == "ok")
    second.send("events", lines[40:])
    second.reaches("events_total", 12)
    assert (second.metric("model_version"), second.metric("model_fitting")) == (version, 0)
    mirror = Mirror()
    for key in sorted(model, key=lambda key: key == "bulletin"):
        mirror.take(key, model[key])
    mirror.refresh()
    assert PartStore("model", live(broker, task.topics.model)).parts == mirror.predictor.parts()
    (chances,) = mirror.predictor.score(views(lines[40])).probabilities
    record = next(record for record in second.records("labels") if record["id"] == "t-41")
    assert (record["model_version"], record["label"]) == (version, task.labels[chances.argmax()])
    assert record["confidence"] == pytest.approx(chances.max(), abs=0.001)

    broker.send(task.topics.events, [(b"secret", None)])
    second.until(lambda: not traces())
    assert scorer.metric("restores_total") == 1
