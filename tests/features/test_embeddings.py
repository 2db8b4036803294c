import json
import sys

import numpy as np
import pytest

from service.engine.engine import Engine
from service.engine.messages import EndOfInput
from service.errors import UsageError
from service.events.event import Message
from service.events.settings import InputSettings
from service.features.build import build_reader
from service.task.schema import Task

MODEL = "Xenova/all-MiniLM-L6-v2"
WIDTH = 384


@pytest.fixture(scope="module")
def reader():
    return build_reader(InputSettings(text=["text"], embeddings=MODEL), ["truth"])


def dense(reader, *texts):
    """Each text's embedding, as far as it reaches the learner."""
    batch = reader.read([Message(json.dumps({"text": text}).encode(), "1") for text in texts])
    return batch.views.dense


@pytest.mark.slow
def test_texts_with_one_meaning_and_no_word_in_common_are_close(reader):
    refund, money, weather = dense(reader, "refund please", "I want my money back", "will it rain tomorrow")
    assert np.linalg.norm(refund) == pytest.approx(1, abs=0.02)
    assert refund @ money > refund @ weather + 0.3


@pytest.mark.slow
def test_an_embedding_does_not_depend_on_its_batch(reader):
    empty, together, long = dense(reader, " ", "refund please", "a long text " * 5000)
    assert np.array_equal(together, dense(reader, "refund please")[0])
    assert not empty.any()
    assert np.count_nonzero(long) == pytest.approx(WIDTH, abs=4)
    assert reader.read([Message(b"not JSON", "1")]).events == []


@pytest.mark.slow
def test_a_folder_is_the_same_model_as_its_name(reader, tmp_path):
    from huggingface_hub import hf_hub_download

    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (tmp_path / name).symlink_to(hf_hub_download(MODEL, name))
    from_folder = build_reader(InputSettings(text=["text"], embeddings=str(tmp_path)), ["truth"])
    assert (
        from_folder.fingerprint
        == reader.fingerprint
        != build_reader(InputSettings(text=["text"]), ["truth"]).fingerprint
    )


@pytest.mark.slow
def test_the_learner_labels_words_that_it_has_never_seen(reader):
    def batch(**truths):
        events = [{"id": text, "text": text, "truth": truth} for text, truth in truths.items()]
        return reader.read([Message(json.dumps(event).encode(), "1") for event in events])

    task = Task(
        name="t", labels=["money", "weather"], learner={"passive": True}, oracles=[{"kind": "simulated"}]
    )
    engine = Engine(task, reader)
    known = batch(
        refund="money", rain="weather", payment="money", snow="weather", bill="money", sunny="weather"
    )
    engine.step([known, EndOfInput()], 0.0)
    assert list(engine.learner.predictor.predict(batch(invoice=None, storm=None).views)) == [0, 1]


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"input\.embeddings: cannot load .*tokenizer\.json"):
        build_reader(InputSettings(text=["text"], embeddings=str(tmp_path)))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "service.features.embeddings", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UsageError, match=r"needs onnxruntime.*epical\[embeddings\]"):
        build_reader(InputSettings(text=["text"], embeddings=MODEL))
