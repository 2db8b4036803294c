"""How a client proves who it is: TLS, a password, or a token."""

import ssl
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from epical.errors import UsageError, missing_extra
from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.internals import AbstractTokenProvider
from epical.transport.kafka.tuning import TUNING
from oracle_adapters.text import decode


def security_options(settings: KafkaSettings) -> dict[str, Any]:
    """For a kafka-python client."""
    options: dict[str, Any] = {"security_protocol": settings.security_protocol}
    if settings.security_protocol.endswith("SSL"):
        with reading("ssl_ca_file"):
            context = options["ssl_context"] = ssl.create_default_context(cafile=settings.ssl_ca_file)
        add_certificate(context, settings)
    if provider := _TOKEN_PROVIDERS.get(settings.sasl_mechanism):
        options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": provider(settings)}
    elif settings.sasl_username:
        options |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": secret(settings, "sasl_password"),
        }
    return options


def add_certificate(context: ssl.SSLContext, settings: KafkaSettings) -> None:
    """The client's own, if it has one."""
    if settings.ssl_certificate_file:
        password = settings.ssl_key_password.get_secret_value() if settings.ssl_key_password else ""
        with reading("ssl_certificate_file with its key and password"):
            context.load_cert_chain(settings.ssl_certificate_file, settings.ssl_key_file, password)


def secret(settings: KafkaSettings, key: str) -> str:
    """The key's value, or what is in the file that KEY_file names. Empty if neither is set."""
    if path := getattr(settings, f"{key}_file"):
        with reading(f"{key}_file"):
            return decode(path.read_bytes()).strip("\r\n")
    given = getattr(settings, key)
    return given.get_secret_value() if given else ""


@contextmanager
def reading(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read kafka.{key}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"cannot read kafka.{key}: it is not UTF-8") from None


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Each client calls it from a thread of its own."""

    def __init__(self, settings: KafkaSettings):
        self._settings, self._lock = settings, threading.Lock()
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                self._token, lifetime_seconds = self._fetch()
                self._renew_at = now + TUNING.token_renewal_share * lifetime_seconds
            return self._token

    @abstractmethod
    def _fetch(self) -> tuple[str, float]:
        """A new token, and for how many seconds it may be used."""


class _ClientCredentials(_TokenProvider):
    """OAuth 2.0's grant for a service, from RFC 6749, section 4.4."""

    def __init__(self, settings: KafkaSettings):
        super().__init__(settings)
        self._login = quote(settings.sasl_username or "", ""), quote(secret(settings, "sasl_password"), "")

    def extensions(self) -> dict[str, str]:
        return self._settings.sasl_oauth_extensions

    def _fetch(self) -> tuple[str, float]:
        import httpx  # It is slow to load.

        url, scope = self._settings.sasl_oauth_token_url or "", self._settings.sasl_oauth_scope
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        try:
            response = httpx.post(url, data=form, auth=self._login, timeout=TUNING.connect_seconds)
            if response.is_success:
                granted = response.json()
                return str(granted["access_token"]), float(granted.get("expires_in", 0))
            cause = f"HTTP {response.status_code}: {response.text[:200]}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        except (ValueError, LookupError, TypeError):
            cause = "its reply holds no access_token"
        raise TransportError(f"cannot get a token from {url} (kafka.sasl_oauth_token_url): {cause}")


class _MskIam(_TokenProvider):
    """The token is a URL that is signed with whatever credentials the AWS SDK finds.

    Credentials that renew themselves are kept. Finding them again would assume their role under a new session
    name, and MSK drops a connection that logs in again under another name.
    """

    def __init__(self, settings: KafkaSettings):
        super().__init__(settings)
        try:
            import aws_msk_iam_sasl_signer  # noqa: F401
        except ImportError:
            raise missing_extra("AWS_MSK_IAM", "msk") from None
        self._credentials: Any = None

    def _fetch(self) -> tuple[str, float]:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token_from_credentials_provider
        from botocore.credentials import CredentialProvider, RefreshableCredentials
        from botocore.session import Session

        try:
            if not isinstance(self._credentials, RefreshableCredentials):
                self._credentials = Session().get_credentials()
            if not self._credentials:
                raise LookupError("the AWS SDK finds no credentials")
            source = CredentialProvider()
            source.load = self._credentials.get_frozen_credentials
            token, _ = generate_auth_token_from_credentials_provider(self._settings.aws_region, source)
        except Exception as error:
            raise TransportError(f"cannot sign in to MSK: {error}") from None
        # It lasts 15 minutes, but temporary credentials may end before the token that they signed.
        return token, TUNING.msk_token_seconds


_TOKEN_PROVIDERS = {"OAUTHBEARER": _ClientCredentials, "AWS_MSK_IAM": _MskIam}
