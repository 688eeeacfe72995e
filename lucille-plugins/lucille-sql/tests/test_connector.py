import contextlib
import json
from decimal import Decimal
from pathlib import Path

import pytest

import lucille
from lucille import ConfigError, LucilleError
from lucille_sql.connector import DatabaseConnector
from lucille_testing import attach_context, run_connector
from lucille_testing.contracts import ConnectorContract
from lucille_testing.contracts.connector import RecordingPublisher


def only(*kinds):
    return pytest.mark.parametrize("source", kinds, indirect=True)


def build(source, **settings):
    connector = DatabaseConnector.from_config(
        {**source.settings, "sql": "SELECT * FROM books", "idField": "id", **settings}
    )
    attach_context(connector)
    return connector


def read(source, after=None, **settings):
    """One run, which starts from the cursor of the run `after`."""
    publisher = RecordingPublisher()
    publisher.cursor = after and json.loads(json.dumps(after.cursor))
    with contextlib.closing(build(source, **settings)) as connector:
        connector.execute(publisher)
        connector.post_execute("run")
    return publisher


def dicts(publisher):
    return [doc.to_dict() for doc in publisher.published]


class TestContract(ConnectorContract):
    @pytest.fixture
    def connector(self, books):
        return build(books, fetchSize=2)

    @pytest.fixture
    def expected_ids(self):
        return ["1", "2", "3"]


