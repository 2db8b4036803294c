"""The `[kafka]` table."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, SecretStr, model_validator

from service.settings import Table

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]{0,248}$")]


class Topics(NamedTuple):
    events: str
    answers: str
    labels: str
    queries: str
    rejected: str
    state: str
    referrals: str
    model: str
    scorers: str

    @property
    def of_one_process(self) -> tuple[str, ...]:
        """All but those that only scale-out needs."""
        return self[:-3]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.events, self.answers, self.referrals

    @property
    def compacted(self) -> tuple[str, ...]:
        """The private topics that hold the last value of each key."""
        return self.state, self.model, self.scorers


class KafkaSettings(Table):
    bootstrap_servers: str = Field(
        "localhost:9092",
        pattern=r"^ *[\w.:\[\]%-]+:\d{1,5} *(, *[\w.:\[\]%-]+:\d{1,5} *)*$",
        description="Brokers as host:port, separated by commas.",
    )
    events_topic: TopicName | None = Field(None, description="Events in; by default, NAME.events.")
    answers_topic: TopicName | None = Field(None, description="Answers in; by default, NAME.answers.")
    labels_topic: TopicName | None = Field(None, description="Label records out; by default, NAME.labels.")
    queries_topic: TopicName | None = Field(None, description="Queries out; by default, NAME.queries.")
    rejected_topic: TopicName | None = Field(None, description="Rejections out; by default, NAME.rejected.")
    state_topic: TopicName | None = Field(None, description="The service's state; by default, NAME.state.")
    referrals_topic: TopicName | None = Field(
        None, description="From scorers to the learner; by default, NAME.referrals."
    )
    model_topic: TopicName | None = Field(
        None, description="From the learner to scorers; by default, NAME.model."
    )
    scorers_topic: TopicName | None = Field(None, description="The scorers' state; by default, NAME.scorers.")
    partitions: int = Field(1, ge=1, description="Partitions of the events and labels topics, if created.")
    replication_factor: int | None = Field(
        None, ge=1, le=32767, description="Copies of each new topic; by default, 3 if there are 3 brokers."
    )
    timeout_seconds: float = Field(
        20, ge=1, le=240, description="A commit that takes longer has failed, and the service restores."
    )
    lease_seconds: float = Field(
        8, ge=1, le=300, description="A process that is silent for this long loses its work to another."
    )
    max_model_age_seconds: float = Field(
        60, ge=3, le=86_400, description="A scorer stops imputing when the learner is silent for this long."
    )
    on_lost_events: Literal["stop", "skip"] = Field(
        "stop", description="What to do when retention has deleted records before they were read."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="How to connect."
    )
    ssl_ca_file: Path | None = Field(None, description="Certificates to trust; by default, the system's.")
    ssl_certificate_file: Path | None = Field(None, description="The client's certificate, for mutual TLS.")
    ssl_key_file: Path | None = Field(None, description="The private key of that certificate.")
    ssl_key_password: SecretStr | None = Field(
        None, description="The key's password. Set it as EPICAL_KAFKA__SSL_KEY_PASSWORD."
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="How to log in."
    )
    sasl_username: str | None = Field(None, description="The user to log in as.")
    sasl_password: SecretStr | None = Field(
        None, description="That user's password. Set it as EPICAL_KAFKA__SASL_PASSWORD."
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds the password instead.")

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        """A key that the protocol ignores would give a connection less safe than the user believes."""
        passwords = sum(given is not None for given in (self.sasl_password, self.sasl_password_file))
        if self.security_protocol.startswith("SASL"):
            if not self.sasl_username or passwords != 1:
                raise ValueError("SASL needs sasl_username, and either sasl_password or sasl_password_file")
        elif self.sasl_username or passwords:
            raise ValueError("the sasl_ keys need security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.ssl_ca_file or self.ssl_certificate_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("the ssl_ keys need security_protocol SSL or SASL_SSL")
        if self.ssl_key_file and not self.ssl_certificate_file:
            raise ValueError("ssl_key_file needs ssl_certificate_file")
        return self

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.bootstrap_servers.split(",")]

    def topics(self, task_name: str) -> Topics:
        return Topics(*(getattr(self, f"{role}_topic") or f"{task_name}.{role}" for role in Topics._fields))
