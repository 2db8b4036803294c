"""The task file."""

from collections.abc import Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError

from epical.events.settings import InputSettings
from epical.label_space import LabelSpace
from epical.models.boundary import ModelSettings
from epical.settings import SettingsTable
from epical.task.descriptions import Description, checked
from epical.task.kafka import KafkaSettings, Topics
from epical.task.learner import BudgetSettings, LearnerSettings, LimitSettings, OutputSettings
from epical.task.monitoring import MonitoringSettings
from epical.task.questions import (
    MAX_QUESTIONS,
    USUAL_QUESTION,
    LabelName,
    QuestionSettings,
    checked_labels,
    form_of,
    label_space_of,
    repeated,
)
from epical.task.web import WebSettings
from oracle_adapters import Form, Oracle, OracleContext, OracleError, OracleSettings, Question, Reply
from oracle_adapters.label_reader import paths_of
from oracle_adapters.registry import settings_class


def _by_kind(table: Any) -> OracleSettings:
    if isinstance(table, OracleSettings):
        return table
    try:
        if not isinstance(table, dict) or not isinstance(table.get("kind"), str):
            raise ValueError('each oracle needs a `kind`, such as kind = "human"')
        model = settings_class(table["kind"])
    except ValueError as error:
        raise PydanticCustomError("oracle_kind", "{cause}", {"cause": str(error)}) from None
    return model.model_validate(table)


def identity(oracle: OracleSettings) -> str:
    """It changes when the oracle may have come to give other answers, as with another language model."""
    return " ".join(str(getattr(oracle, key, "")) for key in ("kind", "name", "model", "truth"))


class Reading(Protocol):
    """As much of a task as it takes to read a file, and to write it again with its labels."""

    @property
    def labels(self) -> list[str]: ...

    @property
    def form(self) -> Form: ...

    @property
    def input(self) -> InputSettings: ...

    @property
    def hidden_fields(self) -> list[str]: ...


