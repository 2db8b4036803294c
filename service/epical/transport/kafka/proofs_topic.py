"""Keeps the topic of proofs in step with the state. A cluster may deny this one topic, and labels go on."""

from collections.abc import Iterator, Mapping

import orjson

from epical.compact_json import pack
from epical.state import schemas
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.internals import Record
from epical.transport.kafka.topics import read_topic

_PERIODS_KEY = "core/periods"


def proof_record(topic: str, proof: object) -> Record:
    fields = schemas.Proof.model_validate(proof).model_dump()
    return topic, b"%d" % fields["number"], pack(fields)


def corrections(clients: Clients, topic: str, stored: Mapping[str, bytes]) -> Iterator[Record]:
    """Adds the proofs that ended while there was no topic, and deletes those that the state has not reached.

    After a backup is restored, model versions repeat. A later proof would then seem to cover new labels.
    """
    proofs = orjson.loads(stored.get(_PERIODS_KEY, b"{}")).get("proofs", [])
    written = dict(read_topic(clients, topic, wait_for_open_transactions=True))
    newest = proofs[-1]["number"] if proofs else 0
    for key, value in written.items():
        if value and key and key.isdigit() and int(key) > newest:
            yield topic, key, None
    for proof in proofs:
        _, key, value = record = proof_record(topic, proof)
        if written.get(key) != value:
            yield record
