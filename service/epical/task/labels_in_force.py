"""The labels of a task that was changed on the page, and how later changes of its file join in.

All names here are flat: with several questions, `QUESTION/label`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from epical.errors import UsageError
from epical.task.questions import checked_labels
from epical.task.schema import Task
from oracle_adapters import Question


@dataclass(frozen=True, slots=True)
class LabelEdit:
    kind: Literal["add", "rename", "merge", "retire"]
    label: str
    to: str = ""
    """The new name, or the label that it is merged into."""

    def __str__(self) -> str:
        """
        >>> print(LabelEdit("merge", "fees", "money"))
        merged 'fees' into 'money'
        """
        return {
            "add": f"added {self.label!r}",
            "rename": f"renamed {self.label!r} to {self.to!r}",
            "merge": f"merged {self.label!r} into {self.to!r}",
            "retire": f"retired {self.label!r}",
        }[self.kind]


@dataclass(frozen=True, slots=True)
class LabelsInForce:
    names: list[str]
    renamed: dict[str, str]
    """As `[renamed_labels]`: from each former name to the present one, or to none."""
    file_names: list[str]
    file_renamed: dict[str, str]
    """This and the one above are as the task file was last read."""
    aliases: dict[str, str] = field(default_factory=dict)
    """For a label of the file, the name that the page has given it: none, if it was merged or retired."""

    @classmethod
    def of(cls, file: Task) -> Self:
        return cls(file.labels, file.renamed_labels, file.labels, file.renamed_labels)

    def task(self, file: Task) -> Task:
        """What the file says of a label holds under its present name."""
        names = with_labels(file, self.names).labels
        for label in file.learner.min_recall:
            if not self._alias(label):
                raise UsageError(
                    f"{label!r} cannot be merged or retired while the task file's learner.min_recall names it"
                )
        recalls = {self._alias(label): recall for label, recall in file.learner.min_recall.items()}
        described = {self._alias(label): text for label, text in file.descriptions.items()}
        kept = set(names)
        return file.model_copy(
            update={
                "labels": names,
                "renamed_labels": {old: new if new in kept else "" for old, new in self.renamed.items()},
                "descriptions": {name: described[name] for name in names if name in described},
                "learner": file.learner.model_copy(update={"min_recall": recalls}),
            }
        )

    def edited(self, edit: LabelEdit, task: Task) -> Self:
        """Raises UsageError if the edit does not suit the task, which has these labels."""
        _check(edit, task)
        if edit.kind == "add":
            return self._changed({}, [edit.label])
        moved = {label for label in self.file_names if self._alias(label) == edit.label}
        aliases = self.aliases | dict.fromkeys(moved, edit.to if edit.kind == "rename" else "")
        return replace(self._changed({edit.label: edit.to}, []), aliases=aliases)

    def following(self, file: Task) -> Self:
        """With what has changed in the file since it was last read. Whatever the page did stays.

        Raises UsageError if the two have done different things to one label. No merge can be taken back,
        so neither may simply win.
        """
        if (file.labels, file.renamed_labels) == (self.file_names, self.file_renamed):
            return self
        before, now = set(self.file_names), set(file.labels)
        lines = new_renames(self.file_renamed, file.renamed_labels, before - now)
        stayed = (before & now) - lines.keys()
        renames = {}
        for old, new in lines.items():
            target = self._fate(new) if new in stayed else new
            if old in before and self._alias(old) != old:
                if self._fate(old) not in (target, new):
                    raise _conflict(old, new, old, self._fate(old))
            elif old in self.names:
                if new and not target:
                    raise _conflict(old, new, new, "")
                renames[old] = target
        # The core refuses to lose these if they have answers.
        left_out = {label for label in before - now - lines.keys() if self._alias(label) == label}
        kept = replace(self, names=[name for name in self.names if name not in left_out])
        changed = kept._changed(renames, [label for label in file.labels if label not in stayed])
        aliases = {label: renames.get(name, name) for label, name in self.aliases.items() if label in stayed}
        places = {aliases.get(label, label): place for place, label in enumerate(file.labels)}
        names = sorted(changed.names, key=lambda name: places.get(name, len(file.labels)))
        return type(self)(names, changed.renamed, file.labels, file.renamed_labels, aliases)

    def _alias(self, file_label: str) -> str:
        return self.aliases.get(file_label, file_label)

    def _fate(self, file_label: str) -> str:
        """The label that has its answers now, if any."""
        return self._alias(file_label) or self.renamed.get(file_label, "")

    def _changed(self, renames: Mapping[str, str], added: list[str]) -> Self:
        """A renamed label keeps its place, so that the model need not be fitted again."""
        staying = set(self.names) - renames.keys()
        moved = (renames.get(name, name) for name in self.names if renames.get(name) not in staying)
        names = dict.fromkeys([*filter(None, moved), *added])
        # A name that is in use again must lead nowhere, or the next change would move the new label too.
        earlier = {old: renames.get(new, new) for old, new in self.renamed.items() if old not in names}
        return replace(self, names=list(names), renamed=earlier | dict(renames))


def with_labels(task: Task, names: list[str]) -> Task:
    """In the order of their questions. Those of a question that the task has lost are left out."""
    changed = task.model_copy(update={"labels": names})
    return changed.model_copy(update={"labels": list(changed.form.names)})


def new_renames(before: Mapping[str, str], now: Mapping[str, str], lost: set[str]) -> dict[str, str]:
    """A line of [renamed_labels] is applied once, or two labels that swap names would swap at each start.

    It also holds for a label that has just been `lost`.
    """
    return {old: new for old, new in now.items() if before.get(old) != new or old in lost}


def question_of(name: str, task: Task) -> Question:
    for question in task.form.questions:
        if name.startswith(question.prefix):
            return question
    raise UsageError(f"{name!r} does not begin with the name of a question and a slash")


def _check(edit: LabelEdit, task: Task) -> None:
    if edit.kind != "add" and edit.label not in task.labels:
        raise UsageError(f"{edit.label!r} is not one of the labels")
    question = question_of(edit.label, task)
    if edit.kind in ("rename", "merge") and not edit.to.startswith(question.prefix):
        raise UsageError(
            f"a label stays with its question, so {edit.to!r} must begin with {question.prefix!r}"
        )
    own, to = (name.removeprefix(question.prefix) for name in (edit.label, edit.to))
    others = [label for label in question.labels if edit.kind == "add" or label != own]
    if edit.kind == "merge" and to not in others:
        raise UsageError(f"{edit.to!r} is not one of the other labels")
    if edit.kind in ("add", "rename"):
        new = own if edit.kind == "add" else to
        if not new or new != " ".join(new.split()) or not new.isprintable():
            raise UsageError("a label needs a name, on one line and with no space at either end")
        if same := replace(question, labels=tuple(others), multiple=False).parse(new):
            raise UsageError(f"there is a label {same!r} already")
        if edit.label == edit.to:
            raise UsageError("that is its name already")
        others.append(new)
    try:
        checked_labels(others, multiple=question.multiple)
        checked_labels([*task.labels, edit.label] if edit.kind == "add" else task.labels, multiple=False)
    except ValueError as error:
        raise UsageError(f"with this change, {error}") from None


def _conflict(old: str, new: str, on_page: str, fate: str) -> UsageError:
    done = f"turned {on_page!r} into {fate!r}" if fate else f"retired {on_page!r}"
    return UsageError(
        f'the task file has a new line {old} = "{new}" under [renamed_labels], but the page has {done}. '
        "Take that edit of the file back, and make it on the page, under Review, Labels."
    )
