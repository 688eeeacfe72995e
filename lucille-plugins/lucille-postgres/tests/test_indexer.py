import contextlib
import math
import uuid
from datetime import timedelta

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

import lucille
from lucille import ConfigError, DeleteByField, Document, IndexerError, SearchQuery, Upsert
from lucille_postgres.indexer import PostgresIndexer
from lucille_testing import attach_context
from lucille_testing.contracts import ServerIndexerContract
from lucille_testing.servers.postgres import PgBouncer

ODD_NAME = 'My "table"; -- 100%s $1 {x}'


@pytest.fixture
def query(postgres_server):
    def query(statement, *parameters):
        with psycopg.connect(postgres_server.url, autocommit=True, cursor_factory=psycopg.RawCursor) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    return query


@pytest.fixture
def table():
    return f"t{uuid.uuid4().hex}"


@pytest.fixture
def make(postgres_server, table):
    """A started indexer whose table is not prepared."""
    with contextlib.ExitStack() as stack:

        def make(indexing=None, **settings):
            indexer = PostgresIndexer(**{"url": postgres_server.url, "table": table, **settings})
            attach_context(indexer, {"indexer": indexing or {}})
            indexer.start()
            stack.callback(indexer.stop)
            return indexer

        yield make


def upserts(*bodies, index=None):
    return [Upsert(index, body["id"], body, Document.wrap(body)) for body in bodies]


class TestContract(ServerIndexerContract):
    extra_fields = {ODD_NAME: [0.1, 0.2]}
    refused_fields = {ODD_NAME: [1e39, 0.0]}

    @pytest.fixture
    def indexer(self, make, table):
        return make(table=ODD_NAME + table, vector_fields={ODD_NAME: 2})

    @pytest.fixture
    def server(self, postgres_server):
        return postgres_server

    def block(self, indexer, url):
        return {"url": url, "table": indexer.table}

    def column(self, indexer, statement, *parameters):
        with indexer.create_client() as connection:
            rows = connection.execute(SQL(statement).format(Identifier(indexer.table)), parameters or None)
            return [value for (value,) in rows]

    def read_back(self, indexer):
        return self.column(indexer, "SELECT fields FROM {}")

    def count(self, indexer, word=None):
        matching = "SELECT count(*) FROM {} WHERE $1::text IS NULL OR search @@ to_tsquery('english', $1)"
        return self.column(indexer, matching, word)[0]


def test_text_is_stemmed_and_a_title_ranks_first(make, query, table):
    child = Upsert(None, "child", {"id": "child"}, Document("child"), [{"id": "c", "text": "it failed, it fails"}])
    docs = [{"id": "title", "title": "Failing"}, {"id": "nested", "by": [{"note": "failed"}]}]
    assert make().send_to_index([*upserts(*docs, {"id": "fail", "run_id": "fail", "raw": b"fail"}), child]) == []
    ranked = (
        f"SELECT id FROM {table}, websearch_to_tsquery('english', $1) q WHERE search @@ q ORDER BY ts_rank(search, q)"
    )
    assert query(f"{ranked} DESC", "fails") == [("title",), ("child",), ("nested",)]


def test_language_and_search_fields_shape_what_is_searched(make, query, table):
    make(language="german", search_fields=["text"]).send_to_index(upserts({"id": "a", "text": "Häuser", "x": "Baum"}))
    assert query(f"SELECT search::text FROM {table}") == [("'haus':1",)]
    with pytest.raises(IndexerError, match='"klingon" does not exist'):
        make(language="klingon").validate_connection()


@pytest.mark.parametrize(("distance", "operator"), [("cosine", "<=>"), ("l2", "<->"), ("inner_product", "<#>")])
def test_the_nearest_vector_is_found_through_its_index(make, table, distance, operator):
    make().prepare()  # The column is added to a table that is there.
    indexer = make(vector_fields={"v": 2, "wide": 3072}, distance=distance)
    assert indexer.send_to_index(upserts({"id": "x", "v": [1, 0]}, {"id": "y", "v": [0.0, 1.0]}, {"id": "none"})) == []
    nearest = f"SELECT id, fields FROM {table} ORDER BY v {operator} '[0.1,0.9]' LIMIT 1"
    with indexer.create_client() as connection:
        connection.execute("SET enable_seqscan = off")
        assert connection.execute(nearest).fetchall() == [("y", {"id": "y"})]
        assert "_v_idx" in str(connection.execute(f"EXPLAIN {nearest}").fetchall())


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"v": [1.0]}, "has 1 numbers"),
        ({"v": [1.0, math.nan]}, "finite numbers"),
        ({"v": "[1,2]"}, "finite numbers"),
        ({"id": "é" * 1001}, "2000 bytes"),
    ],
)
def test_what_cannot_be_stored_fails_alone(make, query, table, fields, reason):
    good = {"id": "a" * 2000, "text": "\\u0000", "nan": math.nan}
    [failure] = make(vector_fields={"v": 2}).send_to_index(upserts(good, {"id": "b", **fields}))
    assert (failure.position, reason in failure.reason) == (1, True)
    assert query(f"SELECT fields FROM {table}") == [({**good, "nan": "NaN"},)]


