import functools
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from lucille import Document, StageError
from lucille_embeddings.chunk_by_tokens import ChunkByTokens
from lucille_embeddings.files import DEFAULT_MODEL
from lucille_testing import process, start_stage

PIECES = [
    "tide",
    "antidisestablishmentarianism",
    "z" * 150,
    "é",
    "東京。",
    "🌊",
    "[SEP]",
    ". ",
    " ",
    "\n",
    "\n\n",
    "\0",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), min_size=20, max_size=150).map("".join)


@functools.cache
def started(model=DEFAULT_MODEL, **options):
    return start_stage(ChunkByTokens, source="text", model=model, **options)


@functools.cache
def tokenizer(model):
    return AutoTokenizer.from_pretrained(model)


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def model(request):
    """A folder with a tokenizer of each kind: WordPiece, byte pairs and SentencePiece."""
    # Not fetch_description: a mirror of the hub can serve a model's files and fail to list them.
    for name in "config.json", "tokenizer.json", "tokenizer_config.json":
        path = hf_hub_download(request.param, name)
    return str(Path(path).parent)


def chunks(text, **options):
    process(started(**options), doc := Document("doc", text=text))
    return doc.children


def texts(text, **options):
    return [chunk["text"] for chunk in chunks(text, **options)]


@pytest.mark.parametrize("overlap", [0, 6])
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(text=TEXTS)
def test_every_chunk_fits_and_nothing_is_lost(model, overlap, text):
    covered = []
    for chunk in chunks(text, model=model, max_tokens=24, overlap_tokens=overlap, document_prefix="passage: "):
        start, end = chunk["offset"], chunk["offset"] + chunk["length"]
        assert chunk["text"] == text[start:end] == text[start:end].strip() != ""
        assert len(tokenizer(model)(f"passage: {chunk['text']}").input_ids) <= 24
        covered += range(start, end)
    assert set(covered) >= {at for at, character in enumerate(text) if not character.isspace()}
    assert overlap or len(covered) == len(set(covered))


def test_the_childrens_fields():
    assert [chunk.to_dict() for chunk in chunks(["one two three four", "five six seven"], max_tokens=8)] == [
        {"id": f"doc-{number}", "parent_id": "doc", "chunk_number": number, "total_chunks": 2, **rest}
        for number, rest in [
            (1, {"offset": 0, "length": 18, "text": "one two three four"}),
            (2, {"offset": 20, "length": 14, "text": "five six seven"}),
        ]
    ]


def test_a_paragraphs_end_is_preferred_to_a_sentences_and_that_to_a_words():
    assert texts("a b c d e f\n\ng h. i j k l", max_tokens=12) == ["a b c d e f", "g h. i j k l"]
    assert texts("a b c d e f. g h i j k l", max_tokens=12) == ["a b c d e f.", "g h i j k l"]
    assert texts("a. b c d e f g h i j k l", max_tokens=12) == ["a. b c d e f g h i", "j k l"]


def test_chunks_overlap():
    assert texts("a b c d e f g h i j", max_tokens=8, overlap_tokens=2) == ["a b c d e f", "e f g h i j"]


def test_by_default_a_chunk_fills_the_model():
    assert [len(text.split()) for text in texts("tide " * 600)] == [254, 254, 92]


@pytest.mark.parametrize("text", [None, "", " \n"])
def test_no_text_gives_no_chunks(text):
    assert chunks(text) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 257}, "reads only 256"),
        ({"max_tokens": 20, "overlap_tokens": 10}, "at most 9"),
        ({"max_tokens": 8, "document_prefix": "a b c d "}, "no room"),
    ],
)
def test_sizes_that_cannot_work_are_refused(options, message):
    with pytest.raises(StageError, match=message):
        started(**options)
