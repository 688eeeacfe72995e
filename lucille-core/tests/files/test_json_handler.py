import io
import json
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError, LucilleError
from lucille.builtin.file_handlers import json_limits, json_records, json_values, text
from lucille.builtin.file_handlers.json_handler import JsonFileHandler
from lucille.builtin.file_handlers.json_values import ValueSplitter

RECORDS = [{"id": "a", "n": 10**30, "tags": [], "at": {"x": None}}, {"id": "b", "text": '}]"\u2028'}, {"id": "c"}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


@pytest.fixture
def read(read_with):
    return lambda content, **options: read_with(JsonFileHandler(**options), content, "f.json")


@pytest.mark.parametrize(
    "content",
    [
        *(end.join(LINES) for end in ("\n", "\r\n", "\r", "\n\n \n", "", " ", ",\n")),
        "\ufeff\n" + "\n".join(LINES),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent="\t") for record in RECORDS),
    ],
)
def test_every_layout_gives_the_same_documents(read, content):
    assert read(content) == (RECORDS, [])


BAD_RECORDS = [
    '{"id": "x", "cut',
    '{"id": "x", "v":',
    '{"id": "x", "v": [1, 2}',
    '{"id": "x",}',
    "{'id': 'x'}",
    '{"id": "x", "v": NaN}',
    '{"id": "x", "___children": [1]}',
    '{"id": "x", "v": ' + "[" * 300 + "]" * 300 + "}",
    '{"id": "x", "v": ' + "[" * 30_000 + "]" * 30_000 + "}",
    '{"id": true}',
    "{}",
    "junk",
    "12",
]


@pytest.mark.parametrize("bad", BAD_RECORDS, ids=lambda bad: bad[:25])
@pytest.mark.parametrize(
    ("layout", "line"),
    [
        ('{"id": "a"}\nBAD\n{"id": "b"}\n', 2),
        ('BAD\n{"id": "a"}\n{"id": "b"}\n', 1),
        ('[\n  {"id": "a"},\n  BAD,\n  {"id": "b"}\n]', 3),
    ],
    ids=["lines", "first-line", "array"],
)
def test_a_bad_record_fails_alone(read, layout, line, bad):
    documents, [rejected] = read(layout.replace("BAD", bad))
    assert documents == [{"id": "a"}, {"id": "b"}]
    assert rejected.id == f"f.json:{line}"
    assert rejected.reason.startswith(f"f.json, line {line}: it" if "children" not in bad else "f.json")


def test_a_bad_element_of_a_one_line_array_fails_alone(read):
    documents, rejected = read('[{"id":"a"},{"id":x,"v":"}"},[1],{"id":"b"}]')
    assert documents == [{"id": "a"}, {"id": "b"}]
    assert [(each.id, each.content) for each in rejected] == [("f.json:1", '{"id":x,"v":"}"}'), ("f.json:1#2", "[1]")]


def test_a_fault_is_shown(read):
    assert "invalid character at 'NaN}'" in read('{"id": "é", "v": NaN}')[1][0].reason


def test_half_an_emoji_does_not_cost_the_record(read):
    [doc], _ = read(r'{"id": "a", "v": "\ud83d\ude00 \\ud83d \uD83D"}')
    assert doc["v"] == "😀 \\ud83d \ufffd"


@pytest.mark.parametrize(("key", "options"), [("id", {}), ("sku", {"idField": "sku"})])
def test_ids_that_differ_only_in_half_an_emoji_stay_apart(read, key, options):
    documents, _ = read(rf'{{"{key}": "a\uD83D", "n": 1, "n": 2}} {{"{key}": "a\ud83e"}}', **options)
    assert [doc["id"] for doc in documents] == ["a\ufffdd83d", "a\ufffdd83e"]


def test_text_after_an_object_is_reported(read):
    documents, [rejected] = read('{"id": "a"} oops\n{"id": "b"}')
    assert (len(documents), rejected.id) == (2, "f.json:1")


def test_an_array_that_is_cut_short_fails_the_file(read):
    with pytest.raises(LucilleError, match="cut short"):
        read('[{"id": "a"},')


