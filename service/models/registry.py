"""The model families, by their name in `[learner] model`."""

from pkgutil import resolve_name

from service.models.boundary import Trainer

# Named, not imported, so that a task loads only the libraries of its own family.
FAMILIES = {
    "linear": "service.models.linear.trainer:LinearTrainer",
    "kernel": "service.models.kernel.trainer:KernelTrainer",
    "trees": "service.models.trees:TreesTrainer",
    "auto": "service.models.auto:AutoTrainer",
}


def trainer_class(family: str) -> type[Trainer]:
    found: type[Trainer] = resolve_name(FAMILIES[family])
    return found
