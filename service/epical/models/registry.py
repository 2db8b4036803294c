"""The model families, by their name in `[learner] model`."""

from pkgutil import resolve_name

from epical.models.boundary import Trainer

# Named, not imported, so that a task loads only the libraries of its own family.
FAMILIES = {
    "linear": "epical.models.linear.trainer:LinearTrainer",
    "kernel": "epical.models.kernel.trainer:KernelTrainer",
    "trees": "epical.models.trees:TreesTrainer",
    "auto": "epical.models.auto:AutoTrainer",
}


def trainer_class(family: str) -> type[Trainer]:
    found: type[Trainer] = resolve_name(FAMILIES[family])
    return found
