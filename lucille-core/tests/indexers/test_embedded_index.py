import contextlib
import gzip
import math
import random
import signal
import sqlite3
import struct
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import (
    ConfigError,
    Delete,
    DeleteByField,
    Document,
    EmbeddedIndex,
    IndexerError,
    LucilleError,
    SearchQuery,
    StoredId,
    Upsert,
)
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer
from lucille.embedded import VectorField
from lucille.embedded.analyzer import ANALYZER_VERSION, Analyzer
from lucille.embedded.filters import as_texts
from lucille.embedded.rows import RowMaker
from lucille.embedded.texts import Recipe, TextFinder, finder_for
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


def terms_in(path):
    """Every occurrence of a term that the full-text index holds, by the id of its document."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, fulltext, instance)")
        found = "SELECT id, term, col, offset FROM terms LEFT JOIN documents ON key = doc ORDER BY 1, 2, 3, 4"
        return database.execute(found).fetchall()


def killed(script):
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL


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
            ("file", "a ﬁle", "ﬁle"),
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
            ("user account", "call getUserAccount()", "UserAccount"),
            ("getuseraccount", "call getUserAccount()", "getUserAccount"),
            ("parseHTTPResponse", "see parse_http_response", "parse_http_response"),
            ("http", "an XMLHttpRequest", "Http"),
            ("server", "an HTTPServer", "Server"),
            ("ZX81", "a ZX-81", "ZX-81"),
            ("zx-81", "a ZX81", "ZX81"),
            ("CO2", "less CO₂", "CO₂"),
            ("f#", "in F#.", "F#"),
            ("notepad", "open Notepad++", "Notepad"),
            ("wifi", "free Wi-Fi", "Wi-Fi"),
            ("obrien", "ask O'Brien", "O'Brien"),
            ("loreal", "chez L\u2019Oréal", "L\u2019Oréal"),
            ("O'Brien", "ask Obrien", "Obrien"),
            ("e-mail", "an email", "email"),
            ("dont", "we don't mind", "don't"),
            ("youre", "You\u2019re late", "You\u2019re"),
            ("don't", "we dont mind", "dont"),
            ("nodejs", "on Node.js, too", "Node.js"),
            ("Node.js", "on nodejs", "nodejs"),
            ("pdf", "two PDFs", "PDFs"),
            ("PDFs", "one PDF", "PDF"),
            ("Hawaii", "in Hawai\u02bbi", "Hawai\u02bbi"),
            ("usa", "in the U.S.A.", "U.S.A"),
            ("U.S.A.", "in USA", "USA"),
            ("US", "in the U.S. today", "U.S"),
            ("1000", "about $1,000.", "1,000"),
            ("1,250,000", "about 1250000", "1250000"),
            ("fussweg", "der Fußweg", "Fußweg"),
            ("Wroclaw", "we Wrocław", "Wrocław"),
            ("aero", "på Ærø", "Ærø"),
            ("istanbul", "İSTANBUL", "İSTANBUL"),
            ("ΟΔΟΣ", "η οδός", "οδός"),
            ("еж", "Ёж спит", "Ёж"),
            ("замок", "за\u0301мок", "за\u0301мок"),
            ("كتاب", "كِتَـــاب", "كِتَـــاب"),
            ("احمد", "أحمد", "أحمد"),
            ("שלום", "שָׁלוֹם", "שָׁלוֹם"),
            ("2024", "عام ٢٠٢٤", "٢٠٢٤"),
            ("launch", "🚀launch🥳", "launch"),
            ("price", "\uf0b7price₿", "price"),
            ("ガス", "ｶﾞｽ代", "ｶﾞｽ"),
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

    @pytest.mark.parametrize(
        ("query", "text"),
        [("well", "we'll"), ("notestxt", "notes.txt"), ("1000", "1,0001"), ("12", "1,2"), ("don't", "can't")],
    )
    def test_other_marks_keep_words_apart(self, build, query, text):
        assert build(texts(text)).search(query) == []

    @pytest.mark.parametrize(
        ("query", "joined", "fragments"),
        [("U.S.A.", "USA", "U boat"), ("1,000", "1000", "000 or 1"), ("don't", "dont", "Don")],
    )
    def test_a_joined_word_outweighs_its_fragments(self, build, query, joined, fragments):
        index = build(texts(f"see {fragments}", f"see the {joined} there", *["sea and land"] * 5))
        assert ids(index.search(query)) == ["1", "0"]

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


class TestRanking:
    FILLER = [{"id": f"filler {number}", "text": "it is a note"} for number in range(20)]
    PIECES = ["don", "'t", "Node", ".js", "U", ".S", ".", "1", ",000", "-", "é", "東", "++"]

    @pytest.mark.parametrize(
        ("query", "right", "wrong"),
        [
            ("C++ book", "a long book about the language C++", ["C book", "C# book"]),
            ("C", "the old language that they call C", ["C++", "C#"]),
            ("IT costs", "what the new IT costs this year", ["it costs", "travel costs"]),
            ("2.7.18", "the last release was 2.7.18 in spring", ["2.18.7"]),
            ("MAX_ROW_SIZE", "raise MAX_ROW_SIZE if you have to", ["size, row, max"]),
            ("JavaScript", "a long page on what javascript can do", ["java", "script"]),
            ("sea moon sea", "sea", ["moon"]),
            ("red wine", "red wine cheese", ["wine cheese red"]),
            ("мой", "это мой старый дом", ["мои"]),
        ],
    )
    def test_the_right_document_is_first(self, build, query, right, wrong):
        assert build(texts(*wrong, right), self.FILLER).search(query)[0].fields["text"] == right

    @pytest.mark.parametrize(
        ("language", "query", "text"),
        [
            ("de", "Haus", "die Häuser"),
            ("es", "canciones", "una canción"),
            ("fr", "generalites", "les généralités"),
            ("fr", "généralités", "les generalites"),
            ("ru", "книга", "с книгами"),
            ("ar", "مدرسة", "في المدرسة"),
            ("NB", "bil", "bilene"),
            ("zh", "东京", "我住在东京"),
        ],
    )
    def test_words_are_stemmed_in_their_language(self, build, language, query, text):
        [hit] = build(texts(text), language=language).search(query)
        assert hit.highlights

    def test_a_language_is_a_code_and_part_of_the_fingerprint(self):
        assert SQLiteIndexer().fingerprint() is None
        assert SQLiteIndexer(language="de").fingerprint() not in (None, SQLiteIndexer(language="fr").fingerprint())
        with pytest.raises(ConfigError, match="ISO 639-1"):
            SQLiteIndexer(language="german")

    def test_documents_in_two_languages_share_a_file(self, build):
        build([{"id": "de", "text": "die Häuser"}], language="de")
        index = build([{"id": "en", "text": "running"}])
        assert [ids(index.search(query)) for query in ("Häusern", "runs")] == [["de"], ["en"]]

    def test_a_passage_is_found_by_its_headings_and_shows_only_its_text(self, build):
        passage = {
            "id": "p",
            "title": "Handbook",
            "headings": ["Leave", "Sabbatical"],
            "citation": "file:///h.pdf#page=2",
            "content_type": "application/pdf",
            "kind": "text/html; charset=utf-8",
            "sent": "2024-01-02T03:04:05Z",
            "readers": ["everyone"],
            "author": "Ada",
            "text": "## Sabbatical\n\nIt lasts three months.",
        }
        index = build([passage])
        assert [hit.snippet for hit in index.search("leave")] == ["It lasts three months."]
        assert [hit.snippet for hit in index.search("ada")] == ["Ada It lasts three months."]
        assert index.search("everyone") == []

    @settings(derandomize=True, database=None, deadline=None, max_examples=500)
    @given(
        st.text("ITings19-+#_.é東が\u3099\u0301ก", min_size=1, max_size=8)
        | st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
        | st.from_regex(r"(IT|it|It|iT|Tests|ABs)?-?[0-9]{2,5}(\.[0-9]+)?[,.]?", fullmatch=True)
        | st.text(min_size=1)
    )
    def test_a_document_and_a_query_get_the_same_terms(self, chunk):
        analyzer = Analyzer("en")
        terms = [token.term for word in analyzer.words(chunk) for token in word.all_tokens()]
        assert analyzer[chunk].split() == terms

    @settings(derandomize=True, database=None, deadline=None, max_examples=300)
    @given(
        st.dictionaries(
            st.sampled_from(["title", "text", "url", "page", "run_id", "1", 1, "\ud800", "\ud801"]),
            st.sampled_from(["Seas", "a\ud800b", "", None, True, 7, 2**70, 1.5, math.nan, date(2020, 1, 2)])
            | st.lists(st.sampled_from(["moons", "XK-9117", b"x", 7]), max_size=2),
            max_size=4,
        ),
        st.sampled_from([Recipe(), Recipe("de", ("text",), ("text", "page", "1"))]),
    )
    def test_a_row_has_the_terms_that_its_deletion_will_name(self, fields, recipe):
        row = RowMaker(recipe, []).row(Upsert(None, "a", fields, Document("a")))
        assert finder_for(row.recipe).terms(row.fields) == [row.title, row.body, row.labels]

    def test_other_terms_need_a_new_analyzer_version(self):
        """Files would otherwise keep the terms of deleted documents. Raise the version along with these terms."""
        fields = '{"title": "C++ e-mail IT", "text": "getUserXR500 Łódź 東京 ёж", "url": "1,000", "n": [1], "page": 2}'
        terms = [" ".join(column.split()) for column in TextFinder(Recipe("zh")).terms(fields)]
        assert ANALYZER_VERSION.startswith("4,")
        assert terms == ["c++ e email mail it", "get user xr 500 getuserxr 500 lodz 東 京 еж", "1 1000 000 1"]


class TestSkippedValues:
    DAY = date(2020, 1, 1)

    @pytest.mark.parametrize(
        ("fields", "terms"),
        [
            ({"props": [{"value": DAY}, {"value": "okapi"}, {"value": 7}]}, ["7", "okapi"]),
            ({"text": "zebra", "files": [{"text": b"xx"}]}, ["zebra"]),
            ({"ld": [DAY, "lemur"]}, ["lemur"]),
            ({"ld": (DAY, {"inner": "lemur"})}, ["lemur"]),
            ({"at": DAY, "___children": [{"id": "c", "at": "noon"}, {"id": "d", "at": DAY}]}, ["noon"]),
            ({"v": VECTOR, "v_model": "mini", "car": {"v_model": "golf"}}, ["golf"]),
        ],
    )
    def test_hide_nothing_else_under_their_key(self, build, path, fields, terms):
        index = build([{"id": "a", **fields}])
        assert [term for _, term, _, _ in terms_in(path)] == terms
        assert [marked(hit) for hit in index.search(f"{terms[-1]} 2020")] == [terms[-1:]]
        build([Delete(None, "a", Document("a"))])
        assert terms_in(path) == []

    def test_lists_of_any_length_share_a_recipe(self, build, path):
        build([{"id": str(count), "log": [{"at": self.DAY, "by": "Ada"}] * count} for count in (1, 2, 3)])
        assert sql(path, "SELECT count(*) FROM recipes") == [(1,)]

    def test_a_recipe_without_places_still_deletes_its_terms(self, build, path):
        build([{"id": "a", "text": "sea", "at": self.DAY}]).close()
        sql(path, "UPDATE recipes SET recipe = json_remove(recipe, '$.skipped_places')")
        build([Delete(None, "a", Document("a"))])
        assert terms_in(path) == []


class TestFilters:
    DOCS = [
        {"id": "a", "year": 1984, "price": 12.0, "tags": ["x", "y"], "ok": True, 'odd."name': "1"},
        {"id": "b", "year": "1984", "price": 12.5, "tags": "x", "ok": False},
        {"id": "c", "year": 2001, "tags": [], "ok": None},
        {"id": "d", "tags": ["X", "xy", {"x": "x"}]},
    ]

    @pytest.mark.parametrize(
        ("filters", "expected"),
        [
            ({"year": 1984}, "ab"),
            ({"year": ["1984", "2001"]}, "abc"),
            ({"year": "1984", "tags": "y"}, "a"),
            ({"tags": "x"}, "ab"),
            ({"price": ["12", "12.5"]}, "ab"),
            ({"price": "12.50"}, "b"),
            ({"price": "1.2e1"}, "a"),
            ({"year": "1984.0"}, "a"),
            ({"year": 2001.0}, "c"),
            ({"year": ["01984", "1984.5", "1e999", "\ud83d"]}, ""),
            ({"ok": 1}, ""),
            ({"ok": True}, "a"),
            ({"id": "d"}, "d"),
            ({'odd."name': 1}, "a"),
            ({"tags": []}, ""),
            ({"tags": ""}, ""),
            ({"absent": "x"}, ""),
        ],
    )
    def test_apply_before_the_limit(self, build, filters, expected):
        better = [{"id": f"better {number}", "text": "sea sea", "v": [1, 0]} for number in range(300)]
        index = build(better, [{**doc, "text": "sea and land", "v": [1, 1]} for doc in self.DOCS], vector_fields=["v"])
        assert sorted(ids(index.search("sea", 3, filters=filters))) == list(expected)
        by_vector = SearchQuery(vector=[1, 0], vector_field="v", filters=as_texts(filters), limit=3)
        assert sorted(ids(index.rank(by_vector))) == list(expected)

    def test_a_value_that_is_none_is_refused(self, build):
        with pytest.raises(LucilleError, match='filter on "readers"'):
            build(texts("sea")).search("sea", filters={"readers": None})


class TestChanges:
    def test_any_history_leaves_the_terms_of_a_fresh_index(self, write, path, tmp_path):
        chance, latest = random.Random(0), {}
        values = ["Häuser C++", b"bytes", datetime(2020, 1, 1, tzinfo=UTC), ["東京", 7], {"at": b"x", "by": "Ada"}, 1.5]
        choices = [{}, {"language": "de"}, {"search_fields": ["b"]}, {"title_fields": ["a"]}]
        for _ in range(12):
            chosen, (gone, *kept) = chance.choice(choices), chance.sample("pqrstu", 4)
            docs = [{"id": key, "a": chance.choice(values), "b": chance.choice(values)} for key in kept]
            write(SQLiteIndexer(path=str(path), **chosen), [*docs, Delete(None, gone, Document(gone))])
            latest.pop(gone, None)
            latest |= {doc["id"]: (doc, chosen) for doc in docs}
        for doc, chosen in latest.values():
            write(SQLiteIndexer(path=str(tmp_path / "fresh.db"), **chosen), [doc])
        assert terms_in(path) == terms_in(tmp_path / "fresh.db") != []

    def test_terms_from_another_analyzer_are_made_again(self, build, path):
        build(texts("sea")).close()
        expected = terms_in(path)
        sql(path, "INSERT INTO fulltext (rowid, body) VALUES (1, 'stale')")
        sql(path, "UPDATE meta SET value = '0' WHERE name = 'analyzer'")
        build()
        assert terms_in(path) == expected

    def test_a_document_past_the_size_limit_fails_alone(self, write, path):
        large = {"id": "b", "raw": [b"x" * 1_000_000] * 60, "text": ["x" * 1_000_000] * 41}
        [failure] = write(SQLiteIndexer(path=str(path)), [{"id": "a"}, large])
        assert (failure.position, "101 MB" in failure.reason, "limit is 100 MB" in failure.reason) == (1, True, True)

    @pytest.mark.parametrize("search_fields", [[], ["text", "readers"]])
    def test_readers_are_cleared_and_all_else_stays(self, build, path, search_fields):
        docs = [{"id": key, "text": "sea", "readers": ["ada"], "v": VECTOR} for key in "ab"]
        index = build(by_field("readers", "none"), docs, search_fields=search_fields)
        indexer = SQLiteIndexer(path=str(path))
        indexer.clear_readers(None, [StoredId("a"), StoredId("absent")])
        indexer.stop()
        assert list(index.documents()) == [docs[0] | {"readers": []}, docs[1]]
        assert ids(index.search("sea", filters={"readers": "ada"})) == ["b"]
        build(by_field("readers", "ada"))
        assert terms_in(path) == [("a", "sea", "body", 0)]

    def test_a_decimal_that_no_float_can_hold_is_stored_as_text(self, build):
        spelt = ["NaN", "sNaN", "-Infinity", "1E+999"]
        doc = {"id": "a", "n": Decimal("NaN"), "in": {"list": [*map(Decimal, spelt), Decimal("2.5")]}}
        assert build([doc], [doc]).get("a") == {"id": "a", "n": "NaN", "in": {"list": [*spelt, 2.5]}}

    def test_a_long_text_loses_no_word(self):
        assert Analyzer("en").terms("moon\nsea " * 30_000).split() == ["moon", "sea"] * 30_000

    def test_half_an_emoji_a_nul_and_an_empty_list_are_stored(self, build, path):
        docs = [{"id": key, "text": ["cut\ud83d", "a\0b"], "readers": []} for key in ("a\ud83d", "a\ud83e", "a\0b")]
        index = build(docs)
        assert len(index.search("cut")) == 3
        assert index.get("a\ud83e") == {"id": "a\ufffd", "text": ["cut\ufffd", "a\0b"], "readers": []}
        assert [each.id for each in SQLiteIndexer(path=str(path)).list_ids(None)] == [
            "a\ufffdd83d",
            "a\ufffdd83e",
            "a\0b",
        ]
        assert build([Delete(None, doc["id"], Document("x")) for doc in docs]).count() == 0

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
from lucille import IndexingOptions, StoredId
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer
indexer = SQLiteIndexer(path={str(path)!r})
indexer.send_to_index([Upsert(None, "a", {{"text": "sea"}}, Document("a"))])
os.kill(os.getpid(), 9)
"""
        killed(script)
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

    @pytest.mark.parametrize(
        "fields",
        [
            {"times": [1700000000.5 + step for step in range(64)]},
            {"times": [1700000000.5 + step for step in range(64)], "times_model": "Casio"},
            {"prices": [1234567.89] * 64},
            {"prices": [19.99] * 64},
            {"changes": [-0.5] * 64 + [0.123456789012]},
            {"size": [1.5, 2.123456789012], "size_model": "Corolla"},
            {"size": [1.5, 2.5], "size_model": "Corolla"},
            {"vector": [1.5, 2.123456789012]},
        ],
    )
    def test_a_guess_loses_no_value(self, build, fields):
        body = {"id": "a", "text": "sea", **fields}
        doc = {**body, "___children": [{"id": "c", **fields}]}
        index = build([Upsert(None, "a", body, Document.from_dict(doc), doc["___children"])])
        assert index.get("a") == index.search("sea")[0].fields == doc
        assert [field.count for field in index.vector_fields()] == [2]
        assert ids(index.search("corolla")) == (["a"] if "size" in fields else [])

    @pytest.mark.parametrize(
        "fields",
        [
            {"v": [1 / math.sqrt(65)] * 65},
            {"v": [-2.1, 0.3] * 32},
            {"v": np.linspace(-3, 3, 64, dtype=np.float32)},
            {"v": [-2 / 3, 7 / 3] * 32, "v_model": "mini"},
            {"embedding": [-2 / 3, 7 / 3] * 32},
            {"declared": [1700000000.5, 0.1]},
        ],
    )
    def test_an_embedding_is_stored_once(self, build, fields):
        index = build([{"id": "a", "text": "sea", **fields}], vector_fields=["declared"])
        [field] = index.vector_fields()
        assert field.name not in index.search("sea")[0].fields

    def test_models_never_mix(self, build):
        docs = [{"id": "a", "v": [0.1, 0.2], "v_model": "old"}, {"id": "b", "v": [0.3, 0.4], "v_model": "new"}]
        index = build(docs, [{"id": "c", "short": [1, 0]}, {"id": "d", "pages": [*range(99)]}], vector_fields=["short"])
        assert {field: len(next(index.vectors(field)).keys) for field in index.vector_fields()} == {
            VectorField("v", "old", 2, 1): 1,
            VectorField("v", "new", 2, 1): 1,
            VectorField("short", None, 2, 1): 1,
        }

    def test_the_indexer_block_says_which_lists_are_vectors(self, write, path):
        doc = {"id": "a", "embeddings": [0.5, 0.5], "short": [1, 2], "samples": VECTOR, "at": [0.5, 0.5]}
        options = {"vectorFields": ["short"], "storedOnlyVectors": ["samples"]}
        write(SQLiteIndexer(path=str(path)), [doc], config={"indexer": options})
        with EmbeddedIndex(path) as index:
            assert [field.name for field in index.vector_fields()] == ["embeddings", "short"]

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


