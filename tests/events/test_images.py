"""What an event may name as its image, and what becomes of it."""

import gzip
import os
import pickle
import struct
import sys
import zlib
from io import BytesIO

import numpy as np
import orjson
import pytest
from PIL import Image, ImageFile

from epical.errors import UsageError
from epical.events.event import Event, Message
from epical.events.files import read_messages
from epical.events.images import decoding
from epical.events.images.failures import MAX_IMAGE_BYTES, ImagesOutOfReachError
from epical.events.settings import InputSettings
from epical.features.reader import EventReader
from oracle_adapters import ImageError, OracleError, images_in
from tests.support.images import data_url, drawn, saved, site

DISC = saved(drawn("disc"))
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
ORIENTATION, MAKE = 0x0112, 0x010F


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "disc.png").write_bytes(DISC)
    return folder


@pytest.fixture
def sites(monkeypatch):
    """One that the task allows, and one that it does not."""
    monkeypatch.setattr("epical.events.images.sites._PAUSE_SECONDS", (0, 0))
    with site() as ours, site() as other:
        ours.replies["/disc"] = other.replies["/disc"] = 200, {}, DISC
        yield ours, other


def reader_of(root=None, origins=(), **keys):
    return EventReader(InputSettings(**{"images": ["photo"], "image_root": root} | keys), origins=origins)


def read(reader, *events):
    return reader.read([Message(orjson.dumps(event), str(row)) for row, event in enumerate(events)])


def refusal(reader, name):
    """Its neighbours go on."""
    sound = {"photo": data_url(DISC)}
    batch = read(reader, sound, {"photo": name}, sound)
    (rejection,) = batch.rejections
    assert ([event.id for event in batch.events], rejection.reason) == (["0", "2"], "bad_image")
    assert orjson.loads(rejection.original) == {"photo": name}
    return rejection.detail


def halves(mode="RGB"):
    """Red on the left, and blue on the right."""
    image = Image.new("RGB", (64, 32), BLUE)
    image.paste(RED, (0, 0, 32, 32))
    return image.convert(mode)


def turned(kind):
    (exif := Image.Exif()).update({ORIENTATION: 6, MAKE: "a phone"})
    return saved(halves().rotate(90, expand=True), kind, exif=exif.tobytes())


def half_clear(kind, ink=RED, middle=None):
    image = Image.new("RGBA", (64, 32), ink)
    image.paste(middle or ink, (16, 0, 32, 32))
    image.paste((0, 0, 0, 0), (32, 0, 64, 32))
    return saved(image, kind)


def sixteen_bits():
    return saved(Image.fromarray(np.tile(np.repeat(np.uint16([300, 4000]), 32), (32, 1))))


