import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

from epical.errors import EpicalError, UsageError
from epical.experiments.digits import download_mnist, load_mnist

IMAGES = np.arange(3 * 784).astype(np.uint8).reshape(3, 28, 28)
ARRAYS = {"x_train": IMAGES, "y_train": [5, 0, 4], "x_test": IMAGES[:1].reshape(1, 784), "y_test": [7]}


def test_images_may_be_square_or_flat(tmp_path):
    np.savez(tmp_path / "mnist.npz", **ARRAYS)
    train, test = load_mnist(tmp_path / "mnist.npz")
    assert (train.digits.tolist(), test.digits.tolist()) == ([5, 0, 4], [7])
    assert train.images[0].tolist() == test.images[0].tolist() == IMAGES[0].ravel().tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x_train": IMAGES / 255}, "unsigned bytes"),
        ({"y_train": [5, 0]}, "2 labels need as many images"),
        ({"y_test": [10]}, "0 to 9"),
        ({"y_test": np.array([{}], object)}, "Object arrays"),
    ],
)
def test_other_arrays_are_refused(tmp_path, change, cause):
    np.savez(tmp_path / "mnist.npz", **ARRAYS | change)
    with pytest.raises(UsageError, match=cause):
        load_mnist(tmp_path / "mnist.npz")


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "whole.npz", **ARRAYS)
    np.savez(tmp_path / "half.npz", x_train=IMAGES)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:1000])
    (tmp_path / "empty.npz").touch()
    for name in ("half.npz", "cut.npz", "empty.npz", "absent.npz", "."):
        with pytest.raises(UsageError, match=tmp_path.name):
            load_mnist(tmp_path / name)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "digits").write_bytes(b"digits")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_kept_and_a_damaged_copy_is_replaced(site):
    checksum = hashlib.sha256(b"digits").hexdigest()
    path = download_mnist(f"{site}/digits", checksum)
    assert download_mnist(f"{site}/absent", checksum) == path
    path.write_bytes(b"dig")
    assert download_mnist(f"{site}/digits", checksum).read_bytes() == b"digits"


@pytest.mark.parametrize(("name", "message"), [("digits", "SHA-256"), ("absent", "(?s)404.*Pass --data")])
def test_a_wrong_download_is_not_kept(site, tmp_path, name, message):
    with pytest.raises(EpicalError, match=message):
        download_mnist(f"{site}/{name}")
    assert not (tmp_path / "cache").exists()
