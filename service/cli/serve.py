"""`epical serve`."""

import logging

from service.cli.options import KnownField, KnownFile, Seed, TaskFile
from service.cli.page import page_if_wanted
from service.cli.signals import stopping_on_signal
from service.features.build import build_reader
from service.monitoring.server import serving_metrics
from service.monitoring.vitals import Vitals
from service.runtime.runtime import Runtime
from service.runtime.warm_start import read_warm_start
from service.task_file import load_task
from service.transport.kafka.transport import KafkaTransport

log = logging.getLogger(__name__)


def serve(
    task_file: TaskFile, seed: Seed = 0, known_file: KnownFile = None, known_field: KnownField = "label"
) -> None:
    """Label a Kafka topic, until stopped."""
    task = load_task(task_file)
    reader = build_reader(task.input, task.hidden_fields)
    warm_start = read_warm_start(known_file, known_field, task, reader) if known_file else None
    vitals = Vitals()
    runtime = Runtime(task, reader, KafkaTransport(task, reader, vitals), vitals, seed, warm_start)
    with stopping_on_signal(runtime.stop), serving_metrics(task, vitals), page_if_wanted(task, runtime):
        runtime.run()
    log.info("Stopped")
