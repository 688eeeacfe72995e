"""The Weaviate indexer."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from weaviate import WeaviateClient
from weaviate.classes.config import ConsistencyLevel
from weaviate.classes.init import AdditionalConfig, Auth, Timeout
from weaviate.collections import Collection
from weaviate.connect import ConnectionParams
from weaviate.exceptions import ResponseCannotBeDecodedError, UnexpectedStatusCodeError

from lucille import (
    ApiKey,
    ConfigError,
    Delete,
    DeleteByField,
    Failure,
    Indexer,
    IndexerError,
    Operation,
    Upsert,
    setting,
)
from lucille_weaviate.addresses import as_url, grpc_address, rest_address
from lucille_weaviate.deletion import delete_objects, ids_with_value
from lucille_weaviate.errors import CLIENT_ERRORS, as_indexer_error, status_of
from lucille_weaviate.objects import object_id, to_object

_DEFAULT_ID_PROPERTY = "id_original"
_CLASS_NAME = re.compile(r"[A-Za-z][_0-9A-Za-z]*")
_BAD_CLASS_NAME = "must be a letter, followed by letters, digits and underscores"

# The client logs each refused object whole, with its vector. The run reports those failures itself.
logging.getLogger("weaviate-client").addFilter(
    lambda record: not (isinstance(record.msg, dict) and "errors" in record.msg)
)


class WeaviateIndexer(Indexer):
    """Writes documents to a Weaviate collection, with their own vectors or for the server to vectorize.

    An object's UUID comes from the document's id, as in Java Lucille, and the fields are its properties. A missing
    collection is created with the server's defaults.

    Example:
        indexer.type: Weaviate
        weaviate {
          host: "http://localhost:8080"
          apiKey: ${?WEAVIATE_API_KEY}
          className: Passage
          vectorField: embeddings
        }
    """

    stateless = True
    config_key = "weaviate"
    supports = frozenset({Upsert, Delete, DeleteByField})

    host: str | None = None
    """The REST address: `host[:port]` for HTTPS, or with `http://` in front. It is required unless nothing is sent."""
    grpc_host: str | None = None
    """The gRPC address. By default it is Weaviate Cloud's for a cluster there, or else port 50051 of `host`."""
    api_key: ApiKey | None = None
    """The API key, unless the server allows anonymous access."""
    class_name: str = "Document"
    """The collection."""
    id_destination_name: str = _DEFAULT_ID_PROPERTY
    """The property that keeps the document's id."""
    vector_field: str | None = None
    """The field that holds the object's vector. It is not sent as a property."""
    timeout: float = setting(60, gt=0)
    """Seconds that a request may take before it is tried again."""

    def __post_init__(self) -> None:
        if not _CLASS_NAME.fullmatch(self.class_name):
            raise ConfigError(_BAD_CLASS_NAME, at="className")
        if self.id_destination_name in ("id", "_id", "vector"):
            raise ConfigError("is a name that Weaviate reserves", at="idDestinationName")
        key = "host"
        try:
            rest = rest_address(self.host or "localhost")
            key = "grpcHost"
            rpc = grpc_address(self.grpc_host, rest)
            if (rpc.host, rpc.port) == (rest.host, rest.port):
                raise ValueError("must have another port than host")
        except ValueError as error:
            raise ConfigError(str(error), at=key) from None
        self._server = ConnectionParams(http=rest, grpc=rpc)
        self._client: WeaviateClient | None = None
        self._prepared: set[str] = set()

    def check(self) -> None:
        if not self.host and self.context.indexing.send_enabled:
            raise ConfigError("is required", at="host")
        if self.context.indexing.version_type not in (None, "internal"):
            raise ConfigError("Weaviate keeps no external versions: remove indexer.versionType")

    def create_client(self) -> WeaviateClient:
        return WeaviateClient(
            self._server,
            auth_client_secret=Auth.api_key(self.api_key.get_secret_value()) if self.api_key else None,
            additional_config=AdditionalConfig(timeout=Timeout(query=self.timeout, insert=self.timeout)),
            skip_init_checks=True,  # They ask the internet for the client's latest version.
        )

    def stop(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def default_index(self) -> str:
        return self.class_name

    def target(self) -> str:
        return f"{as_url(self._server.http)}/{self.class_name}"

    def validate_connection(self) -> None:
        with self._translating_errors():
            self._connected()

    def prepare(self) -> None:
        with self._translating_errors():
            self._collection(self.class_name)

    def identity(self) -> str | None:
        with self._translating_errors():
            collections = self._connected().collections
            if not collections.exists(self.class_name):
                return None
            # A collection has no id, but its shards are given random names when it is created.
            shards = sorted(shard.name for shard in collections.use(self.class_name).config.get_shards())
        return " ".join(shards)

    def fingerprint(self) -> str | None:
        if self.vector_field is None and self.id_destination_name == _DEFAULT_ID_PROPERTY:
            return None
        return repr((self.vector_field, self.id_destination_name))

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        objects, deleted_ids, failures = {}, [], []
        with self._translating_errors():
            collection = self._collection(operations[0].index or self.class_name)
            for position, operation in enumerate(operations):
                if isinstance(operation, DeleteByField):
                    field = self.id_destination_name if operation.field == "id" else operation.field
                    delete_objects(collection, ids_with_value(collection, field, operation.value))
                    continue
                try:
                    if isinstance(operation, Delete):
                        deleted_ids.append(object_id(operation.id))
                    else:
                        objects[position] = to_object(operation, self.id_destination_name, self.vector_field)
                except ValueError as error:
                    failures.append(Failure(position, str(error)))
            delete_objects(collection, deleted_ids)
            if objects:
                positions, errors = list(objects), collection.data.insert_many(list(objects.values())).errors
                failures += [
                    Failure(positions[at], each.message, status_of(each.message)) for at, each in errors.items()
                ]
        return failures

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except CLIENT_ERRORS as error:
            explained = as_indexer_error(error, self._server)
            if explained.status == -1:
                self.stop()  # The gRPC channel would wait up to two minutes before it tried the server again.
            raise explained from error

    def _connected(self) -> WeaviateClient:
        if self._client is None:
            self._client = self.create_client()
            try:
                self._client.connect()
            except BaseException as error:
                self.stop()
                if isinstance(error, ResponseCannotBeDecodedError | LookupError):
                    message = f"{as_url(self._server.http)} does not answer as Weaviate does. Check weaviate.host"
                    raise IndexerError(message, fatal=True) from error
                raise
        return self._client

    def _collection(self, name: str) -> Collection[Any, Any]:
        """Creates it if it is missing, as the server would at the first write, so that it has an identity."""
        collections = self._connected().collections
        if name not in self._prepared:
            if not _CLASS_NAME.fullmatch(name):
                raise IndexerError(f'the name of the collection "{name}" {_BAD_CLASS_NAME}', retryable=False)
            if not collections.exists(name):
                try:
                    collections.create_from_dict({"class": name})
                except UnexpectedStatusCodeError:
                    if not collections.exists(name):  # Unless another lane was first.
                        raise
            self._prepared.add(name)
        return collections.use(name).with_consistency_level(ConsistencyLevel.ALL)
