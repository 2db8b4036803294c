"""Tags, questions and images, from `label` to a loaded model."""

import shutil
from itertools import islice

import numpy as np
import pandas
import polars
import pytest
from PIL import Image

import epical
from epical.demo.tickets import tickets

TEAMS = ["account", "billing", "shipping", "technical"]
ROWS = [
    {"text": f"{each['subject']}. {each['body']}", "channel": each["channel"], "team": each["truth"]}
    for each in islice(tickets(), 260)
]
LEARNED, NEW = ROWS[:220], ROWS[220:]
COLUMNS = {"text": "text", "ignore": "team"}


def tags(row):
    return ["chat"] * (row["channel"] == "chat") + ["money"] * (row["team"] == "billing")


def answers(row):
    return {"team": row["team"], "notes": tags(row)}


TAGS = {"labels": ["money", "chat"], "multiple": True}
QUESTIONS = {
    "questions": [{"name": "team", "labels": dict.fromkeys(TEAMS, "A team")}, {"name": "notes", **TAGS}]
}
FLAT = [*(f"team/{each}" for each in TEAMS), "notes/money", "notes/chat"]


@pytest.mark.parametrize(
    ("task", "truth", "kind", "names", "cells"),
    [
        (TAGS, tags, pandas.DataFrame, TAGS["labels"], {"epical_label": tags}),
        (QUESTIONS, answers, polars.DataFrame, FLAT, {"epical_label_notes": tags}),
    ],
    ids=["tags", "questions"],
)
def test_they_reach_the_frame_the_display_and_a_loaded_model(tmp_path, task, truth, kind, names, cells):
    async def votes(rows):
        return [epical.Vote(truth(row), 0.9) for row in rows]

    known = [row | {"label": truth(row)} for row in LEARNED[:20]]
    call = task | COLUMNS | {"oracle": [epical.batched(votes), truth], "target_error": 0.2, "known": known}
    result = epical.label(kind(LEARNED), **call)
    assert result.report["target_verdict"] == "confirmed"
    assert sum(label == truth(row) for label, row in zip(result.labels, LEARNED, strict=True)) > 190
    for column, expected in cells.items():
        assert sum(map(list.__eq__, map(list, result.frame[column]), map(expected, LEARNED))) > 190
    assert [name for name in names if f"<td>{name}</td>" not in result._repr_html_()] == []

    result.model.save(path := tmp_path / "model.epical")
    model = epical.load(path)
    chances = model.predict_proba(NEW)
    assert (model.labels, chances.shape) == (names, (len(NEW), len(names)))
    np.testing.assert_allclose(chances, result.model.predict_proba(NEW), atol=1e-4)
    assert list(chances[:, -1] > 0.5) == [row["channel"] == "chat" for row in NEW]
    assert sum(label == truth(row) for label, row in zip(model.predict(NEW), NEW, strict=True)) > 25


@pytest.mark.parametrize(
    "task", [{"multiple": True, "truth": "notes"}, QUESTIONS | {"truth": {"team": "team", "notes": "notes"}}]
)
def test_their_targets_are_priced(task):
    rows = pandas.DataFrame(row | {"notes": tags(row)} for row in LEARNED)
    (price,) = epical.simulate(rows, **task, **COLUMNS, targets=[0.2])
    assert (price.verdict, price.share < 0.9, price.error < 0.2) == ("confirmed", True, True)


def test_an_empty_list_of_tags_is_a_label_and_none_is_not():
    replies = {"a": [], "b": None, "c": "Money; chat"}
    result = epical.label(
        [{"text": each} for each in replies], **TAGS, oracle=lambda row: replies[row["text"]]
    )
    assert result.labels == [[], None, ["chat", "money"]]


@pytest.mark.slow
def test_images_are_learned_priced_and_found_again_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "photos").mkdir()
    rows = [{"photo": f"photos/{number}.png", "label": ("red", "blue")[number % 2]} for number in range(54)]
    for number, row in enumerate(rows):
        Image.new("RGB", (32, 32), (250 - number, 0, 0)[:: 1 if row["label"] == "red" else -1]).save(
            row["photo"]
        )
    result = epical.label(rows[:50], images="photo", labels=["red", "blue"], oracle=lambda row: row["label"])
    assert list(result.model.predict(tmp_path / row["photo"] for row in rows[50:])) == ["red", "blue"] * 2
    assert epical.simulate(rows[:50], images="photo", targets=[0.3])[0].answers <= 50

    result.model.save("colours.epical")
    shutil.move(folder, tmp_path / "moved" / "photos")
    assert list(epical.load("colours.epical").predict(rows[50:])) == [None] * 4
    assert list(epical.load("colours.epical", image_root="moved").predict(rows[50:])) == ["red", "blue"] * 2
