"""`lucille search` and `lucille.open_index`."""

import contextlib
import json
import random
import re
import sys
from pathlib import Path
from typing import ClassVar

import pytest
from click.testing import CliRunner

import lucille
from lucille import Hit, LucilleError, Stage
from lucille.cli.main import lucille as command
from lucille.searching.fusion import fuse_by_relative_score
from lucille.searching.index import open_index

BOOKS = [
    {"id": "a", "title": "Tides", "text": "The moon pulls", "year": 1984, "readers": ["ada", "bo"]},
    {"id": "b", "text": "Moon\x1b[2J and tides", "year": 2001, "readers": ["bo"]},
    {"id": "c", "text": "Waves and more waves", "year": 2001, "readers": []},
    *({"id": str(number), "text": "Bread"} for number in range(5)),
]


class Topics(Stage):
    """Embeds a text by whether it speaks of water, of the sky or of neither."""

    dest: str = "vector"
    events: ClassVar[list] = []

    def process_document(self, doc):
        doc[self.dest] = self.embed(doc["text"])

    @staticmethod
    def embed(text):
        return [float(len(re.findall(words, text.lower()))) for words in ("tide|wave|ocean", "moon")] + [0.1]

    @contextlib.contextmanager
    def query_embedder(self, model):
        self.events.append(("loaded", model))
        yield self.embed
        self.events.append("closed")


SERVER = """
    from lucille import Hit, Indexer

    asked = []

    class Server(Indexer):
        def search(self, query):
            asked.append(query)
            return [Hit("a", 2.0, {"text": "Spring tides are high", "vector_model": ["org/recorded"]})]
"""


@pytest.fixture
def config(project):
    Topics.events.clear()
    blocks = {"sqlite": {"vectorFields": ["vector"]}, "worker": {"processes": 0}}
    lucille.ingest(BOOKS, [Topics()], config=blocks).raise_for_status()
    return {"pipelines": [{"name": "main", "stages": [{"class": Topics}]}], **blocks}


def search(*arguments):
    return CliRunner().invoke(command, ["search", *arguments], catch_exceptions=False)


def found(*arguments):
    return [hit["id"] for hit in json.loads(search("--json", *arguments).stdout)]


def test_the_command_ranks_hits_and_takes_any_text(config):
    shown = search("lucille.db", "--", "tides", "-x", '"AND* a:(').stdout
    assert shown.startswith(" 1. Tides  a, score")
    assert " 2. b  score" in shown
    assert "\x1b" not in shown
    [hit] = json.loads(search("lucille.db", "tides", "--limit", "1", "--json").stdout)
    assert (hit["id"], hit["fields"]["text"]) == ("a", "The moon pulls")
    assert search("lucille.db", "zebra").stdout == "No hits.\n"


def test_a_hit_says_where_it_comes_from(project):
    passage = {"title": "Handbook", "headings": ["Handbook", "Leave"], "citation": "file:///h.pdf#page=2"}
    docs = [{"id": "p", "text": "Three months", **passage}, {"id": "f" * 32, "title": "Home", "file_path": "a.html"}]
    lucille.ingest(docs).raise_for_status()
    shown = [re.sub("  score .*", "", search("lucille.db", query).stdout) for query in ("months", "home")]
    assert shown == [
        " 1. Handbook > Leave\n    file:///h.pdf#page=2\n    Three months\n",
        " 1. Home\n    a.html\n    Home\n",
    ]


@pytest.mark.parametrize("name", ["lucille.conf", "settings"])
def test_the_command_takes_a_config_and_filters(config, project, name):
    project.write(name, "sqlite.path: elsewhere.db")
    assert "elsewhere.db" in search(name, "moon").stderr
    asking = [name, "moon waves", "-D", "sqlite.path=lucille.db"]
    assert sorted(found(*asking, "--filter", "year=2001")) == ["b", "c"]
    assert sorted(found(*asking, "--filter", "year=2001", "--filter", "year=1984", "--filter", "readers=bo")) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["lucille.db", "sea", "--mdoe", "hybrid"], 2, "--mdoe"),
        (["lucille.db", "sea", "--mode", "hybird"], 2, "keyword, semantic, hybrid"),
        (["lucille.db", "sea", "--filter", "year"], 2, "FIELD=VALUE"),
        (["lucille.db", "sea", "--mode", "semantic"], 1, "search with the config that made it"),
        (["absent.db", "sea"], 1, "no index at absent.db"),
        (["absent.conf", "sea"], 2, "absent.conf"),
        (["nop.conf", "sea"], 1, "NopIndexer cannot search"),
    ],
)
def test_a_mistake_is_explained_and_creates_nothing(config, project, arguments, code, message):
    project.write("nop.conf", "indexer.type: Nop")
    before = set(project.folder.iterdir())
    result = search(*arguments)
    assert (result.exit_code, set(project.folder.iterdir())) == (code, before)
    assert message in result.stderr


