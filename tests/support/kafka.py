"""A real Apache Kafka on loopback, fetched through Maven."""

import base64
import shutil
import socket
import struct
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from tests.support.commands import eventually
from tests.support.servers import CACHE, cache_lock, free_port

VERSION = "4.2.2"
JAVA = ["java", "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
START_SECONDS = 240
EAGER_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0.01"}

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>epical</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


def missing_programs():
    return [program for program in ("java", "mvn") if not shutil.which(program)]


def fetch_jars():
    """The folder of Kafka's jars. It appears only when whole, so a broken download is tried again."""
    jars = CACHE / f"kafka-{VERSION}"
    with cache_lock("kafka"), tempfile.TemporaryDirectory(dir=CACHE) as work:
        if not jars.exists():
            Path(work, "pom.xml").write_text(POM)
            copy = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=work, check=True)
            Path(work, "jars").rename(jars)
    return jars


class Broker:
    """`properties` add to or replace the defaults. `address` is always a plain listener."""

    def __init__(self, folder, properties=None):
        self.folder = Path(folder)
        self.address = f"127.0.0.1:{free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": controller,
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
        } | (properties or {})
        self.process = None
        self.cluster_id = base64.urlsafe_b64encode(b"E" + uuid.uuid4().bytes[1:]).decode().rstrip("=")

    def add_managed_policy(self):
        """Call before `start`. Debian's Java runtime has the compiler's module, but no `javac`."""
        javac = [*JAVA, "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
        jar = next(fetch_jars().glob("kafka-clients-*.jar"))
        source = Path(__file__).with_name("ManagedPolicy.java")
        subprocess.run([*javac, "-cp", jar, "-d", self.folder / "classes", source], check=True)
        for request in ("create.topic", "alter.config"):
            self.properties[f"{request}.policy.class.name"] = "ManagedPolicy"

    def start(self):
        return self.launch().await_transactions()

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        classes = f"{fetch_jars()}/*:{self.folder / 'classes'}"
        java = [*JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classes]
        with (self.folder / "broker.log").open("ab") as log:
            if not (self.folder / "data").exists():
                storage = ["kafka.tools.StorageTool", "format", "-t", self.cluster_id, "-c", config]
                alone = [] if "controller.quorum.voters" in self.properties else ["--standalone"]
                subprocess.run([*java, *storage, *alone], stdout=log, stderr=log, check=True)
            self.process = subprocess.Popen([*java, "kafka.Kafka", config], stdout=log, stderr=log)
        return self

    def await_transactions(self):
        try:
            self._await_transactions()
        except BaseException:
            self.kill()
            raise
        return self

    def _await_transactions(self):
        """The port opens well before the transaction coordinator is ready."""
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                producer = KafkaProducer(
                    bootstrap_servers=self.address, transactional_id="ready", reconnect_backoff_max_ms=300
                )
                try:
                    return producer.init_transactions()
                finally:
                    producer.close(timeout=1)
            except KafkaError:
                time.sleep(0.3)
        raise RuntimeError(f"Kafka did not start:\n{(self.folder / 'broker.log').read_text()[-4000:]}")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def register_absent_broker(self, node_id):
        """The cluster then counts one more broker, which is down, and gives it replicas."""

        def text(value):
            return bytes([len(value) + 1]) + value.encode()

        # BrokerRegistration, version 2: a listener, the features, no rack, and a log folder.
        request = struct.pack(">hhihxi", 62, 2, 1, -1, node_id) + text(self.cluster_id) + uuid.uuid4().bytes
        request += b"\2" + text("PLAINTEXT") + text("127.0.0.1") + struct.pack(">Hhx", free_port(), 0)
        features = [
            f"{name}.version" for name in ("metadata", "kraft", "group", "transaction", "share", "streams")
        ]
        features.append("eligible.leader.replicas.version")
        request += bytes([len(features) + 1])
        request += b"".join(text(name) + struct.pack(">hhx", 0, 100) for name in features)
        request += b"\0\0\2" + uuid.uuid4().bytes + b"\0"
        host, port = self.properties["controller.quorum.bootstrap.servers"].split(":")
        with socket.create_connection((host, int(port))) as controller:
            controller.sendall(struct.pack(">i", len(request)) + request)
            (error,) = struct.unpack(">13xh", controller.recv(15, socket.MSG_WAITALL))
        assert error == 0, error

    def recreate(self, topic):
        """Delete a topic and create it again. Return its new id."""
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            old_id = admin.describe_topics([topic])[0]["topic_id"]
            admin.delete_topics([topic])
            admin.create_topics([topic], raise_errors=False)  # a running service may be quicker
            eventually(lambda: admin.describe_topics([topic])[0]["topic_id"] not in (old_id, None))
            admin.wait_for_topics([topic])
            return str(admin.describe_topics([topic])[0]["topic_id"])

    def send(self, topic, records):
        """Send (key, value) pairs, in order, to the first partition."""
        producer = KafkaProducer(bootstrap_servers=self.address)
        for future in [producer.send(topic, key=key, value=value, partition=0) for key, value in records]:
            future.get(timeout=60)
        producer.close()

    def read(self, topic):
        """The committed (key, value) pairs that are in a topic now."""
        consumer = KafkaConsumer(
            bootstrap_servers=self.address, isolation_level="read_committed", fetch_max_wait_ms=50
        )
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, records = consumer.end_offsets(partitions), []
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            for batch in consumer.poll(timeout_ms=200, max_records=10_000).values():
                records += [(record.key, record.value) for record in batch]
        consumer.close()
        return records


def replicated(folder, count):
    """Brokers, not yet started, that form one cluster. Each is a controller too, and has every partition."""
    brokers = [Broker(Path(folder, str(node)), {"node.id": node}) for node in range(count)]
    voters = [
        f"{node}@{each.properties.pop('controller.quorum.bootstrap.servers')}"
        for node, each in enumerate(brokers)
    ]
    majority = count // 2 + 1
    for broker in brokers:
        broker.cluster_id = brokers[0].cluster_id
        broker.properties |= {
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": count,
            "min.insync.replicas": majority,
            "offsets.topic.replication.factor": count,
            "transaction.state.log.min.isr": majority,
            "transaction.state.log.replication.factor": count,
            # So that a failure is noticed within seconds.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 3000,
            "replica.lag.time.max.ms": 5000,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        }
    return brokers
