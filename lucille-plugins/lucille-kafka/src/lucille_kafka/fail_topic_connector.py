"""KafkaFailTopicConnector, which is what `lucille replay --fail-topic` runs."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from lucille import ConfigError, Connector, ConnectorError, Document, LucilleError, Publisher, Rejected, Split
from lucille.provisional import FileReference
from lucille_kafka.cluster import REQUEST_SECONDS, Cluster, Partition, Reader, backlog, offset_range
from lucille_kafka.dispatch import OFFSET, PARTITION, TOPIC
from lucille_kafka.events import header
from lucille_kafka.hand_off import FileConnectors, decode_reference
from lucille_kafka.options import KafkaOptions, Topics
from lucille_kafka.reading import Reading, place_of
from lucille_kafka.wire import SKIPPED, decode

_Origin = tuple[Partition, int]


class KafkaFailTopicConnector(Connector):
    """Publishes what is on its pipeline's fail topic, and has not been replayed yet.

    It uses the top-level `kafka` block, with a consumer group of its own: `<consumerGroupId>_replay`. A record is
    left out if the topic that it came from has a later one with its key, so that a replay restores no stale version.
    One that failed in `lucille indexer` has been through the pipeline, and goes straight to the index.

    Example:
        { class: KafkaFailTopicConnector, pipeline: main }
    """

    def __post_init__(self) -> None:
        self._reading: Reading | None = None

    def check(self) -> None:
        if self.pipeline is None:
            raise ConfigError("is required, as it names the fail topic", at="pipeline")
        self._options = KafkaOptions.of(self.context.config)
        self._topics = Topics(self._options, self.pipeline)
        self._connectors = FileConnectors(self.context.config, self.pipeline, partial(self.context.create, Connector))

    def execute(self, publisher: Publisher) -> None:
        topic, client_id = self._topics.fail, f"lucille-replay-{self.pipeline}"
        cluster = Cluster(self._options, self.context, group=f"{self._options.consumer_group_id}_replay")
        with contextlib.closing(cluster.consumer(client_id, **{"enable.partition.eof": True})) as consumer:
            waiting = backlog(cluster, consumer, topic)
            self._newest = _newest_offsets(cluster, consumer, _scan(consumer, waiting, publisher), publisher)
        if waiting:
            # What fails again during this run is for the next.
            ends = {partition: offsets.stop for partition, offsets in waiting.items()}
            self._reading = Reading(cluster, client_id, topic, starts={}, ends=ends, quiet_seconds=0)
            self._reading.publish_each(publisher, partial(self._publish, publisher))

    def close(self) -> None:
        if self._reading is not None:
            self._reading.close()
            self._reading = None

    def _publish(self, publisher: Publisher, record: Any) -> None:
        partition, offset = _origin(record) or (None, 0)
        if partition is not None and self._newest.get((partition, record.key()), 0) > offset:
            self.context.count("superseded records")
        elif partition is not None and not record.value():
            where = f"offset {offset} of {partition[0]}-{partition[1]}"
            publisher.reject(place_of(record), f"the record was too large to copy; it is at {where}")
        elif reference := decode_reference(record.value()):
            self._publish_file(publisher, reference)
        elif isinstance(fields := decode(record.value()), Rejected):
            publisher.reject(place_of(record), fields.reason)
        else:
            fields.pop("run_id", None)
            if partition is not None and partition[0] == self._topics.dest:
                fields.setdefault(SKIPPED, True)
            publisher.publish(Document.wrap(fields))

    def _publish_file(self, publisher: Publisher, reference: FileReference) -> None:
        try:
            connector = self._connectors.find(reference)
            file = connector.handed_file(reference)
            if publisher.hands_off_files:
                record: Split | Document = file.for_runner(publisher.smallest_split)
            else:
                record = Document.wrap(next(file.read(connector.context)))
        except LucilleError as error:
            publisher.reject(reference.document["id"], f"cannot read {reference.uri}: {error}")
        else:
            publisher.publish_record(record)


def _origin(record: Any) -> _Origin | None:
    """Java's workers do not say where a record came from."""
    topic, number, offset = (header(record, name) or b"" for name in (TOPIC, PARTITION, OFFSET))
    if not (topic and number.isdigit() and offset.isdigit()):
        return None
    return (topic.decode(errors="replace"), int(number)), int(offset)


def _newest_offsets(
    reader: Reader, consumer: Consumer, failures: Iterator[Any], publisher: Publisher
) -> dict[tuple[Partition, bytes], int]:
    """For the key of each failed record, its last offset in the partition that the record came from."""
    newest: dict[tuple[Partition, bytes], int] = {}
    starts: dict[Partition, int] = {}
    for record in failures:
        if (origin := _origin(record)) is not None and record.key():
            partition, offset = origin
            newest[partition, record.key()] = offset
            starts[partition] = min(offset, starts.get(partition, offset))
    since = {}
    for topic in {topic for topic, _ in starts}:
        for each in reader.partitions(consumer, topic):
            if (partition := (topic, each.partition)) in starts:
                held = offset_range(consumer, each)
                since[partition] = range(max(held.start, starts[partition]), held.stop)
    for record in _scan(consumer, since, publisher):
        if (key := ((record.topic(), record.partition()), record.key())) in newest and record.value() is not None:
            newest[key] = record.offset()
    return newest


def _scan(consumer: Consumer, stretches: dict[Partition, range], publisher: Publisher) -> Iterator[Any]:
    """Reads these offsets, without the group."""
    for partition, offsets in stretches.items():
        if not offsets:
            continue
        consumer.assign([TopicPartition(*partition, offsets.start)])
        while True:
            publisher.sleep(0)
            record: Any = consumer.poll(REQUEST_SECONDS)
            if record is None or (record.error() and record.error().code() != KafkaError._PARTITION_EOF):
                raise ConnectorError(
                    f"cannot read {partition[0]}: {record.error().str() if record is not None else 'no answer'}"
                )
            if record.error() or record.offset() >= offsets.stop:
                break
            yield record