class TestNearest:
    @pytest.mark.parametrize(("dimensions", "centre"), [(2, 0), (65, 0), (96, 5)])
    @pytest.mark.parametrize("sorted_first", [5, 10_000])
    def test_gives_the_exact_best(self, build, monkeypatch, dimensions, centre, sorted_first):
        monkeypatch.setattr("lucille.embedded.nearest._SORTED_FIRST", sorted_first)
        chance = np.random.default_rng(0)
        vectors = (chance.normal(size=(3000, dimensions)) + centre).astype(np.float32)
        index = build([{"id": str(at), "v": vector} for at, vector in enumerate(vectors)], vector_fields=["v"])
        for wanted in chance.normal(size=(10, dimensions)) + centre:
            cosines = vectors @ wanted / np.linalg.norm(vectors, axis=1) / np.linalg.norm(wanted)
            hits = index.rank(SearchQuery(vector=wanted.tolist(), vector_field="v"))
            assert [hit.score for hit in hits] == pytest.approx(sorted(cosines, reverse=True)[:10], abs=1e-6)
            assert [hit.score for hit in hits] == pytest.approx([cosines[int(hit.id)] for hit in hits], abs=1e-6)

    def test_an_open_index_sees_what_is_written_later(self, build):
        query = SearchQuery(vector=[1, 0], vector_field="v", filters={"readers": ["ada"]})
        index = build([{"id": "a", "v": [1, 0], "readers": ["ada"]}], vector_fields=["v"])
        assert ids(index.rank(query)) == ["a"]
        build(
            [{"id": "b", "v": [0, 0], "readers": "ada"}, {"id": "a", "v": [1, 0], "readers": []}], vector_fields=["v"]
        )
        assert ids(index.rank(query)) == ["b"]


