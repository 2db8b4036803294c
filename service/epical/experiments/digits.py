"""MNIST (LeCun, Bottou, Bengio and Haffner, 1998), from a file or a checksummed download."""

import hashlib
import os
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import httpx
import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from epical.errors import EpicalError, UsageError

URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"
PIXELS = 28 * 28

_FORMAT = "an .npz file with x_train, y_train, x_test and y_test"


class Digits(NamedTuple):
    images: NDArray[np.uint8]
    """A row of 784 pixels for each."""
    digits: NDArray[np.uint8]


class Mnist(NamedTuple):
    train: Digits
    test: Digits


def load_mnist(path: Path) -> Mnist:
    try:
        with path.open("rb") as file, NpzFile(file) as arrays:
            return Mnist(*(_checked(arrays[f"x_{part}"], arrays[f"y_{part}"]) for part in Mnist._fields))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
        raise UsageError(f"{path} is not MNIST as {_FORMAT}: {error}") from None


def download_mnist(url: str = URL, sha256: str = SHA256) -> Path:
    """The path of a verified copy in the user's cache."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "epical" / "mnist.npz"
    try:
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return path
        content = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
        if hashlib.sha256(content).hexdigest() != sha256:
            raise EpicalError(f"{url} did not send the expected file: its SHA-256 is not {sha256}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except (httpx.HTTPError, OSError) as error:
        raise EpicalError(f"cannot download {url}: {error}. Pass --data, {_FORMAT}.") from None
    return path


def _checked(images: NDArray[np.uint8], digits: NDArray[np.uint8]) -> Digits:
    if digits.ndim != 1 or not len(digits) or not np.isin(digits, range(10)).all():
        raise ValueError("the labels must be a list of digits, 0 to 9")
    if images.shape not in {(len(digits), 28, 28), (len(digits), PIXELS)}:
        raise ValueError(f"{len(digits)} labels need as many images of 28 by 28, not {images.shape}")
    if images.dtype != np.uint8:
        raise ValueError(f"pixels must be unsigned bytes, not {images.dtype}")
    return Digits(images.reshape(-1, PIXELS), digits.astype(np.uint8))
