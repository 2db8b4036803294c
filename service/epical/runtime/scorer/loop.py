"""The loop of `epical serve --role scorer`."""

import logging
import time
from contextlib import closing

from epical.errors import StateError
from epical.events.images.failures import ImagesOutOfReachError
from epical.features.reader import EventReader
from epical.monitoring.vitals import Vitals
from epical.runtime.backoff import Retries
from epical.runtime.scorer.assignment import Assignment
from epical.runtime.scorer.model_reader import ModelReader
from epical.task.schema import Task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.lease import Lease
from epical.transport.kafka.replicas import Replica
from epical.transport.kafka.topic_setup import prepare_topics
from epical.transport.kafka.tuning import TUNING

log = logging.getLogger(__name__)


class Scoring:
    def __init__(self, task: Task, reader: EventReader, vitals: Vitals, seed: int | None):
        self.stopping = False
        self._task, self._reader, self._vitals, self._seed = task, reader, vitals, seed
        self._clients, self._name = Clients(task.kafka), Replica.here(task, "scorer").lease_name
        self._retries = Retries(vitals, lambda: self.stopping)

    def stop(self) -> None:
        """Make `run` return after the commit in hand. Safe in a signal handler."""
        self.stopping = True

    def run(self) -> None:
        while not self.stopping:
            try:
                self._serve()
            except (TransportError, ImagesOutOfReachError) as error:
                self._retries.back_off(error)

    def _serve(self) -> None:
        clients, topics, vitals = self._clients, self._task.topics, self._vitals
        prepare_topics(clients, topics, topics.of_scale_out)
        with closing(ModelReader(clients, self._task, self._reader)) as model:
            # Before joining, since a scorer that cannot work must not hold partitions.
            while problem := model.why_unusable:
                if problem != vitals.problem:
                    log.info("Not scoring yet: %s", problem)
                vitals.problem = problem
                if self.stopping:
                    return
                self._read(model, TUNING.scorer_idle_seconds)
            with closing(Lease(clients, f"epical.{topics.scorers}", topics.events, self._name)) as lease:
                while not (self.stopping or model.why_unusable):
                    held = lease.partitions()
                    vitals.standby = held == frozenset()
                    if held:
                        self._try_work(held, lease, model)
                    else:
                        vitals.problem = None if vitals.standby else "joining the other scorers"
                        self._read(model, TUNING.scorer_idle_seconds)

    def _try_work(self, held: frozenset[int], lease: Lease, model: ModelReader) -> None:
        try:
            self._work(held, lease, model)
        except StateError:
            # If a successor has written meanwhile, compaction may have thinned what was read.
            if lease.partitions() == held:
                raise
        except TransportError as error:
            # Being fenced is part of a rebalance, and leaving the group at once would set off the next.
            if model.failed or self._retries.failures_in_a_row >= TUNING.scorer_retries:
                raise
            if lease.partitions() == held:
                self._retries.back_off(error)

    def _work(self, held: frozenset[int], lease: Lease, model: ModelReader) -> None:
        vitals = self._vitals
        vitals.restoring_since = time.monotonic()
        with closing(Assignment(self._task, self._reader, self._clients, model, vitals)) as assignment:
            assignment.open(held, self._seed)
            vitals.restored()
            log.info("Scoring partitions %s of %s", sorted(held), self._task.topics.events)
            busy = True
            while not self.stopping and lease.partitions() == held:
                self._read(model, 0 if busy else TUNING.scorer_idle_seconds)
                if model.why_unusable or assignment.task is not model.task:
                    return
                busy = assignment.work(may_impute=not vitals.stale_model)
                self._retries.succeeded()

    def _read(self, model: ModelReader, wait_seconds: float) -> None:
        model.read(wait_seconds)
        age = self._vitals.model_age_seconds = model.age_seconds
        stale = not model.why_unusable and (age or 0) > self._task.kafka.max_model_age_seconds
        if stale and not self._vitals.stale_model:
            log.warning(
                "The learner has been silent for %.0f s. Labels are provisional until it is back", age
            )
        self._vitals.stale_model = stale
