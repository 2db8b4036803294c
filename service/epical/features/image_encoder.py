"""Dense vectors of images, from a pretrained DINOv2."""

import logging
from itertools import count
from pathlib import Path

import numpy as np
import orjson
from safetensors.numpy import load_file

from epical.arrays import Singles
from epical.events.images.fields import about_image
from epical.events.images.store import SIDE, StoredImage
from epical.features import dinov2, hub
from epical.features.networks import file_digest, open_network
from oracle_adapters.images import ImageError

_CONFIG, _WEIGHTS = _FILES = "config.json", "model.safetensors"
_FIRST_TOLD = 500

log = logging.getLogger(__name__)


class ImageEncoder:
    """The mean of the class token and of the patches' mean, scaled to length one."""

    def __init__(self, model: str):
        folder = Path(model) if Path(model).is_absolute() or Path(model).is_dir() else _from_hub(model)
        config = orjson.loads((folder / _CONFIG).read_bytes())
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            raise ValueError("it is no DINOv2 of the size small, base or large")
        weights = {name: each.astype(np.float32) for name, each in load_file(folder / _WEIGHTS).items()}
        self._session = open_network(dinov2.network(config, weights, SIDE))
        self.width: int = config["hidden_size"]
        self.fingerprint = f"{file_digest(folder / _WEIGHTS)}-{SIDE}"
        self._numbers = count(1)

    def encode(self, content: str) -> Singles:
        """Zero for an image that has gone or changed, so that its event goes on as one without it."""
        assert isinstance(content, StoredImage)
        try:
            pixels = content.store.square(content)
        except ImageError as error:
            log.warning("The model goes on without %s", about_image(content, error))
            return np.zeros(self.width, np.float32)
        # Thousands take minutes, in which a command may have nothing else to tell.
        if (number := next(self._numbers)) % _FIRST_TOLD == 0 and (number // _FIRST_TOLD).bit_count() == 1:
            log.info("Encoded %s images so far", f"{number:,}")
        (tokens,) = self._session.run(None, {"pixels": pixels})
        vector: Singles = tokens[0] + tokens[1:].mean(axis=0)
        return vector / (float(np.linalg.norm(vector)) or 1.0)


def _from_hub(model: str) -> Path:
    found = hub.cached(model, _FILES)
    return found if found and all((found / name).exists() for name in _FILES) else hub.download(model, _FILES)
