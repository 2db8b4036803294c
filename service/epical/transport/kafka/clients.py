"""Makes kafka-python clients, and guards the calls to them."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from epical.background import in_background
from epical.errors import EpicalError
from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.internals import CONNECTION_LOG, connect, reading_in_bulk
from epical.transport.kafka.login import security_options
from epical.transport.kafka.tuning import TUNING

Result = TypeVar("Result")


class MissingAclError(EpicalError):
    def __init__(self, operation: str, resource: str):
        super().__init__(f"Kafka's ACLs do not allow {operation} on the {resource}")


class Clients:
    def __init__(self, settings: KafkaSettings):
        self.settings = settings
        self.timeout_ms = int(settings.timeout_seconds * 1000)
        self._common = {
            "client_id": "epical",
            "bootstrap_timeout_ms": min(TUNING.connect_seconds * 1000, self.timeout_ms // 2),
            "request_timeout_ms": self.timeout_ms // 2,
            "retry_backoff_ms": 10,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": 30_000,
            **security_options(settings),
        }
        self._failed_connections, self._singly_until = 0, 0.0

    def admin(self) -> KafkaAdminClient:
        return self._connect(KafkaAdminClient)

    def consumer(self, **options: Any) -> KafkaConsumer:
        """It yields bytes: after a deserializer has raised, `poll` spins for ever."""
        usual = {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "metrics_enabled": False,
        }
        return reading_in_bulk(self._connect(KafkaConsumer, **usual | options))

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

    @contextmanager
    def guarded(
        self, doing: str, operation: str = "Read", *, group: str = "", transactional_id: str = ""
    ) -> Iterator[None]:
        """Failures have no one type, least of all fencing, so nearly all of them are treated alike.

        The arguments after `doing` name a missing ACL, which the client's errors do only in part.
        """
        CONNECTION_LOG.first_error = None
        try:
            yield
        except EpicalError:
            raise
        except errors.TopicAuthorizationFailedError as error:
            topics = [each if isinstance(each, str) else ", ".join(sorted(each)) for each in error.args]
            raise MissingAclError(operation, " ".join(["topic", *topics])) from None
        except errors.GroupAuthorizationFailedError:
            raise MissingAclError("Read", f"group {group}") from None
        except errors.TransactionalIdAuthorizationFailedError:
            raise MissingAclError("Write", f"transactional id {transactional_id}") from None
        except errors.MessageSizeTooLargeError:
            raise EpicalError(
                f"cannot {doing}: a record is larger than Kafka takes. Lower input.max_bytes."
            ) from None
        except Exception as error:
            hidden = CONNECTION_LOG.first_error if isinstance(error, errors.KafkaTimeoutError) else None
            cause = str(hidden or error) or type(error).__name__
            if hidden and "disconnected" in cause:
                cause += "; a broker also hangs up on a wrong password or security_protocol"
            raise TransportError(
                f"cannot {doing}: Kafka at {self.settings.bootstrap_servers}: {cause.rstrip('.')}"
            ) from error

    def watched(self, doing: str, call: Callable[[], Result]) -> Result:
        """Run a call that has no time-out of its own. If it is given up, its outcome is unknown."""
        with self.guarded(doing):
            outcome = in_background(call, doing)
            if not wait([outcome], self.settings.timeout_seconds).done:
                raise errors.KafkaTimeoutError(f"no reply in {self.settings.timeout_seconds:g} s")
            return outcome.result()

    def discard(self, producer: KafkaProducer) -> None:
        """`close` refuses while records are on their way, so then it is tried again once they expire."""
        try:
            producer.close(timeout=0)
        except errors.KafkaError:
            in_background(lambda: producer.close(timeout=3 * self.settings.timeout_seconds), "close")

    def _connect(self, kind: Any, **options: Any) -> Any:
        if tokens := self._common.get("sasl_oauth_token_provider"):
            tokens.token()  # inside the client, a failure to get one would show only as a time-out
        try:
            return connect(kind, bootstrap_servers=self._addresses(), **self._common | options)
        except errors.KafkaError:
            self._failed_connections += 1
            self._singly_until = time.monotonic() + TUNING.single_address_seconds
            raise

    def _addresses(self) -> list[str]:
        """A client draws one address, and gives it all its time. A restore makes so many clients that one
        would nearly always draw a broker that hangs. So after a failure, all go to the next in turn."""
        every = self.settings.addresses
        is_wary = time.monotonic() < self._singly_until
        return [every[self._failed_connections % len(every)]] if is_wary else every


def require_delivered(producer: KafkaProducer, futures: Sequence[Any]) -> None:
    """Neither `flush` nor `commit_transaction` reports a batch that expired."""
    producer.flush()
    for future in futures:
        if not future.succeeded():
            future.get(timeout=1)