def test_nul_becomes_the_replacement_character_and_ids_stay_distinct(make, query, table):
    indexer = make()
    docs = [{"id": "a\0", "te\0xt": "one\0two", "by": {"name": ["\\\0\0", "\\u0000"]}}, {"id": "a\ufffd"}]
    assert indexer.send_to_index(upserts(*docs)) == []
    [hit] = indexer.search(SearchQuery(text="two"))
    assert (hit.id, hit.fields["te\ufffdxt"]) == ("a\0", "one\ufffdtwo")
    assert hit.fields["by"] == {"name": ["\\\ufffd\ufffd", "\\u0000"]}
    assert {each.id for each in indexer.list_ids(None)} == {"a\0", "a\ufffd"}


def test_vectors_get_a_column_which_takes_over_those_that_were_stored(make, query, table):
    make({"storedOnlyVectors": ["embeddings"]}).send_to_index(
        upserts({"id": "old", "embeddings": [1e-7, -1.5]}, {"id": "odd", "embeddings": ["a", "b"]})
    )
    other_lane = make()
    other_lane.prepare()
    make().send_to_index(upserts({"id": "new", "embeddings": [1.5, 0]}, {"id": "emptied", "embeddings": [1.5, 0]}))
    other_lane.send_to_index(upserts({"id": "emptied"}))
    hits = other_lane.search(SearchQuery(vector=[0.1, -1], vector_field="embeddings"))
    assert [hit.fields for hit in hits] == [{"id": "old"}, {"id": "new"}]
    assert "vector_cosine_ops" in str(query("SELECT indexdef FROM pg_indexes WHERE tablename = $1", table))


def test_vectors_that_their_column_cannot_search_stop_the_run(make, query, table):
    make().prepare()
    query(f"ALTER TABLE {table} ADD embeddings real[]")
    with pytest.raises(IndexerError, match=r"is real\[\] .* Drop the column") as raised:
        make().send_to_index(upserts({"id": "a", "embeddings": [1.5, 0]}))
    assert raised.value.fatal
    query(f"ALTER TABLE {table} DROP embeddings")
    assert make().send_to_index(upserts({"id": "a", "embeddings": [1.5, 0]})) == []


def test_ids_are_listed_page_by_page(make, query, table):
    (indexer := make()).prepare()
    query(f"INSERT INTO {table} SELECT n, '{{}}', '' FROM generate_series(1, 20001) n")
    assert sorted(int(each.id) for each in indexer.list_ids(None)) == list(range(1, 20_002))
    assert list(indexer.list_ids("absent")) == []


