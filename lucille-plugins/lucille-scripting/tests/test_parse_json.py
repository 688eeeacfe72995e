import pytest

from lucille import ConfigError, StageError
from lucille_scripting.json_path import JsonPath
from lucille_scripting.parse_json import ParseJson

ORDER = {
    "max": 10,
    "marks": [2, 4, 6],
    "words": ["a", "b"],
    "items": [
        {
            "sku": "MUG",
            "qty": 2,
            "price": 12.0,
            "tags": ["k", "g"],
            "note": "blue",
            "ok": False,
            "part": {"sku": "lid"},
        },
        {"sku": "TEA", "qty": 1, "price": 8.5, "tags": ["f"], "note": None},
        {"sku": "POT", "qty": 1, "price": 52, "tags": [], "ok": True},
    ],
}


@pytest.mark.parametrize(
    ("path", "result"),
    [
        ("$.items[*].note", ["blue", None, None]),
        ("$.items.*.part.sku", ["lid"]),
        ("$..sku", ["MUG", "lid", "TEA", "POT"]),
        ("$..tags[0]", ["k", "f"]),
        ("$..[?(@.qty == 1)].sku", ["TEA", "POT"]),
        ("$.marks[0, 2, 9]", [2, 6]),
        ("$.marks[-2:]", [4, 6]),
        ("$.marks[:1]", [2]),
        ("$.marks[?(@ > 3)]", [4, 6]),
        ("$.absent[*]", []),
        ("$.max.deeper", None),
        ("$['max', \"absent\"]", {"max": 10, "absent": None}),
        ("$[?(@.max)].max", [10]),
        ("$.marks.min()", 2.0),
        ("$.marks.sum(10)", 22.0),
        ("$.marks.stddev()", pytest.approx(1.63299316)),
        ("$.marks.first()", 2),
        ("$.marks.last()", 6),
        ("$.marks.index(-2)", 4),
        ("$.marks.append(1, 'x')", [2, 4, 6, 1, "x"]),
        ("$.words.concat()", "ab"),
        ("$.concat($.words[0], ' ', $.max)", "a 10"),
        ("$.sum($.items[*].qty)", 4.0),
        ("$.items[*].qty.sum()", 4.0),
        ("$..price.max()", 52.0),
        ("$..items.length()", 3),
        ("$.items[*].tags.length()", [2, 1, 0]),
    ],
)
def test_paths(path, result):
    assert JsonPath(path).read(ORDER) == result


@pytest.mark.parametrize(
    ("condition", "skus"),
    [
        ("@.note", "MUG TEA"),
        ("!@.ok", "TEA"),
        ("@.note == null", "TEA POT"),
        ("@.ok == true", "POT"),
        ("@.ok == 1", ""),
        ("@.qty == '1'", "TEA POT"),
        ("@.qty === '1'", ""),
        ("@.price<$.max", "TEA"),
        ("@.price < '10'", ""),
        ("@['sku'] >= 'P'", "TEA POT"),
        ("@.sku =~ /mu/i", ""),
        ("@.tags =~ /K/i", "MUG"),
        ("@.qty in $.marks", "MUG"),
        ("@.tags subsetof ['k', 'g']", "MUG POT"),
        ("@.tags anyof ['f', 'g']", "MUG TEA"),
        ("@.tags noneof ['f']", "MUG POT"),
        ("@.tags contains 'f'", "TEA"),
        ("@.tags size 2", "MUG"),
        ("@.tags empty true", "POT"),
        ("@.tags.length() > 0", "MUG TEA"),
        ('@.part == {"sku": "lid"}', "MUG"),
        ("@.qty == 2 || @.qty == 1 && @.price > 50", "MUG POT"),
        ("(@.qty == 2 || @.qty == 1) && !(@.price > 50)", "MUG TEA"),
    ],
)
def test_filters(condition, skus):
    assert JsonPath(f"$.items[?({condition})].sku").read(ORDER) == skus.split()


@pytest.mark.parametrize("path", ["$.", "$a", "$.a b", "$[a]", "$['a", "$.a.nope()", "$[?(@.a = 1)]", "$[?(@ =~ /(/)]"])
def test_a_malformed_path_is_refused(path):
    with pytest.raises(ConfigError, match=r"jsonFieldPaths\.out.*cannot use the path"):
        ParseJson(src="raw", json_field_paths={"out": path})


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        *((text, "not valid JSON") for text in ("", "{'a': 1}", '{"a": NaN}', '{"a": 1', "/* */ {}")),
        ("[1]", "not an object"),
        ({"a": 1}, "an object already"),
        (b"{}", "set sourceIsBase64"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_json_fails_the_document(start, raw, reason):
    with pytest.raises(StageError, match=reason):
        start(ParseJson, src="raw")(raw=raw)


def test_bytes_with_a_byte_order_mark(start):
    assert start(ParseJson, src="raw", source_is_base64=True)(raw='\n{"a": "é"}'.encode("utf-8-sig"))["a"] == "é"


@pytest.mark.parametrize("raw", [None, []])
def test_no_value_changes_nothing(start, raw):
    assert start(ParseJson, src="raw")(raw=raw) == {"raw": raw}


def test_fields_share_nothing(start):
    fields = start(ParseJson, src="raw", json_field_paths={"a": "$.x", "b": "$.x"})(raw='{"x": [1]}')
    fields["a"].append(2)
    assert fields["b"] == [1]


@pytest.mark.parametrize("text", ['{"a": 1} {"a": 2}', '{"a": 1} and more', '{"a": 1e999}'])
def test_json_that_cannot_be_read_whole_fails(start, text):
    with pytest.raises(StageError, match="not valid JSON"):
        start(ParseJson, src="raw")(raw=text)
