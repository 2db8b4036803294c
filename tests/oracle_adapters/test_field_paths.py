import pytest

from oracle_adapters.field_paths import find, remove


@pytest.mark.parametrize(
    "event", [{"a.b.c": 1}, {"a": {"b.c": 1}}, {"a.b": {"c": 1}}, {"a": {"b": {"c": 1}}}]
)
def test_a_dot_is_a_step_or_part_of_a_name(event):
    assert (find(event, "a.b.c"), find(event, "a.b.c.d")) == (1, None)
    remove(event, "a.b.c")
    assert event == {}


def test_a_field_is_removed_from_each_object_of_an_array():
    event = {"notes": [{"by": "x", "text": "one"}, {"by": "y", "text": "two"}, 3]}
    remove(event, "notes.by")
    assert event == {"notes": [{"text": "one"}, {"text": "two"}, 3]}
