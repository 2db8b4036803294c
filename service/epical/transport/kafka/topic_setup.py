"""Creates a task's topics, and finds what is wrong with those that exist."""

import logging
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import RetriableError, TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code

from epical.errors import UsageError
from epical.task.kafka import Topics
from epical.transport.kafka.clients import Clients, MissingAclError
from epical.transport.kafka.topics import describe

HOUR_MS = 3_600_000
WEEK_MS = 168 * HOUR_MS
MAX_LAG, MAX_LAG_MS = "max.compaction.lag.ms", 6 * HOUR_MS
"""How long an overwritten value, and so an erased event, stays in a private topic."""
ENOUGH_REPLICAS = 3
ASK_FOR_ACLS = "Ask for the ACLs that docs/records.md lists."

# `export` reads the state while it is written, and must not find a record cleaned away under it.
# A restore reads tombstones and transaction markers for as long as they stay, which is a day by default.
COMPACTION = {MAX_LAG: MAX_LAG_MS, "min.compaction.lag.ms": 60_000, "delete.retention.ms": 600_000}
# Managed services limit a topic's settings, so the first of each list that the cluster accepts is used.
PRIVATE_CONFIGS = [
    # The cleaner never touches the newest segment, so small ones keep a restore short.
    COMPACTION | {"segment.bytes": 16 << 20, "segment.ms": HOUR_MS},
    COMPACTION | {"segment.bytes": 50 << 20},
    {MAX_LAG: WEEK_MS},
]
LABELS_CONFIGS = [{MAX_LAG: WEEK_MS}]
EXPIRING_CONFIGS = [{"retention.ms": WEEK_MS, "segment.ms": 24 * HOUR_MS}, {"retention.ms": WEEK_MS}]

log = logging.getLogger(__name__)


class Fault(NamedTuple):
    fatal: bool
    seen: str
    mend: str


