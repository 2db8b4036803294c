"""The package's functions. They load the service only when they are called, so that importing is quick."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from epical.api.arguments import AnyPath, as_path, checked, require_count, require_flags
from epical.api.host import lent_settings
from epical.api.model import Model
from epical.api.oracles import Oracle
from epical.api.result import Prices, Result
from epical.api.tables import Rows

Labels = Sequence[str] | Mapping[str, str | None]


@checked
def label(
    rows: Rows,
    *,
    labels: Labels | None = None,
    text: Sequence[Hashable] | None = None,
    oracle: Oracle | Sequence[Oracle] | None = None,
    target_error: float | None = None,
    budget: int | None = None,
    known: Rows | None = None,
    trust_known: bool = False,
    concurrency: int | None = None,
    question: str | None = None,
    guidelines: str | None = None,
    multiple: bool | None = None,
    questions: Sequence[Mapping[str, Any]] | None = None,
    images: Sequence[Hashable] | None = None,
    image_root: AnyPath | None = None,
    image_origins: Sequence[str] | None = None,
    ignore: Sequence[Hashable] | None = None,
    show_only: Sequence[Hashable] | None = None,
    id: Hashable | None = None,
    embeddings: str | None = None,
    task: AnyPath | None = None,
    state: AnyPath | None = None,
    new_input: bool = False,
    edited: bool = False,
    unrelated: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Label every row, and ask `oracle` about as few as will keep the target.

    Args:
        rows: A pandas or polars data frame, an Arrow table, or an iterable of dicts.
        labels: The possible labels, or a dict from each to a description of it.
        text: The columns to split into words. Any other is a number or a category.
        oracle: Who is asked: "page" for a person, `llm(...)`, `batched(...)`, or a function that takes a row
            as a dict and returns its label, a `Vote`, or None for "I don't know". It may be `async`.
            A list is a chain, from the cheapest to the reference.
        target_error: The share of the model's labels that may be wrong; 0.02 by default.
        budget: The most answers of the reference, with those that `state` holds.
        known: Rows that have a `label` column already. They teach the model.
        trust_known: Their labels count as the reference's own.
        concurrency: The most calls of each function at once; by default 8 if it is `async`, or else 1.
        question: What a person or `llm` is asked.
        guidelines: How they should decide.
        multiple: A row takes any number of the labels, as a list.
        questions: In place of `labels`, a dict for each question, with its `name` and `labels`.
        images: The columns that hold an image: a path, an address or a data URL.
        image_root: The folder that holds the images; by default, the current one.
        image_origins: The sites that images may be loaded from.
        ignore: Columns that the model must not see, such as any that gives the label away.
        show_only: Columns that whoever answers needs, and the model must not see.
        id: The column that identifies a row; "id" by default, and "" for none.
        embeddings: The encoder of text: "auto" for a new state, or "none", a Hugging Face model or a folder.
        task: A task file, in place of the arguments that describe the task. `oracle` replaces its oracles.
        state: A folder that keeps every answer, and from which the same call resumes. Without it, people's
            answers are kept in a folder of Epical's, and a function's until the call has returned.
        new_input: These rows are not those that `state` has met. Their content tells if they are an edit.
        edited: They are an edit of the state's rows, however much has changed, and ids may repeat in them.
        unrelated: They are no edit of the state's rows, however alike they are.
        seed: Fixes every random choice.
        progress: Whether to show it in a terminal or a notebook.

    Raises:
        UsageError: For a wrong call, task file or input. What `oracle` raises is passed on as it is.
    """
    arguments = dict(locals())
    require_flags(trust_known=trust_known, new_input=new_input, edited=edited, unrelated=unrelated)
    require_flags(progress=progress)
    require_count("seed", seed, least=0)
    folder = None if state is None else as_path("state", state)
    with lent_settings:
        from epical.api.known import Known
        from epical.api.run import Run
        from epical.api.settings import Description
        from epical.cli.labelling import Stated

        run = Run(rows, Description.of(arguments), oracle, concurrency)
        earlier, stated = Known.of(known, is_trusted=trust_known), Stated(new_input, edited, unrelated)
        return run.finish(folder, earlier, stated, seed=int(seed), progress=progress)


@checked
def simulate(
    rows: Rows,
    *,
    truth: Hashable | Mapping[str, Hashable] = "label",
    targets: Sequence[float] | None = None,
    labels: Labels | None = None,
    text: Sequence[Hashable] | None = None,
    multiple: bool | None = None,
    questions: Sequence[Mapping[str, Any]] | None = None,
    images: Sequence[Hashable] | None = None,
    image_root: AnyPath | None = None,
    image_origins: Sequence[str] | None = None,
    ignore: Sequence[Hashable] | None = None,
    show_only: Sequence[Hashable] | None = None,
    id: Hashable | None = None,
    embeddings: str | None = None,
    task: AnyPath | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Prices:
    """What each target would have taken on rows whose labels are known. Nobody is asked.

    Args:
        rows: As for `label`, like all the arguments that are not listed here.
        truth: The column with each row's true label, or a dict of columns by question. The model sees none.
        targets: The values of `target_error` to price; by default 0.01, 0.02 and 0.04.
        labels: By default, those in `truth`.
    """
    arguments = dict(locals())
    require_flags(progress=progress)
    require_count("seed", seed, least=0)
    with lent_settings:
        from epical.api.pricing import prices
        from epical.api.settings import Description

        return prices(rows, Description.of(arguments), truth, targets, seed=int(seed), progress=progress)


@checked
def load(path: AnyPath, *, image_root: AnyPath | None = None) -> Model:
    """A model that `Model.save` or `epical export --format predictor` has written.

    Args:
        path: Its file.
        image_root: The folder that holds the images; by default, the one from which it has learned.
    """
    from epical.api.predicting import Predicting

    root = None if image_root is None else as_path("image_root", image_root).absolute()
    return Model(Predicting.read(as_path("path", path), root))
