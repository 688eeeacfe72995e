"""The stages that read a field's values as text or bytes."""

import base64
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.base64_decode import Base64Decode
from lucille.builtin.stages.compute_field_size import ComputeFieldSize
from lucille.builtin.stages.concatenate import Concatenate
from lucille.builtin.stages.contains import Contains
from lucille.builtin.stages.create_static_teaser import CreateStaticTeaser
from lucille.builtin.stages.extract_first_character import ExtractFirstCharacter
from lucille.builtin.stages.normalize_text import NormalizeText
from lucille.builtin.stages.parse_file_path import ParseFilePath
from lucille.builtin.stages.parse_floats import ParseFloats
from lucille.builtin.stages.remove_diacritics import RemoveDiacritics
from lucille.builtin.stages.timestamp import Timestamp
from lucille.builtin.stages.trim_whitespace import TrimWhitespace
from lucille.builtin.stages.truncate_field import TruncateField
from lucille_testing import attach_context, process


def result(stage, value, field="out", **others):
    doc = Document("d", a=value, **others)
    process(attach_context(stage), doc)
    return doc.get(field, "absent")


@pytest.mark.parametrize(
    "stage",
    [
        TrimWhitespace(fields=["a"]),
        NormalizeText(source=["a"], dest=["a"], mode="sentence_case"),
        RemoveDiacritics(source="a"),
        TruncateField(source="a", max_size=1),
        Base64Decode(input_field="a", output_field="a"),
    ],
    ids=lambda stage: type(stage).__name__,
)
@pytest.mark.parametrize("value", [None, [], {"k": " É "}, [None, {"k": 1}, [" É "]]])
def test_what_is_no_text_survives_a_change_in_place(stage, value):
    assert result(stage, value, "a") == value


def test_trim_is_javas():
    assert result(TrimWhitespace(fields=["a"]), ["\0 a\n", "\xa0b", 5.0], "a") == ["a", "\xa0b", "5.0"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{a}-{n}-{id}", "x-7-d"),
        ("{absent} {known}", "{absent} default"),
        ("{a:-no} {absent:-yes} {known:-no} {absent:-}", "x yes default "),
        ("${a} $${a} $ {a}", "{a} ${a} $ x"),
        ("{} {a} {", "{} x {"),
        ("100% {a}", "100% x"),
        ("", ""),
    ],
)
def test_templates(template, expected):
    stage = Concatenate(dest="out", format_string=template, default_inputs={"known": "default"})
    assert result(stage, "x", n=[7, 8], known=[]) == expected


@pytest.mark.parametrize(
    ("mode", "text", "expected"),
    [
        ("UPPERCASE", "straße", "STRASSE"),
        ("lowercase", "ΟΔΟΣ", "οδος"),
        ("title_case", "o'NEIL  jean-LUC\tx ßa ǆa", "O'neil  Jean-luc\tx ßa ǅa"),
        ("sentence_case", "ONE. TWO?  THREE! ÉLAN.X", "One. Two?  three! Élan.x"),
        ("sentence_case", "", ""),
    ],
)
def test_letter_case(mode, text, expected):
    assert result(NormalizeText(source=["a"], dest=["out"], mode=mode), text) == expected


@pytest.mark.parametrize(("mode", "expected"), [("overwrite", "y"), ("skip", "x"), ("append", ["x", "y"])])
def test_several_sources_share_one_destination(mode, expected):
    stage = NormalizeText(source=["a", "absent", "b"], dest=["out"], mode="lowercase", update_mode=mode)
    assert result(stage, "X", b="Y") == expected


def test_sources_and_destinations_must_pair_up():
    with pytest.raises(ConfigError, match=r'"dest" must name one field, or as many as "source" \(3\), not 2'):
        NormalizeText(source=["a", "b", "c"], dest=["x", "y"], mode="lowercase")


@pytest.mark.parametrize(
    ("text", "teaser"),
    [
        (" short ", "short"),
        ("one two, three", "one two"),
        ("one\ttwo\nthree", "one\ttwo\n"),
        (" abcdefghi", " abcdefg"),
    ],
)
def test_teasers(text, teaser):
    assert result(CreateStaticTeaser(source=["a"], dest=["out"], max_length=8), [text, "second"]) == teaser


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("sale", "wholesale SALE_2", True),
        ("sale", "wholesale salé", False),
        ("c++", "in C++.", True),
        ("a.c", "abc", False),
        ("İzmir", "İZMİR", True),
        ("ΟΔΟΣ", "οδος", True),
        ("कम", "कमी", False),
        ("", "any text", False),
    ],
)
def test_contains_finds_whole_words(term, text, found):
    stage = Contains(contains=[term], fields=["a"], output="out", value="hit")
    assert result(stage, [None, text]) == ("hit" if found else "absent")