class TopicSetup:
    def __init__(self, clients: Clients, admin: KafkaAdminClient, topics: Topics):
        self._settings, self._admin, self._topics = clients.settings, admin, topics
        self._altered: dict[str, dict[str, str]] = {}
        brokers = len(admin.describe_cluster()["brokers"])
        self._replicas = self._settings.replication_factor or min(brokers, ENOUGH_REPLICAS)

    def create(self, name: str, *, validate_only: bool = False) -> dict[str, int]:
        """Return the optional settings that the cluster accepted."""
        topics, settings = self._topics, self._settings
        choices = dict.fromkeys(topics.compacted, PRIVATE_CONFIGS) | {topics.labels: LABELS_CONFIGS}
        choices[topics.proofs] = []
        policy = {"cleanup.policy": "compact"} if name in choices else {}
        choices |= dict.fromkeys((topics.queries, topics.referrals), EXPIRING_CONFIGS)
        partitions = settings.partitions if name in (topics.events, topics.labels) else 1

        def request(validate_only: bool, **options: Any) -> Any:
            new = {name: {"num_partitions": partitions, **options}}
            return self._admin.create_topics(new, None, validate_only, raise_errors=False)["topics"][0]

        default_replicas = request(True).get("replication_factor", 0)
        replicas = settings.replication_factor or max(default_replicas, self._replicas)
        for config in [*choices.get(name, []), {}]:
            configs = policy | {key: str(value) for key, value in config.items()}
            reply = request(validate_only, replication_factor=replicas, configs=configs)
            error = for_code(reply["error_code"])
            if not reply["error_code"] or error is TopicAlreadyExistsError:
                return config
            if error is TopicAuthorizationFailedError:
                raise MissingAclError("Create", f"topic {name}")
            if issubclass(error, RetriableError):
                raise error(name)
        raise UsageError(f"Kafka refuses to create {name}: {reply.get('error_message') or error.message}")

    def limit_compaction_lag(self, name: str) -> None:
        """As far as the cluster allows. `faults` tells if that is not enough."""
        for lag_ms in (MAX_LAG_MS, WEEK_MS):
            if int(self._config(name).get(MAX_LAG, 0)) > lag_ms:
                change = ConfigResource("TOPIC", name, {MAX_LAG: str(lag_ms)})
                if self._admin.alter_configs([change], raise_on_unknown=False)["topic"][name] == "OK":
                    self._altered[name] = change.configs  # brokers show a change a moment later
                    return

    def faults(self) -> Iterator[Fault]:
        topics = self._topics
        needs = {
            "Read": {*topics.inputs, *topics.compacted},
            "Write": set(topics.of_scale_out) - {topics.events, topics.answers},
        }
        for name, topic in describe(self._admin, topics).items():
            allowed = topic.get("authorized_operations") or []  # not every broker tells
            for operation, names in needs.items():
                if allowed and name in names and operation.upper() not in allowed:
                    yield Fault(True, str(MissingAclError(operation, f"topic {name}")), ASK_FOR_ACLS)
            if name in (*topics.compacted, topics.labels):
                yield from self._config_faults(name, allowed)
            if name not in (*topics.compacted, topics.referrals):
                continue
            if (count := len(topic["partitions"])) > 1:
                seen = f"{name} has {count} partitions, but its records must stay in order"
                yield Fault(True, seen, "If it is empty, delete it: Epical creates it with one partition.")
            if (replicas := len(topic["partitions"][0]["replica_nodes"])) < self._replicas:
                seen = f"{name} has a replication factor of {replicas}, so failed brokers can lose it"
                yield Fault(False, seen, f"Raise it to {self._replicas} with kafka-reassign-partitions.sh.")

    def provide_proofs(self, *, validate_only: bool = False) -> Fault | None:
        """Create that topic if it is absent. The service can do without it, so no fault is fatal."""
        name = self._topics.proofs
        try:
            if topic := describe(self._admin, [name], required=[name]).get(name):
                allowed = topic.get("authorized_operations") or []
                for operation in ("Read", "Write"):
                    if allowed and operation.upper() not in allowed:
                        raise MissingAclError(operation, f"topic {name}")
            else:
                self.create(name, validate_only=validate_only)
                if not validate_only:
                    self._admin.wait_for_topics([name])
                    log.info("Created the topic %s", name)
                    return self.provide_proofs(validate_only=True)  # Create may be all that is allowed
        except (MissingAclError, UsageError) as error:
            mend = ASK_FOR_ACLS if isinstance(error, MissingAclError) else "Create it yourself."
            return Fault(False, f"{error}, so no proofs are written to Kafka", f"{mend} Then restart Epical.")
        return None

    def _config_faults(self, name: str, allowed: list[str]) -> Iterator[Fault]:
        private = name != self._topics.labels
        servers = self._settings.bootstrap_servers.replace(" ", "")
        alter = f"Run: kafka-configs.sh --bootstrap-server {servers} --alter --topic {name} --add-config"
        if not (config := self._config(name)):
            if "DESCRIBE_CONFIGS" in allowed:
                raise LookupError(f"a broker does not know {name} yet")
            yield Fault(private, str(MissingAclError("DescribeConfigs", f"topic {name}")), ASK_FOR_ACLS)
        elif (policy := config["cleanup.policy"]) != "compact":
            seen = f"{name} has cleanup.policy={policy}, so Kafka will delete its older records"
            yield Fault(private, seen, f"{alter} cleanup.policy=compact")
        elif private and int(config.get(MAX_LAG, WEEK_MS)) > MAX_LAG_MS:
            seen = f"{name} can keep erased events for longer than {MAX_LAG_MS // HOUR_MS} hours"
            yield Fault(False, seen, f"{alter} {MAX_LAG}={MAX_LAG_MS}")

    def _config(self, name: str) -> dict[str, str]:
        """Empty if the broker refuses, whatever its reason."""
        described = self._admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")
        config = {key: setting["value"] for key, setting in described["topic"][name].items()}
        return config | self._altered.get(name, {})


def prepare_topics(clients: Clients, topics: Topics, wanted: Collection[str], *, check: bool = True) -> None:
    """Create those that are wanted and absent. Then check all that exist."""

    def prepare() -> None:
        with clients.admin() as admin:
            setup, existing = TopicSetup(clients, admin, topics), describe(admin, topics, required=wanted)
            for name in sorted(set(wanted) - existing.keys()):
                setup.create(name)
                log.info("Created the topic %s", name)
            admin.wait_for_topics(wanted)
            if check:
                for name in existing.keys() & topics.compacted:
                    setup.limit_compaction_lag(name)
                for fault in setup.faults():
                    _report_once(fault)

    clients.watched("prepare the topics", prepare)


def prepare_proofs_topic(clients: Clients, topics: Topics) -> bool:
    """Return whether it can be used."""

    def prepare() -> Fault | None:
        with clients.admin() as admin:
            return TopicSetup(clients, admin, topics).provide_proofs()

    if fault := clients.watched("prepare the topics", prepare):
        _report_once(fault)
    return not fault


@cache
def _report_once(fault: Fault) -> None:
    if fault.fatal:
        raise UsageError(f"{fault.seen}. {fault.mend}")
    log.warning("%s. %s", fault.seen, fault.mend)
