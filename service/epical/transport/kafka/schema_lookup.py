"""Finds the schema that a message names, in Confluent's registry, Karapace or Apicurio."""

import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from epical.task.kafka import KafkaSettings
from epical.transport.kafka.registry_api import NotFoundError, RegistryApi, RegistryError

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_CONTEXT = re.compile(r":\.[^:]*:")
"""What a subject begins with, unless it is in the default context. Each context has ids of its own."""
_DEFAULT_CONTEXT = ":.:"
_KARAPACE_NOT_FOUND = "Schema not found"


class Schema(NamedTuple):
    kind: str
    text: str
    """For Protobuf, a FileDescriptorProto in base64."""
    references: dict[str, str]
    """By name, each after its own references."""


class UnsupportedError(Exception):
    """Waiting would not help."""


class SchemaLookup:
    def __init__(self, api: RegistryApi, settings: KafkaSettings):
        self._api, self._user = api, settings.schema_registry_username
        self._url_names_context = "/contexts/" in (settings.schema_registry_url or "")

    def find(self, schema_id: int | str, subject: str) -> Schema:
        """`subject` is that of the topic's keys or values, which the schema need not have."""
        path = f"schemas/{'ids' if isinstance(schema_id, int) else 'guids'}/{schema_id}"
        try:
            scope, found = self._locate(path, subject) if isinstance(schema_id, int) else self._in(path, None)
        except NotFoundError:
            self._require_permission(subject)
            raise
        kind, references = found.get("schemaType") or "AVRO", dict[str, str]()
        if kind != "JSON":
            self._gather(found, _context_of(found.get("subject") or scope or ""), kind, references)
        text = self._descriptor(found, path, subject=scope) if kind == "PROTOBUF" else found["schema"]
        return Schema(kind, text, references)

    def _locate(self, path: str, subject: str) -> tuple[str | None, Any]:
        """The schema, after the `subject` parameter that finds it."""
        if self._url_names_context:
            return self._in(path, None)
        if candidates := [self._in(path, context) for context in self._likely_contexts(path, subject)]:
            if len({found["schema"] for _, found in candidates}) > 1:
                urls = " or ".join(f"/contexts/{context}" for context, _ in candidates)
                raise RegistryError(
                    f"several of its contexts have a schema {path.rpartition('/')[2]}; "
                    f"end kafka.schema_registry_url with the producer's: {urls}"
                )
            return candidates[0]
        with suppress(NotFoundError):
            return self._in(path, subject)
        return self._in(path, None)  # Older releases look under that subject alone.

    def _likely_contexts(self, path: str, subject: str) -> list[str]:
        """Those that have the id under the topic's subject, or else at all. None unless it has several."""
        holders: dict[str, list[str]] = {}
        try:
            names = self._api.get("contexts")
            for context in [f":{name.strip(':')}:" for name in names if len(names) > 1]:
                with suppress(NotFoundError):
                    holders[context] = self._api.get(f"{path}/subjects", subject=context, deleted="true")
        except RegistryError as error:
            if error.status not in (403, 404, 405):
                raise
            return []
        own = [each for each, names in holders.items() if subject in (_CONTEXT.sub("", n) for n in names)]
        return own or list(holders)

    def _in(self, path: str, scope: str | None) -> tuple[str | None, Any]:
        return scope, self._api.get(path, subject=scope)

    def _gather(self, schema: Any, context: str, kind: str, references: dict[str, str]) -> None:
        for each in schema.get("references") or ():
            if each["name"] in references:
                continue
            subject = each["subject"] if _context_of(each["subject"]) else context + each["subject"]
            path = f"subjects/{quote(subject, '')}/versions/{each['version']}"
            try:
                found = self._api.get(path, deleted="true")
            except NotFoundError:
                self._require_permission(subject)
                raise NotFoundError(f"it refers to version {each['version']} of {subject}") from None
            self._gather(found, own_context := _context_of(subject), kind, references)
            if kind == "PROTOBUF":  # Karapace serves a descriptor only by its id.
                scope = subject if own_context or not self._url_names_context else None
                found["schema"] = self._descriptor(found, f"schemas/ids/{found['id']}", subject=scope)
            references[each["name"]] = found["schema"]

    def _descriptor(self, found: Any, path: str, subject: str | None) -> str:
        text = str(found["schema"])
        if not _BASE64.fullmatch(text):
            text = self._api.get(path, subject=subject, format="serialized")["schema"]
        if not _BASE64.fullmatch(text):
            raise UnsupportedError(
                "this registry, like Apicurio, gives no Protobuf descriptor for format=serialized. "
                "Send Avro or JSON, or use Confluent's registry or Karapace"
            )
        return text

    def _require_permission(self, subject: str) -> None:
        """Karapace answers a user who may not read a schema as if there were none."""
        if not (self._user and self._not_found("schemas/ids/0") == _KARAPACE_NOT_FOUND):
            return
        if self._not_found(f"subjects/{quote(subject, '')}/versions", deleted="true"):
            raise RegistryError(
                f"Karapace shows {self._user} neither a message's schema nor the subject {subject}; "
                "allow Read on that subject, or create it if there is none"
            )

    def _not_found(self, path: str, **query: str) -> str | None:
        """The registry's words, if it has no such thing."""
        try:
            self._api.get(path, **query)
        except NotFoundError as error:
            return str(error)
        return None


def _context_of(subject: str) -> str:
    named = _CONTEXT.match(subject)
    return named[0] if named and named[0] != _DEFAULT_CONTEXT else ""
