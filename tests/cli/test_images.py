"""Images from `init` to a table of labels, with the real encoder."""

import csv
import tomllib
from contextlib import chdir

import numpy as np
import pytest

from epical.cli.export import Format, export
from epical.cli.init import init
from epical.cli.label import label
from epical.cli.predict import predict
from epical.engine.shelf.grouping import group_events
from epical.errors import UsageError
from epical.events.images import decoding
from epical.events.settings import InputSettings
from epical.features.build import DEFAULT_ENCODER, build_reader
from epical.features.image_encoder import ImageEncoder
from tests.events.test_images import read
from tests.support.files import Folder, table
from tests.support.images import SHAPES, data_url, drawn, fill, saved, site


@pytest.fixture
def here(tmp_path):
    with chdir(tmp_path):
        yield Folder(tmp_path, task=None)


def guessed(here, source, labels=None):
    here.task.unlink(missing_ok=True)
    init(source, labels, here.task)
    return tomllib.loads(here.task.read_text())


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


@pytest.mark.slow
def test_a_folder_becomes_a_table_of_paths_and_labels_and_a_model_for_other_folders(here, monkeypatch):
    photos, output = here.path / "photos", here.path / "labels.csv"
    shapes = fill(photos, 60)
    (photos / "disc" / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert guessed(here, "photos")["input"]["image_root"] == "photos"
    here.task.write_text(here.task.read_text().replace("0.02", "0.2"))

    label(photos, here.task, state=here.state, output=output)
    rows = rows_of(output)
    assert "cut short" in rows.pop("disc/broken.jpg")["epical_reason"]
    assert {name: row["epical_label"] for name, row in rows.items()} == shapes
    assert sum(row["epical_source"] == "imputed" for row in rows.values()) > len(rows) / 5
    stored = b"".join(file.read_bytes() for file in here.state.iterdir())
    assert b"disc/0.png" in stored
    assert not any((photos / name).read_bytes()[60:90] in stored for name in shapes)

    export(here.task, Format.PREDICTOR, here.state, output=(model := here.path / "shapes.epical"))
    others = fill(here.path / "others", 3, first=100)
    for source in ({"model_file": model}, {"task_file": here.task, "state": here.state}):
        predict(here.path / "others", output=output, **source)
        assert {name: row["epical_label"] for name, row in rows_of(output).items()} == others

    drawn("stripes", 200).save(photos / "disc" / "0.png")
    (photos / "disc" / "1.png").rename(photos / "disc" / "00.png")
    encoded, encode = [], ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda *given: encoded.append(given[1]) or encode(*given))
    decoded, square = [], decoding.square
    monkeypatch.setattr(decoding, "square", lambda *given: decoded.append(given[0]) or square(*given))
    with pytest.raises(UsageError, match="--new-input"):
        label(photos, here.task, state=here.state)
    label(photos, here.task, state=here.state, new_input=True, output=output)
    assert encoded == ["disc/0.png"]
    assert set(decoded) == {(photos / "disc" / name).read_bytes() for name in ("0.png", "broken.jpg")}
    rows, records = rows_of(output), here.export()
    assert (rows["disc/00.png"]["epical_label"], len(rows)) == ("disc", len(shapes) + 1)
    assert records["disc/0.png"]["revision"] > records["disc/2.png"]["revision"]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["kernel", "trees", "linear"])
def test_a_label_can_depend_on_an_image_and_on_the_text_beside_it(here, family):
    def row(number):
        shape, is_urgent = SHAPES[number % 2], number % 3 == 0
        text = f"parcel {number} {'is wanted at once' if is_urgent else 'can wait a while'}"
        photo = data_url(saved(drawn(shape, number % 8 + 8 * (number >= 90))))
        return {"id": number, "text": text, "photo": photo, "label": "urgent" if is_urgent else shape}

    rows = list(map(row, range(102)))
    (here.path / "new.csv").write_text(table(rows[90:]))
    (here.path / "events.csv").write_text(table(rows[:90]))
    found = guessed(here, "events.csv")["input"]
    assert (found["text"], found["images"]) == (["text"], ["photo"])
    here.task.write_text(here.task.read_text().replace("[learner]", f'[learner]\nmodel = "{family}"'))
    here.label(table(rows[:90]))
    predict(here.path / "new.csv", here.task, here.state, output := here.path / "predicted.csv")
    assert [each["epical_label"] for each in rows_of(output).values()] == [
        each["label"] for each in rows[90:]
    ]


