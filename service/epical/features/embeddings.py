"""Dense vectors of text, from a sentence encoder in ONNX form."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson
from huggingface_hub import ModelCard
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from epical.features import hub
from epical.features.networks import file_digest, open_network

_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_FULL, _QUANTISED = "onnx/model.onnx", "onnx/model_quantized.onnx"
_NETWORKS = (_QUANTISED, f"{_QUANTISED}*", None), (_FULL, "onnx/*", "onnx/model_*")
"""The better one first, each with the files that it needs, and those among them that it does not."""
_TOKENIZER, _POOLING_FILE = "tokenizer.json", "1_Pooling/config.json"
_ABOUT_POOLING = _POOLING_FILE, "README.md"
_POOLED_OUTPUT = "sentence_embedding"
# From one row for each token to one vector, by the names that sentence-transformers uses.
_POOLING: dict[str, Callable[[NDArray[np.float32]], NDArray[np.float32]]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(1, len(tokens) + 1)),
    "lasttoken": lambda tokens: tokens[-1],
}


class SentenceEncoder:
    """The model's token vectors, pooled as it was trained to pool them, and scaled to length one."""

    def __init__(self, model: str):
        is_folder = Path(model).is_absolute() or Path(model).is_dir()
        network = _network_in(Path(model)) if is_folder else _network_from_hub(model)
        folder = network.parent.parent
        self.name = model if is_folder else f"{model.partition('@')[0]}@{folder.name}"
        """With its commit, so that it stands for the same files on every machine."""
        tokenizer = folder / _TOKENIZER
        self._tokenizer = Tokenizer.from_str(tokenizer.read_text("utf-8")).compile()
        self._session = open_network(network)
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._modes = ["mean"] if self._output == _POOLED_OUTPUT else _pooling_modes(model, folder)
        self.width = len(self.encode("a trial"))
        # The network names each file of weights that it keeps outside itself.
        graph, others = network.read_bytes(), sorted(set(network.parent.iterdir()) - {network})
        weights = [file for file in others if file.is_file() and file.name.encode() in graph]
        self.fingerprint = "".join(map(file_digest, [tokenizer, network, *weights]))
        if (self._output, self._modes) != (outputs[0], ["mean"]):
            self.fingerprint += ",".join([self._output, *self._modes])

    def encode(self, content: str) -> NDArray[np.float32]:
        """One text at a time: a quantised network scales a whole batch at once, so neighbours would show."""
        encoding = self._tokenizer.encode(
            content[:_MAX_CHARACTERS], padding=None, truncation=Truncation(_MAX_TOKENS)
        )
        ids = np.array([encoding.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        known["position_ids"] = np.arange(ids.size, dtype=np.int64).reshape(ids.shape)
        (output,) = self._session.run([self._output], {name: known[name] for name in self._inputs})
        tokens = output.reshape(-1, output.shape[-1])
        vector = np.concatenate([_POOLING[mode](tokens) for mode in self._modes], dtype=np.float32)
        return vector / (float(np.linalg.norm(vector)) or 1.0)


def _network_in(folder: Path) -> Path:
    """The quantised one if the model has it, which is over twice as fast."""
    return folder / (_QUANTISED if (folder / _QUANTISED).exists() else _FULL)


def _network_from_hub(model: str) -> Path:
    for find in (hub.cached, hub.download):
        for network, files, without in _NETWORKS:
            folder = find(model, [_TOKENIZER, files, *_ABOUT_POOLING], without)
            if not folder:
                break
            if (folder / network).exists() and (folder / _TOKENIZER).exists():
                return folder / network
    raise FileNotFoundError(f"it lacks {_TOKENIZER} or {_FULL}")


def _pooling_modes(model: str, folder: Path) -> list[str]:
    if not (folder / _POOLING_FILE).exists() and not Path(model).is_dir():
        # A conversion to ONNX often leaves that file behind, and its card names the original.
        with suppress(Exception):
            original = str(np.ravel(ModelCard.load(folder / "README.md").data.base_model)[0])
            found = hub.cached(original, _ABOUT_POOLING)
            folder = found or hub.download(original, _ABOUT_POOLING, quiet=True)
    if not (folder / _POOLING_FILE).exists():
        return ["mean"]
    config = orjson.loads((folder / _POOLING_FILE).read_bytes())
    # Before release 5.4, sentence-transformers wrote a flag for each mode.
    modes = config.get("pooling_mode") or [key for key in config if "_mode_" in key and config[key]]
    return [re.sub("^pooling_mode_|_tokens?$", "", mode) for mode in np.ravel(modes)]
