import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.chunk_text import ChunkText
from lucille.java import is_blank

FIXED = {"chunking_method": "fixed", "length_to_split": 2}
AT_BARS = {"chunking_method": "custom", "regex": r"\|"}


def children(text, **options):
    doc = Document("d", body=text)
    ChunkText(source="body", **options).process_document(doc)
    return doc.children


def chunks(text, **options):
    return [(child["offset"], child["text"]) for child in children(text, **options)]


def test_a_childs_fields():
    assert children("One. Two.", dest="passage")[1].to_dict() == {
        "id": "d-2",
        "parent_id": "d",
        "chunk_number": 2,
        "total_chunks": 2,
        "offset": 5,
        "length": 4,
        "passage": "Two.",
    }


@pytest.mark.parametrize("text", [None, [], " \n\t"])
def test_no_text_gives_no_children(text):
    assert children(text) == []


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee met J. R. Hart in the U.S. last May.", "It cost $3.50, e.g. by card!", "Why?"],
        ['"Is it?" she asked.', "See example.com/a.b\nfor more."],
        ["本日は休業です。", "😀 Half \ud83d of a pair.", "Done."],
    ],
)
def test_sentences(sentences):
    assert [text for _, text in chunks(" " + " ".join(sentences) + "\n")] == sentences


def test_a_long_paragraph_has_the_same_sentences_as_short_ones():
    sentences = [f"Dr. Lee saw {'very ' * (number % 40 * 25)}many birds." for number in range(60)]
    assert [text for _, text in chunks(" ".join(sentences))] == sentences


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Title\r\n\r\nText.", {}, [(0, "Title"), (9, "Text.")]),
        ("a\r\nb \r\n\t\u2028 c \n\n", {"chunking_method": "PARAGRAPH"}, [(0, "a\r\nb"), (10, "c")]),
        ("\n\na\n\xa0\nb", {"chunking_method": "paragraph"}, [(0, ""), (2, "a\n\xa0\nb")]),
        ("ab😀 c", {"chunking_method": "fixed", "length_to_split": 3}, [(0, "ab😀"), (3, " c")]),
        ("|a||b||", AT_BARS, [(0, ""), (1, "a"), (3, ""), (4, "b")]),
        (" a \r\n\n b  c\x85| ", {**AT_BARS, "clean_chunks": True}, [(1, "a b  c"), (13, "")]),
        ("abc|d|e|f", {**AT_BARS, "pre_merge_min_chunk_len": 4}, [(0, "abc"), (4, "d e f")]),
        (" abc|de|f", {**AT_BARS, "pre_merge_max_chunk_len": 2, "chunks_to_merge": 2}, [(1, "a de"), (8, "f")]),
        ("a|b|c|d", {**AT_BARS, "chunks_to_merge": 3, "chunks_to_overlap": 1}, [(0, "a b c"), (4, "c d")]),
        ("a|b", {**AT_BARS, "chunks_to_merge": 5, "chunks_to_overlap": 3}, [(0, "a b")]),
        ("abcd|efgh|i", {**AT_BARS, "overlap_percentage": 50}, [(0, "abcd ef"), (2, "cd efgh i"), (10, "i")]),
        ("ab|cd", {**AT_BARS, "chunks_to_merge": 2, "character_limit": 3}, [(0, "ab")]),
        (" a ", {**AT_BARS, "chunks_to_merge": 2, "overlap_percentage": 50}, [(0, " a ")]),
    ],
)
def test_steps(text, options, expected):
    assert chunks(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("abcdef gh", {**FIXED, "chunks_to_merge": 3, "chunks_to_overlap": 1}, [(0, "abcdef"), (4, "ef gh")]),
        ("abcde", {**FIXED, "overlap_percentage": 50}, [(0, "abc"), (1, "bcde"), (4, "e")]),
        ("abcde", {**FIXED, "pre_merge_min_chunk_len": 4}, [(0, "abcde")]),
        ("今天下雨。我们在家。", {"chunks_to_merge": 2}, [(0, "今天下雨。我们在家。")]),
    ],
)
def test_joining_adds_no_space_that_the_text_lacks(text, options, expected):
    assert chunks(text, **options) == expected


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"chunkingMethod": "fixed"}, "lengthToSplit"),
        ({"chunkingMethod": "custom", "regex": ""}, "regex"),
        ({"chunkingMethod": "custom", "regex": "("}, "regex"),
        ({"chunkingMethod": "paragrpah"}, "chunkingMethod"),
        ({"overlapPercentage": 0.25}, "overlapPercentage"),
        ({"chunksToMerge": 0}, "chunksToMerge"),
        ({"chunksToOverlap": 1}, "chunksToOverlap"),
        ({"chunksToOverlap": -1}, "chunksToOverlap"),
        ({"chunksToOverlap": 0, "overlapPercentage": 5}, "overlapPercentage"),
        ({"characterLimit": -2}, "characterLimit"),
    ],
)
def test_a_refusal_points_at_its_setting(options, key):
    with pytest.raises(ConfigError) as raised:
        ChunkText.from_config({"source": "body", **options})
    assert [problem.path for problem in raised.value.problems] == [(key,)]


