from epical.runtime.guidelines import Guidelines, Version
from epical.task.schema import Task


def task(**keys):
    return Task.model_validate({"name": "t", "labels": ["a", "b"], "oracles": [{"kind": "human"}]} | keys)


def test_an_edit_lasts_until_the_task_file_changes_and_descriptions_follow_a_rename():
    state = {}
    first = Guidelines(task(guidelines="From the file."), state)
    assert state == {}
    edit = Version("From the page.", {"a": "The first."}, "lead", 1.0)
    assert [first.edit(each, 0) for each in (edit, edit, Version("Unaware.", {}, "other", 2.0))] == [
        True,
        True,
        False,
    ]
    assert Guidelines(task(guidelines="From the file."), state).lines() == ["From the page.", "a: The first."]

    changed = task(guidelines="Rewritten.", labels=["c", "b"], renamed_labels={"a": "c"})
    for _ in range(2):
        later = Guidelines(changed, state)
        assert later.lines() == ["Rewritten.", "c: The first."]
        assert [version.by for version in later.versions] == [None, "lead", None]
