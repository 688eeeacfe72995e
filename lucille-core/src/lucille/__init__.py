"""Lucille: read documents with connectors, enrich them with stages, and write them with indexers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lucille.components.api_key import ApiKey
from lucille.components.buckets import BucketStorage
from lucille.components.cache import Cache
from lucille.components.chunks import attach_chunks
from lucille.components.component import Component, ReadsFiles
from lucille.components.conditions import Condition
from lucille.components.connections import (
    ask_index,
    connection_failure,
    is_tls_failure,
    parse_http_date,
    parse_server_url,
    retry_after,
)
from lucille.components.connector import Connector, Item, Publisher, Remembered
from lucille.components.context import Context
from lucille.components.field_stage import Fields, FieldStage
from lucille.components.file_reading import Encoding, publish_file, seekable
from lucille.components.files import Fetcher, FileHandler
from lucille.components.held_file import HeldFile
from lucille.components.indexer import Delete, DeleteByField, Failure, Indexer, Operation, StoredId, Upsert
from lucille.components.indexing_options import IndexingOptions
from lucille.components.new_fields import NewField, NewFields
from lucille.components.paired_fields import PairedFields
from lucille.components.rate_limit import RateLimiter
from lucille.components.records import Packed, Rejected, Split
from lucille.components.search import EmbeddingStage, Hit, SearchQuery
from lucille.components.settings import FieldName, Settings, setting
from lucille.components.stage import Stage
from lucille.components.storage import FileInfo, Storage, Unlisted
from lucille.components.sync_options import SyncOptions
from lucille.components.tls_settings import TlsSettings
from lucille.components.tracking import Tombstones, Tracking
from lucille.decoding import decode_pieces, decode_text
from lucille.document import RESERVED_FIELDS, Document, UpdateMode
from lucille.errors import (
    ConfigError,
    ConnectorError,
    IndexerError,
    LucilleError,
    RunStopped,
    SourceChanged,
    StageError,
    StateError,
)
from lucille.field_paths import parse_path
from lucille.field_values import copy_value
from lucille.results import ConnectorResult, FailedDocument, RunResult, StageResult
from lucille.serialization import to_json
from lucille.url_masking import mask_urls
from lucille.vectors import to_vector

if TYPE_CHECKING:
    from lucille.api import ingest, load_config, replay, run
    from lucille.components.write_ahead_log import use_write_ahead_log
    from lucille.embedded import EmbeddedIndex
    from lucille.plugins.catalog import install_hint
    from lucille.plugins.hooks import hookimpl
    from lucille.searching.index import SearchIndex, open_index

# A component imports this package, and must not pay for the runtime.
_LAZY = {
    "SearchIndex": "lucille.searching.index",
    "open_index": "lucille.searching.index",
    "install_hint": "lucille.plugins.catalog",
    "EmbeddedIndex": "lucille.embedded",
    "hookimpl": "lucille.plugins.hooks",
    "ingest": "lucille.api",
    "load_config": "lucille.api",
    "replay": "lucille.api",
    "run": "lucille.api",
    "use_write_ahead_log": "lucille.components.write_ahead_log",
}

if not TYPE_CHECKING:  # To a type checker, a misspelt name stays an error.

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'lucille' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LAZY]


__all__ = [
    "RESERVED_FIELDS",
    "ApiKey",
    "BucketStorage",
    "Cache",
    "Component",
    "Condition",
    "ConfigError",
    "Connector",
    "ConnectorError",
    "ConnectorResult",
    "Context",
    "Delete",
    "DeleteByField",
    "Document",
    "EmbeddedIndex",
    "EmbeddingStage",
    "Encoding",
    "FailedDocument",
    "Failure",
    "Fetcher",
    "FieldName",
    "FieldStage",
    "Fields",
    "FileHandler",
    "FileInfo",
    "HeldFile",
    "Hit",
    "Indexer",
    "IndexerError",
    "IndexingOptions",
    "Item",
    "LucilleError",
    "NewField",
    "NewFields",
    "Operation",
    "Packed",
    "PairedFields",
    "Publisher",
    "RateLimiter",
    "ReadsFiles",
    "Rejected",
    "Remembered",
    "RunResult",
    "RunStopped",
    "SearchIndex",
    "SearchQuery",
    "Settings",
    "SourceChanged",
    "Split",
    "Stage",
    "StageError",
    "StageResult",
    "StateError",
    "Storage",
    "StoredId",
    "SyncOptions",
    "TlsSettings",
    "Tombstones",
    "Tracking",
    "Unlisted",
    "UpdateMode",
    "Upsert",
    "ask_index",
    "attach_chunks",
    "connection_failure",
    "copy_value",
    "decode_pieces",
    "decode_text",
    "hookimpl",
    "ingest",
    "install_hint",
    "is_tls_failure",
    "load_config",
    "mask_urls",
    "open_index",
    "parse_http_date",
    "parse_path",
    "parse_server_url",
    "publish_file",
    "replay",
    "retry_after",
    "run",
    "seekable",
    "setting",
    "to_json",
    "to_vector",
    "use_write_ahead_log",
]
