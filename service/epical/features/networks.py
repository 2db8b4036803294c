"""Opens a network in ONNX form."""

import hashlib
import os
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"


def open_network(network: Path | bytes) -> Any:
    """ONNX Runtime reports its use to Microsoft, unless it finds that variable when it starts."""
    is_ours = _NO_TELEMETRY not in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # each core encodes an event of its own
        return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    finally:
        if is_ours:  # A program that calls Epical gets its environment back as it was.
            os.environ.pop(_NO_TELEMETRY, None)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, xxh3_64).hexdigest())
