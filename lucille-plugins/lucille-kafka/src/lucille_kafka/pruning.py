"""Deletes the event topics of past runs."""

import re
import time
from collections.abc import Iterator
from datetime import timedelta

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from lucille import LucilleError
from lucille.provisional import RunConfig
from lucille_kafka.cluster import REQUEST_SECONDS, Cluster
from lucille_kafka.options import Topics

_RUN_ID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def prune(config: RunConfig, age: timedelta) -> Iterator[str]:
    """Yields each topic once it is deleted."""
    cluster = Cluster.of(config.environment)
    admin = cluster.admin()
    patterns = [re.escape(Topics(cluster.options, name).event_prefix) + _RUN_ID for name in config.pipelines]
    cutoff_ms = (time.time() - age.total_seconds()) * 1000
    try:
        for topic in sorted(admin.list_topics(timeout=REQUEST_SECONDS).topics):
            if any(re.fullmatch(pattern, topic) for pattern in patterns) and _fell_silent(admin, topic, cutoff_ms):
                admin.delete_topics([topic], request_timeout=REQUEST_SECONDS)[topic].result()
                yield topic
    except KafkaException as error:
        raise LucilleError(f"cannot prune at {cluster.options.bootstrap_servers}: {error.args[0].str()}") from None


def _fell_silent(admin: AdminClient, topic: str, cutoff_ms: float) -> bool:
    """A topic that never had an event is kept, as its run may be just starting."""
    partition = TopicPartition(topic, 0)
    end, newest = (
        admin.list_offsets({partition: which}, request_timeout=REQUEST_SECONDS)[partition].result()
        for which in (OffsetSpec.latest(), OffsetSpec.max_timestamp())  # type: ignore[no-untyped-call]
    )
    return bool(end.offset > 0 and newest.timestamp < cutoff_ms)
