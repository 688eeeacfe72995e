"""Queries that take account of child documents, each of which has its top document's id in `_root_`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from lucille import IndexerError
from lucille_solr.client import SolrClient, collection_path

IDS_A_QUERY = 200  # Solr allows 1,024 clauses by default.


@dataclass(frozen=True)
class Queries:
    """The queries that suit one collection's schema."""

    key: str = "id"
    nests: bool = False
    key_has_doc_values: bool = False

    @classmethod
    def of(cls, client: SolrClient, collection: str) -> "Queries":
        schema = f"{collection_path(collection)}/schema"
        try:
            key = client.call("GET", f"{schema}/uniquekey").get("uniqueKey", "id")
            found = client.call("GET", f"{schema}/fields", fl=f"{key},_root_", showDefaults=True).get("fields", ())
        except IndexerError as error:
            if error.status == 403:  # A user who may write need not be allowed to read the schema.
                return cls()
            raise
        fields = {field["name"]: field for field in found}
        return cls(key, "_root_" in fields, fields.get(key, {}).get("docValues", False))

    def top_documents(self) -> str:
        return local_query("join", to=self.key, v="*:*", **{"from": "_root_"}) if self.nests else "*:*"

    def matching(self, field: str, value: str) -> str:
        """The documents with this value, and their children, which Solr would otherwise give to another parent."""
        term = local_query("term", f=field, v=value)
        if not (self.nests and self.key_has_doc_values):
            return term
        # Only the join that takes a score works in a delete, and it needs doc values.
        children = local_query("join", to="_root_", score="none", v=term, **{"from": self.key})
        return f"{{!bool should={_quoted(term)} should={_quoted(children)}}}"

    def routed_otherwise(self, routes: Mapping[str, str | None], router_field: str) -> str:
        """The documents with these ids whose router field has another value than is given, and their children."""
        clauses = []
        for doc_id, route in routes.items():
            # A child lacks the router field, and is written again with its parent in any case.
            family = f"{any_of(self.key, [doc_id])} {any_of('_root_', [doc_id]) if self.nests else ''}"
            clauses.append(f"(+({family}) -{any_of(router_field, [route])})" if route is not None else f"({family})")
        return " OR ".join(clauses)


def any_of(field: str, values: Iterable[str]) -> str:
    """A query in Lucene's syntax for the documents that have one of these values, each taken as it is."""
    name = re.sub(r"\W", r"\\\g<0>", field)
    phrases = ('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in values)
    return f"{name}:({' OR '.join(phrases)})"


def local_query(parser: str, **params: str) -> str:
    return f"{{!{parser} {' '.join(f'{name}={_quoted(value)}' for name, value in params.items())}}}"


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
