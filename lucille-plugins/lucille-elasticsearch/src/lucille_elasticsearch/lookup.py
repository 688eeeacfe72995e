"""The stage that copies fields from an Elasticsearch document."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from lucille import ConfigError, Document, FieldName, IndexerError, Stage, UpdateMode, ask_index, copy_value, setting
from lucille.java import as_text
from lucille_bulk import Client, describe_refusal, index_path
from lucille_elasticsearch.cluster import ElasticsearchCluster

# An error for one id has no status, so only its type tells that the cluster is to blame.
_CLUSTER_TROUBLE = ("no_shard_available", "unavailable_shards", "rejected_execution", "circuit_breaking", "node_")


class LookupCluster(ElasticsearchCluster):
    """An index on an Elasticsearch cluster. The indexer's block may be reused here."""

    update: bool = False
    """For the indexer. It has no effect here."""
    parent_name: str | None = None
    """For the indexer. It has no effect here."""
    join: dict[str, Any] | None = None
    """For the indexer. It has no effect here."""


class ElasticsearchLookup(Stage):
    """Copies fields from the Elasticsearch document that has the same id.

    A single value is copied as text, and a list or an object as it is. Nulls are skipped, and a document that is not
    in the index stays as it is. A batch is looked up in one request. An outage is retried, and then ends the run.

    Example:
        {
          class: ElasticsearchLookup
          elasticsearch { url: "http://localhost:9200", index: prices }
          source: [price, currency]
          dest: [list_price, list_currency]
        }
    """

    stateless = True
    gains_from_lanes = False

    elasticsearch: LookupCluster
    """The index to look in, and how to reach it."""
    source: list[str] = setting(min_length=1)
    """Top-level fields of the stored document."""
    dest: list[FieldName]
    """For each source, the field to write."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What happens to a destination that is already there: `overwrite`, `append` or `skip`."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight."""
    max_retries: int = setting(5, ge=0, tuning=True)
    """Further attempts while the index is busy or away. After them the run ends."""
    retry_wait: timedelta = setting(timedelta(seconds=1), ge=timedelta(0), tuning=True)
    """The wait before the first of them. Each later one is twice as long."""

    def __post_init__(self) -> None:
        if len(self.dest) != len(self.source):
            raise ConfigError(f"must name as many fields as source does, which is {len(self.source)}", at="dest")

    def create_client(self) -> Client:
        return self.elasticsearch.create_client(self.concurrency)

    def start(self) -> None:
        self._client = self.create_client()
        try:
            self._client.ping()
        except BaseException:
            self._client.close()
            raise

    def stop(self) -> None:
        self._client.close()

    def process_batch(self, docs: Sequence[Document]) -> None:
        wait = self.retry_wait.total_seconds()
        found = ask_index(lambda: self._look_up(docs), retries=self.max_retries, first_wait=wait)
        for doc, entry in zip(docs, found, strict=True):
            for source, dest in zip(self.source, self.dest, strict=True):
                if (value := entry.get("_source", {}).get(source)) is not None:
                    self._write(doc, dest, copy_value(value) if isinstance(value, list | dict) else as_text(value))

    def _look_up(self, docs: Sequence[Document]) -> list[dict[str, Any]]:
        wanted = {"docs": [{"_id": doc.id, "_source": self.source} for doc in docs]}
        found = list(self._client.call("POST", f"{index_path(self.elasticsearch.index)}/_mget", wanted)["docs"])
        for entry in found:
            if "error" in entry:
                reason = describe_refusal(entry["error"])
                is_outage = any(kind in reason.partition(":")[0] for kind in _CLUSTER_TROUBLE)
                raise IndexerError(reason, retryable=is_outage, fatal=reason.startswith("security_exception"))
        return found

    def _write(self, doc: Document, dest: str, value: object) -> None:
        if self.update_mode is UpdateMode.APPEND:
            doc.merge_field(dest, value)
        else:
            doc.update(dest, self.update_mode, value)
