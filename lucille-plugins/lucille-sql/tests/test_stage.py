import pytest

from lucille import ConfigError, Document, LucilleError, StageError
from lucille_sql.stage import QueryDatabase
from lucille_testing import attach_context, run_stages

LOOKUP = {
    "sql": "SELECT id, title FROM books WHERE shelf = ? AND shelf LIKE 's%' AND shelf <> '?' /* ? */ ORDER BY id -- ?",
    "keyFields": ["shelf"],
    "inputTypes": ["String"],
    "fieldMapping": {"ID": "books", "title": "titles"},
}


@pytest.fixture
def start(request, books):
    def start(**settings):
        attach_context(stage := QueryDatabase.from_config({**books.settings, **LOOKUP, **settings}))
        stage.start()
        request.addfinalizer(stage.stop)
        return stage

    return start


def test_adds_the_columns_of_every_row(start):
    shelves = ["sea", ["sea", "sky"], "x' OR '1'='1", None]
    docs = [Document("a", shelf=shelf) for shelf in shelves]
    docs[1]["titles"] = "Mine"
    start().process_batch(docs)
    assert [(doc.get("books"), doc.get("titles")) for doc in docs] == [
        ([1, 2], "Tides 🌊"),
        ([1, 2], ["Mine", "Tides 🌊"]),
        (None, None),
        (None, None),
    ]


def test_values_are_converted_to_their_input_types(start):
    doc = Document("a", i="2", long=1.9, d="2.5", b="true", day="2024-03-04T23:30:00Z")
    stage = start(
        sql="SELECT id, title FROM books WHERE id = ? AND id > ? AND id < ? AND (id = 2) = ? AND date(changed) = ?",
        keyFields=["i", "long", "d", "b", "day"],
        inputTypes=["Integer", "Long", "Double", "Boolean", "Date"],
        timeZone="Europe/Oslo",
    )
    stage.process_document(doc)
    assert doc["books"] == 2


@pytest.mark.parametrize(
    ("settings", "fields", "message"),
    [
        ({}, {}, 'no key field "shelf"'),
        ({"inputTypes": ["Date"], "sql": "SELECT ? AS id, 1 AS title"}, {"shelf": None}, "is null"),
        ({"fieldMapping": {"id": "books", "isbn": "isbn"}}, {"shelf": "sky"}, 'names the column "isbn"'),
        ({"sql": "SELECT * FROM absent WHERE a = ?"}, {"shelf": "sky"}, "absent"),
    ],
)
def test_a_batch_that_fails_changes_no_document(start, settings, fields, message):
    first = Document("a", shelf="2024-03-05T00:00:00Z")
    with pytest.raises(LucilleError, match=message):
        start(**settings).process_batch([first, Document("b", fields)])
    assert "books" not in first


def test_a_lost_connection_is_opened_again(start, books):
    stage = start()
    books.cut_connections()
    stage.process_document(doc := Document("a", shelf="sky"))
    assert doc["titles"] == "100% :sky?"


@pytest.mark.parametrize("source", ["postgres"], indirect=True)
def test_queries_overlap_on_connections_of_their_own(source):
    # The first query returns only once a second one runs beside it.
    source.run(
        "CREATE SEQUENCE arrivals",
        """CREATE FUNCTION meet(n int) RETURNS int AS $$ BEGIN
            PERFORM nextval('arrivals');
            WHILE (SELECT last_value FROM arrivals) < 2 AND clock_timestamp() < now() + '60 s' LOOP
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN n + (SELECT least(last_value, 2) FROM arrivals);
        END $$ LANGUAGE plpgsql""",
    )
    lookup = {"sql": "SELECT meet(?) AS n", "keyFields": ["k"], "inputTypes": ["Integer"], "fieldMapping": {"n": "n"}}
    stages = [
        {"class": "EmitNestedChildren", "dropParent": True},
        {"class": QueryDatabase, **source.settings, **lookup},
    ]
    history = run_stages(stages, [{"id": "all", "___children": [{"id": str(k), "k": k} for k in range(60)]}])
    assert [doc["n"] for doc in history.indexed] == [k + 2 for k in range(60)]


@pytest.mark.parametrize("source", ["mariadb"], indirect=True)
def test_a_database_that_stays_away_ends_the_run(start, books):
    stage = start()
    books.cut_connections()
    books.run(f"DROP DATABASE {books.engine.url.database}")
    with pytest.raises(StageError, match="out of reach") as raised:
        stage.process_document(Document("a", shelf="sky"))
    assert raised.value.fatal


@pytest.mark.parametrize(
    "settings",
    [{"inputTypes": ["Text"]}, {"inputTypes": []}, {"sql": "SELECT '?'"}, {"fieldMapping": {"id": "id"}}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        QueryDatabase.from_config({"connectionString": "jdbc:sqlite:a.db", **LOOKUP, **settings})