@pytest.mark.slow
def test_vectors_depend_on_the_image_alone_and_the_shelf_groups_by_them(tmp_path, caplog):
    shapes = fill(tmp_path, 8)
    keys = {"images": ["photo"], "image_root": tmp_path, "text": ["text"], "embeddings": DEFAULT_ENCODER}
    reader = build_reader(InputSettings(**keys))
    views = read(reader, *({"photo": name} for name in shapes)).views
    in_order = list(shapes.values())
    assert sorted(sorted({in_order[row] for row in rows}) for rows in group_events(views)) == [
        [shape] for shape in SHAPES
    ]

    with site() as ours:
        ours.replies["/0"] = 200, {}, (content := (tmp_path / "disc/0.png").read_bytes())
        other = build_reader(InputSettings(**keys), origins=[ours.origin])
        names = [f"{ours.origin}/0", data_url(content), ["disc/0.png", "stripes/0.png"], None]
        found = read(other, *({"photo": name, "text": "hello"} for name in names)).views
    by_address, inline, both, without = found.image_vectors
    assert by_address.tolist() == inline.tolist() == views.image_vectors[0].tolist()
    assert both @ views.image_vectors[0] == pytest.approx(both @ views.image_vectors[8], abs=1e-5)
    assert not np.vstack([without, views.sentence_vectors]).any()
    assert np.linalg.norm(found.sentence_vectors, axis=1) == pytest.approx(1)

    (tmp_path / "triangle/0.png").unlink()
    assert not other.views([views.events[16]]).image_vectors.any()
    assert "without the image 'triangle/0.png': No such file" in caplog.text


def test_an_encoder_that_cannot_be_loaded_stops_the_run(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "resnet"}')
    with pytest.raises(UsageError, match=r"no DINOv2(?s:.*)input\.image_encoder"):
        build_reader(InputSettings(images=["photo"], image_encoder=str(tmp_path)))


@pytest.mark.parametrize(
    ("names", "labels", "oracle"),
    [
        (["cats/1", "cats/2", "dogs/1"], None, {"kind": "simulated", "truth": "folder"}),
        (["train/cats/1", "test/dogs/1"], None, {"kind": "simulated", "truth": "folder"}),
        (["cats/1", "dogs/1", "2"], None, {"kind": "human", "known_field": "folder"}),
        (["cats/1", "2"], "cats,dogs", {"kind": "human", "known_field": "folder"}),
        (["rome/1", "oslo/1"], "cats,dogs", {"kind": "human"}),
        (["100APPLE/1", "101APPLE/1"], None, {"kind": "human"}),
        (["train/1", "test/1"], None, {"kind": "human"}),
        (["holiday/1", "2"], None, {"kind": "human"}),
    ],
)
def test_init_takes_folders_for_labels_only_where_they_look_like_them(here, names, labels, oracle):
    for name in names:
        (path := here.path / "photos" / f"{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert guessed(here, "photos", labels)["oracles"] == [oracle]


def test_init_allows_the_images_beside_a_table_and_no_others(here, tmp_path_factory, capsys):
    names, outside = list(fill(here.path / "pictures", 2)), tmp_path_factory.mktemp("outside")
    fill(outside, 2)
    rows = [
        {"file": name, "far": outside / name, "link": f"https://cdn.example.org/{name}"} for name in names
    ]
    (here.path / "events.csv").write_text(table(rows))
    task = guessed(here, "events.csv")
    found = [task["input"][key] for key in ("images", "image_root", "show_only")]
    assert (found, task.get("web")) == ([["file"], "pictures", ["far", "link"]], None)
    assert 'To learn from the images in ["far", "link"]' in capsys.readouterr().err
