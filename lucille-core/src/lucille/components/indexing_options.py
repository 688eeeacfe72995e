"""The `indexer` block: what the framework does for every indexer."""

from typing import Literal

from pydantic import field_validator

from lucille.components.settings import Settings, setting
from lucille.errors import ConfigError


class IndexingOptions(Settings):
    """How documents become operations, and how those are batched and retried."""

    type: str | None = None
    """The indexer, in any letter case: SQLite, JSONL, CSV, Nop, or one from a plugin."""
    class_name: str | None = setting(None, key="class")
    """The indexer by its class. It wins over `type`."""
    send_enabled: bool = True
    """False counts every document as indexed, and neither connects nor writes."""
    batch_size: int | None = setting(None, gt=0)
    """The most operations in one request. Most indexers' default is 100, or no limit with `batchByteSize`."""
    batch_byte_size: int | None = setting(None, gt=0)
    """The most bytes of JSON in one request. A larger document goes alone."""
    batch_timeout: int = setting(100, ge=0)
    """Milliseconds that a batch waits to fill."""
    id_override_field: str | None = None
    """A field whose value is the id in the index."""
    index_override_field: str | None = None
    """A field whose value is the index to write to."""
    whitelist: list[str] = []
    """If not empty, only these fields are sent."""
    blacklist: list[str] = []
    """These fields are never sent."""
    deletion_marker_field: str | None = None
    """A document whose value here is `deletionMarkerFieldValue` is deleted from the index."""
    deletion_marker_field_value: str | None = None
    """The value that marks a deletion."""
    delete_by_field_field: str | None = None
    """In a deletion, the field that names an index field: all documents that match there are deleted."""
    delete_by_field_value: str | None = None
    """In such a deletion, the field that holds the value to match."""
    routing_field: str | None = None
    """A field that holds the routing key."""
    version_type: Literal["internal", "external", "external_gte"] | None = None
    """Who counts versions: `Internal`, `External` or `ExternalGte`."""
    version_field: str | None = None
    """A field that holds the external version."""
    vector_fields: list[str] = []
    """Fields to index as vectors. Embeddings are recognised without this, but a short list of numbers may not be."""
    stored_only_vectors: list[str] = []
    """Lists of numbers that are only stored. Other vectors must go to a field that can search them."""
    max_retries: int | None = setting(None, gt=0)
    """Further attempts after a retryable failure. By default they go on for two and a half minutes."""
    retry_wait_duration_ms: int = setting(1000, ge=0)
    """The first wait before a retry. Each later one is half as long again."""
    retry_max_wait_duration_ms: int = setting(30_000, ge=0)
    """The longest wait before a retry."""
    retry_randomization_factor: float = setting(0.5, ge=0, le=1)
    """The share by which a wait varies at random."""
    retryable_status_codes: list[int] = setting([429, 502, 503, 504, -1], min_length=1)
    """The statuses that are retried. -1 stands for a failure without one, such as a refused connection."""
    pipeline: str | None = None
    """The pipeline that `lucille indexer` serves when it is not given one."""
    log_rate: float | None = None
    """Accepted for Java Lucille's configs. It has no effect there or here."""

    @field_validator("version_type", mode="before")
    @classmethod
    def _accept_java_spelling(cls, value: object) -> object:
        return "external_gte" if str(value).lower() == "externalgte" else value

    def __post_init__(self) -> None:
        if (self.deletion_marker_field is None) != (self.deletion_marker_field_value is None):
            raise ConfigError("set both deletionMarkerField and deletionMarkerFieldValue, or neither")
        if (self.delete_by_field_field is None) != (self.delete_by_field_value is None):
            raise ConfigError("set both deleteByFieldField and deleteByFieldValue, or neither")