FIRST_LETTER = 0x4E00
BLANKS = "\0 \t\r\n\f\x85\u2028"


@st.composite
def texts(draw):
    """No letter occurs twice, so each shows where in the text it came from."""
    tokens = draw(st.lists(st.sampled_from([*"xxxxxx", *BLANKS, "\r\n", "\n\n", ". ", "|"]), min_size=5, max_size=60))
    letters = map(chr, itertools.count(FIRST_LETTER))
    return "".join(next(letters) if token == "x" else token for token in tokens)


def letters_of(text):
    return [character for character in text if ord(character) >= FIRST_LETTER]


@st.composite
def options(draw):
    merge = draw(st.integers(1, 4))
    overlap = draw(
        st.just({})
        | st.fixed_dictionaries({"chunks_to_overlap": st.integers(0, merge - 1)})
        | st.fixed_dictionaries({"overlap_percentage": st.integers(1, 150)})
    )
    return {
        "chunking_method": draw(st.sampled_from(["sentence", "paragraph", "fixed", "custom"])),
        "regex": draw(st.sampled_from([r"\|", r"(?=\|)", r"\s*(\|)\s*"])),
        "length_to_split": draw(st.integers(1, 12)),
        "clean_chunks": draw(st.booleans()),
        "pre_merge_min_chunk_len": draw(st.just(0) | st.integers(1, 15)),
        "chunks_to_merge": merge,
        **overlap,
    }


seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
limits = st.just(0) | st.integers(1, 12)


@seeded
@given(texts(), options())
def test_chunks_cover_their_text_in_order(text, options):
    seen = letters_of("".join(chunk for _, chunk in chunks(text, **options)))
    overlapping = options.get("chunks_to_overlap") or options.get("overlap_percentage")
    assert (list(dict.fromkeys(seen)) if overlapping else seen) == letters_of(text)


@seeded
@given(texts(), options(), limits, limits)
def test_chunks_respect_their_limits_and_have_true_offsets(text, options, piece_limit, limit):
    for child in children(text, **options, pre_merge_max_chunk_len=piece_limit, character_limit=limit):
        chunk, offset = child["text"], child["offset"]
        assert child["length"] == len(chunk) <= (limit or len(chunk))
        if piece_limit and "overlap_percentage" not in options:
            assert len(chunk) < (piece_limit + 1) * options["chunks_to_merge"]
        assert text[offset : offset + len(chunk[:1])] == chunk[:1]
        assert 0 <= offset <= len(text)


@seeded
@given(texts(), st.sampled_from(["sentence", "paragraph", "fixed"]))
def test_a_plain_split_gives_exact_slices_with_only_white_space_between(text, method):
    end = 0
    for offset, chunk in chunks(text, chunking_method=method, length_to_split=5):
        assert offset >= end
        assert not text[end:offset].strip(BLANKS)
        assert text[offset : (end := offset + len(chunk))] == chunk
    assert is_blank(text) or not text[end:].strip(BLANKS)


def test_every_value_is_split():
    found = children(["a|b", None, " ", "c|d"], **AT_BARS)
    assert [(child.id, child["offset"], child["text"], child["total_chunks"]) for child in found] == [
        ("d-1", 0, "a", 4),
        ("d-2", 2, "b", 4),
        ("d-3", 0, "c", 4),
        ("d-4", 2, "d", 4),
    ]


@pytest.mark.parametrize("value", [{"text": "One."}, ["One.", ["Two."]], b"One."])
def test_what_is_no_text_fails(value):
    with pytest.raises(StageError, match="not text"):
        children(value)
