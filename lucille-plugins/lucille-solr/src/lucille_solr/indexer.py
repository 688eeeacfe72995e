"""The Solr indexer."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, ClassVar

from lucille import (
    Delete,
    DeleteByField,
    Failure,
    Hit,
    Indexer,
    IndexerError,
    NewFields,
    Operation,
    SearchQuery,
    StoredId,
    Upsert,
    setting,
    to_json,
)
from lucille_solr import cloud, placement, reading
from lucille_solr.client import NOT_FOUND, SolrClient, collection_path
from lucille_solr.core_marks import CoreMarks
from lucille_solr.number_guard import NumberGuard
from lucille_solr.queries import Queries
from lucille_solr.schema import add_fields
from lucille_solr.settings import SolrSettings

# Solr gives a document these itself. One that was read from Solr brings them along.
_SOLRS_OWN_FIELDS = frozenset({"_version_", "_root_", "_nest_path_", "_nest_parent_"})


class SolrIndexer(SolrSettings, Indexer):
    """Writes to Solr or SolrCloud.

    Attached children become anonymous child documents, and a field whose value is an object fails its document. Vector
    fields are added to a managed schema. Solr refuses a whole request for one bad document, so the batch is then halved
    until that one fails alone. On SolrCloud, `--rebuild` fills a new collection and makes `defaultCollection` an alias
    of it.

    Example:
        indexer.type: Solr
        solr {
          useCloudClient: true
          url: ["http://localhost:8983/solr"]
          defaultCollection: books
          commitWithin: 10s
        }
    """

    stateless = True

    config_key: ClassVar[str] = "solr"
    supports: ClassVar[Collection[type[Operation]]] = frozenset({Upsert, Delete, DeleteByField})

    commit_within: timedelta | None = setting(None, gt=timedelta(0))
    """Asks Solr to make each write searchable within this time. A bare number is milliseconds."""
    commit_at_end: bool = True
    """Commits when a connector's documents have all ended."""

    def check(self) -> None:
        indexing = self.context.indexing
        if "id" in indexing.blacklist or (indexing.whitelist and "id" not in indexing.whitelist):
            self.context.log.warning('The field filter leaves out "id": Solr will refuse the documents or make up ids')
        if indexing.routing_field or indexing.version_field or indexing.version_type:
            self.context.log.warning("indexer.routingField, versionField and versionType have no effect on Solr")

    def create_client(self) -> SolrClient:
        return SolrClient(self, self.context)

    def start(self) -> None:
        self._client = self.create_client()
        self._uncommitted: set[str] = set()
        self._given_children: set[str] = set()
        self._known = {self.collection}
        self._queries = cache(partial(Queries.of, self._client))
        self._places = cache(self._find_places)
        self._new_fields = cache(
            lambda collection, of_children: NewFields(self.context.indexing, of_children=of_children)
        )
        self._number_guards = cache(partial(NumberGuard, self._client))
        self._successor: str | None = None
        may_be_core = self.collection is not None and not self.use_cloud_client
        self._core_marks = CoreMarks(self._client, str(self.collection)) if may_be_core else None
        self._params: dict[str, Any] = (
            {"commitWithin": self.commit_within // timedelta(milliseconds=1)} if self.commit_within else {}
        )

    def stop(self) -> None:
        # The runner commits the default collection, but only this instance knows the others that it wrote to.
        try:
            if self.commit_at_end and self.context.indexing.index_override_field:
                self._commit(*self._uncommitted - {self.collection})
        except IndexerError as error:
            self.context.log.warning("Documents are written but not yet committed: %s", error)
        finally:
            self._client.close()

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        if (collection := operations[0].index) is None:
            reason = "it has no collection: set solr.defaultCollection, or give it the field of indexOverrideField"
            return [Failure(position, reason) for position in range(len(operations))]
        try:
            return self._send(collection, operations)
        except IndexerError as error:
            # A node that is starting does not find its own collections yet.
            if error.status in (*NOT_FOUND, 510) and collection in self._known:
                error.retryable = True
            raise

    def _send(self, collection: str, operations: Sequence[Operation]) -> list[Failure]:
        failures: list[Failure] = []
        upserts: dict[int, Upsert] = {}
        adds: dict[int, bytes] = {}
        deleted_ids: list[str] = []
        errors: list[dict[str, str]] = []
        for position, operation in enumerate(operations):
            try:
                if isinstance(operation, Upsert):
                    adds[position] = self._encode(operation)
                    upserts[position] = operation
                    if operation.children:
                        self._given_children.add(collection)
                elif isinstance(operation, Delete):
                    deleted_ids.append(operation.id)
                else:
                    errors += self._delete_by_field(collection, operation)
            except ValueError as error:
                failures.append(Failure(position, str(error)))
        self._add_new_fields(collection, list(upserts.values()))
        for position, reason in self._number_guards(collection).refusals(upserts).items():
            failures.append(Failure(position, reason))
            del upserts[position], adds[position]
        if adds:
            errors += self._delete_copies_elsewhere(collection, list(upserts.values()))
            errors += self._update(collection, b"[%b]" % b",".join(adds.values()))
        if deleted_ids:
            for place in self._places(collection):
                errors += self._delete(place, dict.fromkeys(deleted_ids))
        return failures + _tolerated_failures(operations, errors)

    def _add_new_fields(self, collection: str, upserts: list[Upsert]) -> None:
        for of_children in False, True:
            finder = self._new_fields(collection, of_children)
            found = finder.find(upserts)
            if guessed_wrong := [field for field in found if field.kind != "other"]:
                add_fields(self._client, collection, guessed_wrong)
            finder.remember(found)

    def _find_places(self, name: str) -> list[placement.Collection]:
        """The collections behind a name. Solr writes to the first, unless the alias routes by time or category."""
        found = self._cloud_states(name)
        places = [placement.Collection.from_state(each, state) for each, state in found.items()]
        return places or [placement.Collection(name)]

    def _cloud_states(self, name: str | None) -> dict[str, Any]:
        """As `cloud.find_collections`, and empty for standalone Solr. A plain url may name a SolrCloud too."""
        try:
            return cloud.find_collections(self._client, name) if name else {}
        except IndexerError as error:
            if self.use_cloud_client or error.status not in (400, 403, *NOT_FOUND):
                raise
            return {}

    def _delete_copies_elsewhere(self, collection: str, upserts: list[Upsert]) -> list[dict[str, str]]:
        """Solr replaces a document only within the shard that gets the new one."""
        errors: list[dict[str, str]] = []
        first, *others = self._places(collection)
        if others:
            for place in first, *others:
                errors += self._delete(place, dict.fromkeys(upsert.id for upsert in upserts))
        elif not first.routes_by_id:
            errors += self._delete(first, {upsert.id: first.route_of(upsert.body) for upsert in upserts})
        return errors

    def _delete(self, place: placement.Collection, routes: dict[str, placement.Route]) -> list[dict[str, str]]:
        entries = list(routes if place.routes_by_id else place.deletions(routes, self._queries(place.name)))
        return self._update(place.name, to_json({"delete": entries}))

    def _delete_by_field(self, collection: str, operation: DeleteByField) -> list[dict[str, str]]:
        errors: list[dict[str, str]] = []
        for place in self._places(collection):
            query = self._queries(place.name).matching(operation.field, operation.value)
            if collection in self._given_children:  # The join that finds children sees only what is searchable.
                self._client.update(place.name, b'{"commit":{"softCommit":true}}')
            errors += self._update(place.name, to_json({"delete": {"query": query}}))
        return errors

    def _encode(self, operation: Upsert) -> bytes:
        fields = _without_solrs_own(operation.body)
        override = self.context.indexing.index_override_field
        if override and operation.document.get_first(override) is not None:
            fields = {name: value for name, value in fields.items() if name != override}
        # Without a second brace there is no object to look for.
        if not operation.children and (encoded := to_json(fields)).find(b"{", 1) < 0:
            return encoded
        fields = _without_objects(fields)
        if operation.children:
            fields["_childDocuments_"] = [_without_objects(_without_solrs_own(child)) for child in operation.children]
        return to_json(fields)

    def _update(self, collection: str, body: bytes, **params: str) -> list[dict[str, str]]:
        """The errors that a TolerantUpdateProcessor lists in place of failing the request."""
        answer = self._client.update(collection, body, **self._params, **params)
        self._known.add(collection)
        self._uncommitted.add(collection)
        return list(answer.get("responseHeader", {}).get("errors", ()))

    def _commit(self, *collections: str) -> None:
        for collection in collections:
            self._client.update(collection, b'{"commit":{}}')
            self._uncommitted.discard(collection)

    def default_index(self) -> str | None:
        return self.collection

    def target(self) -> str:
        return f"{self.zookeeper or min(self.nodes, default='')}/{self.collection or ''}"

    def validate_connection(self) -> None:
        if self.collection is None and not self.context.indexing.index_override_field:
            raise IndexerError("no collection is named: set solr.defaultCollection, or add the core to solr.url")
        if self.collection is None:
            self._client.call("GET", "/admin/info/system")
        elif not self.use_cloud_client:
            self._client.call("GET", f"{collection_path(self.collection)}/admin/ping")
        elif not cloud.find_collections(self._client, self.collection):
            raise IndexerError(f'SolrCloud has no collection or alias "{self.collection}"; create it first')

    def prepare(self) -> None:
        states = self._cloud_states(self.collection)
        if self._core_marks and not states:
            self._core_marks.note_age()
        for name, state in states.items():
            if _creation_stamp(state) is None:
                cloud.write_property(self._client, name, "identity", uuid.uuid4().hex)

    def identity(self) -> str | None:
        if self.collection is None:
            return None
        marks = {name: _creation_stamp(state) for name, state in self._cloud_states(self.collection).items()}
        if marks and None not in marks.values():
            return " ".join(f"{name}@{mark}" for name, mark in marks.items())
        # Nothing tells this core from an earlier one of the same name, but a recreated one is empty.
        try:
            is_empty = not self._client.select(self.collection, q="*:*", rows=0).get("response", {}).get("numFound")
        except IndexerError as error:
            if error.status in (403, *NOT_FOUND):
                return None
            raise
        return None if is_empty else " ".join(f"{name}@None" for name in marks or [self.collection])

    def commit(self) -> None:
        if not self.commit_at_end:
            return
        # Lanes may have deleted in any collection behind an alias, and a commit to the alias reaches only one.
        behind = [place.name for place in self._places(self.collection)] if self.collection else []
        self._commit(*self._uncommitted.union(behind))

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        if (collection := index or self.collection) is None or not self._make_visible(collection):
            return
        ids, queries = [each.id for each in documents], self._queries(collection)
        first, *others = self._places(collection)
        # An atomic update is routed by its id alone, and would leave attached children as readable as they were.
        if others or not first.routes_by_id or reading.have_children(self._client, collection, ids, queries):
            raise NotImplementedError
        # A version of 1 asks that the document exists.
        updates = [{queries.key: doc_id, "readers": {"set": None}, "_version_": 1} for doc_id in ids]
        for error in self._update(collection, to_json(updates), failOnVersionConflicts="false"):
            raise IndexerError(f'"{error["id"]}": {error["message"]}', retryable=False)

    def read_mark(self, key: str) -> str | None:
        if states := list(self._cloud_states(self.collection).values()):
            return cloud.read_property(states[0], f"mark.{key}")
        return self._core_marks.read(key) if self._core_marks else None

    def write_mark(self, key: str, value: str) -> None:
        if name := next(iter(self._cloud_states(self.collection)), None):
            cloud.write_property(self._client, name, f"mark.{key}", value)
        elif self._core_marks:
            self._core_marks.write(key, value)

    def list_ids(self, index: str | None) -> Iterator[StoredId]:
        if (collection := index or self.collection) and self._make_visible(collection):
            yield from reading.list_ids(self._client, collection, self._queries(collection))

    def search(self, query: SearchQuery) -> list[Hit]:
        if self.collection is None:
            raise IndexerError("no collection is named: set solr.defaultCollection, or add the core to solr.url")
        return reading.search(self._client, self.collection, query, self._leading_cores() if query.text else [])

    def _leading_cores(self) -> list[str]:
        try:
            states = self._cloud_states(self.collection)
        except IndexerError as error:
            if error.status != 403:  # A user who may search need not be allowed to see the cluster.
                raise
            return []
        shards = [shard for state in states.values() for shard in state["shards"].values()]
        return [each["core"] for shard in shards for each in shard["replicas"].values() if each.get("leader") == "true"]

    def begin_rebuild(self) -> str:
        if not (self.use_cloud_client and self.collection):
            raise IndexerError("only SolrCloud can rebuild: set useCloudClient and defaultCollection, or use --full")
        # The name outlasts a failed attempt, so that a retry leaves no second collection behind.
        name = self._successor = self._successor or f"{self.collection}-rebuild-{datetime.now(UTC):%Y%m%d%H%M%S%f}"
        cloud.create_successor(self._client, self.collection, name)
        self._successor = None
        return name

    def count(self, index: str) -> int:
        if not self._make_visible(index):
            return 0
        return int(self._client.select(index, q=self._queries(index).top_documents(), rows=0)["response"]["numFound"])

    def _make_visible(self, collection: str) -> bool:
        """Commits, so that a query sees all that was written. False if there is no such collection."""
        try:
            self._commit(collection)
        except IndexerError as error:
            if error.status == 403:  # A user who may only read sees what is committed.
                return True
            if error.status not in NOT_FOUND:
                raise
            if self._cloud_states(collection):  # A node that is starting does not find its own collections yet.
                error.retryable = True
                raise
            return False
        return True

    def finish_rebuild(self, index: str) -> None:
        cloud.move_alias(self._client, str(self.collection), index)
        self._places.cache_clear()

    def abandon_rebuild(self, index: str) -> None:
        self._uncommitted.discard(index)
        if cloud.find_collections(self._client, index):
            self._client.admin("DELETE", name=index)


def _creation_stamp(state: dict[str, Any]) -> object:
    """What tells a collection from an earlier one of its name. Solr gives the time of creation only from 9.5 on."""
    return state.get("creationTimeMillis") or cloud.read_property(state, "identity")


def _without_solrs_own(fields: dict[str, Any]) -> dict[str, Any]:
    """A `_version_` of at most 1 stays, as it only asks that the document exists, or does not."""
    if _SOLRS_OWN_FIELDS.isdisjoint(fields):
        return fields
    is_condition = isinstance(version := fields.get("_version_"), int) and version <= 1
    kept = {name: value for name, value in fields.items() if name not in _SOLRS_OWN_FIELDS}
    return kept | {"_version_": version} if is_condition else kept


def _without_objects(fields: dict[str, Any]) -> dict[str, Any]:
    """Solr would take an object for a child or an atomic update. One inside a list is kept, as its JSON."""
    for name, value in fields.items():
        if isinstance(value, dict):
            raise ValueError(f'the field "{name}" holds an object, which Solr cannot store; flatten or blacklist it')
    return {
        name: [to_json(item).decode() if isinstance(item, dict) else item for item in value]
        if isinstance(value, list)
        else value
        for name, value in fields.items()
    }


def _tolerated_failures(operations: Sequence[Operation], errors: list[dict[str, str]]) -> list[Failure]:
    if not errors:
        return []
    positions = {getattr(operation, "id", None): position for position, operation in enumerate(operations)}
    if unplaced := [error for error in errors if error["id"] not in positions]:
        raise IndexerError(unplaced[0]["message"], retryable=False)
    return list({error["id"]: Failure(positions[error["id"]], error["message"], 400) for error in errors}.values())