class TestFormat1:
    """The release before format 2 wrote this file."""

    IDENTITY = "('5e0453ad-7f68-4419-bdd5-31a5719c93f1', [], ['title', 'name', 'heading', 'subject'], [])"

    @pytest.fixture
    def old(self, path):
        path.parent.mkdir()
        path.write_bytes(gzip.decompress((Path(__file__).parent / "data/format1.db.gz").read_bytes()))
        with EmbeddedIndex(path) as index:
            yield index

    def test_is_searched_as_it_is(self, old, path):
        before = path.read_bytes()
        [hit] = old.search("pulling seas", filters={"year": 1984})
        assert (hit.id, marked(hit)) == ("tides", ["pulls", "seas"])
        assert ids(old.search("東京")) == ["street"]
        assert ids(old.rank(SearchQuery(vector=[1, 1], vector_field="v"))) == ["vector"]
        assert SQLiteIndexer(path=str(path)).identity() == self.IDENTITY
        assert path.read_bytes() == before

    def test_is_migrated_by_the_first_write(self, old, build, path):
        documents = list(old.documents())
        build()
        assert sql(path, "PRAGMA user_version") == [(2,)]
        assert SQLiteIndexer(path=str(path)).identity() == self.IDENTITY
        assert list(old.documents()) == documents
        assert [ids(old.search(query)) for query in ("strasse", "account", "1984")] == [
            ["street"],
            ["vector"],
            ["tides"],
        ]
        assert old.search("YWJjZGVm 2031 mini") == []
        build(by_field("shelf", "a"), by_field("shelf", "b"), [Delete(None, "vector", Document("x"))])
        assert [term for _, term, _, _ in terms_in(path)] == ["anoth", "moon"]

    def test_migration_keeps_text_that_shares_a_key_with_a_date(self, old, build, path):
        sql(path, """UPDATE documents SET fields = '{"ld": ["2020-01-01", "lemur"]}' WHERE id = 'tides'""")
        sql(path, "UPDATE fulltext SET body = 'lemur' WHERE rowid = (SELECT key FROM documents WHERE id = 'tides')")
        build()
        assert [term for doc_id, term, _, _ in terms_in(path) if doc_id == "tides"] == ["lemur"]

    @pytest.mark.parametrize("settings", [{"search_fields": ["other"]}, {"language": "de"}])
    def test_migration_does_not_apply_its_own_settings_to_what_other_configs_wrote(self, old, build, settings):
        build(**settings)
        assert [ids(old.search(query)) for query in ("pulling", "1984")] == [["tides"], ["tides"]]

    def test_migration_searches_the_fields_that_were_searched_with_their_weights(self, old, build, path):
        fields = '{"label": "lemur", "copy": "two\\nowls", "text": "two\\nowls", "note": "not me", "sku": 7}'
        sql(path, f"UPDATE documents SET fields = '{fields}' WHERE id = 'tides'")
        columns = "title = 'lemur', body = 'two' || char(10) || 'owls', labels = ''"
        sql(path, f"UPDATE fulltext SET {columns} WHERE rowid = (SELECT key FROM documents WHERE id = 'tides')")
        build()
        terms = [(term, column) for doc_id, term, column, _ in terms_in(path) if doc_id == "tides"]
        assert sorted(terms) == [("lemur", "title"), ("owl", "body"), ("two", "body")]

    def test_a_kill_in_the_migration_leaves_it_whole(self, old, build, path):
        killed(f"""
import os
from lucille.embedded import migration
from lucille import IndexingOptions, StoredId
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer
migration.write_meta = lambda *_: os.kill(os.getpid(), 9)
SQLiteIndexer(path={str(path)!r}).prepare()
""")
        assert (len(old.search("moon")), sql(path, "PRAGMA user_version")) == (2, [(1,)])
        assert ids(build().search("strasse")) == ["street"]


