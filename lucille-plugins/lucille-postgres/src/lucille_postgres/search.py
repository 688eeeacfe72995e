"""The SQL that searches a table of documents, by words or by a vector."""

from typing import Any

from psycopg.sql import SQL, Composable, Identifier, Literal

from lucille import Hit, IndexerError, SearchQuery, to_json
from lucille_postgres.connection import Connection
from lucille_postgres.rows import json_patterns, original_id, stored_id, stored_text
from lucille_postgres.table import Table

_LARGEST_EF_SEARCH = 1000


def search(connection: Connection, table: Table, query: SearchQuery, language: str) -> list[Hit]:
    """It runs in the caller's transaction."""
    if not (columns := table.columns()):
        raise IndexerError(f"there is no table {table.quoted_name}", fatal=True)
    conditions = [_filter(name, list(values)) for name, values in query.filters.items()]
    score: Composable = SQL("0")
    order: Composable = SQL("")
    if query.vector is not None:
        if (field := str(query.vector_field)) not in columns or columns[field].vector_length is None:
            raise IndexerError(f'the table {table.quoted_name} has no vector column "{field}"', fatal=True)
        distance = SQL("({} <=> {}::vector)").format(Identifier(field), to_json(list(query.vector)).decode())
        score = SQL("1 - {}").format(distance)
        conditions.append(SQL("{} <> 'NaN'").format(distance))  # That leaves out zero vectors and missing ones.
        # An HNSW index gives a fixed number of rows, to which filters apply only later. Ordering by score avoids it.
        if query.filters or query.limit > _LARGEST_EF_SEARCH:
            order = SQL("ORDER BY score DESC, id")
        else:
            ef_search = min(max(2 * query.limit, 100), _LARGEST_EF_SEARCH)
            connection.execute("SELECT set_config('hnsw.ef_search', $1, true)", [str(ef_search)])
            order = SQL("ORDER BY {}").format(distance)
    elif query.text is not None:
        # plainto_tsquery takes no syntax, but it asks for all the words where any will do.
        any_word = SQL("(SELECT replace(plainto_tsquery({}::regconfig, {})::text, ' & ', ' | ')::tsquery)")
        words = any_word.format(language, stored_text(query.text, " "))
        score, order = SQL("ts_rank(search, {}, 1)").format(words), SQL("ORDER BY score DESC, id")
        conditions.append(SQL("search @@ {}").format(words))
    statement = SQL("SELECT id, fields, {} AS score FROM {} WHERE {} {} LIMIT {}").format(
        score, table.identifier, SQL(" AND ").join([SQL("true"), *conditions]), order, query.limit
    )
    rows: list[Any] = connection.execute(statement).fetchall()
    return [Hit(original_id(doc_id), float(points), fields) for doc_id, fields, points in rows]


def _filter(name: str, values: list[str]) -> Composable:
    if name == "id":
        return SQL("id = ANY({}::text[])").format(Literal([stored_id(value) for value in values]))
    patterns = [pattern for value in values for pattern in json_patterns(name, value)]
    return SQL("fields @> ANY({}::jsonb[])").format(Literal(patterns))
