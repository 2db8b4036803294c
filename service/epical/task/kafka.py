"""The `[kafka]` table."""

import re
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from epical.settings import SettingsTable

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]{0,248}$")]

_URL = r"https?://[^\s,@/]+(/[^\s,]*)?"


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
    proofs: str

    @property
    def of_one_process(self) -> tuple[str, ...]:
        """Those that it cannot do without."""
        return self.events, self.answers, self.labels, self.queries, self.rejected, self.state

    @property
    def of_scale_out(self) -> tuple[str, ...]:
        return *self.of_one_process, self.referrals, self.model, self.scorers

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.events, self.answers, self.referrals

    @property
    def compacted(self) -> tuple[str, ...]:
        """The private topics that hold the last value of each key."""
        return self.state, self.model, self.scorers


class KafkaSettings(SettingsTable):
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
    proofs_topic: TopicName | None = Field(None, description="Proofs out; by default, NAME.proofs.")
    state_topic: TopicName | None = Field(None, description="The service's state; by default, NAME.state.")
    referrals_topic: TopicName | None = Field(
        None, description="From scorers to the learner; by default, NAME.referrals."
    )
    model_topic: TopicName | None = Field(
        None, description="From the learner to scorers; by default, NAME.model."
    )
    scorers_topic: TopicName | None = Field(None, description="The scorers' state; by default, NAME.scorers.")
    start: Literal["earliest", "latest"] | datetime = Field(
        "earliest", description="Where in the events topic a new task begins. A time with no zone is UTC."
    )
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
    state_file: Path | None = Field(
        None,
        description="Where `serve` keeps its copy of the state topic, for a quicker restart.",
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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] = Field(
        "PLAIN", description="How to log in."
    )
    sasl_username: str | None = Field(None, description="The user to log in as, or OAuth's client id.")
    sasl_password: SecretStr | None = Field(
        None, description="Its password or client secret. Set it as EPICAL_KAFKA__SASL_PASSWORD."
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds the password instead.")
    sasl_oauth_token_url: str | None = Field(None, description="Where `OAUTHBEARER` gets its tokens.")
    sasl_oauth_scope: str | None = Field(None, description="The scope to ask for there.")
    sasl_oauth_extensions: dict[str, str] = Field({}, description="SASL extensions to send with the token.")
    aws_region: str | None = Field(
        None, pattern=r"^[a-z0-9-]+$", description="The cluster's region, for `AWS_MSK_IAM`."
    )
    schema_registry_url: str | None = Field(
        None, description="A Schema Registry, for Avro, Protobuf and JSON Schema. Commas separate its nodes."
    )
    schema_registry_username: str | None = Field(None, description="The registry's user, or API key.")
    schema_registry_password: SecretStr | None = Field(
        None, description="Its password. Set it as EPICAL_KAFKA__SCHEMA_REGISTRY_PASSWORD."
    )
    schema_registry_password_file: Path | None = Field(
        None, description="A file that holds that password instead."
    )
    schema_registry_ca_file: Path | None = Field(
        None, description="Certificates to trust for the registry; by default, the public authorities'."
    )

    @field_validator("start", mode="before")
    @classmethod
    def _place_or_time(cls, start: Any) -> Any:
        if start in ("earliest", "latest"):
            return start
        try:
            time = datetime.fromisoformat(start.isoformat() if isinstance(start, date) else start)
        except (ValueError, TypeError):
            raise ValueError(
                'should be "earliest", "latest" or a time such as 2025-06-01T08:00:00Z'
            ) from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @field_validator("sasl_oauth_token_url", "schema_registry_url")
    @classmethod
    def _urls_without_secrets(cls, urls: str | None) -> str | None:
        """A URL appears in logs and rejections."""
        if urls is not None and not re.fullmatch(f"{_URL}(, *{_URL})*", urls):
            raise ValueError("should begin with http:// or https://, and hold no user name or password")
        return urls

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        """A key that the protocol ignores would give a connection less safe than the user believes."""
        passwords = sum(given is not None for given in (self.sasl_password, self.sasl_password_file))
        is_oauth, is_iam = self.sasl_mechanism == "OAUTHBEARER", self.sasl_mechanism == "AWS_MSK_IAM"
        if not self.security_protocol.startswith("SASL"):
            if self.sasl_username or passwords or is_oauth or is_iam:
                raise ValueError("the sasl_ keys need security_protocol SASL_SSL or SASL_PLAINTEXT")
        elif is_iam:
            if not self.aws_region or self.sasl_username or passwords or self.security_protocol != "SASL_SSL":
                raise ValueError("AWS_MSK_IAM needs SASL_SSL and aws_region, and takes no user or password")
        elif not self.sasl_username or passwords != 1:
            raise ValueError("SASL needs sasl_username, and either sasl_password or sasl_password_file")
        if is_oauth and not self.sasl_oauth_token_url:
            raise ValueError("OAUTHBEARER needs sasl_oauth_token_url")
        if not is_oauth and (
            self.sasl_oauth_token_url or self.sasl_oauth_scope or self.sasl_oauth_extensions
        ):
            raise ValueError('the sasl_oauth_ keys need sasl_mechanism = "OAUTHBEARER"')
        if (self.ssl_ca_file or self.ssl_certificate_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("the ssl_ keys need security_protocol SSL or SASL_SSL")
        if self.ssl_key_file and not self.ssl_certificate_file:
            raise ValueError("ssl_key_file needs ssl_certificate_file")
        return self

    @model_validator(mode="after")
    def _registry_login_is_whole(self) -> Self:
        user = self.schema_registry_username
        passwords = self.schema_registry_password, self.schema_registry_password_file
        if sum(given is not None for given in passwords) != bool(user):
            raise ValueError(
                "a login to the registry is schema_registry_username, and either schema_registry_password "
                "or schema_registry_password_file"
            )
        if (user or self.schema_registry_ca_file) and not self.schema_registry_url:
            raise ValueError("the schema_registry_ keys need schema_registry_url")
        return self

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.bootstrap_servers.split(",")]

    def topics(self, task_name: str) -> Topics:
        return Topics(*(getattr(self, f"{role}_topic") or f"{task_name}.{role}" for role in Topics._fields))
