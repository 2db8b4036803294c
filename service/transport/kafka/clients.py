"""Makes kafka-python clients, and guards the calls to them."""

import logging
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError

from oracle_adapters.text import decode
from service.errors import EpicalError, UsageError
from service.task.kafka import KafkaSettings
from service.transport.contract import TransportError

BOOTSTRAP_SECONDS = 5

Result = TypeVar("Result")


class _FirstRefusal(logging.Handler):
    """A wrong password or certificate is raised as a time-out. Only the client's log tells the cause."""

    cause: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for each in record.args or ():
            if isinstance(each, Exception) and not isinstance(each, KafkaTimeoutError):
                # The last attempt is cut short by the deadline, and says only that.
                self.cause = self.cause or each


_FIRST_REFUSAL = _FirstRefusal()
_connection_log = logging.getLogger("kafka.net.manager")
_connection_log.addHandler(_FIRST_REFUSAL)
_connection_log.setLevel(logging.WARNING)
_connection_log.propagate = False


class Clients:
    def __init__(self, settings: KafkaSettings):
        self.settings = settings
        self.timeout_ms = int(settings.timeout_seconds * 1000)
        self._common = {
            "bootstrap_servers": [server.strip() for server in settings.bootstrap_servers.split(",")],
            "client_id": "epical",
            "bootstrap_timeout_ms": min(BOOTSTRAP_SECONDS * 1000, self.timeout_ms // 2),
            "request_timeout_ms": self.timeout_ms // 2,
            "retry_backoff_ms": 10,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": 30_000,
            **_security(settings),
        }

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def consumer(self, isolation_level: str = "read_committed", **options: Any) -> KafkaConsumer:
        """It yields bytes: after a deserializer has raised, `poll` spins for ever."""
        usual = {
            "isolation_level": isolation_level,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "metrics_enabled": False,
        }
        return self._connect(KafkaConsumer, **usual | options)

    def producer(self, transactional_id: str | None = None) -> KafkaProducer:
        return self._connect(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=self.timeout_ms + 5000,
            delivery_timeout_ms=self.timeout_ms,
            max_block_ms=self.timeout_ms,
            allow_auto_create_topics=False,
            compression_type="lz4",
            batch_size=262_144,
            linger_ms=20,
            metrics_enabled=False,
        )

    def _connect(self, kind: Any, **options: Any) -> Any:
        """A client that fails to connect leaves its thread and sockets behind, so they are closed here."""
        with ExitStack() as on_failure:

            def network(**config: Any) -> Any:
                return on_failure.enter_context(closing(kind.DEFAULT_CONFIG["kafka_client"](**config)))

            client = kind(**self._common | options, kafka_client=network)
            on_failure.pop_all()
            return client

    @contextmanager
    def guarded(self, doing: str) -> Iterator[None]:
        """Failures have no one type, least of all fencing, so all of them are treated alike."""
        _FIRST_REFUSAL.cause = None
        try:
            yield
        except EpicalError:
            raise
        except MessageSizeTooLargeError:
            raise EpicalError(
                f"cannot {doing}: a record is larger than Kafka takes. Lower input.max_bytes."
            ) from None
        except Exception as error:
            hidden = _FIRST_REFUSAL.cause if isinstance(error, KafkaTimeoutError) else None
            cause = str(hidden or error) or type(error).__name__
            if hidden and "disconnected" in cause:
                cause += "; a broker also hangs up on a wrong password or security_protocol"
            raise TransportError(
                f"cannot {doing}: Kafka at {self.settings.bootstrap_servers}: {cause.rstrip('.')}"
            ) from error

    def watched(self, doing: str, call: Callable[[], Result]) -> Result:
        """Run a call that has no time-out of its own. If it is given up, its outcome is unknown."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        with self.guarded(doing):
            threading.Thread(target=run, name=doing, daemon=True).start()
            if not wait([outcome], self.settings.timeout_seconds).done:
                raise KafkaTimeoutError(f"no reply in {self.settings.timeout_seconds:g} s")
            return outcome.result()

    def discard(self, producer: KafkaProducer) -> None:
        """`close` refuses while records are on their way, so then it is tried again once they expire."""

        def close_later() -> None:
            with suppress(KafkaError):
                producer.close(timeout=3 * self.settings.timeout_seconds)

        try:
            producer.close(timeout=0)
        except KafkaError:
            threading.Thread(target=close_later, name="close", daemon=True).start()


def require_delivered(producer: KafkaProducer, futures: Sequence[Any]) -> None:
    """Neither `flush` nor `commit_transaction` reports a batch that expired."""
    producer.flush()
    for future in futures:
        if not future.succeeded():
            future.get(timeout=1)


def _security(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": settings.security_protocol}
    if settings.security_protocol.endswith("SSL"):
        with _reading("ssl_ca_file"):
            context = options["ssl_context"] = ssl.create_default_context(cafile=settings.ssl_ca_file)
        if settings.ssl_certificate_file:
            password = settings.ssl_key_password.get_secret_value() if settings.ssl_key_password else ""
            with _reading("ssl_certificate_file with its key and password"):
                context.load_cert_chain(settings.ssl_certificate_file, settings.ssl_key_file, password)
    if settings.sasl_username:
        options |= {"sasl_mechanism": settings.sasl_mechanism, "sasl_plain_username": settings.sasl_username}
    if settings.sasl_password:
        options["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    if settings.sasl_password_file:
        with _reading("sasl_password_file"):
            options["sasl_plain_password"] = decode(settings.sasl_password_file.read_bytes()).strip("\r\n")
    return options


@contextmanager
def _reading(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read kafka.{key}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"cannot read kafka.{key}: it is not UTF-8") from None
