"""Turns messages in a Schema Registry's formats into JSON. This needs the `registry` extra."""

import re
import time
from collections.abc import Callable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.serde import SchemaId

from epical.events.avro import avro_decoder
from epical.events.parsing import BadEventError
from epical.events.protobuf import protobuf_decoder
from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.login import reading, secret
from epical.transport.kafka.tuning import TUNING

Decoder = Callable[[BytesIO], bytes]
"""It takes a whole message, from its magic byte on."""

_SCHEMA_NOT_FOUND = 40403
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")


class Registry:
    def __init__(self, settings: KafkaSettings):
        self._url = settings.schema_registry_url
        password = secret(settings, "schema_registry_password")
        options = {
            "url": self._url,
            "basic.auth.user.info": password and f"{settings.schema_registry_username}:{password}",
            "ssl.ca.location": settings.schema_registry_ca_file,
            "ssl.certificate.location": settings.ssl_certificate_file,
            "ssl.key.location": settings.ssl_key_file,
            "ssl.key.password": settings.ssl_key_password and settings.ssl_key_password.get_secret_value(),
        }
        given = {key: str(value) for key, value in options.items() if value}
        with reading("schema_registry_ca_file"):
            self._client = SchemaRegistryClient(given | {"timeout": TUNING.connect_seconds, "max.retries": 0})
        self._decoders: dict[int | str, Decoder] = {}
        self._failure, self._retry_at = "", 0.0

    def decode(self, message: bytes, sent_at: float) -> bytes:
        """Raises BadEventError if the message is at fault, and TransportError if the registry may be."""
        schema_id: int | str = "?"
        try:
            _, frame = _unframed(BytesIO(message), "AVRO")
            schema_id = frame.id or str(frame.guid)
            if schema_id not in self._decoders:
                # One of a registry's nodes may hear of a new schema a moment after the producer used it.
                is_new = abs(time.time() - sent_at) < TUNING.new_schema_seconds
                self._decoders[schema_id] = self._decoder(schema_id, may_appear=is_new)
            return self._decoders[schema_id](BytesIO(message))
        except (BadEventError, TransportError):
            raise
        except Exception as error:  # the libraries raise whatever a damaged body leads them to
            cause = f"{type(error).__name__}: {error}".rstrip(": ")[:200]
            raise BadEventError(
                "undecodable", f"it cannot be read with schema {schema_id}: {cause}"
            ) from None

    def check(self) -> None:
        """Raises TransportError unless the registry answers and takes the login."""
        try:
            self._client.get_schema_types()
        except Exception as error:
            raise self._unavailable(error) from error

    def _decoder(self, schema_id: int | str, *, may_appear: bool) -> Decoder:
        if time.monotonic() < self._retry_at:  # or every partition would wait for a time-out of its own
            raise TransportError(self._failure)
        try:
            schema, references = self._fetch(schema_id)
        except Exception as error:
            if getattr(error, "error_code", None) == _SCHEMA_NOT_FOUND and not may_appear:
                raise BadEventError("undecodable", f"{self._url} has no schema {schema_id}") from None
            raise self._unavailable(error) from error
        if schema.schema_type == "JSON":
            return lambda message: _unframed(message, "JSON")[0].read()
        if schema.schema_type != "PROTOBUF":
            decode_avro = avro_decoder(schema.schema_str, references.values())
            return lambda message: decode_avro(_unframed(message, "AVRO")[0])
        if not _BASE64.fullmatch(schema.schema_str):
            raise self._unavailable(ValueError("it does not serve Protobuf schemas with format=serialized"))
        decode_protobuf = protobuf_decoder(schema.schema_str, references)

        def decode(message: BytesIO) -> bytes:
            body, frame = _unframed(message, "PROTOBUF")
            return decode_protobuf(body, frame.message_indexes)

        return decode

    def _fetch(self, schema_id: int | str) -> tuple[Any, dict[str, str]]:
        """The schema, and those that it refers to by name, each after its own references."""
        client, references = self._client, dict[str, str]()
        get = client.get_schema if isinstance(schema_id, int) else client.get_schema_by_guid

        def gather(schema: Any) -> None:
            for each in schema.references or ():
                if each.name not in references:
                    gather(found := client.get_version(each.subject, each.version, True, form).schema)
                    references[each.name] = found.schema_str

        schema = get(schema_id)
        if form := "serialized" if schema.schema_type == "PROTOBUF" else None:
            client.clear_caches()  # they take no account of the form
            schema = get(schema_id, fmt=form)
        if schema.schema_type != "JSON":
            gather(schema)
        return schema, references

    def _unavailable(self, error: Exception) -> TransportError:
        cause = str(error) or type(error).__name__
        if isinstance(error, SchemaRegistryError):
            cause = f"HTTP {error.http_status_code}: {error.error_message or 'no reason given'!s:.200}"
            if error.http_status_code in (401, 403):
                cause += "; check kafka.schema_registry_username and its password"
        self._failure = f"cannot use the Schema Registry at {self._url}: {cause.rstrip('.')}"
        self._retry_at = time.monotonic() + TUNING.registry_retry_seconds
        return TransportError(self._failure)


def _unframed(message: BytesIO, schema_type: str) -> tuple[BytesIO, Any]:
    frame = SchemaId(schema_type)
    return frame.from_bytes(message), frame