class TestRows:
    @pytest.mark.parametrize("fetch_size", [1, 0, -2147483648])
    def test_become_documents(self, books, fetch_size):
        sql = "SELECT id AS Num, title, shelf, shelf AS TITLE FROM books"
        sql += " WHERE shelf LIKE 's%' AND shelf <> ':x?' ORDER BY id;"
        found = read(books, sql=sql, idField="NUM", ignoreColumns=["Shelf"], docIdPrefix="b", fetchSize=fetch_size)
        assert dicts(found) == [
            {"id": "b1", "num": 1, "title": ["Tides 🌊", "sea"]},
            {"id": "b2", "num": 2, "title": "sea"},
            {"id": "b3", "num": 3, "title": ["100% :sky?", "sky"]},
        ]

    def test_one_without_an_id_fails_alone(self, books):
        found = read(books, idField="title", ignoreColumns=["id"])
        assert (found.ids, len(found.rejected)) == (["Tides 🌊", "100% :sky?"], 1)

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"idField": "isbn"}, 'idField names the column "isbn", but the query has: id'),
            ({"idField": "title"}, 'field "id", which is reserved'),
            ({"sql": "SELECT * FROM absent"}, "sql failed: .*absent"),
            ({"preSQL": "DELETE FROM absent"}, "preSQL failed: .*absent"),
            ({"postSQL": "DELETE FROM absent"}, "postSQL failed: .*absent"),
            ({"otherSQLs": ["SELECT id FROM books"], "otherJoinFields": ["id"]}, "give it an alias"),
            ({"otherSQLs": ["SELECT title FROM books"], "otherJoinFields": ["title"]}, "has NULL"),
        ],
    )
    def test_a_mistake_aborts_and_is_named(self, books, settings, message):
        with pytest.raises(LucilleError, match=message):
            read(books, **settings)

    def test_a_stream_can_be_left_half_way(self, books):
        class Stopping(RecordingPublisher):
            def publish(self, doc):
                raise lucille.RunStopped

        endless = "SELECT a0.id FROM " + ", ".join(f"books a{n}" for n in range(25))
        with contextlib.closing(build(books, sql=endless)) as connector, pytest.raises(lucille.RunStopped):
            connector.execute(Stopping())

    def test_common_types(self, source):
        source.run(
            "CREATE TABLE books (id BIGINT, price DECIMAL(6,2), whole DECIMAL(6), ratio REAL, sold BOOLEAN, day DATE,"
            f" at {'DATETIME(6)' if source.kind == 'mariadb' else 'TIMESTAMP'}, opens TIME)",
            "INSERT INTO books VALUES (9007199254740993, 12.50, 7, 0.1, TRUE, '2024-03-05',"
            " '2024-07-05 09:30:00.123456', '09:05:00')",
        )
        expected = {"id": "9007199254740993", "price": 12.5, "whole": 7.0, "ratio": 0.1, "sold": True}
        expected |= {"day": "2024-03-05T00:00:00Z", "at": "2024-07-05T09:30:00.123Z", "opens": "09:05:00"}
        assert repr(dicts(read(source))) == repr([expected])
        [doc] = read(source, timeZone="Europe/Oslo").published
        assert (doc["day"], doc["at"]) == ("2024-03-04T23:00:00Z", "2024-07-05T07:30:00.123Z")

    @only("postgres")
    def test_postgresqls_types(self, source):
        cells = {
            "'2024-03-05 10:30+01'::timestamptz": "2024-03-05T09:30:00Z",
            "'infinity'::timestamp": "infinity",
            "ARRAY['2024-03-05'::date, NULL]": ["2024-03-05T00:00:00Z", None],
            "'{\"a\":1}'::jsonb": '{"a": 1}',
            "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
            "'1 month'::interval": "1 mon",
            "int4range(1, 3)": "[1,3)",
            "'hi'::bytea": b"hi",
            "B'1'": True,
            "'a'::char(3)": "a  ",
            "123456789012345678901234567890": 123456789012345678901234567890,
            "0.12345678901234567890123": Decimal("0.12345678901234567890123"),
        }
        sql = f"SELECT 12.50 AS id, {', '.join(f'{cell} AS c{n}' for n, cell in enumerate(cells))}"
        assert list(read(source, sql=sql).published[0].values()) == ["12.50", *cells.values()]

    @only("mariadb")
    def test_mariadbs_types(self, source):
        source.run(
            "CREATE TABLE books (id BINARY(2), no BIT(1), tiny TINYINT, lap TIME, raw BLOB, never DATE)",
            "INSERT INTO books VALUES (0xAB01, 0, 1, '-100:02:03', 'hi', '0000-00-00')",
        )
        expected = {"id": "ab01", "no": False, "tiny": 1, "lap": "-100:02:03", "raw": b"hi", "never": "0000-00-00"}
        assert repr(dicts(read(source))) == repr([expected])

    def test_other_queries_give_children_in_any_order(self, books):
        books.run(
            "CREATE TABLE tags (book DECIMAL(6,2), tag VARCHAR(9), n INTEGER)",
            "INSERT INTO tags VALUES (3, 'c', 1), (0, 'orphan', 2), (1, 'a', 3), (1, 'b', 4)",
        )
        others = [
            "SELECT book, tag FROM tags ORDER BY n",
            "SELECT id AS b FROM books WHERE id = 1",
            "SELECT * FROM tags WHERE n = 0",
        ]
        sql = "SELECT id FROM books UNION ALL SELECT 3 ORDER BY id"
        assert dicts(read(books, sql=sql, otherSQLs=others, otherJoinFields=["BOOK", "b", "book"])) == [
            {
                "id": "1",
                "___children": [
                    {"id": "1#0.0", "book": 1, "tag": "a"},
                    {"id": "1#0.1", "book": 1, "tag": "b"},
                    {"id": "1#1.0", "b": 1},
                ],
            },
            {"id": "2"},
            {"id": "3", "___children": [{"id": "3#0.0", "book": 3, "tag": "c"}]},
            {"id": "3"},
        ]


