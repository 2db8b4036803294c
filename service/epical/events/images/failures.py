"""What can go wrong with a file and with a site alike."""

from epical.errors import EpicalError
from oracle_adapters import ImageError, OracleError

MAX_IMAGE_BYTES = 2**26


class ImagesOutOfReachError(EpicalError, OracleError):
    """A whole site or folder fails, so its events should wait and not be rejected.

    An oracle or the page that meets it tries again later, as after any failure of a back end.
    """


def too_many_bytes() -> ImageError:
    return ImageError(f"it is over {MAX_IMAGE_BYTES // 2**20} MiB")
