"""What every indexer must do."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import pytest

from lucille import Delete, DeleteByField, Document, Indexer, IndexerError, Operation, SearchQuery, StoredId, Upsert
from lucille_testing import attach_context

AWKWARD_TEXTS = [
    "a", "b", "a,b", "a b", " a", "A", "*", "a*", "a?", "%", "_", "it's", 'say "a"', "a\\", "a/b", "a OR b", "*:*",
    "${a}", "{!a}", "x' OR '1'='1", "line\nbreak", "é🌊",
]  # fmt: skip


class IndexerContract:
    """Tests for an indexer. A subclass gives the `indexer` fixture and `read_back`.

        class TestMyIndexer(IndexerContract):
            @pytest.fixture
            def indexer(self, tmp_path):
                return MyIndexer(path=tmp_path / "index")

            def read_back(self, indexer):
                return my_client.all_documents(indexer.path)

    Documents have an `id`, a text `title` and a `shelf`, which is matched exactly. Tests of operations that are not
    in the indexer's `supports` are skipped, and so are those of optional methods that it does not define.
    """

    extra_fields: ClassVar[Mapping[str, Any]] = {}
    """What every document needs besides, such as a vector."""
    refused_fields: ClassVar[Mapping[str, Any] | None] = None
    """Fields for which the index refuses a document, if there are any."""
    replaces: ClassVar[bool] = True
    """False for a file that keeps every write of an id."""
    awkward_ids: ClassVar[Sequence[str]] = AWKWARD_TEXTS
    """Fewer of them for an index that takes only some characters in an id. The first two stay."""
    searched_vector_field: ClassVar[str | None] = "embeddings"
    """Where the tests of `search` put vectors of three numbers. None for an index that searches only by words."""

    @pytest.fixture
    def indexer(self) -> Indexer:
        """An indexer that is not started, whose index is empty or made by its `prepare`."""
        raise NotImplementedError

    def read_back(self, indexer: Any) -> Iterable[Mapping[str, Any]]:
        """Every stored document, with its `id` and `title`. The indexer has committed, and is still started."""
        raise NotImplementedError

    @pytest.fixture
    def started(self, indexer: Indexer) -> Iterator[Indexer]:
        if not hasattr(indexer, "_context"):
            attach_context(indexer)
        indexer.start()
        try:
            indexer.validate_connection()
            indexer.prepare()
            yield indexer
        finally:
            indexer.stop()

    def upsert(self, indexer: Indexer, doc_id: str, **fields: Any) -> Upsert:
        body = {"id": doc_id, "title": "Tides", "shelf": "sea", **self.extra_fields, **fields}
        return Upsert(indexer.default_index(), doc_id, body, Document.from_dict(body))

    def delete(self, indexer: Indexer, doc_id: str) -> Delete:
        _require(indexer, Delete)
        return Delete(indexer.default_index(), doc_id, Document(doc_id))

    def delete_shelf(self, indexer: Indexer, shelf: str) -> DeleteByField:
        _require(indexer, DeleteByField)
        return DeleteByField(indexer.default_index(), "shelf", shelf, Document("deletion"))

    def write(self, indexer: Indexer, *operations: Operation) -> None:
        assert _send(indexer, operations) == {}

    def stored(self, indexer: Indexer) -> list[tuple[str, str | None]]:
        indexer.commit()
        return sorted((doc["id"], doc.get("title") or None) for doc in self.read_back(indexer))

    def stored_ids(self, indexer: Indexer) -> list[str]:
        return [doc_id for doc_id, _ in self.stored(indexer)]

    def test_stores_every_document_of_several_calls(self, started: Indexer) -> None:
        expected = [(f"d{number:03}", f"Title {number}") for number in range(150)]
        operations = [self.upsert(started, doc_id, title=title) for doc_id, title in expected]
        self.write(started, *operations[:100])
        self.write(started, *operations[100:])
        assert self.stored(started) == expected

    def test_keeps_awkward_ids_and_text_as_they_are(self, started: Indexer) -> None:
        expected = [(doc_id, doc_id) for doc_id in self.awkward_ids] + [("text", " ".join(AWKWARD_TEXTS))]
        self.write(started, *(self.upsert(started, doc_id, title=title) for doc_id, title in expected))
        assert self.stored(started) == sorted(expected)

    def test_leaves_operations_unchanged_as_they_may_be_sent_again(self, started: Indexer) -> None:
        operation = self.upsert(started, "a")
        self.write(started, operation)
        assert operation == self.upsert(started, "a")

    def test_a_second_write_replaces_the_whole_document(self, started: Indexer) -> None:
        if not self.replaces:
            pytest.skip("it keeps every write")
        self.write(started, self.upsert(started, "a"), self.upsert(started, "b"))
        untitled = self.upsert(started, "b")
        del untitled.body["title"], untitled.document["title"]
        self.write(started, self.upsert(started, "a", title="Waves"), untitled)
        assert self.stored(started) == [("a", "Waves"), ("b", None)]

    def test_a_refused_document_fails_alone(self, started: Indexer) -> None:
        if self.refused_fields is None:
            pytest.skip("the suite names no refused_fields")
        refused = self.upsert(started, "b", **self.refused_fields)
        failures = _send(started, [self.upsert(started, "a"), refused, self.upsert(started, "c")])
        assert list(failures) == [1]
        assert failures[1]
        assert self.stored_ids(started) == ["a", "c"]

    @pytest.mark.parametrize(
        ("doc_id", "fields"),
        [
            pytest.param("b" * 513, {}, id="long id"),
            pytest.param("b\0", {}, id="NUL in the id"),
            pytest.param("b\ud800", {}, id="lone surrogate in the id"),
            pytest.param("b", {"title": math.nan}, id="NaN"),
        ],
    )
    def test_a_hard_value_is_stored_or_fails_alone(self, started: Indexer, doc_id: str, fields: dict[str, Any]) -> None:
        hard = self.upsert(started, doc_id, **fields)
        failures = _send(started, [self.upsert(started, "a"), hard, self.upsert(started, "c")])
        assert list(failures) in ([], [1])
        assert [stored_id[0] for stored_id in self.stored_ids(started)] == (["a", "c"] if failures else ["a", "b", "c"])

    @pytest.mark.parametrize("title", ["a\0b", "a\ud83d"], ids=["NUL", "half an emoji"])
    def test_damaged_text_keeps_no_document_out(self, started: Indexer, title: str) -> None:
        self.write(started, self.upsert(started, "a", title=title))
        [(doc_id, stored_title)] = self.stored(started)
        assert (doc_id, str(stored_title)[0]) == ("a", "a")

    def test_an_id_deletes_only_itself(self, started: Indexer) -> None:
        self.write(started, *(self.upsert(started, doc_id) for doc_id in self.awkward_ids))
        self.write(started, *(self.delete(started, doc_id) for doc_id in self.awkward_ids[2:]))
        assert self.stored_ids(started) == ["a", "b"]

    def test_deleting_what_is_not_there_is_no_failure(self, started: Indexer) -> None:
        self.write(started, self.delete(started, "absent"), self.delete(started, "b" * 513))
        assert self.stored(started) == []

    def test_one_call_may_write_and_delete(self, started: Indexer) -> None:
        self.write(started, self.upsert(started, "b"))
        self.write(started, self.upsert(started, "a"), self.delete(started, "b"), self.upsert(started, "c"))
        assert self.stored_ids(started) == ["a", "c"]

    def test_write_delete_and_write_ends_written(self, started: Indexer) -> None:
        for operation in self.upsert(started, "a"), self.delete(started, "a"), self.upsert(started, "a", title="Waves"):
            self.write(started, operation)
        assert self.stored(started) == [("a", "Waves")]

    def test_delete_by_field_takes_earlier_writes_and_spares_later_ones(self, started: Indexer) -> None:
        self.write(started, self.delete_shelf(started, "sea"))
        self.write(
            started, self.upsert(started, "a"), self.upsert(started, "b"), self.upsert(started, "c", shelf="sky")
        )
        self.write(started, self.delete_shelf(started, "sea"))
        self.write(started, self.upsert(started, "d"))
        assert self.stored_ids(started) == ["c", "d"]

    def test_a_value_deletes_only_its_own_documents(self, started: Indexer) -> None:
        self.write(started, *(self.upsert(started, str(at), shelf=text) for at, text in enumerate(AWKWARD_TEXTS)))
        for text in AWKWARD_TEXTS[2:]:
            self.write(started, self.delete_shelf(started, text))
        assert self.stored_ids(started) == ["0", "1"]

    def test_preparing_again_keeps_the_documents_and_the_identity(self, started: Indexer) -> None:
        if not self.replaces:
            pytest.skip("a file is prepared once a run")
        self.write(started, self.upsert(started, "a"))
        started.commit()
        identity = started.identity()
        started.prepare()
        self.write(started, self.upsert(started, "b"))
        assert self.stored_ids(started) == ["a", "b"]
        assert started.identity() == identity

    def test_the_fingerprint_is_the_same_before_and_after_the_start(self, indexer: Indexer, request: Any) -> None:
        if not hasattr(indexer, "_context"):
            attach_context(indexer)
        before = indexer.fingerprint()
        started = request.getfixturevalue("started")
        self.write(started, self.upsert(started, "a"))
        assert started.fingerprint() == before

    def test_lists_each_id_once_without_attached_children(self, started: Indexer) -> None:
        _require_method(started, "list_ids")
        assert list(started.list_ids(started.default_index())) == []
        operations = [self.upsert(started, doc_id) for doc_id in self.awkward_ids]
        operations[1].children = [{"id": "child", "title": "Waves"}]
        self.write(started, *operations)
        self.write(started, self.delete(started, "a"))
        listed = [stored.id for stored in started.list_ids(started.default_index())]
        assert sorted(listed) == sorted(self.awkward_ids[1:])

    def test_keeps_the_last_mark_of_each_key_apart_from_the_documents(self, started: Indexer) -> None:
        _require_method(started, "write_mark")
        self.write(started, self.upsert(started, "a"))
        started.commit()
        identity = started.identity()
        assert started.read_mark("unknown") is None
        for key, value in ("one", "1"), ("Two", "b2"), ("one", "3"):
            started.write_mark(key, value)
        started.prepare()
        assert [started.read_mark(key) for key in ("one", "Two", "unknown")] == ["3", "b2", None]
        assert (self.stored_ids(started), started.identity()) == (["a"], identity)

    def test_clearing_readers_changes_nothing_else_and_creates_nothing(self, started: Indexer) -> None:
        _require_method(started, "clear_readers")
        self.write(started, *(self.upsert(started, doc_id, readers=["ann", "bo"]) for doc_id in "ab"))
        started.clear_readers(started.default_index(), [StoredId("absent"), StoredId("a")])
        assert self.stored(started) == [("a", "Tides"), ("b", "Tides")]
        readers = {doc["id"]: doc.get("readers", []) for doc in self.read_back(started)}
        assert readers == {"a": [], "b": ["ann", "bo"]}

    @pytest.fixture
    def searchable(self, started: Indexer) -> Indexer:
        """Thirty passages about tides that only staff may read, and three others."""
        _require_method(started, "search")
        passages: dict[str, dict[str, Any]] = {
            f"t{number}": {"text": "tides tides tides", "readers": ["staff"], "page": 1} for number in range(30)
        }
        vectors = dict.fromkeys(passages, (1.0, 0.0, 0.0))
        passages["moon"] = {"text": "the moon pulls the tides", "readers": ["Ann Lee", "bo"], "page": 12}
        passages["wind"] = {"text": "wind and no tides at all", "readers": ["ann"], "page": 2, "shelf": "sky"}
        passages["head"] = {"text": "nothing", "headings": ["Part one", "Lighthouses"], "parent_id": "Docs/A b.pdf"}
        vectors |= {"moon": (0.0, 8.0, 6.0), "wind": (0.0, 0.1, 0.0)}
        if field := self.searched_vector_field:
            for doc_id, vector in vectors.items():
                passages[doc_id][field] = list(vector)
        self.write(started, *(self.upsert(started, doc_id, title="Book", **each) for doc_id, each in passages.items()))
        started.commit()
        return started

    def found(self, indexer: Indexer, **query: Any) -> list[str]:
        return [hit.id for hit in indexer.search(SearchQuery(**query))]

    def test_searches_by_any_word_and_takes_no_syntax(self, searchable: Indexer) -> None:
        best, second, *others = searchable.search(SearchQuery(text="moon tides", limit=5))
        assert (best.id, best.score > second.score, len(others)) == ("moon", True, 3)
        assert (best.fields["text"], best.fields["page"]) == ("the moon pulls the tides", 12)
        assert best.fields["readers"] == ["Ann Lee", "bo"]
        assert self.searched_vector_field not in best.fields
        assert self.found(searchable, text="lighthouses") == ["head"]
        assert len(self.found(searchable, limit=1000)) == 33
        for text in (
            "-moon",
            "NOT moon",
            '"moon',
            "zz: moon",
            "(moon",
            "{!a} moon",
            "${a} moon",
            "moon' & !\\",
            "\0 moon",
        ):
            assert self.found(searchable, text=text)[:1] == ["moon"], text
        for text in "", "*", "*:*", "moo*", "xyzzy":
            assert self.found(searchable, text=text) == [], text

    def test_searches_by_cosine(self, searchable: Indexer) -> None:
        if (field := self.searched_vector_field) is None:
            pytest.skip("it searches only by words")
        assert self.found(searchable, vector=[0.0, 9.0, 1.0], vector_field=field, limit=2) == ["wind", "moon"]
        assert len(self.found(searchable, vector=[0.0, 9.0, 1.0], vector_field=field, limit=1000)) == 32

    def test_a_document_without_readers_is_found_only_without_that_filter(self, searchable: Indexer) -> None:
        _require_method(searchable, "clear_readers")
        searchable.clear_readers(searchable.default_index(), [StoredId("moon")])
        searchable.commit()
        assert self.found(searchable, filters={"readers": ["bo", "Ann Lee"]}) == []
        assert self.found(searchable, text="moon") == ["moon"]
        if field := self.searched_vector_field:
            assert self.found(searchable, vector=[0.0, 4.0, 3.0], vector_field=field, limit=1) == ["moon"]

    def test_a_fraction_in_a_field_that_began_with_whole_numbers_is_exact_or_fails(self, started: Indexer) -> None:
        _require_method(started, "search")
        self.write(started, self.upsert(started, "a", price=4))
        failures = _send(started, [self.upsert(started, "b", price=4.5)])
        started.commit()
        assert self.found(started, filters={"price": ["4"]}) == ["a"]
        assert self.found(started, filters={"price": ["4.5"]}) == ([] if failures else ["b"])

    def test_filters_are_exact_and_apply_before_the_limit(self, searchable: Indexer) -> None:
        cases: list[tuple[dict[str, list[str]], list[str]]] = [
            ({"readers": ["Ann Lee"]}, ["moon"]),
            ({"readers": ["ann", "bo"]}, ["moon", "wind"]),
            ({"readers": ["ann", "bo"], "shelf": ["sky"]}, ["wind"]),
            ({"page": ["12", "twelve"]}, ["moon"]),
            ({"id": ["wind"]}, ["wind"]),
            ({"readers": ["Ann", "*", "st*", "x' OR '1'='1", "${a}", 'a"\\']}, []),
            ({"readers": []}, []),
            ({"unknown field": ["a"]}, []),
        ]
        questions: list[dict[str, Any]] = [{"text": "tides"}, {}]
        if field := self.searched_vector_field:
            questions.append({"vector": [1.0, 0.01, 0.0], "vector_field": field})
        for question in questions:
            for filters, expected in cases:
                assert sorted(self.found(searchable, **question, filters=filters, limit=2)) == expected, filters
        for name, value in ("parent_id", "Docs/A b.pdf"), ("headings", "Part one"):
            assert self.found(searchable, filters={name: [value]}) == ["head"]
            assert self.found(searchable, filters={name: [value.lower()]}) == []


def _require_method(indexer: Indexer, name: str) -> None:
    if getattr(type(indexer), name) is getattr(Indexer, name):
        pytest.skip(f"it does not define {name}")


def _require(indexer: Indexer, kind: type[Operation]) -> None:
    if kind not in indexer.supports:
        pytest.skip(f"it does not support {kind.__name__}")


def _send(indexer: Indexer, operations: Sequence[Operation], first: int = 0) -> dict[int, str]:
    """The reasons for failure by position. A call that is refused as a whole is halved, as in a run."""
    try:
        return {first + failure.position: failure.reason for failure in indexer.send_to_index(operations) or ()}
    except IndexerError as error:
        if error.fatal or error.retryable:
            raise
        if (half := len(operations) // 2) == 0:
            return {first: str(error)}
    return _send(indexer, operations[:half], first) | _send(indexer, operations[half:], first + half)