class TestChildren:
    @pytest.fixture
    def tags(self, books):
        books.run(
            "CREATE TABLE tags (id INTEGER, book INTEGER, tag VARCHAR(9))",
            "INSERT INTO tags VALUES (10, 1, 'a'), (9, 1, 'c'), (2, 1, 'b')",
        )
        return books

    @only("sqlite")
    def test_named_queries_give_lists(self, tags):
        others = ["SELECT * FROM tags", "SELECT id, shelf FROM books"]
        settings = {"sql": "SELECT id FROM books WHERE id < 3", "otherSQLs": others, "otherJoinFields": ["book", "id"]}
        first, second = dicts(read(tags, **settings, otherNames=["tags", "places"]))
        assert first["tags"] == [{"id": n, "book": 1, "tag": tag} for n, tag in [(2, "b"), (9, "c"), (10, "a")]]
        assert second == {"id": "2", "places": [{"id": 2, "shelf": "sea"}]}
        with pytest.raises(LucilleError, match="both a column of sql and one of otherNames"):
            read(tags, **settings | {"sql": "SELECT * FROM books"}, otherNames=["tags", "title"])

    @only("sqlite", "postgres")
    @pytest.mark.parametrize(
        ("order", "expected"),
        [("", "abc"), ("ORDER BY tags.book", "abc"), ("ORDER BY book, 2 DESC", "cba"), ("ORDER BY book, id", "bca")],
    )
    def test_only_an_order_that_was_asked_for_counts(self, tags, order, expected):
        settings = {"otherSQLs": [f"SELECT book, tag FROM tags {order}"], "otherJoinFields": ["book"]}
        before = dicts(read(tags, **settings))
        tags.run("DELETE FROM tags WHERE id = 10", "INSERT INTO tags VALUES (10, 1, 'a')")
        assert dicts(read(tags, **settings)) == before
        assert "".join(child["tag"] for child in before[0]["___children"]) == expected


class TestCells:
    BAD_TEXT = {"sqlite": "CAST(x'636166e9' AS TEXT)", "mariadb": "x'61eda0bd'"}

    @only("sqlite", "mariadb")
    def test_an_unreadable_one_costs_its_row(self, books):
        books.run(f"UPDATE books SET title = {self.BAD_TEXT[books.kind]} WHERE id = 2")
        found = read(books)
        [rejected] = found.rejected
        assert (found.ids, rejected.id) == (["1", "3"], "2")
        assert 'the row with id 2: the column "title" holds bytes' in rejected.reason.lower()
        assert read(books, ignoreColumns=["title"]).ids == ["1", "2", "3"]
        assert len(read(books, sql="SELECT title AS id FROM books").rejected) == 1
        children = {"otherSQLs": ["SELECT id AS book, title FROM books"], "otherJoinFields": ["book"]}
        assert read(books, sql="SELECT id FROM books", **children).ids == ["1", "3"]

    @only("postgres")
    def test_an_sql_ascii_database_is_read_as_utf_8(self, source):
        source.run("CREATE DATABASE bytes ENCODING SQL_ASCII TEMPLATE template0")
        url = source.settings["connectionString"].replace("/postgres?", "/bytes?")
        sql = r"""SELECT *, ARRAY[navn] AS "blå" FROM (VALUES (1, 'øl'), (2, E'caf\xe9'), (3, 'te')) t (id, navn)"""
        found = read(source, connectionString=url, sql=sql)
        assert dicts(found) == [{"id": "1", "navn": "øl", "blå": ["øl"]}, {"id": "3", "navn": "te", "blå": ["te"]}]
        assert [rejected.id for rejected in found.rejected] == ["2"]

    @only("postgres")
    @pytest.mark.parametrize("style", ["German", "SQL,DMY", "Postgres,DMY"])
    def test_any_date_style(self, source, style):
        url = f"{source.settings['connectionString']}&options=-c%20DateStyle={style}"
        sql = "SELECT '05.03.2024'::date AS id, '2024-03-05 10:30+01'::timestamptz AS at"
        expected = [{"id": "2024-03-05", "at": "2024-03-05T09:30:00Z"}]
        assert dicts(read(source, connectionString=url, sql=sql)) == expected
        assert dicts(read(source, preSQL=f"SET DateStyle = '{style}'", sql=sql)) == expected

    @only("postgres")
    def test_arrays_of_enums_and_domains_are_lists(self, source):
        source.run("CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN size AS int; CREATE DOMAIN day AS date")
        sql = """SELECT 1 AS id, '{"so so",NULL}'::mood[] a, '{{1},{2}}'::size[] b, '{2024-03-05}'::day[] c"""
        assert dicts(read(source, sql=sql)) == [
            {"id": "1", "a": ["so so", None], "b": [[1], [2]], "c": ["2024-03-05T00:00:00Z"]}
        ]

    @only("postgres", "sqlite")
    def test_json_can_arrive_as_objects(self, source):
        source.run(
            f"CREATE TABLE books (id INTEGER, data {'JSONB' if source.kind == 'postgres' else 'JSON'})",
            """INSERT INTO books VALUES (1, '{"a": [1.5, 0.12345678901234567890123]}'), (2, 'null')""",
        )
        assert dicts(read(source, parseJson=True)) == [
            {"id": "1", "data": {"a": [1.5, Decimal("0.12345678901234567890123")]}},
            {"id": "2"},
        ]

    @only("mariadb")
    def test_mysqls_parameters_take_effect(self, source):
        def outcome(parameters):
            found = read(source, connectionString=f"{source.settings['connectionString']}&{parameters}")
            return dicts(found)[0] if found.published else found.rejected[0].reason

        source.run(
            "CREATE TABLE books (id INTEGER, stars TINYINT(1), sold DATETIME)",
            "INSERT INTO books VALUES (1, 4, '0000-00-00 00:00:00')",
        )
        assert "holds 4; add tinyInt1isBit=false" in outcome("")
        numbers = "tinyInt1isBit=false&zeroDateTimeBehavior="
        assert outcome(numbers + "CONVERT_TO_NULL") == outcome(numbers + "convertToNull") == {"id": "1", "stars": 4}
        assert outcome(numbers + "ROUND")["sold"] == "0001-01-01T00:00:00Z"
        assert "which is no date" in outcome(numbers + "EXCEPTION")


