"""Lists and searches the documents of a collection."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lucille import Hit, IndexerError, SearchQuery, StoredId, to_json
from lucille_solr.client import SolrClient, collection_path
from lucille_solr.queries import IDS_A_QUERY, Queries, any_of, local_query
from lucille_solr.schema import DATE_CLASSES, DOUBLE_CLASSES, FLOAT_CLASSES, INT_CLASSES, LONG_CLASSES, Schema

_PAGE_SIZE = 5000
_UNSEARCHED = ("parent_id", "run_id", "readers", "citation", "file_content")
_TOO_MANY_CLAUSES = re.compile("maxClauseCount|too many (nested )?clauses", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ALWAYS_LISTS = ("headings", "readers")
# Solr refuses a whole query for a value that the field's class cannot parse.
_SPELLINGS = {
    INT_CLASSES: r"-?\d{1,9}|-?1\d{9}",
    LONG_CLASSES: r"-?\d{1,18}|-?[1-8]\d{18}",
    FLOAT_CLASSES + DOUBLE_CLASSES: r"-?\d+(\.\d+)?([eE][-+]?\d+)?",
    DATE_CLASSES: r"\d{4}-\d\d-\d\dT[\d:.]+Z",
    ("BoolField",): "true|false",
}


def list_ids(client: SolrClient, collection: str, queries: Queries) -> Iterator[StoredId]:
    params = {"q": queries.top_documents(), "fl": queries.key, "sort": f"{queries.key} asc", "rows": _PAGE_SIZE}
    previous, cursor = None, "*"
    while cursor != previous:
        page = client.select(collection, **params, cursorMark=cursor)
        yield from (StoredId(str(doc[queries.key])) for doc in page.get("response", {}).get("docs", ()))
        previous, cursor = cursor, page.get("nextCursorMark", cursor)


def have_children(client: SolrClient, collection: str, ids: Sequence[str], queries: Queries) -> bool:
    """Whether any of these documents has attached children."""
    for first in range(0, len(ids) if queries.nests else 0, IDS_A_QUERY):
        some = ids[first : first + IDS_A_QUERY]
        children = f"+{any_of('_root_', some)} -{any_of(queries.key, some)}"
        if client.select(collection, q=children, rows=0)["response"]["numFound"]:
            return True
    return False


def search(client: SolrClient, collection: str, query: SearchQuery, cores: Sequence[str]) -> list[Hit]:
    """The best hits for a query. `cores` has a core of each shard, and is empty for standalone Solr."""
    schema = Schema.read(client, collection)
    filters = [_filter(schema, name, values) for name, values in query.filters.items()]
    if None in filters:
        return []

    def ask(question: str) -> Any:
        return client.select(collection, q=question, fq=filters, fl="*,score", rows=query.limit)["response"]["docs"]

    if query.vector is not None:
        if not schema.is_of_class(field := str(query.vector_field), "DenseVectorField"):
            raise IndexerError(f'the collection {collection} has no vector field "{field}"')
        found = ask(local_query("knn", f=field, topK=str(query.limit), v=to_json(list(query.vector)).decode()))
    elif query.text is not None:
        if not query.text.strip() or not (fields := _text_fields(client, [collection, *cores], schema)):
            return []
        found = _ask_for_words(ask, query.text, fields)
    else:
        found = ask("*:*")
    return [Hit(str(doc[schema.key]), doc.pop("score"), _stored_fields(schema, doc)) for doc in found]


def _ask_for_words(ask: Callable[[str], Any], text: str, fields: Sequence[str]) -> Any:
    """The documents with any of the words. Each makes a clause for each field, so a long text is halved to fit."""
    # With no operators, this parser takes the whole text as words. It would still take a lone * for everything.
    question = local_query("simple", qf=" ".join(fields), v=f"{text} .", **{"q.operators": "", "q.op": "OR"})
    try:
        return ask(question)
    except IndexerError as error:
        if len(words := text.split()) < 2 or not _TOO_MANY_CLAUSES.search(str(error)):
            raise
        return _ask_for_words(ask, " ".join(words[: len(words) // 2]), fields)


def _text_fields(client: SolrClient, cores: Sequence[str], schema: Schema) -> list[str]:
    names = set(schema.field_names())
    for core in cores:  # Only a shard's index knows which dynamic fields are in use there.
        try:
            names.update(client.call("GET", f"{collection_path(core)}/admin/luke", numTerms=0).get("fields", ()))
        except IndexerError as error:
            if error.status not in (403, 404):
                raise
    return sorted(
        name
        for name in names
        if schema.is_of_class(name, "TextField")
        and (schema.field(name) or {}).get("indexed", True)
        and name not in _UNSEARCHED
        and not name.endswith("_model")
        and not re.search(r"[\s^]", name)  # The list of fields could not spell it.
    )


def _filter(schema: Schema, name: str, values: Sequence[str]) -> str | None:
    """None if nothing can pass."""
    field = schema.key if name == "id" else name
    if schema.field(field) is None:
        return None
    if schema.is_of_class(field, "TextField"):
        if (copy := schema.string_copy_of(field)) is None:
            raise IndexerError(f'cannot filter by "{name}", which Solr keeps only as words: make it a string field')
        field = copy
    if schema.is_of_class(field, *DATE_CLASSES):  # Solr stores a day as its midnight.
        values = [f"{value}T00:00:00Z" if _DAY.fullmatch(value) else value for value in values]
    for classes, spelling in _SPELLINGS.items():
        if schema.is_of_class(field, *classes):
            values = [value for value in values if re.fullmatch(spelling, value)]
    return any_of(field, values) if values else None


def _stored_fields(schema: Schema, doc: dict[str, Any]) -> dict[str, Any]:
    """Every field that Solr guessed is a list, so one value stands for itself."""
    return {
        name: value[0] if isinstance(value, list) and len(value) == 1 and name not in _ALWAYS_LISTS else value
        for name, value in doc.items()
        if not re.fullmatch("_.+_", name) and not schema.is_of_class(name, "DenseVectorField")
    }
