"""`lucille evaluate`."""

import json
import random

import pytest
import pytrec_eval
from click.testing import CliRunner

import lucille
from lucille import LucilleError
from lucille.cli.evaluate import evaluate as command
from lucille.searching.judgments import read_qrels, read_queries
from lucille.searching.measures import measure, p_value

WORDS = ["sea", "moon", "bread", "salt", "wind", "stone", "tree", "milk"]


def evaluate(*arguments):
    given = [*arguments, "--queries", "queries.tsv", "--qrels", "qrels.txt"]
    return CliRunner().invoke(command, given, catch_exceptions=False)


@pytest.fixture
def collection(project):
    """Each word's query should find the document of that name. Only good.db has every one, in passages."""
    project.write("queries.tsv", "".join(f"q{word}\t{word}\n" for word in [*WORDS, "unjudged"]))
    project.write("qrels.txt", "".join(f"q{word} 0 {word} 1\n" for word in WORDS))
    noise = [{"id": f"noise-{number}", "parent_id": "noise", "text": "sea sea"} for number in range(150)]
    passages = [{"id": f"{word}-1", "parent_id": word, "text": f"{word} and more"} for word in WORDS]
    for name, docs in (
        ("good.db", noise + passages),
        ("poor.db", [{"id": "sea", "text": "sea"}, passages[1] | {"text": "x sea y z"}]),
    ):
        lucille.ingest(docs, config={"sqlite": {"path": name}}).raise_for_status()


def test_the_measures_equal_those_of_trec_eval():
    chance = random.Random(0)
    documents = [f"d{number}" for number in range(120)]
    for _ in range(200):
        scores = {doc: float(chance.randint(0, 30)) for doc in chance.sample(documents, chance.randint(1, 100))}
        grades = {doc: chance.choice([-1, 0, 0, 1, 2, 3]) for doc in chance.sample(documents, chance.randint(1, 40))}
        judge = pytrec_eval.RelevanceEvaluator(
            {"q": grades | {"unfound": 0}}, {"ndcg_cut.10", "recall.100", "recip_rank"}
        )
        theirs = judge.evaluate({"q": scores})["q"]
        expected = {"nDCG@10": theirs["ndcg_cut_10"], "recall@100": theirs["recall_100"], "MRR": theirs["recip_rank"]}
        assert measure(scores, grades) == pytest.approx(expected)


def test_the_p_value_is_the_share_of_sign_changes_that_differ_as_much():
    assert p_value([0.1, 0.2, 0.3, 0.4, 0]) == pytest.approx(2 / 16, abs=0.01)
    assert p_value([0.5, -0.5]) == p_value([0, 0]) == 1


def test_passages_are_judged_by_their_document(collection):
    report = json.loads(evaluate("good.db", "--id-field", "parent_id", "--json").stdout)
    assert (report["queries"], report["recall@100"], report["mrr"]) == (8, 1, 7.5 / 8)
    assert report["ndcg@10"] == pytest.approx((7 + 0.63093) / 8)
    assert "see --id-field" in evaluate("good.db").stderr
    with pytest.raises(LucilleError, match=r'no hit of good\.db has the field "parent"'):
        evaluate("good.db", "--id-field", "parent")


def test_an_index_of_whole_documents_compares_with_one_of_passages(collection):
    lucille.ingest([{"id": word, "text": word} for word in WORDS], config={"sqlite": {"path": "whole.db"}})
    report = json.loads(evaluate("whole.db", "good.db", "--id-field", "parent_id", "--json").stdout)
    assert [run["mrr"] for run in report["runs"]] == [1, 7.5 / 8]


def test_the_numbers_of_topics_match_without_their_leading_zeros(collection, project):
    project.write("queries.tsv", "051\tmoon\n100\tsalt\n7\twind\n")
    project.write("qrels.txt", "51 0 moon 1\n100 0 salt 1\n007 0 wind 1\n")
    report = json.loads(evaluate("good.db", "--id-field", "parent_id", "--json").stdout)
    assert (report["queries"], report["mrr"]) == (3, 1)


def test_a_filter_on_a_field_that_no_document_has_is_pointed_out(collection):
    assert 'No document has the field "nope"' in evaluate("good.db", "--filter", "nope=1").stderr


def test_two_indexes_stand_side_by_side(collection):
    lines = evaluate("poor.db", "good.db", "--id-field", "parent_id").stdout.splitlines()
    assert lines[0].split() == ["Queries:", "8", "poor.db,", "keyword", "good.db,", "keyword", "Difference"]
    assert lines[3].split()[:7] == ["MRR", "0.1250", "0.9375", "+0.8125", "more", "than", "chance"]
    assert lines[5:7] == ["Gained most in nDCG@10", "  +1.00  qmoon   moon"]
    assert lines[-2:] == ["Lost most in nDCG@10", "  -0.37  qsea  sea"]
    same = json.loads(evaluate("poor.db", "--mode", "keyword", "--mode", "keyword", "--json").stdout)
    assert same["differences"]["mrr"] == {"difference": 0, "p_value": 1, "significant": False}


@pytest.mark.parametrize(
    "text",
    [
        '{"_id": "7", "text": "high tides, low"}\n\n',
        '\ufeff{"id": 7, "query": "high tides, low"}\r\n',
        "7\thigh tides, low\r\n",
        "7 high tides, low",
        '7,"high tides, low"\n',
        "<top>\n<num> Number: 7\n<title> high\ntides, low\n\n<desc> Description:\nOther words\n</top>",
        '<topics><topic number="7"><query>high tides, low</query></topic></topics>',
    ],
)
def test_layouts_of_queries(tmp_path, text):
    (tmp_path / "q").write_bytes(text.encode())
    assert read_queries(tmp_path / "q") == {"7": "high tides, low"}


@pytest.mark.parametrize(
    "text",
    [
        "query-id\tcorpus-id\tscore\n7\td1\t2\n7\td2\t0\n",
        "\ufeff7 0 d1 2\r\n\r\n7  Q0\td2 0\r\n",
        "# Judged in 2025\nOur report\n\n,Score,note,corpus-id,query_id\n,2,,d1,7\n,0,odd,d2,7",
        "Query;Document;Grade\n7;d1;2\n;;\n7;d2;0",
        '"7","d1",2.0\n7, d2, 0\n',
    ],
)
def test_layouts_of_judgments(tmp_path, text):
    (tmp_path / "q").write_bytes(text.encode())
    assert read_qrels(tmp_path / "q") == {"7": {"d1": 2, "d2": 0}}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_qrels, b"7 d1 1\n7 d2 high\n", "line 2: expected"),
        (read_qrels, b"7 d1 1\n7 d1 0\n", "another grade"),
        (read_qrels, b"\x1f\x8b\x08", "not UTF-8"),
        (read_qrels, b"", "no judgments"),
        (read_queries, b'{"_id": "1"}', "line 1: expected JSON"),
        (read_queries, b"1\tsea\n1\tland", "two different queries"),
        (read_queries, b"<top><num>1</top>", "needs a <num> and a <title>"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, read, content, message):
    (tmp_path / "q").write_bytes(content)
    with pytest.raises(LucilleError, match=message):
        read(tmp_path / "q")
