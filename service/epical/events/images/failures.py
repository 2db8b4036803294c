"""What can go wrong with a file and with a site alike."""

from epical.errors import EpicalError
from oracle_adapters.images import ImageError

MAX_IMAGE_BYTES = 2**26


class ImagesOutOfReachError(EpicalError):
    """A whole site or folder fails, so its events should wait and not be rejected."""


def too_many_bytes() -> ImageError:
    return ImageError(f"it is over {MAX_IMAGE_BYTES // 2**20} MiB")