def test_a_filter_on_a_field_that_no_document_has_is_pointed_out(project):
    common = [{"id": str(number), "text": "sea", "year": 1, "by": {"shelf": "a"}} for number in range(300)]
    lucille.ingest([*common, {"id": "last", "ré": 1}]).raise_for_status()
    filters = [f"--filter={name}=2" for name in ("yaer", "year", "ré", "shelf", "by.shelf", "id")]
    result = search("lucille.db", "sea", "--json", *filters)
    assert (result.exit_code, result.stdout) == (0, "[]\n")
    assert result.stderr.splitlines() == [
        'No document has the field "yaer". Did you mean "year"?',
        'No document has the field "shelf".',
        'The embedded index cannot filter by a path into "by". Copy "by.shelf" to a field of its own.',
    ]


def test_a_servers_fields_are_judged_from_a_sample(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    project.write("sampled_server.py", SERVER)
    with open_index({"indexer": {"class": "sampled_server.Server"}}) as index:
        assert index.explain_unknown_fields(["text", "text.raw", "txet"]) == [
            'In a sample of 1, no document stores the field "txet". Did you mean "text"?'
        ]


def test_the_question_is_embedded_by_the_pipelines_stage_which_stays_loaded(config):
    with open_index(config) as index:
        assert [hit.id for hit in index.search("ocean", 2, mode="semantic")] == ["c", "b"]
        assert [hit.id for hit in index.search("ocean", 1, mode="semantic", filters={"readers": "ada"})] == ["a"]
        first, *others = index.search("waves", mode="hybrid", filters={"year": 2001})
        assert (first.id, first.score, first.highlights) == ("c", 1, ((0, 5), (15, 20)))
        assert [(hit.id, hit.score) for hit in others] == [("b", 0)]
        assert index.search(" ", mode="hybrid") == index.search("waves", 0) == []
        with pytest.raises(LucilleError, match='no mode "fuzzy"'):
            index.search("waves", mode="fuzzy")
    assert Topics.events == [("loaded", None), "closed"]


def test_another_indexer_is_asked_one_query_at_a_time_with_the_recorded_model(config, project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    project.write("noting_server.py", SERVER)
    with open_index({"pipelines": config["pipelines"], "indexer": {"class": "noting_server.Server"}}) as index:
        [hit] = index.search("When is the tide", mode="hybrid", filters={"year": 2001})
    assert (hit.score, hit.snippet, hit.highlights) == (1, "Spring tides are high", ((7, 12),))
    assert Topics.events == [("loaded", "org/recorded"), "closed"]
    assert [
        (each.text, each.vector, each.vector_field, each.filters) for each in sys.modules["noting_server"].asked[-2:]
    ] == [
        (None, [1, 0, 0.1], "vector", {"year": ["2001"]}),
        ("tide", None, None, {"year": ["2001"]}),
    ]


def test_the_retriever_in_the_manual_works(config, project):
    page = Path(__file__).parents[3] / "docs/search.md"
    [example] = [
        code for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) if "langchain" in code
    ]
    project.write("lucille.conf", "sqlite.path: lucille.db")
    names = {}
    exec(example, names)
    with names["index"]:
        [passage] = names["retriever"].invoke("waves")
    assert (passage.id, passage.page_content, passage.metadata["year"]) == ("c", "Waves and more waves", 2001)


def test_a_deeper_hybrid_search_only_adds_hits_after_those_of_a_shallow_one():
    chance = random.Random(0)
    rankings = [
        [Hit(id=str(doc), score=1 / place, fields={}) for place, doc in enumerate(chance.sample(range(500), 400), 1)]
        for _ in range(2)
    ]
    shallow = fuse_by_relative_score([ranking[:100] for ranking in rankings])
    deep = fuse_by_relative_score(rankings)
    assert deep[: len(shallow)] == shallow
    assert {hit.id for hit in deep} == {hit.id for ranking in rankings for hit in ranking}


def test_filters_that_are_no_dict_are_explained(project):
    lucille.ingest([{"id": "a", "text": "sea"}], config={"sqlite": {"path": "a.db"}}).raise_for_status()
    with open_index("a.db") as index, pytest.raises(LucilleError, match="filters must be a dict"):
        index.search("sea", filters="year=2025")
