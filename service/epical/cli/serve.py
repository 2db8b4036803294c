"""`epical serve`."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from enum import StrEnum
from typing import Annotated

import typer

from epical.cli.apply import watch_for_apply
from epical.cli.options import KnownField, KnownFile, TaskFile, TrustKnown
from epical.cli.page import page_if_wanted
from epical.cli.signals import stopping_on_signal
from epical.engine.engine import Engine
from epical.engine.scale_out.learner import RemoteLearner
from epical.errors import UsageError
from epical.features.build import build_reader
from epical.monitoring.server import serving_metrics
from epical.monitoring.vitals import Vitals
from epical.randomness import MAX_SEED
from epical.runtime.runtime import Runtime
from epical.runtime.scorer.loop import Scoring
from epical.runtime.warm_start import read_warm_start
from epical.task.file import load_task
from epical.task.stack import Stack
from epical.transport.kafka.replicas import Replica, naming_odd_replicas
from epical.transport.kafka.transport import KafkaTransport

log = logging.getLogger(__name__)


class Role(StrEnum):
    LEARNER = "learner"
    SCORER = "scorer"


def serve(
    task_file: TaskFile,
    role: Annotated[
        Role | None, typer.Option(help="Scale out: run one learner and any number of scorers.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=MAX_SEED, metavar="N", help="Draw the audits from this, not from a secret."),
    ] = None,
    known_file: KnownFile = None,
    known_field: KnownField = "label",
    trust_known: TrustKnown = False,
) -> None:
    """Label a Kafka topic, until stopped. A second process for the same task stands by."""
    stop: Future[Callable[[], None]] = Future()
    if stack := Stack.of():
        watch_for_apply(task_file, lambda: stop.result()())
        role = role or (Role.LEARNER if stack.has_scorers else None)
    task = load_task(task_file)
    if role and task.learner.rule.imputed_weight:
        raise UsageError("--role cannot go with learning from imputed labels: set learner.imputed_weight = 0")
    if role is Role.SCORER and known_file:
        raise UsageError("a scorer learns nothing: give the known labels to the learner")
    reader, vitals = build_reader(task.input, task.hidden_fields, task.web.image_origins), Vitals()
    comparing = naming_odd_replicas(task, Replica.here(task, role.value if role else "single"))
    if role is Role.SCORER:
        scoring = Scoring(task, reader, vitals, seed)
        stop.set_result(scoring.stop)
        with stopping_on_signal(scoring.stop), serving_metrics(task, vitals), comparing:
            scoring.run()
    else:
        known = (
            [read_warm_start(known_file, known_field, task, reader, is_trusted=trust_known)]
            if known_file
            else []
        )
        transport = KafkaTransport(task, reader, vitals, lambda: runtime.stopping, scaled=bool(role))
        runtime: Runtime = Runtime(
            task, reader, transport, vitals, seed, known, RemoteLearner if role else Engine
        )
        page = page_if_wanted(task, runtime, task_file, on_kafka=True)
        stop.set_result(runtime.stop)
        with stopping_on_signal(runtime.stop), serving_metrics(task, vitals), page, comparing:
            runtime.run()
    log.info("Stopped")
