"""Who gets which image from the page's API."""

from base64 import b64decode
from io import BytesIO

import httpx
import pytest
from PIL import Image

from tests.support.commands import eventually
from tests.support.images import drawn, fill
from tests.support.labelling import PageService

pytestmark = pytest.mark.slow


def test_a_token_opens_the_images_of_what_it_was_shown_and_no_other_file(tmp_path):
    fill(tmp_path / "photos", 2)
    service = PageService(tmp_path, oracle='fields = ["photo"]')
    keys = '[input]\nimages = ["photo", "receipt"]\nimage_root = "photos"'
    service.task_file.write_text(service.task_file.read_text().replace("[input]", keys))

    def asked(client, name):
        return client.post("image", json={"name": name, "size": 48})

    with service:
        holder, idle, decider = service.hire("a"), service.hire("b"), service.hire("c", decides=True)
        service.send([{"id": "e", "photo": "disc/0.png", "receipt": "stripes/0.png"}])
        (item,) = eventually(holder.lease)
        assert item["fields"] == {"photo": "disc/0.png"}
        for client in (holder, decider):
            start, _, content = asked(client, "disc/0.png").json()["url"].partition(",")
            assert (start, Image.open(BytesIO(b64decode(content))).size) == (
                "data:image/jpeg;base64",
                (48, 36),
            )
        refused = [(idle, "disc/0.png"), (holder, "stripes/0.png"), (decider, "disc/1.png")]
        assert [asked(*each).status_code for each in refused] == [404] * 3
        assert httpx.post(f"{service.url}/api/image", json={"name": "disc/0.png"}).status_code == 401

        drawn("triangle").save(tmp_path / "photos/disc/0.png")
        assert "it has changed" in asked(holder, "disc/0.png").json()["detail"]
