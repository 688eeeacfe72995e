"""The `kafka` block, and the names of the topics."""

import re
from collections.abc import Mapping
from typing import Any, Self

from lucille import ConfigError, Settings, setting
from lucille.provisional import beneath

_TOPIC_NAME = re.compile(r"(?!\.\.?\Z)[A-Za-z0-9._-]{1,249}")


def is_topic_name(text: str) -> bool:
    return _TOPIC_NAME.fullmatch(text) is not None


def check_topic_name(name: str, at: tuple[str, ...]) -> None:
    if not is_topic_name(name):
        raise ConfigError(f'"{name}" cannot name a topic: use at most 249 of A-Z, a-z, 0-9, ".", "_" and "-"', at=at)


def flatten(block: Mapping[str, Any], at: tuple[str, ...]) -> dict[str, str]:
    """Client properties by their dotted names, from a block in which HOCON has nested them."""
    properties: dict[str, str] = {}
    for key, value in block.items():
        if isinstance(value, Mapping):
            properties |= {f"{key}.{name}": text for name, text in flatten(value, (*at, key)).items()}
        elif isinstance(value, list):
            raise ConfigError("must not be a list: join the values with commas", at=(*at, key))
        elif value is not None:
            properties[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return properties


class ConsumerOptions(Settings):
    """How to reach a cluster, and read from it."""

    bootstrap_servers: str = setting(min_length=1)
    """Brokers as `host:port`, with commas between them."""
    consumer_group_id: str = setting(min_length=1)
    """The consumer group. Its committed offsets say where reading goes on."""
    max_poll_interval_secs: int = setting(ge=1, le=86_400)
    """How long a member may go without polling. Polling goes on during a slow document, so this does not limit one."""
    security_protocol: str | None = None
    """`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`."""
    metadata_max_age_ms: int = setting(30_000, ge=1)
    """How soon new partitions and topics are noticed."""
    consumer_property_file: str | None = None
    """A `.properties` file for the consumer, with the names of the Java client or of librdkafka."""
    consumer: dict[str, Any] = setting({}, repr=False)
    """Such properties. They win over the file's."""
    document_deserializer: str | None = None
    """Accepted if it names Java Lucille's own class, which reads JSON."""

    def __post_init__(self) -> None:
        flatten(self.consumer, ("consumer",))
        _refuse_java_class(self.document_deserializer, "documentDeserializer")


class KafkaOptions(ConsumerOptions):
    """The top-level `kafka` block."""

    max_request_size: int = setting(ge=1000)
    """The most bytes in one record. The broker has a limit of its own."""
    source_topic: str | None = None
    """Replaces `<pipeline>_source`. For `lucille worker-indexer` it may be a regular expression."""
    event_topic: str | None = None
    """Replaces `<pipeline>_event_<run id>`. It must have one partition."""
    events: bool = True
    """False sends no events, which suits a stream that no runner counts."""
    accept_stale_children: bool = False
    """True lets a run succeed though Java processes handled documents whose stale children it then cannot delete."""
    hand_off_files: bool = False
    """True sends workers a reference to a large file in place of its content. No worker may then be Java's."""
    producer_property_file: str | None = None
    """As `consumerPropertyFile`, for the producer."""
    producer: dict[str, Any] = setting({}, repr=False)
    """As `consumer`, for the producer."""
    admin_property_file: str | None = None
    """As `consumerPropertyFile`, for the client that creates topics. By default it has the producer's properties."""
    admin: dict[str, Any] = setting({}, repr=False)
    """As `consumer`, for that client."""
    document_serializer: str | None = None
    """Accepted if it names Java Lucille's own class, which writes JSON."""

    def __post_init__(self) -> None:
        super().__post_init__()
        flatten(self.producer, ("producer",))
        flatten(self.admin, ("admin",))
        _refuse_java_class(self.document_serializer, "documentSerializer")
        if self.event_topic is not None:
            check_topic_name(self.event_topic, ("eventTopic",))

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """Reads the block of a whole config."""
        if not isinstance(block := config.get("kafka"), Mapping):
            keys = "bootstrapServers, consumerGroupId, maxPollIntervalSecs and maxRequestSize"
            raise ConfigError(f"must be a block with {keys}", at="kafka")
        try:
            return cls.from_config(block)
        except ConfigError as error:
            raise ConfigError(beneath(("kafka",), error)) from None


def _refuse_java_class(name: str | None, key: str) -> None:
    if name is not None and not name.startswith("com.kmwllc.lucille."):
        raise ConfigError("cannot be a class of your own, as records are always JSON. Convert them in a stage", at=key)


class Topics:
    """The topics of one pipeline."""

    def __init__(self, options: KafkaOptions, pipeline: str) -> None:
        self.source = options.source_topic or f"{pipeline}_source"
        self.dest = f"{pipeline}_dest"
        self.fail = f"{pipeline}_fail"
        self.event_prefix = f"{pipeline}_event_"
        self._fixed_events = options.event_topic
        check_topic_name(self.fail, ("pipelines",))

    def check_source(self) -> None:
        """Raises ConfigError unless the source is one topic, and no pattern."""
        check_topic_name(self.source, ("kafka", "sourceTopic"))

    def events(self, run_id: str | None) -> str:
        return self._fixed_events or self.event_prefix + ("null" if run_id is None else run_id)
