"""Clients of one Kafka cluster, and its topics."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, TopicMetadata  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from lucille import Component, ConfigError, Context, LucilleError
from lucille.provisional import Blueprint, Environment, read_properties
from lucille_kafka.options import ConsumerOptions, KafkaOptions, flatten
from lucille_kafka.properties import translate

log = logging.getLogger("lucille.kafka")

C = TypeVar("C")
Partition = tuple[str, int]

REQUEST_SECONDS = 15
_ATTEMPT_SECONDS = 2
_UNKNOWN_PROPERTY = re.compile(r'No such configuration property: "(.*)"')
_USUAL_SESSION_MS = 45_000

_CONSUMER_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": "100",
    "fetch.queue.backoff.ms": "20",
    "queued.max.messages.kbytes": "16384",
    # A member hears of a rebalance through its heartbeat, and the whole group waits for the last to hear.
    "heartbeat.interval.ms": "500",
}
_CONSUMER_RULES = {
    "enable.auto.commit": "false",
    # What Java's members speak.
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",
}
_PRODUCER_DEFAULTS = {"delivery.timeout.ms": "0"}  # An outage is waited out.
_PRODUCER_RULES = {
    "enable.idempotence": "true",
    "acks": "all",
    "partitioner": "murmur2_random",  # Java's, so that an id has one partition whoever sends it.
    "delivery.report.only.error": True,
}


class Reader:
    """Makes consumers. Constructing it reads the property file, and raises ConfigError, but does not connect."""

    def __init__(self, options: ConsumerOptions, context: Context) -> None:
        self.options = options
        self._context = context
        self._last_error: KafkaError | None = None
        self._unknown: set[str] = set()
        self._common = {
            "bootstrap.servers": options.bootstrap_servers,
            "security.protocol": options.security_protocol or "plaintext",
            "topic.metadata.refresh.interval.ms": str(options.metadata_max_age_ms),
            "reconnect.backoff.max.ms": "1000",
            "log.connection.close": "false",
        }
        self._consumer = self._given("consumer", options.consumer_property_file, options.consumer)

    def consumer(self, client_id: str, **extra: Any) -> Consumer:
        poll_interval = self.options.max_poll_interval_secs * 1000
        own = {
            "client.id": client_id,
            "group.id": self.options.consumer_group_id,
            "max.poll.interval.ms": str(poll_interval),
            "session.timeout.ms": str(min(_USUAL_SESSION_MS, poll_interval)),
        }
        return self._create(Consumer, _CONSUMER_DEFAULTS | own | self._consumer | _CONSUMER_RULES | extra)

    def describe(self, client: Consumer | AdminClient, topic: str) -> TopicMetadata:
        """Raises LucilleError, with the cause, if no broker answers. A consumer must not have subscribed yet."""
        deadline = time.monotonic() + REQUEST_SECONDS
        while True:
            try:
                described: TopicMetadata = client.list_topics(topic, timeout=_ATTEMPT_SECONDS).topics[topic]
                return described
            except KafkaException as error:
                client.poll(0)  # Only the error callback hears why.
                cause = self._last_error or error.args[0]
                if cause.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or time.monotonic() > deadline:
                    servers = self.options.bootstrap_servers
                    raise LucilleError(f"cannot reach Kafka at {servers}: {cause.str()}") from None

    def partitions(self, consumer: Consumer, topic: str) -> list[TopicPartition]:
        """None for a topic that does not exist."""
        described = self.describe(consumer, topic)
        if described.error is not None and described.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise LucilleError(f"cannot read the topic {topic}: {described.error.str()}")
        return [TopicPartition(topic, number) for number in described.partitions]

    def _given(self, client: str, file: str | None, block: Mapping[str, Any]) -> dict[str, str]:
        try:
            text = self._context.read_text(file) if file else ""
        except (OSError, UnicodeDecodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise ConfigError(f'cannot read "{file}": {why}', at=("kafka", f"{client}PropertyFile")) from None
        from_file = {name: value for name, value, _ in read_properties(text, file or "")}
        return translate(from_file | flatten(block, ("kafka", client)))

    def _create(self, kind: Callable[..., C], own: Mapping[str, Any]) -> C:
        properties = {**self._common, **own, "error_cb": self._note_error, "logger": log}
        while True:
            try:
                return kind({name: value for name, value in properties.items() if name not in self._unknown})
            except KafkaException as error:
                if not (unknown := _UNKNOWN_PROPERTY.search(error.args[0].str())) or unknown[1] in self._unknown:
                    raise ConfigError(f"Kafka's client refuses its properties: {error.args[0].str()}") from None
                log.warning("The Kafka property %s has no effect here", unknown[1])
                self._unknown.add(unknown[1])

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error


class Cluster(Reader):
    """Makes every kind of client from the top-level `kafka` block."""

    options: KafkaOptions

    def __init__(self, options: KafkaOptions, context: Context, *, group: str | None = None) -> None:
        super().__init__(options, context)
        size = translate({"max.request.size": str(options.max_request_size)})
        producer = self._given("producer", options.producer_property_file, options.producer)
        self._consumer = size | self._consumer | ({"group.id": group} if group else {})
        self._producer = _PRODUCER_DEFAULTS | size | producer | _PRODUCER_RULES
        self._admin = self._given("admin", options.admin_property_file, options.admin) or producer

    @classmethod
    def of(cls, environment: Environment) -> Self:
        return cls(KafkaOptions.of(environment.config), Blueprint(Component).build(environment).context)

    def producer(self, client_id: str) -> Producer:
        return self._create(Producer, {"client.id": client_id} | self._producer)

    def admin(self) -> AdminClient:
        return self._create(AdminClient, self._admin | {"allow.auto.create.topics": "false"})

    def ensure_topics(self, *topics: str, partitions: int = -1) -> None:
        """Creates those that are missing. What is not given is the broker's default."""
        admin = self.admin()
        missing = [topic for topic in topics if self.describe(admin, topic).error is not None]
        if not missing:
            return
        requests = [NewTopic(topic, partitions, -1) for topic in missing]
        for topic, created in admin.create_topics(requests, request_timeout=REQUEST_SECONDS).items():
            try:
                created.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise LucilleError(f"cannot create the topic {topic}: {error.args[0].str()}") from None
        deadline = time.monotonic() + REQUEST_SECONDS
        while any(self.describe(admin, topic).error for topic in missing) and time.monotonic() < deadline:
            time.sleep(0.02)


def offset_range(consumer: Consumer, partition: TopicPartition) -> range:
    """The offsets that a partition holds now."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while True:
        try:
            return range(*consumer.get_watermark_offsets(partition, timeout=REQUEST_SECONDS))
        except KafkaException:  # A new partition has no leader for a moment.
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def backlog(reader: Reader, consumer: Consumer, topic: str) -> dict[Partition, range]:
    """The offsets that the consumer's group has not committed, for each partition that has any."""
    partitions = reader.partitions(consumer, topic)
    unread = {}
    for each in consumer.committed(partitions, timeout=REQUEST_SECONDS) if partitions else ():
        held = offset_range(consumer, each)
        if rest := range(max(each.offset, held.start), held.stop):
            unread[topic, each.partition] = rest
    return unread
