"""The page and the task file both change the labels, and neither undoes the other in silence."""

import logging

import pytest

from epical.errors import UsageError
from epical.runtime.adapter_state import AdapterState
from epical.runtime.guidelines import Guidelines, Version
from epical.runtime.labels import Labels, Request
from epical.runtime.proposals import MAX_PROPOSALS_A_PERSON, Proposal, Proposals
from epical.task.labels_in_force import LabelEdit
from epical.task.schema import Task
from oracle_adapters import OracleError
from oracle_adapters.human.settings import HumanSettings

QUESTIONS = [
    {"name": "topic", "labels": ["cards", "fees"], "multiple": True},
    {"name": "urgent", "labels": ["yes", "no"]},
]


def file(labels="abcd", renamed=None, **keys):
    table = {"name": "t", "oracles": [{"kind": "human"}], "renamed_labels": renamed or {}}
    return Task.model_validate(table | ({} if "questions" in keys else {"labels": list(labels)}) | keys)


def edit(task, state, *edits):
    """Each is a line such as "rename a b"."""
    labels = Labels(task, state, 0)
    for words in edits:
        request = Request(LabelEdit(*words.split(" ", 2)), "lead", labels.version)
        assert labels.is_news(request)
        labels = Labels(task, state, 0, request)
    return labels


def test_until_the_page_changes_a_label_the_file_rules_and_nothing_is_stored():
    task, state = file(), {}
    assert Labels(task, state, 0).task is task
    assert state == {}


@pytest.mark.parametrize(
    ("edits", "names", "renamed"),
    [
        (["add e", "merge a e", "retire c"], "bde", {"a": "e", "c": ""}),
        (["rename a x", "rename x y"], "ybcd", {"a": "y", "x": "y"}),
        (["rename a x", "rename x a"], "abcd", {"x": "a"}),
        (["merge a b", "retire b"], "cd", {"a": "", "b": ""}),
        (["rename a x", "add a", "rename x y"], "ybcda", {"x": "y"}),
    ],
)
def test_edits_outlast_a_restart(edits, names, renamed):
    edit(file(), state := {}, *edits)
    task = Labels(file(), state, 0).task
    assert (task.labels, task.renamed_labels) == (list(names), renamed)


@pytest.mark.parametrize(
    ("edits", "later", "names", "renamed"),
    [
        (["add e"], file("abcdf"), "abcdfe", {}),
        (["add e"], file("abcde"), "abcde", {}),
        (["add e"], file("dcb"), "dcbe", {}),
        (["add e"], file("abcdf", {"e": "f"}), "abcdf", {"e": "f"}),
        (["add e"], file("abcd", {"a": "b", "b": "a"}), "abcde", {"a": "b", "b": "a"}),
        (["retire a"], file("abcdf"), "bcdf", {"a": ""}),
        (["rename a x"], file("xbcd"), "xbcd", {"a": "x"}),
        (["rename a x"], file("xbcd", {"a": "x"}), "xbcd", {"a": "x"}),
        (["merge a b"], file("bcd", {"a": "b"}), "bcd", {"a": "b"}),
        (["rename a x"], file("acd", {"b": "a"}), "xcd", {"a": "x", "b": "x"}),
        (["merge a b"], file("aycd", {"b": "y"}), "ycd", {"a": "y", "b": "y"}),
    ],
)
def test_a_later_edit_of_the_file_joins_the_pages(edits, later, names, renamed):
    edit(file(), state := {}, *edits)
    for _ in range(2):
        task = Labels(later, state, 0).task
        assert (task.labels, task.renamed_labels) == (list(names), renamed)


@pytest.mark.parametrize(
    ("on_page", "later", "told"),
    [
        ("rename a x", file("ybcd", {"a": "y"}), "turned 'a' into 'x'"),
        ("merge a b", file("bcd", {"a": ""}), "turned 'a' into 'b'"),
        ("retire a", file("bcd", {"a": "b"}), "retired 'a'"),
        ("retire a", file("acd", {"b": "a"}), "retired 'a'"),
    ],
)
def test_a_start_stops_if_the_file_and_the_page_disagree_about_a_label(on_page, later, told):
    in_force = edit(file(), state := {}, on_page).task.labels
    with pytest.raises(UsageError, match=f"but the page has {told}"):
        Labels(later, state, 0)
    assert Labels(file(), state, 0).task.labels == in_force


