"""Deletes documents wherever they live, where Solr's own routing by id would miss them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lucille.java import as_text
from lucille_solr.queries import IDS_A_QUERY, Queries

Route = str | None
"""The value by which a document is about to be routed, if it has one."""


@dataclass(frozen=True)
class Collection:
    """One collection, and how it routes documents to its shards. A standalone core is one too."""

    name: str
    router: str = "compositeId"
    router_field: str | None = None
    shards: Sequence[str] = ()

    @classmethod
    def from_state(cls, name: str, state: Mapping[str, Any]) -> "Collection":
        router = state.get("router", {})
        shards = [shard for shard, each in state.get("shards", {}).items() if each.get("state") == "active"]
        return cls(name, router.get("name", "compositeId"), router.get("field"), shards)

    @property
    def routes_by_id(self) -> bool:
        return len(self.shards) < 2 or (self.router != "implicit" and not self.router_field)

    def route_of(self, fields: Mapping[str, Any]) -> Route:
        value = fields.get(self.router_field or "_route_")
        return None if value is None else as_text(value)

    def deletions(self, routes: Mapping[str, Route], queries: Queries) -> Iterator[Any]:
        """The entries of a `delete` command that removes each id from every shard but the one that its route names."""
        if self.router == "implicit":
            for doc_id, route in routes.items():
                yield from ({"id": doc_id, "_route_": shard} for shard in self.shards if shard != route)
            return
        # Only Solr knows which shard a value's hash belongs to, so this takes a query.
        ids = list(routes)
        for first in range(0, len(ids), IDS_A_QUERY):
            some = {doc_id: routes[doc_id] for doc_id in ids[first : first + IDS_A_QUERY]}
            yield {"query": queries.routed_otherwise(some, str(self.router_field))}
