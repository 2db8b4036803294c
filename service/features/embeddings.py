"""Dense vectors of text, from a sentence encoder in ONNX form. Needs the `embeddings` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation
from xxhash import xxh3_64_hexdigest

from service.errors import UsageError

_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS


class SentenceEncoder:
    """The mean of the model's token vectors, scaled to length one."""

    def __init__(self, model: str):
        try:
            tokenizer = _find(model, "tokenizer.json").read_bytes()
            network = _find(model, "onnx/model.onnx").read_bytes()
            self._tokenizer = Tokenizer.from_str(tokenizer.decode()).compile()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1  # one short text is too little work to share
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            self._inputs = [wanted.name for wanted in self._session.get_inputs()]
            self._width = len(self._encode("a trial"))
        except Exception as error:  # these libraries' errors share no other base class
            raise UsageError(
                f"input.embeddings: cannot load {model!r}, which must be a Hugging Face model or a folder "
                f"with tokenizer.json and onnx/model.onnx: {error}"
            ) from None
        self.fingerprint = xxh3_64_hexdigest(tokenizer) + xxh3_64_hexdigest(network)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One text at a time: padding a batch would let an event's neighbours change its last bits."""
        encoded = {text: self._encode(text) for text in set(texts) if text.strip()}
        nothing = np.zeros(self._width, np.float32)
        return np.array([encoded.get(text, nothing) for text in texts], np.float32).reshape(-1, self._width)

    def _encode(self, text: str) -> NDArray[np.float32]:
        encoding = self._tokenizer.encode(
            text[:_MAX_CHARACTERS], padding=None, truncation=Truncation(_MAX_TOKENS)
        )
        ids = np.array([encoding.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        mean: NDArray[np.float32] = tokens.reshape(-1, tokens.shape[-1]).mean(axis=0)
        return mean / (float(np.linalg.norm(mean)) or 1.0)


def _find(model: str, name: str) -> Path:
    return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))
