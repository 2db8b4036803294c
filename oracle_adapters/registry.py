"""Finds the adapter for an oracle's `kind`, among the built-in ones and installed plug-ins."""

from importlib.metadata import entry_points
from inspect import isabstract
from pkgutil import resolve_name

from oracle_adapters.contract import OracleSettings

ENTRY_POINT_GROUP = "epical.oracles"

# Named, not imported, so that a task loads only the libraries of the oracles that it uses.
BUILT_IN = {
    "crowd": "oracle_adapters.crowd.settings:CrowdSettings",
    "human": "oracle_adapters.human.settings:HumanSettings",
    "label_studio": "oracle_adapters.label_studio.settings:LabelStudioSettings",
    "llm": "oracle_adapters.llm.settings:LlmSettings",
    "simulated": "oracle_adapters.simulated:SimulatedSettings",
    "simulated_crowd": "oracle_adapters.crowd.simulated:SimulatedCrowdSettings",
    "topic": "oracle_adapters.topic:TopicSettings",
}


def settings_class(kind: str) -> type[OracleSettings]:
    """Raises ValueError. A plug-in cannot take the place of a built-in kind."""
    found = resolve_name(BUILT_IN[kind]) if kind in BUILT_IN else _plug_in(kind)
    if not (isinstance(found, type) and issubclass(found, OracleSettings)) or isabstract(found):
        raise ValueError(f"the plug-in for {kind!r} must name a subclass of OracleSettings that has `build`")
    return found


def _plug_in(kind: str) -> object:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    points = {point.value: point for point in installed.select(name=kind)}
    if not points:
        raise ValueError(
            f"unknown kind {kind!r}; choose from {', '.join(sorted({*BUILT_IN, *installed.names}))}"
        )
    if len(points) > 1:
        raise ValueError(f"several plug-ins claim the kind {kind!r}: {', '.join(sorted(points))}")
    try:
        return points.popitem()[1].load()
    except Exception as error:
        raise ValueError(
            f"the plug-in for {kind!r} cannot be loaded: {type(error).__name__}: {error}"
        ) from None
