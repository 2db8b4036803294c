import pytest

from oracle_adapters.field_paths import find, remove, select


@pytest.mark.parametrize(
    "event", [{"a.b.c": 1}, {"a": {"b.c": 1}}, {"a.b": {"c": 1}}, {"a": {"b": {"c": 1}}}]
)
def test_a_dot_is_a_step_or_part_of_a_name(event):
    assert (find(event, "a.b.c"), find(event, "a.b.c.d")) == (1, None)
    assert (select(event | {"z": 2}, ["a.b.c"]), select(event, ["a.b.c.d"])) == (event, {})
    remove(event, "a.b.c")
    assert event == {}


def test_a_field_is_removed_from_each_object_of_an_array():
    event = {"notes": [{"by": "x", "text": "one"}, {"by": "y", "text": "two"}, 3]}
    remove(event, "notes.by")
    assert event == {"notes": [{"text": "one"}, {"text": "two"}, 3]}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["user.plan", "text"], {"user": {"plan": "pro"}, "text": "hi"}),
        (["user.plan", "user.age"], {"user": {"plan": "pro", "age": 0}}),
        (["user", "user.plan"], {"user": {"plan": "pro", "email": "a@b", "age": 0}}),
        (["notes.text"], {"notes": [{"text": "one"}]}),
        (["txet", "user.pln", "text.length"], {}),
        ([], {}),
    ],
)
def test_only_the_named_fields_are_selected_in_the_order_named(paths, expected):
    event = {
        "text": "hi",
        "user": {"plan": "pro", "email": "a@b", "age": 0},
        "notes": [{"by": "x", "text": "one"}, {"by": "y"}, 3],
    }
    assert list(select(event, paths).items()) == list(expected.items())
    assert select(event, None) == event
