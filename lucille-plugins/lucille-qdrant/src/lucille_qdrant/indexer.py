"""The Qdrant indexer."""

import math
import re
import uuid
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator
from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse

from lucille import (
    ApiKey,
    ConfigError,
    Delete,
    DeleteByField,
    Failure,
    Indexer,
    IndexerError,
    Operation,
    StoredId,
    TlsSettings,
    Upsert,
    parse_server_url,
    setting,
)
from lucille_qdrant.errors import translating_errors
from lucille_qdrant.points import point_id, to_filter, to_point

# Qdrant gives a collection no id, so the indexer leaves one in its metadata.
_IDENTITY_KEY = "lucille_identity"
# The client puts a name into a URL, or a folder's path, as it is.
_COLLECTION_NAME = re.compile(r"\w[\w .+@-]{0,254}")
_BAD_COLLECTION_NAME = "must have only letters, digits, spaces and _ . + @ -, and start with a letter or a digit"
_DISTANCES = {
    "cosine": models.Distance.COSINE,
    "l2": models.Distance.EUCLID,
    "inner_product": models.Distance.DOT,
}


class QdrantIndexer(TlsSettings, Indexer):
    """Writes documents to a Qdrant collection, on a server or in a local folder.

    It creates the collection if it is missing, with a named vector for each of `vectorFields`. The other fields are
    the payload. A point's id is `uuid5(NAMESPACE_URL, id)`, and the payload keeps the document's own `id`.

    Example:
        indexer.type: Qdrant
        qdrant {
          url: "http://localhost:6333"
          apiKey: ${?QDRANT_API_KEY}
          collection: passages
          vectorFields { embeddings: 384 }
        }
    """

    config_key = "qdrant"
    supports = frozenset({Upsert, Delete, DeleteByField})
    single_writer = True  # A local folder takes one client.

    url: str | None = None
    """The server's REST address. Without a port, it is 6333."""
    path: str | None = None
    """In place of `url`, a folder for the client's local mode, which needs no server."""
    api_key: ApiKey | None = None
    """The server's API key or JWT."""
    collection: str = "documents"
    """The collection, or an alias of one."""
    vector_fields: dict[str, Annotated[int, Field(ge=1, le=65_536)]] = setting(min_length=1)
    """Fields that hold a vector, each with its length. A single one may also go to a collection's unnamed vector."""
    distance: Literal["cosine", "l2", "inner_product"] = "cosine"
    """How a new collection compares vectors."""
    timeout: timedelta = setting(timedelta(seconds=60), gt=timedelta(0))
    """How long a request may take before it is tried again."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None:
            parse_server_url(url, example='"http://localhost:6333"')
        return url

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.url is None) == (self.path is None):
            raise ConfigError("set either url, for a server, or path, for a local folder")
        if not _COLLECTION_NAME.fullmatch(self.collection):
            raise ConfigError(_BAD_COLLECTION_NAME, at="collection")
        self._has_named_vectors: dict[str, bool] = {}

    def check(self) -> None:
        if self.context.indexing.version_type not in (None, "internal"):
            raise ConfigError("Qdrant keeps no external versions: remove indexer.versionType")

    def create_client(self) -> QdrantClient:
        if self.path is not None:
            return QdrantClient(path=self.path)
        return QdrantClient(
            url=self.url,
            api_key=self.api_key.get_secret_value() if self.api_key else None,
            timeout=math.ceil(self.timeout.total_seconds()),
            verify=self.tls_context(),
            check_compatibility=False,
        )

    def start(self) -> None:
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def default_index(self) -> str:
        return self.collection

    def target(self) -> str:
        store = self.url.rstrip("/") if self.url else Path(self.path or "").resolve().as_uri()
        return f"{store}/collections/{self.collection}"

    def validate_connection(self) -> None:
        with translating_errors(self.url):
            self._client.collection_exists(self.collection)

    def prepare(self) -> None:
        with translating_errors(self.url):
            self._prepare(self.collection)
            if self._read_metadata(_IDENTITY_KEY) is None:
                self._write_metadata(_IDENTITY_KEY, str(uuid.uuid4()))

    def identity(self) -> str | None:
        with translating_errors(self.url):
            return self._read_metadata(_IDENTITY_KEY)

    def fingerprint(self) -> str:
        return repr(sorted(self.vector_fields))

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        # A list of ids would fail for one that is missing, and a filter does not.
        points = models.Filter(must=[models.HasIdCondition(has_id=[point_id(each.id) for each in documents])])
        with translating_errors(self.url):
            if self._client.collection_exists(name := index or self.collection):
                _confirm(self._client.set_payload(name, {"readers": []}, points, wait=True))

    def read_mark(self, key: str) -> str | None:
        with translating_errors(self.url):
            return self._read_metadata(f"lucille_mark_{key}")

    def write_mark(self, key: str, value: str) -> None:
        with translating_errors(self.url):
            self._write_metadata(f"lucille_mark_{key}", value)

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        name = operations[0].index or self.collection
        if not _COLLECTION_NAME.fullmatch(name):
            return [Failure(at, f'the collection "{name}" {_BAD_COLLECTION_NAME}') for at in range(len(operations))]
        points, deleted_ids, failures = [], list[models.ExtendedPointId](), []
        with translating_errors(self.url):
            if name not in self._has_named_vectors:
                self._prepare(name)
            for position, operation in enumerate(operations):
                if isinstance(operation, DeleteByField):
                    _confirm(self._client.delete(name, to_filter(operation), wait=True))
                    continue
                try:
                    if isinstance(operation, Delete):
                        deleted_ids.append(point_id(operation.id))
                    else:
                        points.append(to_point(operation, self.vector_fields, named=self._has_named_vectors[name]))
                except ValueError as error:
                    failures.append(Failure(position, str(error)))
            if points:
                _confirm(self._client.upsert(name, points, wait=True))
            if deleted_ids:
                _confirm(self._client.delete(name, models.PointIdsList(points=deleted_ids), wait=True))
        if without_vector := sum(not point.vector for point in points):
            self.context.count("documents without a vector", without_vector)
        return failures

    def _read_metadata(self, key: str) -> str | None:
        if not self._client.collection_exists(self.collection):
            return None
        return (self._client.get_collection(self.collection).config.metadata or {}).get(key)

    def _write_metadata(self, key: str, value: str) -> None:
        try:
            self._client.update_collection(self.collection, metadata={key: value})
        except UnexpectedResponse as error:
            # The API key may allow no more than to write points, and an old server has no metadata.
            if error.status_code not in (400, 403, 404, 422):
                raise

    def _prepare(self, name: str) -> None:
        if not self._client.collection_exists(name):
            distance = _DISTANCES[self.distance]
            self._client.create_collection(
                name, {field: models.VectorParams(size=n, distance=distance) for field, n in self.vector_fields.items()}
            )
        vectors = self._client.get_collection(name).config.params.vectors or {}
        if isinstance(vectors, dict):
            lengths = {field: params.size for field, params in vectors.items()}
            fits, found = self.vector_fields.items() <= lengths.items(), f"the vectors {lengths}"
        else:
            fits, found = [*self.vector_fields.values()] == [vectors.size], f"one unnamed vector of {vectors.size}"
        if not fits:
            raise IndexerError(
                f'the collection "{name}" has {found}, and qdrant.vectorFields says {self.vector_fields}. '
                "Change that, or name a new collection",
                fatal=True,
            )
        self._has_named_vectors[name] = isinstance(vectors, dict)


def _confirm(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise IndexerError(f"Qdrant has not finished the write: {result.status.value}", retryable=True)