@pytest.mark.parametrize(
    ("value", "replacement", "initial"),
    [("élan", "#", "é"), (" a", "#", "#"), ("\xa0", "#", "#"), (" \t", "#", "absent"), (7, "SKIP", "absent")],
)
def test_initials(value, replacement, initial):
    assert result(ExtractFirstCharacter(field_mapping={"a": "out"}, replacement=replacement), value) == initial


def test_diacritics_and_compatibility_forms_go():
    assert result(RemoveDiacritics(source="a", destination="out"), ["ﬁancée™", "Øl", 1]) == ["fianceeTM", "Øl", "1"]


def test_truncating_null_leaves_the_destination_alone():
    assert result(TruncateField(source="a", destination="out", max_size=0), None, out="kept") == "kept"


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.binary())
def test_every_spelling_of_base64_decodes(data):
    spellings = [base64.encodebytes(data).decode(), base64.urlsafe_b64encode(data).decode().rstrip("="), data]
    assert result(Base64Decode(input_field="a", output_field="a"), spellings, "a") == [data] * 3


def test_size_is_that_of_the_bytes():
    stage = ComputeFieldSize(source="a", dest="out")
    assert [result(stage, value) for value in (b"12345", "memo", "", None)] == [5, 3, 0, "absent"]
    with pytest.raises(StageError, match="neither bytes nor"):
        result(stage, 5)


@pytest.mark.parametrize(
    ("text", "path", "folder", "filename", "ancestors"),
    [
        ("s3://b//x/../k.gz", "s3://b/k.gz", "s3://b", "k.gz", ["s3:", "s3:/b"]),
        ("file:///a", "file:///a", "file:///", "a", ["file:"]),
        ("a/../../b/./c/", "../b/c", "../b", "c", ["..", "../b"]),
        ("~ines/a", "~ines/a", "~ines", "a", ["~ines"]),
        ("~ines", "~ines/", "~ines", "", []),
        ("C:a\\b", "C:a/b", "C:a", "b", ["C:a"]),
        ("///a", "/a", "/", "a", []),
        ("/", "/", "/", "", []),
    ],
)
def test_paths(text, path, folder, filename, ancestors):
    doc = Document("d", file_path=text)
    ParseFilePath(file_sep="/").process_document(doc)
    assert (doc["path"], doc["folder"], doc["filename"]) == ([path], [folder], [filename])
    assert doc.get_list("file_paths") == ancestors


def test_path_options():
    stage = ParseFilePath(file_path_field="a", uppercase_extension=False, include_hierarchy=False)
    assert result(stage, "x/y.Txt", "file_extension") == ["Txt"]
    assert result(stage, "x/y.Txt", "file_paths") == "absent"


def test_floats_are_rounded_to_32_bits():
    assert result(ParseFloats(field="a", dest="out"), '[0.123456789, " 2 ", ""]') == [0.12345679, 2.0, None]


@pytest.mark.parametrize("value", ["[1, 2] [3]", "[1, 2", "[1,]", ["[1]", "[2]"]], ids=str)
def test_an_array_that_cannot_be_read_whole_fails(value):
    with pytest.raises(StageError, match=r"not valid JSON|several values"):
        result(ParseFloats(field="a"), value, "a")


@pytest.mark.parametrize("text", ["YQ==\nYmM=", "data:text/plain;base64,YWJj"])
def test_base64_in_parts_or_in_a_data_uri(text):
    assert result(Base64Decode(input_field="a", output_field="out"), text) == b"abc"


def test_marks_that_are_no_accents_stay():
    assert result(RemoveDiacritics(source="a"), "é किताब ที่ ガス 한글 שָׁלוֹם", "a") == "e किताब ที่ ガス 한글 שלום"


@pytest.mark.parametrize("text", ["null", "[NaN]", "[true]", '["1_0"]', "{}", "[" * 100_000], ids=lambda text: text[:8])
def test_what_is_no_array_of_numbers_stays_with_a_warning(text, caplog):
    assert result(ParseFloats(field="a"), text, "a") == text
    assert "not a JSON array of numbers" in caplog.text


def test_timestamp_is_the_present_instant():
    before = datetime.now(UTC)
    stamp = result(Timestamp(dest_field="out"), None)
    assert stamp.endswith("Z")
    assert before <= datetime.fromisoformat(stamp) <= datetime.now(UTC)


def test_an_object_is_not_joined_as_empty_text():
    with pytest.raises(StageError, match='"author" holds an object'):
        result(Concatenate(dest="out", format_string="by {author}"), "x", author={"name": "Ann"})
