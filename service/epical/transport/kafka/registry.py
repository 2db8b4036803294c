"""Turns messages in a Schema Registry's formats into JSON. This needs the `registry` extra."""

import time
from collections.abc import Callable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry.serde import SchemaId

from epical.events.avro import avro_decoder
from epical.events.parsing import BadEventError
from epical.events.protobuf import protobuf_decoder
from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.registry_api import NotFoundError, RegistryApi, RegistryError
from epical.transport.kafka.schema_lookup import Schema, SchemaLookup, UnsupportedError
from epical.transport.kafka.tuning import TUNING

Decoder = Callable[[BytesIO], bytes]
"""It takes a whole message, from its magic byte on."""

_LAST_ID = 2**31 - 1
"""A registry answers for a larger one as for a wrong address, which events would wait on."""


class Registry:
    def __init__(self, settings: KafkaSettings):
        self._url, self._api = settings.schema_registry_url, RegistryApi(settings)
        self._lookup = SchemaLookup(self._api, settings)
        self._decoders: dict[tuple[int | str, str], Decoder] = {}
        self._failure, self._retry_at = "", 0.0

    def decode(self, message: bytes, subject: str, sent_at: float) -> bytes:
        """Raises BadEventError if the message is at fault, and TransportError if the registry may be."""
        schema_id: int | str = "?"
        try:
            _, frame = _unframed(BytesIO(message), "AVRO")
            schema_id = frame.id or str(frame.guid)
            if (schema_id, subject) not in self._decoders:
                if not (frame.guid or 0 < frame.id <= _LAST_ID):
                    raise _undecodable(frame.id, "no registry gives such an id")
                # One of a registry's nodes may hear of a new schema a moment after the producer used it.
                is_new = abs(time.time() - sent_at) < TUNING.new_schema_seconds
                self._decoders[schema_id, subject] = self._decoder(schema_id, subject, may_appear=is_new)
            return self._decoders[schema_id, subject](BytesIO(message))
        except (BadEventError, TransportError):
            raise
        except Exception as error:  # the libraries raise whatever a damaged body leads them to
            cause = f"{type(error).__name__}: {error}".rstrip(": ")[:200]
            raise _undecodable(schema_id, cause) from None

    def check(self) -> None:
        """Raises TransportError unless the registry answers and takes the login."""
        try:
            self._api.get("subjects", limit="1")  # Karapace answers `schemas/types` to anyone.
        except RegistryError as error:
            if error.status != 403:
                raise self._unavailable(error) from error
            try:  # A user who may read schemas need not be allowed to list them.
                self._api.get("schemas/types")
            except RegistryError:
                raise self._unavailable(error) from error

    def close(self) -> None:
        self._api.close()

    def _decoder(self, schema_id: int | str, subject: str, *, may_appear: bool) -> Decoder:
        if time.monotonic() < self._retry_at:  # or every partition would wait for a time-out of its own
            raise TransportError(self._failure)
        try:
            schema = self._lookup.find(schema_id, subject)
        except UnsupportedError as error:
            return _refusing(schema_id, str(error))
        except Exception as error:  # also whatever the reply of some other server leads to
            if isinstance(error, NotFoundError) and not may_appear:
                raise BadEventError(
                    "undecodable", f"{self._url} has no schema {schema_id}: {error}"
                ) from None
            raise self._unavailable(error) from error
        return _decoder_for(schema)

    def _unavailable(self, error: Exception) -> TransportError:
        cause = str(error) if isinstance(error, RegistryError) else f"its reply is no schema ({error!r})"
        self._failure = f"cannot use the Schema Registry at {self._url}: {cause.rstrip('.')}"
        self._retry_at = time.monotonic() + TUNING.registry_retry_seconds
        return TransportError(self._failure)


def _decoder_for(schema: Schema) -> Decoder:
    if schema.kind == "JSON":
        return lambda message: _unframed(message, "JSON")[0].read()
    if schema.kind != "PROTOBUF":
        decode_avro = avro_decoder(schema.text, schema.references.values())
        return lambda message: decode_avro(_unframed(message, "AVRO")[0])
    decode_protobuf = protobuf_decoder(schema.text, schema.references)

    def decode(message: BytesIO) -> bytes:
        body, frame = _unframed(message, "PROTOBUF")
        return decode_protobuf(body, frame.message_indexes)

    return decode


def _refusing(schema_id: int | str, cause: str) -> Decoder:
    def refuse(message: BytesIO) -> bytes:
        raise _undecodable(schema_id, cause)

    return refuse


def _undecodable(schema_id: int | str, cause: str) -> BadEventError:
    return BadEventError("undecodable", f"it cannot be read with schema {schema_id}: {cause}")


def _unframed(message: BytesIO, schema_type: str) -> tuple[BytesIO, Any]:
    frame = SchemaId(schema_type)
    return frame.from_bytes(message), frame
