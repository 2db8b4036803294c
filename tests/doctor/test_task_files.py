import pytest

from epical.doctor.task_files import check_task
from epical.features.build import AUTO_VARIABLE
from tests.features.test_choice import task_with
from tests.features.test_embeddings import tiny_model


def levels(task):
    return [finding.level for finding in check_task(task)][1:]


def test_the_encoder_of_a_new_state_is_tried(tmp_path, monkeypatch):
    monkeypatch.setenv(AUTO_VARIABLE, str(tmp_path))
    assert (levels(task_with()), levels(task_with(str(tmp_path)))) == (["warning"], ["problem"])
    tiny_model(tmp_path)
    assert levels(task_with()) == levels(task_with(str(tmp_path))) == ["ok"]


@pytest.mark.parametrize("task", [task_with("none"), task_with(text=[]), task_with(mellowness=0.1)])
def test_none_is_tried_for_a_task_that_would_use_none(task, tmp_path, monkeypatch):
    monkeypatch.setenv(AUTO_VARIABLE, str(tmp_path))
    assert levels(task) == []


def test_images_without_their_folder_or_their_encoder_are_problems(tmp_path):
    task = task_with()
    keys = {"images": ["photo"], "image_root": tmp_path / "absent", "image_encoder": str(tmp_path)}
    assert levels(task.model_copy(update={"input": task.input.model_copy(update=keys)})) == ["problem"] * 2
