"""`epical serve`."""

import logging
from enum import StrEnum
from typing import Annotated

import typer

from service.cli.options import KnownField, KnownFile, Seed, TaskFile
from service.cli.page import page_if_wanted
from service.cli.signals import stopping_on_signal
from service.engine.engine import Engine
from service.engine.scale_out.learner import RemoteLearner
from service.errors import UsageError
from service.features.build import build_reader
from service.monitoring.server import serving_metrics
from service.monitoring.vitals import Vitals
from service.runtime.runtime import Runtime
from service.runtime.scorer.loop import Scoring
from service.runtime.warm_start import read_warm_start
from service.task.file import load_task
from service.transport.kafka.transport import KafkaTransport

log = logging.getLogger(__name__)


class Role(StrEnum):
    LEARNER = "learner"
    SCORER = "scorer"


def serve(
    task_file: TaskFile,
    role: Annotated[
        Role | None, typer.Option(help="Scale out: run one learner and any number of scorers.")
    ] = None,
    seed: Seed = 0,
    known_file: KnownFile = None,
    known_field: KnownField = "label",
) -> None:
    """Label a Kafka topic, until stopped. A second process for the same task stands by."""
    task = load_task(task_file)
    if role and task.learner.rule.imputed_weight:
        raise UsageError("--role cannot go with learning from imputed labels: set learner.imputed_weight = 0")
    if role is Role.SCORER and known_file:
        raise UsageError("a scorer learns nothing: give the known labels to the learner")
    reader, vitals = build_reader(task.input, task.hidden_fields), Vitals()
    if role is Role.SCORER:
        scoring = Scoring(task, reader, vitals, seed)
        with stopping_on_signal(scoring.stop), serving_metrics(task, vitals):
            scoring.run()
    else:
        warm_start = read_warm_start(known_file, known_field, task, reader) if known_file else None
        transport = KafkaTransport(task, reader, vitals, lambda: runtime.stopping, scaled=bool(role))
        runtime: Runtime = Runtime(
            task, reader, transport, vitals, seed, warm_start, RemoteLearner if role else Engine
        )
        page = page_if_wanted(task, runtime, task_file, on_kafka=True)
        with stopping_on_signal(runtime.stop), serving_metrics(task, vitals), page:
            runtime.run()
    log.info("Stopped")
