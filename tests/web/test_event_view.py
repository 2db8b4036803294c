"""Every kind of event is readable, at both sizes."""

import base64
import struct
import zlib
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browsing import check_accessible, tab_to
from tests.support.commands import eventually
from tests.support.images import data_url, drawn, fill, saved
from tests.support.labelling import PageService

pytestmark = pytest.mark.browser

# Where the first and the last letter of a text lie, as shares of its width.
ENDS = """element => [0, element.textContent.length - 1].map(place => {
    const range = new Range();
    range.setStart(element.firstChild, place);
    range.setEnd(element.firstChild, place + 1);
    const box = element.getBoundingClientRect();
    return (range.getBoundingClientRect().x - box.x) / box.width;
})"""


def png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header, rows = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0), (b"\0" + b"\xf0" * (side // 8)) * side
    chunks = map(chunk, [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"])
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(chunks)).decode()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with PageService(tmp_path_factory.mktemp("events"), tables="[learner]\npassive = true") as running:
        yield running


def test_images_nested_fields_and_mixed_directions(service, visit, size):
    page, apart = visit(service.link, **size), size["viewport"]["width"]

    def move_on():
        page.keyboard.press("Escape")
        page.keyboard.press("1")
        expect(page.locator(".stage")).to_contain_text("No question is open")

    for side in (16, 2400):
        service.send([{"id": f"image{side}-{apart}", f"scan{apart}": png(side)}])
        expect(page.locator(".stage img")).to_have_js_property("naturalWidth", side)
        box, stage = page.locator(".stage img").bounding_box(), page.locator(".stage").bounding_box()
        assert 250 < box["height"] <= stage["height"]
        assert 250 < box["width"] <= stage["width"]
        page.keyboard.press("z")
        fitted = page.locator("dialog img").bounding_box()["width"]
        page.keyboard.type("++")
        assert page.locator("dialog img").bounding_box()["width"] > 2 * fitted
        if side == 16:
            check_accessible(page)
        move_on()

    scores = {str(year): year + apart for year in range(2024, 2008, -1)}
    thread = [{"from": "customer", "said": "long " * 30}, {"from": "agent", "said": "Sorry."}]
    service.send(
        [{"id": f"nested{apart}", "plan": "pro", "thread": thread, "scores": scores, "wave": [0.5] * 40}]
    )
    expect(page.locator(".stage :is(dt, .name)")).to_have_text(
        ["plan", "thread", "1", "from", "said", "2", "from", "said", "scores", *scores]
    )
    expect(page.locator(".stage dd").last).to_have_text(str(2009 + apart))
    tab_to(page.locator(".stage summary")).press("Enter")
    expect(page.locator(".stage .numbers")).to_contain_text("0.5, 0.5")
    check_accessible(page)
    move_on()

    service.send([{"id": f"mixed{apart}", "text": f"أين طلبي\nOrder {apart}!"}])
    arabic_start, english_end = page.locator(".stage .passage p").evaluate(ENDS)
    assert arabic_start > 0.9
    assert 0.05 < english_end < 0.5
    move_on()


def test_two_images_a_broken_one_and_a_long_text(service, visit, size):
    page, apart = visit(service.link, color_scheme="dark", **size), size["viewport"]["width"]
    clear, disc = (data_url(saved(each)) for each in (Image.new("RGBA", (90, 90)), drawn("disc", apart)))
    service.send([{"id": f"pair{apart}", "front": clear, "back": disc, "torn": data_url(b"no image")}])
    expect(page.locator(".stage figcaption:visible")).to_have_text(["front", "back", "torn"])
    expect(page.locator(".stage figure").last).to_contain_text("cannot be shown: it is damaged")
    seen = Image.open(BytesIO(page.locator(".stage").get_by_alt_text("front").screenshot()))
    darkest, lightest = seen.convert("L").resize((3, 3)).getextrema()
    assert 100 < darkest <= lightest < 140, "black and white must both show through"
    check_accessible(page)
    page.keyboard.type("zn")
    expect(page.locator("dialog h2")).to_have_text("back")
    page.keyboard.press("Escape")
    page.keyboard.press("1")

    service.send([{"id": f"long{apart}", "text": "\n".join(f"line {apart + each}" for each in range(200))}])
    expect(page.locator(".stage")).to_contain_text(f"line {apart}")
    places = []
    for key in ("ArrowDown", "Space", "PageDown", "PageUp"):
        page.keyboard.press(key)
        places.append(page.locator(".stage").evaluate("stage => stage.scrollTop"))
    assert 0 < places[0] < places[1] < places[2] > places[3]
    page.keyboard.press("1")
    expect(page.locator(".saving")).to_have_text("2 saved")


@pytest.mark.slow
def test_images_from_a_folder_are_shown_without_their_paths(tmp_path, visit):
    fill(tmp_path / "photos", 1)
    service = PageService(tmp_path)
    keys = '[input]\nimages = ["photo", "receipt"]\nimage_root = "photos"'
    service.task_file.write_text(service.task_file.read_text().replace("[input]", keys))
    with service:
        service.send([{"id": "e", "photo": "disc/0.png", "receipt": "stripes/0.png"}])
        eventually(service.current)
        drawn("triangle").save(tmp_path / "photos/stripes/0.png")
        page = visit(service.link)
        expect(page.get_by_alt_text("photo")).to_have_js_property("naturalWidth", 96)
        expect(page.locator(".broken")).to_contain_text("it has changed since its event was read")
        assert "0.png" not in page.content()