def test_a_start_says_what_the_file_has_changed_and_where_it_is_overridden(caplog):
    edit(file(), state := {}, "add e", "retire e", "retire a")
    labels = Labels(file("abcde"), state, 0)
    with caplog.at_level(logging.INFO):
        labels.report()
    assert caplog.messages == [
        "Labels: the task file added 'e'",
        "The labels in force differ from the task file's. The page has removed 'a'.",
    ]
    assert [change.by for change in labels.changes] == ["lead", "lead", "lead", None]


def test_what_the_file_says_of_a_label_follows_it_and_no_namesake_gets_it():
    task = file(descriptions={"a": "A's", "b": "B's", "c": "C's"}, learner={"min_recall": {"a": 0.9}})
    changed = edit(task, state := {}, "rename a x", "add a", "rename c y", "merge b y").task
    assert (changed.descriptions, changed.learner.min_recall) == ({"x": "A's", "y": "C's"}, {"x": 0.9})
    with pytest.raises(UsageError, match="min_recall names it"):
        edit(task, state, "retire x")


def test_a_label_stays_with_its_question():
    edits = "add topic/loans", "rename urgent/no urgent/not/now"
    task = edit(file(questions=QUESTIONS), state := {}, *edits).task
    assert [each.labels for each in task.form.questions] == [("cards", "fees", "loans"), ("yes", "not/now")]
    assert task.labels == task.form.names
    assert Labels(file(questions=QUESTIONS[1:]), state, 0).task.labels == ["urgent/yes", "urgent/not/now"]


@pytest.mark.parametrize(
    ("task", "words", "told"),
    [
        (file(), "add A", "a label 'a' already"),
        (file(), "rename a b", "a label 'b' already"),
        (file(), "rename a a", "its name already"),
        (file(), "rename a two\nlines", "on one line"),
        (file(), "add ", "needs a name"),
        (file(), "merge a a", "not one of the other labels"),
        (file(), "retire z", "not one of the labels"),
        (file("ab"), "merge a b", "there are 1"),
        (file(map(str, range(1000))), "add more", "there are 1,001"),
        (file(questions=QUESTIONS), "add loans", "the name of a question"),
        (file(questions=QUESTIONS), "add topic/a;b", "semicolon"),
        (file(questions=QUESTIONS), "merge topic/fees urgent/no", "stays with its question"),
        (file(questions=QUESTIONS), "retire urgent/no", "there are 1"),
    ],
)
def test_a_change_that_would_spoil_the_task_is_refused(task, words, told):
    with pytest.raises(UsageError, match=told):
        edit(task, {}, words)


def test_a_change_that_an_oracle_cannot_follow_is_refused():
    class Fussy(HumanSettings):
        def build(self, context):
            if "a" not in context.labels:
                raise OracleError("it needs a")
            return super().build(context)

    with pytest.raises(UsageError, match="cannot go on with this change: it needs a"):
        edit(file().with_oracles([Fussy(kind="human")]), {}, "rename a x")


def test_a_repeat_counts_once_and_a_change_of_unseen_labels_is_refused():
    seen = Labels(file(), state := {}, 0).version
    labels = edit(file(), state, "rename a x")
    assert not labels.is_news(Request(LabelEdit("rename", "a", "x"), "lead", seen))
    with pytest.raises(UsageError, match="changed meanwhile"):
        labels.is_news(Request(LabelEdit("retire", "b"), "lead", seen))


def test_the_longest_descriptions_of_a_thousand_labels_can_be_stored():
    names = [f"label{number}" for number in range(1000)]
    task, state = file(names, descriptions=dict.fromkeys(names, "é" * 1000)), AdapterState("", {})
    assert Guidelines(task, state).edit(Version("New.", task.descriptions, "lead", 1.0), 0)
    assert Guidelines(task, state).current == Version("New.", task.descriptions, "lead", 1.0)
    assert [Guidelines(file(names), state).current.descriptions for _ in range(2)] == [{}, {}]


def test_one_person_cannot_fill_the_list_of_proposals():
    proposals = Proposals({})
    for number in [*range(MAX_PROPOSALS_A_PERSON), 0]:
        proposals.add(Proposal(f"label{number}", "", "ann", number))
    with pytest.raises(UsageError, match="proposals are waiting"):
        proposals.add(Proposal("more", "", "ann", 0))
    proposals.add(Proposal("Label0", "", "bob", 0))
    proposals.close("label0")
    assert len(proposals.waiting()) == MAX_PROPOSALS_A_PERSON - 1