class TestFile:
    @pytest.mark.parametrize("first", [EmbeddedIndex, lambda path: SQLiteIndexer(path=str(path)).identity()])
    def test_a_journal_that_a_kill_left_is_rolled_back(self, build, path, first):
        """The switch to the write-ahead log and back is a transaction with such a journal."""
        build(texts("sea")).close()
        killed(f"""
import os, sqlite3
database = sqlite3.connect({str(path)!r})
database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE documents SET fields = zeroblob(1000000)")
os.kill(os.getpid(), 9)
""")
        assert Path(f"{path}-journal").read_bytes()[0]
        first(path)
        assert ids(build().search("sea")) == ["0"]

    def test_is_created_private_and_keeps_its_mode(self, write, path):
        indexer = SQLiteIndexer(path=str(path))
        indexer.prepare()
        assert {each: each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == dict.fromkeys(
            indexer.local_files()[:3], 0o600
        )
        indexer.stop()
        path.chmod(0o640)
        write(indexer, texts("sea"))
        assert path.stat().st_mode & 0o777 == 0o640

    def test_marks_and_ids_are_read_without_creating_it(self, build, path):
        indexer = SQLiteIndexer(path=str(path))
        assert (indexer.read_mark("job"), list(indexer.list_ids(None)), path.exists()) == (None, [], False)
        build(texts(*["sea"] * 5001), [Upsert("other", "a", {}, Document("a"))])
        indexer.write_mark("identity", "one")
        indexer.stop()
        assert (indexer.read_mark("identity"), "'one'" in indexer.identity()) == ("one", False)
        assert [each.id for each in indexer.list_ids(None)] == list(map(str, range(5001)))
        assert [each.id for each in indexer.list_ids("other")] == ["a"]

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
            (lambda path: sql(path, "PRAGMA user_version = 3"), "has format 3.*upgrade"),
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
