import contextlib
import math
import signal
import sqlite3
import struct
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import Delete, DeleteByField, Document, EmbeddedIndex, IndexerError, LucilleError, Upsert
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer
from lucille.embedded import VectorField
from lucille_testing.contracts import IndexerContract

VECTOR = [number / 8 for number in range(64)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% name" / "lucille.db"


@pytest.fixture
def build(write, path):
    """Writes batches in one run, and opens the index."""
    with contextlib.ExitStack() as stack:

        def build(*batches, **settings):
            assert write(SQLiteIndexer(path=str(path), **settings), *batches) == []
            return stack.enter_context(EmbeddedIndex(path))

        yield build


def texts(*values):
    return [{"id": str(number), "text": text} for number, text in enumerate(values)]


def ids(hits):
    return [hit.id for hit in hits]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


def by_field(field, value, index=None):
    return [DeleteByField(index, field, value, Document("deletion"))]


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


class TestContract(IndexerContract):
    refused_fields = {"title": object()}

    @pytest.fixture
    def indexer(self, path):
        return SQLiteIndexer(path=str(path))

    def read_back(self, indexer):
        with EmbeddedIndex(indexer.path) as index:
            return list(index.documents())


class TestSearch:
    def test_a_question_finds_its_passage_first(self, build):
        index = build(
            texts(
                "How do I install it? I do so with pip, and how I do that is up to me.",
                "Documents have an id and fields.",
                "A document that fails is a dead letter. Replay retries failed documents.",
                "Connectors read sources.",
                "Stages change what they are given.",
            )
        )
        hits = index.search("how do I retry failed documents?")
        assert ids(hits) == ["2", "1"]
        assert hits[0].score > hits[1].score
        assert marked(hits[0]) == ["document", "fails", "retries failed documents"]
        assert ids(index.search("how do I retry failed documents?", limit=1)) == ["2"]

    @pytest.mark.parametrize(
        ("query", "text", "match"),
        [
            ("CAFE", "a café", "café"),
            ("cafe\u0301", "a cafe", "cafe"),
            ("viet", "Việt Nam", "Việt"),
            ("МОСКВА", "это Москва", "Москва"),
            ("किताब", "यह किताब है", "किताब"),
            ("file", "a ﬁle", "file"),
            ("acme", "Acme™ tools", "Acme"),
            ("hyphen", "hy\u00adphen", "hyphen"),
            ("東京", "私は東京に住んでいます", "東京"),
            ("如何重试文档？", "失败的文档可以再处理", "文档"),
            ("猫", "黒猫です", "猫"),
            ("iphone", "新しいiPhoneを買う", "iPhone"),
            ("서울", "나는 서울에서 산다", "서울"),
            ("กรุงเทพ", "ฉันอยู่กรุงเทพมหานคร", "กรุงเทพ"),
            ("the who", "The Who", "The Who"),
            ("AB-1234", "model AB-1234", "AB-1234"),
            ("after", "\x02before\0\x03\x1b after", "after"),
        ],
    )
    def test_finds_and_marks(self, build, query, text, match):
        [hit] = build(texts(text, "京都 कल nothing")).search(query)
        assert marked(hit) == [match]
        assert hit.snippet.isprintable()
        assert hit.fields["text"] == text

    @pytest.mark.parametrize(
        "query", ['"sea', "sea AND", "NOT sea", "sea*", "text:sea", "NEAR(sea", "-sea", "^sea", "sea\0", "\ud800sea"]
    )
    def test_syntax_is_text(self, build, query):
        assert ids(build(texts("sea", "seaweed")).search(query)) == ["0"]

    def test_no_query_is_an_error(self, build):
        index = build(texts("sea"))
        assert [index.search(query) for query in ("", " ", "*", '""', "AND", "\u0301")] == [[]] * 6
        assert ids(index.search("sea " + " ".join(map(str, range(50_000))))) == ["0"]

        @settings(derandomize=True, database=None, deadline=None)
        @given(st.text())
        def any_text(query):
            assert ids(index.search(f"sea {query}")) == ["0"]

        any_text()

    def test_a_title_outweighs_the_body(self, build):
        docs = [{"id": "body", "title": "Moon", "text": "Tides"}, {"id": "title", "title": "Tides", "text": "Moon"}]
        hits = build(docs).search("tides")
        assert [(hit.id, hit.snippet) for hit in hits] == [("title", "Tides — Moon"), ("body", "Tides")]

    def test_bookkeeping_and_bytes_are_stored_but_not_searched(self, build):
        doc = {"id": "x1", "run_id": "x2", "parent_id": "x3", "chunk_number": 4, "raw": b"abc", "text": "Tides"}
        index = build([{**doc, "file_path": "file:///moon.md", "year": 1984}])
        assert index.search("x1 x2 x3 4 abc YWJj") == []
        assert [hit.snippet for query in ("tides", "moon", "1984") for hit in index.search(query)] == ["Tides"] * 3
        assert index.get("x1").items() >= {**doc, "raw": "YWJj"}.items()

    def test_search_fields_narrow_what_is_searched(self, build):
        index = build([{"id": "a1", "text": "sea", "tags": ["moon"], "year": 1984}], search_fields=["id", "tags"])
        assert [ids(index.search(query)) for query in ("a1", "moon", "sea 1984")] == [["a1"], ["a1"], []]

    def test_nested_values_and_children_find_their_document(self, build):
        children = [{"id": "c", "text": "moon"}]
        index = build([Upsert(None, "a", {"id": "a", "by": [{"name": "Ada"}]}, Document("a"), children)])
        assert ids(index.search("ada")) == ids(index.search("moon")) == ["a"]
        assert index.get("a")["___children"] == children
        assert index.count() == 1

    def test_a_snippet_is_the_stretch_with_most_of_the_query(self, build):
        [hit] = build(texts("sea " * 20_000 + "the moon pulls\nthe sea " + "land " * 500)).search("moon sea")
        assert "the moon pulls the sea" in hit.snippet
        assert hit.snippet[0] == hit.snippet[-1] == "…"
        assert set(hit.snippet[1:-1].split()) <= {"sea", "the", "moon", "pulls", "land"}
        assert len(hit.snippet) <= 242
        assert set(marked(hit)) == {"moon", "sea"}


class TestChanges:
    def test_what_is_replaced_or_deleted_leaves_no_trace(self, build, path):
        index = build(
            by_field("text", "none"),
            [{"id": "a", "text": "old", "v": VECTOR}, {"id": "b", "text": "old", "v": VECTOR}],
            [{"id": "a", "title": "new"}, Delete(None, "b", Document("b"))],
        )
        assert (index.search("old"), ids(index.search("new")), index.get("b")) == ([], ["a"], None)
        assert sql(path, "SELECT document FROM vectors UNION ALL SELECT document FROM lookups") == []

    def test_a_batch_may_be_larger_than_a_statement(self, build):
        docs = texts(*["sea"] * 9000)
        assert build(docs, docs).count() == 9000

    def test_delete_by_field_matches_any_value_as_text_in_later_runs_too(self, build):
        shelves = {"a": 7, "b": ["x", "7"], "c": "77", "d": {"x": 7}, "e": None, "f": True}
        docs = [{"id": key, "shelf": shelf} for key, shelf in shelves.items()]
        assert [doc["id"] for doc in build(docs, by_field("shelf", "7")).documents()] == ["c", "d", "e", "f"]
        build([{"id": "c", "shelf": "moved"}, {"id": "g", "shelf": "77"}])
        index = build(by_field("shelf", "77"), by_field("shelf", "true"), by_field("id", "e"))
        assert [doc["id"] for doc in index.documents()] == ["d", "c"]

    def test_indexes_are_apart(self, build):
        upserts = [[Upsert(name, "a", {"text": "sea", "in": name}, Document("a"))] for name in (None, "x", "y", "z")]
        index = build(*upserts, [Delete("y", "a", Document("a"))], by_field("text", "sea", "z"))
        assert index.indexes() == {"": 1, "x": 1}
        assert (index.count(), index.count(index="x")) == (2, 1)
        assert (index.get("a")["in"], index.get("a", index="x")["in"]) == (None, "x")
        assert [hit.index for hit in index.search("sea", index="x")] == ["x"]

    def test_a_returned_call_outlasts_a_kill(self, path):
        script = f"""
import os
from lucille import Document, Upsert
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer
indexer = SQLiteIndexer(path={str(path)!r})
indexer.send_to_index([Upsert(None, "a", {{"text": "sea"}}, Document("a"))])
os.kill(os.getpid(), 9)
"""
        assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
        with EmbeddedIndex(path) as index:
            assert ids(index.search("sea")) == ["a"]


class TestVectors:
    def test_are_kept_apart_and_read_in_bulk(self, build, path):
        index = build([{"id": key, "text": "sea", "v": VECTOR, "v_model": "mini", "at": [0.1, 2.0]} for key in "abc"])
        [field] = index.vector_fields()
        assert field == VectorField("v", "mini", 64, 3)
        first, second = index.vectors(field, batch_size=2)
        assert first.data == struct.pack("<128f", *VECTOR * 2)
        hit = index.hit(second.keys[0], 0.5)
        assert (hit.id, hit.snippet, hit.fields["at"], "v" in hit.fields) == ("c", "sea", [0.1, 2.0], False)
        assert index.get("a")["v"] == VECTOR
        assert index.search("mini") == list(index.vectors(field, index="other")) == []

    def test_models_never_mix(self, build):
        docs = [{"id": "a", "v": [0.1, 0.2], "v_model": "old"}, {"id": "b", "v": [0.3, 0.4], "v_model": "new"}]
        index = build(docs, [{"id": "c", "short": [1, 0]}, {"id": "d", "pages": [*range(99)]}], vector_fields=["short"])
        assert {field: len(next(index.vectors(field)).keys) for field in index.vector_fields()} == {
            VectorField("v", "old", 2, 1): 1,
            VectorField("v", "new", 2, 1): 1,
            VectorField("short", None, 2, 1): 1,
        }

    def test_of_children_and_with_a_filtered_model(self, build):
        children = [{"id": "c"}, {"id": "d", "v": VECTOR}]
        whole = Document.from_dict({"id": "a", "___children": [{"id": "c"}, {"id": "d", "v_model": "mini"}]})
        index = build([Upsert(None, "a", {"id": "a"}, whole, children)])
        assert index.vector_fields() == [VectorField("v", "mini", 64, 1)]
        assert index.get("a") == {"id": "a", "___children": children}

    @pytest.mark.parametrize("number", [math.nan, math.inf, 1e39])
    def test_a_number_that_does_not_fit_fails_its_document(self, write, path, number):
        [failure] = write(SQLiteIndexer(path=str(path)), [{"id": "a"}, {"id": "b", "v": [*VECTOR, number]}])
        assert (failure.position, 'vector "v"' in failure.reason) == (1, True)


class TestFile:
    def test_reading_creates_nothing(self, build, path):
        with pytest.raises(LucilleError, match="there is no index"):
            EmbeddedIndex(path)
        assert SQLiteIndexer(path=str(path)).identity() is None
        assert not path.parent.exists()
        build(texts("sea")).search("sea")
        assert list(path.parent.iterdir()) == [path]

    def test_identity_changes_only_when_the_file_is_made_again(self, write, path):
        indexer, seen = SQLiteIndexer(path=str(path)), []
        for recreate in (False, False, True):
            if recreate:
                path.unlink()
            write(indexer)
            seen.append(indexer.identity())
        assert seen[0] == seen[1] != seen[2]

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (lambda path: sql(path, "PRAGMA user_version = 2"), "has format 2.*upgrade"),
            (lambda path: sql(path, "PRAGMA application_id = 0"), "not a Lucille index"),
            (lambda path: path.write_text("id,title\n" * 100), "not a Lucille index"),
        ],
    )
    def test_another_kind_of_file_is_refused_and_left_alone(self, write, path, spoil, message):
        write(SQLiteIndexer(path=str(path)))
        spoil(path)
        before = path.read_bytes()
        with pytest.raises(LucilleError, match=message):
            EmbeddedIndex(path)
        with pytest.raises(IndexerError, match=message):
            SQLiteIndexer(path=str(path)).prepare()
        assert path.read_bytes() == before


def test_a_run_waits_for_another_writer_before_it_starts_its_log(build, path):
    build(texts("first")).close()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.2, other.rollback).start()
        assert ids(build(texts("second")).search("second")) == ["0"]
    assert sql(path, "PRAGMA page_size") == [(16384,)]
