"""The default encoder, from the real hub, through the commands and the Python package."""

import json
import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

import epical as package
from epical.features.build import AUTO_VARIABLE, DEFAULT_ENCODER
from epical.transport.sqlite_store import SqliteStore
from tests.support.commands import epical, records_of
from tests.support.releases import unpack
from tests.support.servers import free_port

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("default_encoder")]

TASK = """name = "meanings"
labels = ["first", "second"]
input.text = ["text"]
oracles = [{ kind = "simulated" }]
"""
KNOWN = {
    "first": ["refund", "payment", "bill", "salary", "tax", "loan"],
    "second": ["rain", "snow", "sunny", "wind", "fog", "frost"],
}
ROWS = [{"id": text, "text": text, "truth": truth} for truth, texts in KNOWN.items() for text in texts]
UNSEEN = [{"text": "mortgage"}, {"text": "thunderstorm"}]


@pytest.fixture
def commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "task.toml").write_text(TASK)
    for name, rows in ("rows", ROWS), ("unseen", UNSEEN):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run(*words, cache="cache", hub=None, status=0):
        """With a cache of its own. `hub` is a port here that stands in for Hugging Face."""
        environment = {"HF_HUB_CACHE": str(tmp_path / cache)}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub}", "NO_PROXY": "127.0.0.1"} if hub else {}
        return epical(*words, "--task", "task.toml", status=status, environment=environment)

    return SimpleNamespace(
        label=lambda **options: run("label", "rows.jsonl", "--state", "state", **options),
        predict=lambda **options: run("predict", "unseen.jsonl", "--state", "state", **options),
        run=run,
    )


@pytest.fixture
def silent_port():
    """It takes connections and never replies, which a client cannot tell from packets that are dropped."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def test_it_is_downloaded_once_and_the_state_cannot_do_without_it(commands, silent_port):
    assert commands.label().stderr.count(f"Downloading the encoder {DEFAULT_ENCODER}") == 1
    port = silent_port.getsockname()[1]
    assert "encoder" not in commands.label(hub=port).stderr
    assert [each["label"] for each in records_of(commands.predict(hub=port).stdout)] == list(KNOWN)
    silent_port.setblocking(False)
    with pytest.raises(BlockingIOError):
        silent_port.accept()  # nobody has called
    for command in commands.label, commands.predict:
        refusal = command(cache="empty", hub=free_port(), status=2).stderr
        assert f"reads text with the encoder {DEFAULT_ENCODER}@" in refusal
    assert commands.predict(cache="another").stdout == commands.predict().stdout


@pytest.mark.parametrize("is_silent", [False, True])
def test_without_a_network_it_says_so_once_and_labels_as_with_none(
    commands, tmp_path, silent_port, is_silent
):
    first = commands.label(hub=silent_port.getsockname()[1] if is_silent else free_port())
    assert first.stderr.count("Going on without a sentence encoder") == 1
    assert "encoder" not in commands.label().stderr + commands.predict().stderr
    assert not (tmp_path / "cache").exists()
    (tmp_path / "task.toml").write_text(TASK + 'input.embeddings = "none"')
    assert commands.run("label", "rows.jsonl").stdout == first.stdout


@pytest.mark.parametrize("fixture", ["format_1/files", "format_2/pool"])
def test_the_state_of_an_earlier_release_keeps_its_features(commands, tmp_path, monkeypatch, fixture):
    unpack(fixture, tmp_path)
    words = "predict", "events.jsonl", "--state", "state"
    predicted = commands.run(*words, hub=free_port())
    assert "encoder" not in predicted.stderr
    monkeypatch.setenv(AUTO_VARIABLE, "none")
    assert commands.run(*words).stdout == predicted.stdout


def test_python_has_the_same_default_and_a_keyword_for_the_key(tmp_path):
    def labelled(**options):
        state = tmp_path / str(len(list(tmp_path.iterdir())))
        result = package.label(
            ROWS, labels=list(KNOWN), text="text", ignore="truth", oracle=ask, state=state, **options
        )
        with closing(SqliteStore(state, "python", writing=False)) as store:
            return result, json.loads(store.read_state()["core/setup"])["encoder"]["model"]

    def ask(row):
        return next(truth for truth, texts in KNOWN.items() if row["text"] in texts)

    result, model = labelled()
    assert model.startswith(f"{DEFAULT_ENCODER}@")
    assert result.predict(UNSEEN) == list(KNOWN)
    assert labelled(embeddings="none")[1] is None