class TestConnection:
    def test_pre_and_post_sql_share_it_with_the_query(self, books):
        pre = "CREATE TEMPORARY TABLE picked AS SELECT id FROM books; DELETE FROM picked WHERE id = 2"
        post = "DELETE FROM books WHERE id IN (SELECT id FROM picked) AND shelf LIKE 's%'"
        assert read(books, preSQL=pre, sql="SELECT id FROM picked", postSQL=post).ids == ["1", "3"]
        assert books.run("SELECT id FROM books") == [(2,)]
        with pytest.raises(LucilleError, match="absent"):
            read(books, preSQL="DELETE FROM books; DELETE FROM absent")

    def test_post_sql_waits_for_its_turn_and_outlasts_a_lost_connection(self, books):
        with contextlib.closing(build(books, postSQL="DELETE FROM books")) as connector:
            connector.execute(RecordingPublisher())
            assert books.run("SELECT count(*) FROM books") == [(3,)]
            books.cut_connections()
            connector.post_execute("run")
        assert books.run("SELECT count(*) FROM books") == [(0,)]

    @only("postgres", "mariadb")
    def test_is_tried_again_and_never_shows_the_password(self, source, caplog):
        publisher = RecordingPublisher()
        connector = build(source, jdbcPassword="wrong-secret", connectionRetries=2, connectionRetryPause=5000)
        with pytest.raises(LucilleError, match=r"authentication failed|Access denied") as raised:
            connector.execute(publisher)
        assert publisher.slept == 10
        assert "wrong-secret" not in f"{raised.value} {caplog.text} {connector!r}"

    @only("mariadb")
    def test_is_refused_if_tls_is_required_and_the_server_has_none(self, books):
        with pytest.raises(LucilleError, match="SSL is required"):
            read(books, connectionString=books.settings["connectionString"] + "&sslMode=REQUIRED")

    @only("sqlite")
    def test_a_misspelt_file_is_not_created(self, source, tmp_path):
        with pytest.raises(LucilleError, match=r"absent\.db.*unable to open"):
            read(source, connectionString=f"jdbc:sqlite:{tmp_path}/absent.db")
        assert not (tmp_path / "absent.db").exists()


