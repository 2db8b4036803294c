"""From the bytes of an image to its pixels, as a person would see them."""

from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from pillow_heif import register_heif_opener

from oracle_adapters.images import ImageError

MAX_PIXELS = 2**26
MAX_JPEG_PIXELS = 2**28
"""Phones take up to 200 million. Unless it is progressive, a JPEG is scaled down as it is read."""

_FORMATS = ("PNG", "WEBP", "GIF", "AVIF", "HEIF", "TIFF", "BMP")
"""Beside JPEG. Pillow knows many more, and runs another program for some of them."""
_JPEG_START = b"\xff\xd8\xff"
_JPEG_QUALITY = 90
_PALE = 200
"""What is this bright, as a white logo is, would be lost on white."""
_PALE_SHARE = 0.1

register_heif_opener()


def decoded(content: bytes, size: int) -> Image.Image:
    """Upright, opaque, and in red, green and blue. It may come scaled down, but not to under `size`."""
    try:
        image = _opened(content)
        image.draft("RGB", (size, size))
        image.load()
        with suppress(Exception):  # Damaged metadata do no harm to the picture.
            ImageOps.exif_transpose(image, in_place=True)
        return _in_colour(image)
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError("it is no JPEG, PNG, WebP, GIF, AVIF, HEIC, TIFF or BMP image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_many_pixels(MAX_PIXELS) from None
    except Exception as error:  # the decoders' errors share no other base class
        raise ImageError(f"it is damaged or cut short ({str(error).strip()})") from None


def square(content: bytes, side: int) -> Image.Image:
    """Squeezed and not cropped, as what decides the label may lie at an edge."""
    return decoded(content, side).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)


def as_jpeg(content: bytes, size: int) -> bytes:
    image = decoded(content, size)
    image.thumbnail((size, size))
    image.info.clear()
    image.save(file := BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def _opened(content: bytes) -> Image.Image:
    """Only the header has been read. `Image.open` would hold a JPEG to Pillow's own limit."""
    is_jpeg, file = content.startswith(_JPEG_START), BytesIO(content)
    image = JpegImageFile(file) if is_jpeg else Image.open(file, formats=_FORMATS)
    limit = MAX_JPEG_PIXELS if is_jpeg and not image.info.get("progressive") else MAX_PIXELS
    if image.width * image.height > limit:
        raise _too_many_pixels(limit)
    return image


def _too_many_pixels(limit: int) -> ImageError:
    return ImageError(f"it has over {limit:,} pixels")


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would cut a scan's 16 bits off at 255.
        levels = np.nan_to_num(np.asarray(image, np.float32))
        levels -= levels.min()
        image = Image.fromarray((levels * (255 / (levels.max() or 1))).astype(np.uint8))
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    clear = image.convert("RGBA")
    ground = Image.new("RGB", image.size, _ground_for(clear))
    ground.paste(clear, mask=clear)
    return ground


def _ground_for(clear: Image.Image) -> str:
    """On grey, both the white and the dark parts of a logo can be seen."""
    levels = clear.convert("L").histogram(clear.getchannel("A"))
    if ImageStat.Stat(levels).mean[0] > _PALE:
        return "black"
    return "grey" if sum(levels[_PALE:]) > _PALE_SHARE * sum(levels) else "white"
