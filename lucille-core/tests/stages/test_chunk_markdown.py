import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.chunk_markdown import ChunkMarkdown
from lucille_testing import process, start_stage

PDF = {"file_path": "file:///docs/handbook.pdf", "content_type": "application/pdf"}
SLIDES = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
SHEETS = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def chunk(text, limit=None, **fields):
    return process(start_stage(ChunkMarkdown, max_characters=limit), Document("d", fields, text=text))


def values(passages, field="text"):
    return [passage.get(field) for passage in passages]


def test_a_document_is_replaced_by_passages_that_follow_its_headings():
    doc = Document("d", text="Preface.\n\n# Guide\n\n## Leave\n\n25 days.\n\n### Sick\n\nCall.\n\nPay\n---\nMonthly.")
    passages = process(start_stage(ChunkMarkdown), doc)
    assert doc.dropped
    assert [(p["headings"], p["text"]) for p in passages] == [
        ([], "Preface."),
        (["Guide", "Leave"], "# Guide\n\n## Leave\n\n25 days."),
        (["Guide", "Leave", "Sick"], "### Sick\n\nCall."),
        (["Guide", "Pay"], "## Pay\n\nMonthly."),
    ]
    assert values(passages, "chunk_number") == [1, 2, 3, 4]
    assert values(passages, "parent_id") == ["d"] * 4


def test_passages_inherit_every_field_as_it_is_but_the_content():
    first, second = chunk("# A\n\na\n\n# B\n\nb", tags=["one"], readers=[], file_content=b"raw", year=2024)
    first["tags"].append("two")
    assert (second["tags"], second["readers"], second["year"]) == (["one"], [], 2024)
    assert "file_content" not in second


@pytest.mark.parametrize("fields", [{}, {"text": " \n\f"}])
def test_a_document_without_text_goes_on(fields):
    doc = Document("d", fields)
    assert process(start_stage(ChunkMarkdown), doc) == []
    assert not doc.dropped


def test_a_pdf_is_cited_by_page_and_its_headings_go_on_over_pages():
    passages = chunk("# Leave\n\nOne.\f\fThree.", **PDF)
    assert [(p["page"], p["headings"], p["citation"]) for p in passages] == [
        (1, ["Leave"], "file:///docs/handbook.pdf#page=1"),
        (3, ["Leave"], "file:///docs/handbook.pdf#page=3"),
    ]
    assert chunk("Only.", **PDF)[0]["page"] == 1


def test_a_slide_does_not_take_the_title_of_the_one_before():
    passages = chunk("# Title only\fNo title", content_type=SLIDES)
    assert [(p["page"], p["headings"]) for p in passages] == [(1, ["Title only"]), (2, [])]


def test_a_sheet_is_no_page():
    assert values(chunk("# A\n\n1\f# B\n\n2", content_type=SHEETS), "page") == [None, None]


def test_a_web_page_is_cited_by_the_nearest_anchor():
    text = "Top.\n\n# `json` {#module-json}\n\nA.\n\n## Basic *usage* {#basic-üsage}\n\nB.\n\n### __init__\n\nC."
    passages = chunk(text, url="https://example.org/json.html#old", file_path="ignored")
    assert [citation.partition("json.html")[2] for citation in values(passages, "citation")] == [
        "#old",
        "#module-json",
        "#basic-%C3%BCsage",
        "#basic-%C3%BCsage",
    ]
    assert passages[-1]["headings"] == ["json", "Basic usage", "__init__"]
    assert "{#" not in "".join(values(passages))


def test_a_path_is_cited_as_a_url(tmp_path):
    assert chunk("a", file_path=str(tmp_path / "C# notes.md"))[0]["citation"].endswith("/C%23%20notes.md")


def test_an_attachment_is_cited_by_its_mail():
    (passage,) = chunk("\fa", file_path="file:///m.eml", content_type="application/pdf", attachment="a.pdf")
    assert (passage["citation"], passage["page"]) == ("file:///m.eml", 2)


