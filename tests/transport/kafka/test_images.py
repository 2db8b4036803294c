"""Images on a topic, with a learner and a scorer."""

import orjson
import pytest

from tests.support.images import SHAPES, data_url, drawn, fill, saved, site

pytestmark = pytest.mark.kafka


def test_a_scorer_labels_images_and_waits_while_their_site_is_down(make_service, make_task, tmp_path):
    names = list(fill(tmp_path, 8, SHAPES[:2]))
    new = [saved(drawn(shape, 100)) for shape in SHAPES[:2]]

    def send(first, photos):
        events = enumerate(zip(photos, ["billing", "technical"] * len(photos), strict=False), first)
        learner.send("events", [orjson.dumps({"id": n, "photo": p, "truth": t}) for n, (p, t) in events])

    with site() as ours:
        task = make_task(oracle='kind = "simulated"', more=f'[web]\nimage_origins = ["{ours.origin}"]')
        keys = 'images = ["photo"], image_root = "."'
        task.write_text(task.read_text().replace('text = ["subject", "body"]', keys))
        learner = make_service(task).launch("--role", "learner")
        scorer = make_service(task).start("--role", "scorer")
        send(0, [name for pair in zip(names[:8], names[8:], strict=True) for name in pair])
        send(16, [*map(data_url, new), "../outside.png"])
        (rejection,) = scorer.until(lambda: scorer.records("rejected"))
        assert rejection["reason"] == "bad_image"

        ours.otherwise = 503, {}, b""
        send(20, [f"{ours.origin}/0", f"{ours.origin}/1"])
        scorer.until(lambda: "cannot fetch images" in (scorer.health().get("problem") or ""))
        ours.replies = {f"/{n}": (200, {}, saved(drawn(shape, 101))) for n, shape in enumerate(SHAPES[:2])}
        truth = {str(n): ["billing", "technical"][n % 2] for n in (*range(18), 20, 21)}
        learner.until(lambda: {each["id"]: each["label"] for each in learner.records("labels")} == truth)
        assert len(scorer.records("rejected")) == 1