def claiming(width, height, kind, **options):
    """A tiny file whose header claims that size."""
    content = bytearray(saved(Image.new("RGB", (17, 19)), kind, **options))
    if kind == "JPEG":
        return bytes(content.replace(struct.pack(">HH", 19, 17), struct.pack(">HH", height, width)))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("make", "left", "right"),
    [
        *[(lambda kind=kind: turned(kind), RED, BLUE) for kind in ("JPEG", "HEIF", "WEBP", "TIFF", "AVIF")],
        (lambda: saved(halves("CMYK"), "JPEG"), RED, BLUE),
        (lambda: saved(halves(), "MPO", save_all=True, append_images=[drawn("disc")]), RED, BLUE),
        (lambda: saved(halves(), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffdamaged"), RED, BLUE),
        (lambda: saved(halves().resize((4000, 2000), 0), "JPEG"), RED, BLUE),
        (lambda: saved(halves(), "BMP"), RED, BLUE),
        (lambda: half_clear("PNG"), RED, WHITE),
        (lambda: half_clear("GIF"), RED, WHITE),
        (lambda: half_clear("PNG", WHITE), WHITE, (0, 0, 0)),
        (lambda: half_clear("PNG", WHITE, middle="black"), WHITE, (128, 128, 128)),
        (lambda: saved(Image.new("LA", (64, 32))), WHITE, WHITE),
        (sixteen_bits, (0, 0, 0), WHITE),
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_photo_reaches_the_model_and_people_as_its_owner_sees_it(root, make, left, right):
    (root / "photo").write_bytes(make())
    reader = reader_of(root)
    image = reader.content(read(reader, {"photo": "photo"}).events[0])["photo"]
    shown = Image.open(BytesIO(image.jpeg(48)))
    assert (shown.size, dict(shown.getexif())) == ((48, 24), {})
    for pixels in (np.asarray(shown, int), reader.images.store.square(image).astype(int)):
        assert pixels[[3, -3], 3].ravel() == pytest.approx(left * 2, abs=20)
        assert pixels[[3, -3], -3].ravel() == pytest.approx(right * 2, abs=20)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no JPEG"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "no JPEG"),
        (saved(halves(), "EPS"), "no JPEG"),
        (DISC[:-100], "cut short"),
        (saved(drawn("stripes"), "JPEG")[:-300], "cut short"),
        (b"\xff\xd8\xff", "cut short"),
        (saved(drawn("stripes"), "HEIF")[:-100], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_one_rejection(root, content, cause):
    (root / "bad.jpg").write_bytes(content)
    detail = refusal(reader_of(root), "bad.jpg")
    assert "'bad.jpg'" in detail
    assert cause in detail


@pytest.mark.parametrize(
    "bomb",
    [
        claiming(9000, 9000, "PNG"),
        claiming(10**5, 10**5, "PNG"),
        claiming(60_000, 60_000, "JPEG"),
        claiming(9000, 9000, "JPEG", progressive=True),
    ],
    ids=len,
)
def test_a_bomb_is_refused_by_its_header(monkeypatch, bomb):
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was unpacked"))
    with pytest.raises(ImageError, match=r"over [\d,]+ pixels"):
        decoding.square(bomb, 8)


def test_a_jpeg_of_200_million_pixels_is_scaled_down_as_it_is_read():
    assert decoding.decoded(claiming(16_320, 12_240, "JPEG"), 8).size == (2040, 1530)


def test_no_file_outside_the_root_can_be_named(root, tmp_path):
    (beside := tmp_path / "photos-private").mkdir()
    (secret := beside / "secret.png").write_bytes(DISC)
    (root / "link.png").symlink_to(secret)
    (root / "door").symlink_to(beside)
    (root / "own.png").symlink_to("disc.png")
    (linked_root := tmp_path / "current").symlink_to(root)
    reader = reader_of(linked_root)
    outside = [str(secret), "../photos-private/secret.png", "link.png", "door/secret.png", "../absent.png"]
    (root / "loop").symlink_to("loop")
    for name in [*outside, "door/../photos-private/secret.png", "loop/../door/secret.png"]:
        assert refusal(reader, name).endswith("it leads outside input.image_root")
    assert "outside web.image_origins" in refusal(reader, secret.as_uri())
    assert "needs input.image_root" in refusal(reader_of(), str(secret))
    inside = ["own.png", str(root / "disc.png"), "./disc.png"]
    assert len(read(reader, *({"photo": name} for name in inside)).events) == 3


def test_what_is_no_image_file_is_refused_without_being_read(root):
    os.mkfifo(root / "pipe.png")
    (root / "loop.png").symlink_to("loop.png")
    with (root / "huge.png").open("wb") as file:
        file.truncate(MAX_IMAGE_BYTES + 1)
    causes = {"pipe.png": "not a regular file", "loop.png": "links", "huge.png": "over 64 MiB"}
    causes |= {"absent.png": "No such file", "./": "directory", "a\0b": "no file can", "x" * 5000: "too long"}
    causes |= {"data:image/png,raw": "base64", "data:image/png;base64,A": "base64", 7: "must be a path"}
    for name, cause in causes.items():
        assert cause in refusal(reader_of(root), name)
    assert refusal(reader_of(root), ["disc.png"] * 17) == "17 images, over 16"


def test_no_address_outside_the_origins_is_asked_for_anything(sites):
    ours, other = sites
    host, reader = other.origin.removeprefix("http://"), reader_of(origins=[ours.origin])
    hops = {"/away": f"{other.origin}/disc", "/bare": f"//{host}/disc", "/twice": "/away"}
    moves = hops | {"/moved": "disc", "/loop": "/loop"}
    ours.replies |= {path: (302, {"Location": to}, b"") for path, to in moves.items()}
    for address in (f"{other.origin}/disc", f"{ours.origin}@{host}/disc", f"{other.origin}#{ours.origin}/"):
        assert "leads outside web.image_origins" in refusal(reader, address)
    for path in hops:
        assert "redirects outside web.image_origins" in refusal(reader, ours.origin + path)
    assert other.asked == []
    assert "more than 5 times" in refusal(reader, f"{ours.origin}/loop")
    assert "no valid address" in refusal(reader, f"{ours.origin}/\n")
    assert read(reader, {"photo": f"{ours.origin}/moved"}).events


def test_a_bad_reply_is_one_rejection_and_a_site_that_is_down_is_none(sites, monkeypatch):
    monkeypatch.setattr("epical.events.images.sites.MAX_IMAGE_BYTES", len(DISC))
    ours, reader = sites[0], reader_of(origins=[sites[0].origin])
    ours.replies["/fails"], ours.replies["/long"] = (503, {}, b""), (200, {}, DISC + b" ")
    ours.replies["/packed"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**5))
    for path, cause in {"/absent": "404", "/fails": "503", "/long": "MiB", "/packed": "no JPEG"}.items():
        assert cause in refusal(reader, ours.origin + path)
    (event,) = read(reader, {"photo": f"{ours.origin}/disc"}).events
    ours.replies, ours.otherwise = {}, (503, {}, b"")
    with pytest.raises(ImagesOutOfReachError, match="503"):
        read(reader, {"photo": f"{ours.origin}/disc"})
    with pytest.raises(OracleError, match="503"):
        reader.content(event)["photo"].jpeg(32)


def test_an_event_holds_the_name_and_digest_and_is_a_copy_if_the_bytes_are(root):
    (root / "copy.png").write_bytes(DISC)
    reader, forged = reader_of(root), {"photo": "disc.png", "epical_images": {"disc.png": "0"}}
    first, copy, mended = read(reader, {"photo": "disc.png"}, {"photo": "copy.png"}, forged).events
    assert (
        first.digest == copy.digest == mended.digest == reader.digest(Event("", b'{"photo":"copy.png"}', 0))
    )
    assert list(orjson.loads(first.payload)["epical_images"]) == ["disc.png"]
    shown = reader.content(first)
    assert pickle.loads(pickle.dumps(shown)) == {"photo": "disc.png"}

    drawn("triangle").save(root / "disc.png")
    assert reader.digest(first) == first.digest != read(reader, {"photo": "disc.png"}).events[0].digest
    with pytest.raises(ImageError, match="has changed"):
        shown["photo"].jpeg(32)


def test_images_may_be_nested_several_or_missing_and_their_names_teach_nothing(root):
    reader = reader_of(root, images=["photo", "post.parts.src"], text=["post"], id="photo")
    post = {"parts": [{"src": ["disc.png", None]}, {"src": "disc.png", "caption": "round"}]}
    batch = read(
        reader, {"photo": "disc.png", "post": post}, {"photo": "", "post": {"parts": {"src": "N/A"}}}
    )
    assert [len(images_in(reader.content(event))) for event in batch.events] == [3, 0]
    assert reader.words(reader.content(batch.events[0])) == ["round"]
    assert (batch.events[0].id, batch.views.table.nnz) == ("disc.png", 0)


def test_a_folder_is_a_table_of_its_images(root, tmp_path):
    for name in (
        "b/2.JPG",
        "b/1.heic",
        ".hidden/1.png",
        "b/._1.heic",
        "notes.txt",
        os.fsdecode(b"z\xff.png"),
    ):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    (root / "b" / "loop").symlink_to(root)
    *rows, unnamed = read_messages(root, InputSettings(images=["photo"], image_root=tmp_path))
    names = ["b/1.heic", "b/2.JPG", "disc.png"]
    found = [orjson.loads(row.payload) for row in rows]
    assert [(row["id"], row["photo"]) for row in found] == [(name, f"photos/{name}") for name in names]
    assert unnamed.reason == "bad_encoding"
    with pytest.raises(UsageError, match=r"outside input\.image_root"):
        next(read_messages(root, InputSettings(images=["photo"], image_root=root / "b")))
    with pytest.raises(UsageError, match=r"needs input\.images"):
        next(read_messages(root, InputSettings(images=["photo"])))


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "epical.events.images.fields", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[images\]'"):
        reader_of()