def test_a_batch_that_times_out_is_halved(make, query, table, postgres_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make().prepare()
    time_out = "RAISE 'canceling statement due to statement timeout' USING ERRCODE = 'query_canceled'"
    query(f"CREATE FUNCTION {table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {time_out}; END $$")
    is_large = "length(new.fields::text) > 5000"
    query(f"CREATE TRIGGER slow BEFORE INSERT ON {table} FOR EACH ROW WHEN ({is_large}) EXECUTE FUNCTION {table}()")
    documents = [{"id": str(n), "text": "x " * (5000 if n == 3 else 1)} for n in range(10)]
    indexer = PostgresIndexer(url=postgres_server.url, table=table)
    result = lucille.ingest(documents, indexer=indexer, config={"indexer": {"retryWaitDurationMs": 1}})
    assert ([failure.id for failure in result.failures], result.connectors[0].succeeded) == (["3"], 9)


def test_it_works_behind_pgbouncer_in_transaction_mode(make, postgres_server):
    with PgBouncer(postgres_server) as pooler:
        lanes = [make(url=pooler.url), make(url=pooler.url)]
        for number in range(30):
            assert lanes[number % 2].send_to_index(upserts({"id": str(number), "embeddings": [1.0, number]})) == []
        lanes[0].write_mark("key", "value")
        assert (len(list(lanes[1].list_ids(None))), lanes[1].read_mark("key")) == (30, "value")
        assert lanes[0].search(SearchQuery(vector=[1, 0], vector_field="embeddings"))[0].id == "0"


def test_too_much_text_is_blamed_on_the_document(make):
    with pytest.raises(IndexerError, match="too long for tsvector") as raised:
        make(language="simple").send_to_index(upserts({"id": "a", "text": " ".join(f"{n:0200}" for n in range(6000))}))
    assert (raised.value.retryable, raised.value.fatal) == (False, False)


def test_delete_by_field_matches_any_value_as_text_and_has_an_index(make, query, table):
    indexer = make({"deleteByFieldField": "f", "deleteByFieldValue": "v"})
    values = {"a": 7, "b": ["x", "7"], "c": "77", "d": {"x": 7}, "e": True, "f": "NaN", "g": None}
    indexer.send_to_index(upserts(*({"id": key, ODD_NAME: value} for key, value in values.items())))
    for field, value in (ODD_NAME, "7"), (ODD_NAME, "true"), (ODD_NAME, "NaN"), (ODD_NAME, "\0"), ("id", "g"):
        indexer.send_to_index([DeleteByField(None, field, value, Document("x"))])
    assert query(f"SELECT id FROM {table} ORDER BY id") == [("c",), ("d",)]
    assert "jsonb_path_ops" in str(query("SELECT indexdef FROM pg_indexes WHERE tablename = $1", table))


def test_an_override_names_a_table_in_the_schema(make, query, table):
    query(f"CREATE SCHEMA {table}; CREATE TABLE {table}.accounts (id text)")
    indexer = make(schema_name=table)
    indexer.send_to_index(upserts({"id": "a"}, index="other"))
    assert query(f"SELECT id FROM {table}.other") == [("a",)]
    for index, message in ("accounts", '"fields" is missing and must be jsonb'), ("x" * 64, "1 to 63 bytes"):
        with pytest.raises(IndexerError, match=message):
            indexer.send_to_index(upserts({"id": "a"}, index=index))


def test_a_vector_column_of_another_length_is_refused_at_the_start(make):
    make(vector_fields={"v": 2}).prepare()
    with pytest.raises(IndexerError, match=r"is vector\(2\) and must be vector\(3\)"):
        make(vector_fields={"v": 3}).prepare()


def test_identity_changes_when_the_table_is_emptied(make, query, table):
    assert make().identity() is None
    make().prepare()
    seen = [make().identity()]
    for statement in "TRUNCATE", "DROP TABLE":
        query(f"{statement} {table}")
        make().prepare()
        seen.append(make().identity())
    assert len(set(seen)) == 3


def test_the_fingerprint_follows_the_settings_that_shape_rows(make):
    shaping = [{"language": "simple"}, {"search_fields": ["a"]}, {"title_fields": []}, {"vector_fields": {"v": 2}}]
    assert make(timeout=timedelta(seconds=1)).fingerprint() is None
    assert len({None, *(make(**settings).fingerprint() for settings in shaping)}) == 5


def test_a_user_who_may_only_write_rows_can_use_an_existing_table(make, query, table, postgres_server):
    make(vector_fields={"v": 2}).prepare()
    query(f"CREATE USER {table} PASSWORD 'p@/'; GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {table}")
    url = f"jdbc:postgresql://{postgres_server.host}:{postgres_server.port}/postgres?user={table}"
    assert make(url=url, password="p@/", vector_fields={"v": 2}).send_to_index(upserts({"id": "a"})) == []
    assert query(f"SELECT id FROM {table}") == [("a",)]
    (writer := make(url=url, password="p@/")).write_mark("key", "value")
    assert writer.read_mark("key") is None
    query(f"REVOKE SELECT ON {table} FROM {table}")
    with pytest.raises(IndexerError) as raised:
        list(writer.list_ids(None))
    assert raised.value.status == 403


def test_a_wrong_password_ends_the_run_and_is_not_shown(make, postgres_server):
    indexer = make(url=postgres_server.url.replace(postgres_server.password, "wrong-secret"))
    with pytest.raises(IndexerError, match="password authentication failed") as raised:
        indexer.send_to_index(upserts({"id": "a"}))
    assert raised.value.fatal
    assert "wrong-secret" not in f"{raised.value} {indexer.target()} {indexer!r}"


def test_an_outage_is_retried(make, query, table, postgres_server):
    (indexer := make()).prepare()
    postgres_server.stop()
    try:
        for _ in "the connection is cut", "a new one is refused":
            with pytest.raises(IndexerError) as raised:
                indexer.send_to_index(upserts({"id": "a"}))
            assert (raised.value.retryable, raised.value.fatal) == (True, False)
    finally:
        postgres_server.start()
    indexer.send_to_index(upserts({"id": "a"}))
    assert query(f"SELECT id FROM {table}") == [("a",)]


def test_a_statement_that_waits_too_long_is_retried(make, table):
    (indexer := make(timeout=timedelta(milliseconds=50))).prepare()
    with indexer.create_client() as other, other.transaction():
        other.execute(f"LOCK {table}")
        with pytest.raises(IndexerError, match="statement timeout") as raised:
            indexer.send_to_index(upserts({"id": "a"}))
    assert raised.value.retryable


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "mysql://me:secret@host/db"},
        {"url": "postgresql://me:x@secret@host/db"},
        {"url": "postgresql://me:secret/x@host/db"},
        {"url": "postgresql://me:%secret@host/db"},
        {"table": "t" * 64},
        {"vector_fields": {"search": 3}},
        {"vector_fields": {"v": 0}},
    ],
)
def test_bad_settings_are_refused_without_the_password(settings):
    with pytest.raises(ConfigError) as raised:
        PostgresIndexer(**{"url": "postgresql://host/db", **settings})
    assert "secret" not in str(raised.value)


def test_external_versions_are_refused(make):
    with pytest.raises(ConfigError, match="versionType"):
        make({"versionType": "External"})
