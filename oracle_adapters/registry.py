"""Finds the adapter for an oracle's `kind`, among the built-in ones and installed plug-ins."""

from importlib.metadata import entry_points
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
    targets = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)} | BUILT_IN
    if kind not in targets:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(sorted(targets))}")
    found = resolve_name(targets[kind])
    if not (isinstance(found, type) and issubclass(found, OracleSettings)):
        raise ValueError(f"the plug-in for {kind!r} must name a subclass of OracleSettings")
    return found
