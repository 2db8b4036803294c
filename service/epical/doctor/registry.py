"""Whether the task's Schema Registry answers, and takes its login."""

from collections.abc import Iterator

from epical.doctor.finding import Finding, ok, problem
from epical.errors import EpicalError
from epical.task.kafka import KafkaSettings
from epical.transport.kafka.unpacking import connect_registry

_MEND = "Events wait until the registry can be used. Check the schema_registry_ keys under [kafka]."


def check_registry(settings: KafkaSettings) -> Iterator[Finding]:
    try:
        if registry := connect_registry(settings):
            registry.check()
            yield ok("registry", f"connected to {settings.schema_registry_url}")
    except EpicalError as error:
        yield problem("registry", str(error), _MEND)