def test_a_heading_may_be_typed_with_a_no_break_space():
    assert values(chunk("#\u00a0Tides\r\n\r\nHigh."), "headings") == [["Tides"]]


def test_code_and_front_matter_hold_no_headings():
    assert values(chunk("---\ntitle: T\n---\n```sh\n# comment\n```\n\n    # indented"), "headings") == [[]]


def test_a_code_block_and_a_list_item_stay_whole_where_they_fit():
    code = "```py\nfirst = 1\n\nsecond = 2\nthird = 3\n```"
    item = "- An item. It goes on.\n  - And it nests."
    assert values(chunk(f"Some words come first.\n\n{code}\n\n- A short one\n{item}", 50)) == [
        "Some words come first.",
        code,
        "- A short one",
        item,
    ]


def test_long_code_is_fenced_in_each_passage():
    lines = [f"    step({n})" for n in range(30)]
    texts = values(chunk("\n".join(["```py", *lines, "```"]), 80))
    assert all(text.startswith("```py\n") and text.endswith("\n```") for text in texts)
    assert [line for text in texts for line in text.split("\n")[1:-1]] == lines


def test_a_long_table_is_split_by_rows_below_its_header():
    header, rows = ["| Part | Price |", "| - | - |"], [f"| part {n} | {n} |" for n in range(40)]
    texts = values(chunk("\n".join(header + rows), 100))
    assert len(texts) > 5
    assert all(text.split("\n")[:2] == header for text in texts)
    assert [row for text in texts for row in text.split("\n")[2:]] == rows


def test_a_row_too_wide_for_its_header_names_each_value():
    table = "| Part | Note | Unused |\n| - | - | - |\n| a very long name of a part | and a longer note on it | |"
    assert values(chunk(table, 60))[:2] == [
        "- Part: a very long name of a part",
        "- Note: and a longer note on it\n\n| Part | Note | Unused |",
    ]


def test_scraps_join_their_neighbours():
    sentences = " ".join(f"Sentence {n} is here." for n in range(10))
    texts = values(chunk(f"Note:\n\n{sentences}\n\nEnd.", 200))
    assert len(texts) == 2
    assert min(map(len, texts)) >= 50


def test_an_edit_leaves_the_ids_of_other_sections_alone():
    long = " ".join(f"Sentence {n} is here." for n in range(30))
    rest = f"## B\n\n{long}\n\n## C\n\nSame.\n\n## C\n\nSame."
    before = values(chunk(f"# A\n\n{rest}", 100, **PDF), "id")
    after = values(chunk(f"# A\n\n{long}\f## C\n\nNew.\n\n{rest}", 100, **PDF), "id")
    assert len(set(before)) == len(before)
    assert after[-len(before) :] == before


FRAGMENTS = ["# ", "## ", "\n", "\n\n", "\f", "- ", "1. ", "> ", "```\n", "    ", " | ", "\n|-|-|\n", ". ", "\n===\n"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*FRAGMENTS, "[a]: ", "<div>", *["word"] * 12]), max_size=80), st.integers(20, 90))
def test_every_word_is_in_a_passage_and_no_passage_is_too_long(fragments, limit):
    text = "".join(f"w{n} " if fragment == "word" else fragment for n, fragment in enumerate(fragments))
    texts = values(chunk(text, limit))
    assert set(re.findall(r"w\d+", " ".join(texts))) == set(re.findall(r"w\d+", text))
    assert all(0 < len(each) <= limit for each in texts)


def test_text_without_spaces_is_cut_anywhere():
    texts = values(chunk("字" * 250, 100))
    assert list(map(len, texts)) == [100, 100, 50]


def test_bytes_and_clashing_sizes_are_refused():
    with pytest.raises(StageError, match="ReadDocument or DecodeText"):
        chunk(b"raw")
    with pytest.raises(ConfigError, match="cannot be used together"):
        ChunkMarkdown(max_characters=100, max_tokens=100)
