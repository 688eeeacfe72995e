"""The example of docs/semantic-search.md, on a real PostgreSQL."""

import json
import re
from pathlib import Path

import lucille
from lucille_embeddings.files import DEFAULT_MODEL
from lucille_embeddings.tokens import token_counter
from lucille_testing import process, start_stage

DOCS = Path(__file__).parents[3] / "docs"
ANSWERS = {
    "Where can I eat lunch?": ("canteen.html#opening-hours", "sandwiches"),
    "How much time off do new dads get?": ("parental%20leave.docx", "sixteen weeks"),
    "Who refunds my trip costs?": ("handbook.pdf#page=2", "reimbursed"),
    "Where should I put my bike?": ("welcome.pptx#page=2", "Bicycles"),
}


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def test_a_question_finds_an_answer_with_none_of_its_words(postgres_server, command, monkeypatch):
    folder, second_config = DOCS / "examples/office", DOCS / "examples/pgvector.conf"
    monkeypatch.setenv("FOLDER", str(folder))
    monkeypatch.setenv("DATABASE_URL", postgres_server.create_database())
    command("init", folder, "--semantic", "--run")
    command("run", second_config, "--report", "report.json")
    [connector] = json.loads(Path("report.json").read_text())["connectors"]
    assert connector["counters"] == {"embeddings reused": connector["succeeded"]}

    page = (DOCS / "semantic-search.md").read_text(encoding="utf-8")
    for place in ("lucille.db", second_config):
        with lucille.open_index(place) as index:
            for question, (citation, phrase) in ANSWERS.items():
                assert f"| {question} | `{citation}` |" in page
                (hit,) = index.search(question, limit=1, mode="semantic")
                assert hit.fields["citation"] == f"{folder.as_uri()}/{citation}"
                assert phrase in hit.fields["text"]
                assert words(question).isdisjoint(words(hit.fields["text"]))


def test_passages_in_tokens_fit_the_model_with_their_headings():
    rows = "\n".join(f"| Quay {number} | {number * 1.37:.2f} |" for number in range(60))
    text = f"# Harbour dues\n\n## By quay\n\n{'Dues are payable quarterly. ' * 40}\n\n| Quay | Due |\n| - | - |\n{rows}"
    passages = process(start_stage({"class": "ChunkMarkdown", "maxTokens": 64}), lucille.Document("d", text=text))
    ruler = token_counter(DEFAULT_MODEL)
    sizes = [ruler.count("\n".join([*passage["headings"], passage["text"]])) for passage in passages]
    assert 56 < max(sizes) <= 64