class TestRun:
    @pytest.fixture
    def config(self, books, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        connector = {"class": "com.kmwllc.lucille.connector.jdbc.DatabaseConnector", "pipeline": "main"}
        connector |= {**books.settings, "sql": "SELECT * FROM books", "idField": "id"}
        return {"connectors": [connector], "pipelines": [{"name": "main", "stages": []}], "indexer": {"type": "SQLite"}}

    @only("sqlite")
    def test_post_sql_sees_every_document_in_the_index(self, books, config):
        post = "ATTACH 'lucille.db' AS search; CREATE TABLE seen AS SELECT count(*) FROM search.documents"
        config["connectors"][0]["postSQL"] = post
        lucille.run(config).raise_for_status()
        assert books.run("SELECT * FROM seen") == [(3,)]

    @pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
    def test_post_sql_does_not_run_when_indexing_fails(self, books, config):
        config["connectors"][0]["postSQL"] = "DELETE FROM books"
        result = lucille.run({**config, "indexer": {"type": "JSONL"}, "jsonl": {"path": "/dev/full", "append": True}})
        assert (result.status, result.connectors[0].published > 0) == ("failure", True)
        assert books.run("SELECT count(*) FROM books") == [(3,)]


class TestCursor:
    CURSOR = {"sync": {}, "cursorColumn": "Changed", "fetchSize": 2}

    def test_reads_on_from_the_last_value_and_deletes_nothing_by_absence(self, books):
        settings = {**self.CURSOR, "sql": "SELECT * FROM books WHERE shelf LIKE 's%'; -- all\n"}
        first = read(books, **settings)
        books.run(
            "UPDATE books SET changed = '2024-03-05 12:00:00' WHERE id = 1",
            "INSERT INTO books VALUES (4, 'tie', 'sea', '2024-03-05 11:00:00'), (5, 'undated', 'sea', NULL)",
        )
        second = read(books, first, **settings)
        third = read(books, second, **settings)
        assert [sorted(run.ids) for run in (first, second, third)] == [
            ["1", "2", "3"],
            ["1", "3", "4", "5"],
            ["1", "5"],
        ]
        assert [run.is_complete for run in (first, second, third)] == [True, False, False]

    def test_an_overlap_catches_a_late_row(self, books):
        first = read(books, **self.CURSOR)
        books.run("INSERT INTO books VALUES (4, 'late', 'sea', '2024-03-05 10:55:00')")
        assert read(books, first, **self.CURSOR, cursorOverlap="1m").ids == ["3"]
        assert read(books, first, **self.CURSOR).ids == ["4", "3"]

    def test_a_row_dated_in_the_future_does_not_carry_it_off(self, books):
        books.run("INSERT INTO books VALUES (4, 'typo', 'sea', '2037-03-05 10:00:00')")
        first = read(books, **self.CURSOR)
        books.run("INSERT INTO books VALUES (5, 'new', 'sea', '2024-03-06 10:00:00')")
        assert read(books, first, **self.CURSOR).ids == ["3", "5", "4"]

    def test_a_row_in_the_hour_that_repeats_is_read(self, books):
        books.run("UPDATE books SET changed = '2024-10-27 02:55:00' WHERE id = 3")
        first = read(books, **self.CURSOR)
        books.run("INSERT INTO books VALUES (4, 'later', 'sea', '2024-10-27 02:01:00')")
        assert read(books, first, **self.CURSOR).ids == ["4", "3"]

    def test_a_column_that_falls_back_is_read_whole(self, books):
        settings = {"sync": {}, "cursorColumn": "id"}
        books.run("INSERT INTO books (id) VALUES (90000)")
        first = read(books, **settings)
        assert read(books, first, **settings).ids == ["90000"]
        books.run("UPDATE books SET id = 4 WHERE id = 90000")
        assert read(books, first, **settings).ids == ["1", "2", "3", "4"]

    @only("postgres")
    def test_infinity_is_no_place(self, books):
        books.run(
            "ALTER TABLE books ALTER changed TYPE timestamptz", "UPDATE books SET changed = 'infinity' WHERE id = 1"
        )
        assert read(books, read(books, **self.CURSOR), **self.CURSOR).ids == ["3", "1"]

    def test_a_number_in_a_column_with_an_odd_name(self, books):
        quoted = '`Ver "%s`' if books.kind == "mariadb" else '"Ver ""%s"'
        settings = {"sync": {}, "cursorColumn": 'ver "%s', "sql": f"SELECT id, id * 10 AS {quoted} FROM books"}
        assert read(books, read(books, **settings), **settings, cursorOverlapCount=10).ids == ["2", "3"]
        with pytest.raises(LucilleError, match="use cursorOverlapCount"):
            read(books, **settings, cursorOverlap="5m")

    def test_deletions_come_from_their_query(self, books):
        books.run(
            "CREATE TABLE gone (book INTEGER, changed TIMESTAMP)",
            "INSERT INTO gone VALUES (7, '2024-03-05 08:00:00'), (8, '2024-03-05 11:30:00')",
        )
        settings = {**self.CURSOR, "docIdPrefix": "b", "deletionSQL": "SELECT * FROM gone"}
        first = read(books, **settings)
        assert (first.deleted, read(books, first, **settings).deleted) == (["b7", "b8"], ["b8"])
        assert read(books, first, **settings | {"deletionSQL": "SELECT book FROM gone"}).deleted == ["b7", "b8"]

    def test_whole_runs_take_late_rows_and_deletions(self, source, tmp_path):
        def sync():
            settings = {"sql": "SELECT * FROM stock", "idField": "id", "deletionSQL": "SELECT * FROM gone"}
            connector = {"class": "DatabaseConnector", **source.settings, **self.CURSOR, **settings}
            history = run_connector({**connector, "cursorOverlapCount": 10}, state=tmp_path)
            return [doc.id for doc in history.published], history.deleted, history.result.connectors[0].unchanged

        source.run(
            *(f"CREATE TABLE {table} (id INTEGER, changed INTEGER)" for table in ("stock", "gone")),
            "INSERT INTO stock VALUES (1, 10), (2, 20), (3, 100)",
        )
        assert sync() == (["1", "2", "3"], [], 0)
        source.run(
            "INSERT INTO stock VALUES (4, 95)", "DELETE FROM stock WHERE id = 1", "INSERT INTO gone VALUES (1, 101)"
        )
        assert sync() == (["4"], ["1"], 1)

    def test_a_row_that_a_new_query_leaves_out_is_deleted(self, books, tmp_path):
        connector = {"class": "DatabaseConnector", **books.settings, **self.CURSOR, "idField": "id"}
        run_connector({**connector, "sql": "SELECT * FROM books"}, state=tmp_path)
        assert run_connector({**connector, "sql": "SELECT * FROM books WHERE id > 1"}, state=tmp_path).deleted == ["1"]


def test_the_fingerprint_follows_the_data_and_not_the_password():
    def fingerprint(url):
        return DatabaseConnector(connection_string=f"jdbc:postgresql://{url}", sql="x", id_field="id").fingerprint()

    assert len({fingerprint(url) for url in ("a/shop", "b/shop", "a/blog", "a/shop?currentSchema=old")}) == 4
    assert fingerprint("a/shop?password=one&sslpassword=two") == fingerprint("a/shop")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"otherSQLs": ["SELECT 1"]}, "otherJoinFields"),
        ({"otherNames": ["tags"]}, "for each of otherSQLs"),
        ({"otherSQLs": ["SELECT 1"], "otherJoinFields": ["a"], "otherNames": ["id"]}, "reserved"),
        ({"cursorColumn": "changed"}, "needs sync"),
        ({"cursorOverlap": "5m"}, "cursorColumn"),
        ({"driver": "org.h2.Driver"}, "not a driver for sqlite"),
        ({"timeZone": "Mars/Olympus"}, "timeZone"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        DatabaseConnector.from_config({"connectionString": "jdbc:sqlite:a.db", "sql": "x", "idField": "id", **settings})
