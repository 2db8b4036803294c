"""Requests to a Schema Registry. Confluent's client hides a schema's subject, and caches across formats."""

import ssl
from typing import Any

import httpx

from epical.task.kafka import KafkaSettings
from epical.transport.kafka.login import add_certificate, reading, secret
from epical.transport.kafka.tuning import TUNING

_NOT_FOUND_CODES = (40401, 40402, 40403)
"""Of a subject, a version and a schema. Apicurio gives the first for a schema whose artifact was deleted."""


class RegistryError(Exception):
    """The registry cannot be used now."""

    def __init__(self, cause: str, status: int | None = None):
        super().__init__(cause)
        self.status = status


class NotFoundError(RegistryError):
    """The registry itself says so, unlike a server that knows no such path."""


class RegistryApi:
    def __init__(self, settings: KafkaSettings):
        self._nodes = [url.strip().rstrip("/") for url in (settings.schema_registry_url or "").split(",")]
        ca_file, user = settings.schema_registry_ca_file, settings.schema_registry_username
        with reading("schema_registry_ca_file"):
            context = ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()
        add_certificate(context, settings)
        self._client = httpx.Client(
            auth=(user, secret(settings, "schema_registry_password")) if user else None,
            verify=context,
            timeout=TUNING.connect_seconds,
            headers={"Accept": "application/vnd.schemaregistry.v1+json, application/json"},
        )

    def get(self, path: str, **query: str | None) -> Any:
        """From the first node that works."""
        given = {name: value for name, value in query.items() if value}
        for node in self._nodes:
            try:
                response = self._client.get(f"{node}/{path}", params=given)
                if response.is_success:
                    return response.json()
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                failure = RegistryError(str(error) or type(error).__name__)
            except ValueError:
                failure = RegistryError("its reply is not JSON")
            else:
                failure = _refusal(response)
                if response.is_client_error and response.status_code not in (408, 429):
                    break
        raise failure

    def close(self) -> None:
        self._client.close()


def _refusal(response: httpx.Response) -> RegistryError:
    status = response.status_code
    try:
        code, message = map(response.json().get, ("error_code", "message"))
    except (ValueError, AttributeError):
        code, message = None, response.text
    if code in _NOT_FOUND_CODES:
        return NotFoundError(str(message), status)
    advice = "; check kafka.schema_registry_username and its password" if status in (401, 403) else ""
    return RegistryError(f"HTTP {status}: {message or 'no reason given'!s:.200}{advice}", status)