class Task(SettingsTable):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$", description="The prefix of the topics.")
    question: str = Field(USUAL_QUESTION, description="What an oracle is asked.")
    guidelines: str = Field("", description="How to decide, shown with the question.")
    questions: list[QuestionSettings] = Field(
        [], max_length=MAX_QUESTIONS, description="Several questions, which are answered together."
    )
    multiple: bool = Field(False, description="An event takes any number of the labels, as tags.")
    labels: list[LabelName] = Field(
        [], validate_default=True, description="From 2 to 1,000 labels. Required without `[[questions]]`."
    )
    """With questions, it comes to hold the flat names of all their labels, as do the `descriptions`."""
    renamed_labels: dict[str, str] = Field(
        {}, description='`old = "new"` renames or merges a label in the answer log, and `old = ""` drops it.'
    )
    descriptions: dict[str, Description] = Field(
        {},
        validate_default=True,
        description='`label = "what it means"`, in up to 1,000 characters, for any of the labels.',
    )
    input: InputSettings = Field(InputSettings(), description="How events are read.")
    learner: LearnerSettings = Field(LearnerSettings(), description="When to ask and when to impute.")
    budget: BudgetSettings = Field(BudgetSettings(), description="How much may be asked.")
    limits: LimitSettings = Field(LimitSettings(), description="How much is remembered.")
    output: OutputSettings = Field(OutputSettings(), description="What label records hold.")
    oracles: list[Annotated[SerializeAsAny[OracleSettings], BeforeValidator(_by_kind)]] = Field(
        min_length=1, description="The chain, in order."
    )
    kafka: KafkaSettings = Field(KafkaSettings(), description="The brokers and topics.")
    monitoring: MonitoringSettings = Field(MonitoringSettings(), description="Metrics and health.")
    web: WebSettings = Field(WebSettings(), description="The labelling page.")

    @field_validator("questions")
    @classmethod
    def _distinct_questions(cls, questions: list[QuestionSettings]) -> list[QuestionSettings]:
        if twice := repeated(each.name.casefold() for each in questions):
            raise ValueError(f"two questions are called {twice}")
        return questions

    @field_validator("multiple", "labels")
    @classmethod
    def _only_without_questions(cls, value: Any, earlier: ValidationInfo) -> Any:
        if value and earlier.data.get("questions"):
            raise ValueError("with [[questions]], each question has this key for itself")
        return value

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: list[str], earlier: ValidationInfo) -> list[str]:
        if (questions := earlier.data.get("questions")) is None:  # They have a mistake of their own.
            return labels
        if not (labels or questions):
            raise ValueError("this key is required")
        flat = [each.flat(label) for each in questions for label in each.labels]
        return checked_labels(labels or flat, multiple=earlier.data.get("multiple", False))

    @field_validator("descriptions")
    @classmethod
    def _describe_labels(cls, descriptions: dict[str, str], earlier: ValidationInfo) -> dict[str, str]:
        if not {"questions", "labels", "renamed_labels"} <= earlier.data.keys():
            return descriptions
        questions = earlier.data["questions"]
        own = {each.flat(label): text for each in questions for label, text in each.descriptions.items()}
        return checked(own | descriptions, earlier.data["labels"], earlier.data["renamed_labels"])

    @field_validator("oracles")
    @classmethod
    def _distinct_oracles(cls, oracles: list[OracleSettings]) -> list[OracleSettings]:
        if twice := repeated(oracle.name for oracle in oracles):
            raise ValueError(f"two oracles are called {twice}; give each a `name` of its own")
        if sum(oracle.audits for oracle in oracles) > 1:
            raise ValueError("only one oracle may have `audits = true`")
        return oracles

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        for label in self.learner.min_recall:
            if label not in self.labels:
                raise ValueError(f"learner.min_recall names {label!r}, which is not one of the labels")
        for old, new in self.renamed_labels.items():
            if new and new not in self.labels:
                raise ValueError(f"renamed_labels turns {old!r} into {new!r}, which is not one of the labels")
            if new and self.questions and old.partition("/")[0] != new.partition("/")[0]:
                raise ValueError(f"renamed_labels turns {old!r} into {new!r}, which another question has")
        if not self.form.is_single and self.learner.rule.model not in ("auto", "kernel"):
            key = "the paper's preset" if self.learner.preset else f"the {self.learner.rule.model} model"
            raise ValueError(f"{key} takes single labels only. Tags and questions need a target and a kernel")
        if twice := repeated(self.topics):
            raise ValueError(f"[kafka] gives the topic {twice} two jobs")
        return self

    @property
    def form(self) -> Form:
        only = Question("", self.question, tuple(self.labels), self.multiple)
        return form_of(tuple(each.among(self.labels) for each in self.questions) or (only,))

    def oracle_context(
        self,
        seed: int,
        state: MutableMapping[str, Any],
        guidelines: Callable[[], Sequence[str]],
        commit: Callable[[Sequence[Reply]], Sequence[str] | None],
    ) -> OracleContext:
        asked = self.name, self.question, tuple(self.labels)
        former = {old: new for old, new in self.renamed_labels.items() if old not in self.labels}
        return OracleContext(*asked, seed, state, guidelines, commit, self.form.questions, former)

    def try_building(self, oracle: OracleSettings) -> None:
        """Raises OracleError. Building an adapter reads its files, and leaves its back end alone."""

        def refuse(_: Sequence[Reply]) -> None:
            raise OracleError("the adapter commits while it is being built")

        adapter = oracle.build(self.oracle_context(0, {}, list, refuse))
        if isinstance(adapter, Oracle):
            adapter.close()

    @property
    def label_space(self) -> LabelSpace:
        return label_space_of(self.form, tuple(self.renamed_labels.items()))

    @property
    def hidden_fields(self) -> list[str]:
        known = [path for oracle in self.oracles for path in paths_of(oracle.known_field)]
        return [name for oracle in self.oracles for name in oracle.hidden_fields()] + known

    def with_oracles(self, oracles: Sequence[OracleSettings]) -> Self:
        """What its own oracles hid, such as the true label, stays hidden."""
        settings = self.input.model_copy(update={"ignore": [*self.input.ignore, *self.hidden_fields]})
        return self.model_copy(update={"input": settings, "oracles": list(oracles)})

    def with_image_root(self, root: Path | None) -> Self:
        """None leaves its own."""
        settings = self.input.model_copy(update={"image_root": root or self.input.image_root})
        return self.model_copy(update={"input": settings})

    @property
    def reference_oracle(self) -> OracleSettings:
        """A label is wrong if this oracle would give another."""
        return next((oracle for oracle in self.oracles if oracle.audits), self.oracles[-1])

    @property
    def suits_pool(self) -> bool:
        """An answer that comes some events later needs the events to come in order."""
        return bool(self.learner.target) and not any(
            getattr(each, "delay_events", 0) for each in self.oracles
        )

    @property
    def voters(self) -> list[str]:
        """With a target, the oracles before the reference give votes, and not yet answers."""
        names = [oracle.name for oracle in self.oracles]
        return names[: names.index(self.reference_oracle.name)] if self.learner.target else []

    def model_settings(self, seed: int) -> ModelSettings:
        rule = self.learner.rule
        return ModelSettings(self.label_space.coding, seed, rule.replay, self.limits.replay, rule.quick_start)

    @property
    def human_oracles(self) -> list[str]:
        return [oracle.name for oracle in self.oracles if oracle.kind == "human"]

    @property
    def topics(self) -> Topics:
        return self.kafka.topics(self.name)
