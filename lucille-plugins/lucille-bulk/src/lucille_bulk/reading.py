"""Counts, lists and searches the documents of an index."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from lucille import Hit, IndexerError, SearchQuery, StoredId
from lucille_bulk.client import Client, check_complete, index_path
from lucille_bulk.layout import Layout
from lucille_bulk.mappings import TEXT_TYPES, IndexMapping
from lucille_bulk.vectors import VectorSupport

_PAGE_SIZE = 5000
_KEEP_SCROLL = "10m"
_TOO_MANY_CLAUSES = re.compile("too_many_(nested_)?clauses|maxClauseCount|too many clauses")
_RESULT_WINDOW = re.compile(r"Result window is too large.*?\[(\d+)\]")
_USUAL_MOST_HITS = 10_000
_UNSEARCHED = ("id", "parent_id", "run_id", "readers", "citation", "file_content")


def _is_missing_index(client: Client, index: str, error: IndexerError) -> bool:
    """A 404 may also come from a gateway, or from a server that lacks the call."""
    if error.status != 404:
        return False
    return "index_not_found_exception" in str(error) or client.call("HEAD", index_path(index), allow=[404]) is None


def count(client: Client, index: str) -> int:
    try:
        answer = client.call("GET", f"{index_path(index)}/_count")
    except IndexerError as error:
        if _is_missing_index(client, index, error):
            return 0
        raise
    check_complete(answer)
    return int(answer["count"])


def list_ids(client: Client, index: str) -> Iterator[StoredId]:
    """Uses a scroll, the one way to page that every version of both engines has."""
    request = {"size": _PAGE_SIZE, "_source": False, "sort": ["_doc"]}
    try:
        page = client.call("POST", f"{index_path(index)}/_search?scroll={_KEEP_SCROLL}", request)
    except IndexerError as error:
        if _is_missing_index(client, index, error):
            return
        if error.status == 404:  # A serverless collection has no scroll, so nobody may list it.
            raise IndexerError(f"the server cannot list an index: {error}", status=403) from None
        raise
    try:
        while True:
            check_complete(page)
            if not (hits := page.get("hits", {}).get("hits")):
                return
            yield from (StoredId(hit["_id"], hit.get("_routing")) for hit in hits)
            if "_scroll_id" not in page:
                return
            page = client.call("POST", "/_search/scroll", {"scroll": _KEEP_SCROLL, "scroll_id": page["_scroll_id"]})
    finally:
        with contextlib.suppress(IndexerError, KeyError):  # It also expires by itself.
            client.call("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})


def search(client: Client, index: str, query: SearchQuery, vectors: VectorSupport | None) -> list[Hit]:
    if (mapping := IndexMapping.read(client, index)) is None:
        raise IndexerError(f"{client.address} has no index {index}, or this user may not read its mapping")
    fields = mapping.fields()
    vector_fields = [name for name, each in fields.items() if vectors and each.get("type") == vectors.field_type]
    passing = {"bool": {"filter": [_filter(mapping, name, list(values)) for name, values in query.filters.items()]}}
    if query.vector is not None:
        if vectors is None or query.vector_field not in vector_fields:
            raise IndexerError(
                f'the index {index} has no vector field "{query.vector_field}". If the pipeline makes these vectors, '
                "take the field out of any indexer.storedOnlyVectors, and run it with --rebuild"
            )
        settings = Layout.read(client, mapping.index).settings.get(mapping.index, {})
        body = vectors.search_body(query, fields[query.vector_field], settings, passing)
    elif query.text is not None:
        if not (searched := [name for name, each in fields.items() if _is_searched(name, each)]):
            return []
        words = {"multi_match": {"query": query.text, "fields": searched, "type": "most_fields"}}
        body = {"query": {"bool": {"must": words, "filter": passing}}}
    else:
        body = {"query": passing}
    body |= {"size": query.limit, "_source": {"excludes": vector_fields}, "track_total_hits": False}
    try:
        answer = client.call("POST", f"{index_path(index)}/_search", body)
    except IndexerError as error:
        # Each word makes a clause for each field, and how many clauses a server allows depends on its memory.
        if query.text and len(query.text) > 1 and _TOO_MANY_CLAUSES.search(str(error)):
            return search(client, index, dataclasses.replace(query, text=_first_half(query.text)), vectors)
        most = int(window[1]) if (window := _RESULT_WINDOW.search(str(error))) else _USUAL_MOST_HITS
        if error.status != 400 or query.limit <= most:
            raise
        if len(hits := search(client, index, dataclasses.replace(query, limit=most), vectors)) < most:
            return hits
        raise IndexerError(
            f"the index {index} gives at most {most:,} hits for this search, and at least as many documents match: "
            f"lower the limit to {most:,}, or add a filter"
        ) from error
    check_complete(answer)
    return [Hit(hit["_id"], hit["_score"] or 0.0, hit.get("_source", {})) for hit in answer["hits"]["hits"]]


def _first_half(text: str) -> str:
    half = text[: len(text) // 2]
    return half.rpartition(" ")[0] or half


def _is_searched(name: str, mapping: dict[str, Any]) -> bool:
    is_text = mapping.get("type") in TEXT_TYPES and mapping.get("index", True)
    return is_text and name not in _UNSEARCHED and not name.endswith("_model")


def _filter(mapping: IndexMapping, name: str, values: list[str]) -> dict[str, Any]:
    if name == "id":
        return {"ids": {"values": values}}
    if (field := mapping.exact_field(name)) is None:
        raise IndexerError(f'cannot filter by "{name}", which the index keeps only as words: map it as a keyword')
    kind = mapping.fields().get(field, {}).get("type")
    if kind == "keyword":
        return {"terms": {field: values}}
    if kind is None or not values:
        return {"match_none": {}}
    # A lenient match finds nothing, and does not fail, where the text is no value of the field's type.
    return {"bool": {"should": [{"match": {field: {"query": value, "lenient": True}}} for value in values]}}