@pytest.mark.parametrize("layout", ['{"id": "a"}\nBIG\n{"id": "b"}', '[{"id": "a"},\nBIG, {"id": "b"}]'])
@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ('"' + 'x\\"]}' * 100_000 + '"', "it is longer than the limit of 300,000 characters"),
        ("[" + "[]," * 70_000 + "0]", "it has more than the limit of 100,000 values"),
        ('"' + "[]," * 70_000 + '"', None),
    ],
    ids=["long", "swelling", "text"],
)
def test_a_record_past_a_limit_fails_alone(read, monkeypatch, layout, value, problem):
    for module in (text, json_values):
        monkeypatch.setattr(module, "MAX_RECORD_CHARS", 300_000)
    for module in (json_limits, json_records):
        monkeypatch.setattr(module, "MAX_VALUES", 100_000)
    monkeypatch.setattr(json_values, "_LARGE_CHARS", 1000)
    documents, rejected = read(layout.replace("BIG", f'{{"id": "big", "v": {value}}}'))
    assert [doc["id"] for doc in documents] == (["a", "b"] if problem else ["a", "big", "b"])
    assert [each.reason for each in rejected] == ([f"f.json, line 2: {problem}"] if problem else [])


def test_a_large_record_that_never_ends_fails_the_file(read):
    with pytest.raises(LucilleError, match="record on line 2 never closes"):
        read('[\n{"id": "' + "x" * 3_000_000)


def test_endless_nesting_is_refused(read):
    with pytest.raises(LucilleError, match="opens over 100,000 brackets"):
        read("[" * 1_000_000)


def test_an_array_streams_in_flat_memory():
    stream = io.BytesIO(json.dumps([{"id": str(n), "text": "x" * 2000} for n in range(4000)]).encode())
    tracemalloc.start()
    try:
        count = sum(1 for _ in JsonFileHandler().read(stream, "f.json"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 4000
    assert peak < 1_000_000


def test_ids_and_filters(read):
    assert read('{"id": 2, "run_id": "old"}', doc_id_prefix="p")[0] == [{"id": "p2"}]
    options = {"id_fields": ["a", "b"], "doc_id_format": "%S/%s", "whitelist": ["a", "b", "c"], "blacklist": ["c"]}
    assert read('{"a": "x", "b": 1e7, "c": 1, "d": 2}', **options)[0] == [{"a": "x", "b": 1e7, "id": "X/1.0E7"}]
    assert "no value for sku" in read('{"id": "a"}', id_field="sku")[1][0].reason


@pytest.mark.parametrize("options", [{"blacklist": ["id"]}, {"whitelist": ["id"], "id_field": "sku"}])
def test_a_filter_may_not_remove_the_id(options):
    with pytest.raises(ConfigError, match="which the id is made from"):
        JsonFileHandler(**options)


def test_another_encoding_needs_the_setting(read):
    content = '{"id": "é"}'.encode("latin-1")
    with pytest.raises(LucilleError, match='set "encoding"'):
        read(content)
    assert read(content, encoding="ISO-8859-1")[0] == [{"id": "é"}]


TEXTS = st.text('a"\\{}[],\n🌊', max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 0, 2]), st.integers(1, 9))
def test_where_the_chunks_end_makes_no_difference(values, indent, size):
    text = json.dumps(values, indent=indent)
    split = list(ValueSplitter(text[start : start + size] for start in range(0, len(text), size)))
    assert [json.loads(piece) for _, piece in split] == values
    assert split == list(ValueSplitter([text]))
    with mock.patch.object(json_values, "_LARGE_CHARS", 0):
        assert split == list(ValueSplitter(text[start : start + size] for start in range(0, len(text), size)))


@pytest.mark.parametrize(
    ("members", "fields"),
    [
        ('"tag": "x", "n": 1, "tag": ["y", "z"]', {"tag": ["x", "y", "z"], "n": 1}),
        ('"at": {"url": "a:b", "url" : "c:d"}', {"at": {"url": ["a:b", "c:d"]}}),
        ('"id": "a", "n": 1, "n": 1', {"n": 1}),
        (r'"t": "\ud83d", "t": "\u003a"', {"t": ["\ufffd", ":"]}),
    ],
)
def test_a_repeated_key_keeps_all_its_values(read, members, fields):
    assert read(f'{{"id": "a", {members}}}') == ([{"id": "a", **fields}], [])


def test_a_record_with_two_ids_fails(read):
    documents, (rejected,) = read('{"id": "a", "id": "b"}')
    assert documents == []
    assert 'needs an "id"' in rejected.reason
