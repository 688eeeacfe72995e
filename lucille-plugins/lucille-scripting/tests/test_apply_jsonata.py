import pytest

from lucille import StageError
from lucille_scripting.apply_jsonata import ApplyJSONata


@pytest.mark.parametrize(
    ("expression", "value", "result"),
    [
        ("$ * 2", 2.5, 5),
        ("$", b"\xff", b"\xff"),
        ("$length($)", b"\xff", 4),
        ("$ ? 'some' : 'none'", None, "none"),
        ("[a, b]", {"a": None, "b": 1}, [None, 1]),
        ("null", "kept", "kept"),
        ("$[$ > 1]", [1, 2], 2),
        (r"$replace($, /\p{Lu}(\w)/, '<$1>')", "Ab Éc", "<b> <c>"),
        ("$replace($, /a/i, 'x', 1)", "AaA", "xaA"),
        ("$replace($, /[0-9]+/, function($m) { $string($number($m.match) + 1) })", "a9", "a10"),
        (r"$split($, /\s*(,)\s*/)", "a , b,", ["a", "b", ""]),
        (r"$match($, /(\w)\d/).groups", "a1 é2 b3", ["a", "b"]),
        ("$eval('$ + 1')", 1, 2),
    ],
)
def test_results(start, expression, value, result):
    assert repr(start(ApplyJSONata, source="in put", expression=expression)(**{"in put": value})) == repr(
        {"in put": result}
    )


def test_paths(start):
    run = start(ApplyJSONata, source="a.b[1]", destination="out.list[0]", expression="$ + 1")
    assert run(a={"b": [0, 1]}) == {"a": {"b": [0, 1]}, "out": {"list": [2]}}
    assert run(a=[]) == {"a": []}


def test_the_whole_document_keeps_its_reserved_fields_and_bytes(start):
    run = start(ApplyJSONata, expression="{'raw': raw, 'n': 1}")
    assert run(raw=b"\xff", junk=1, ___children=[{"id": "c"}]) == {"raw": b"\xff", "n": 1, "___children": [{"id": "c"}]}


@pytest.mark.parametrize(
    "settings",
    [
        {"expression": "{'id': 'other'}"},
        {"expression": "{'f': $sum}"},
        {"expression": "{'': 1}"},
        {"source": "a", "expression": "$ + 'text'"},
        {"source": "a", "expression": "($f := function() { 1 + $f() }; $f())"},
        {"source": "a", "expression": "$", "destination": "list[3]"},
        {"source": "a", "expression": "$", "destination": "id"},
    ],
)
def test_an_error_fails_the_document_unless_errors_are_ignored(start, caplog, settings):
    with pytest.raises(StageError, match="ignoreErrors"):
        start(ApplyJSONata, timeout="60s", **settings)(a=1)
    assert start(ApplyJSONata, timeout="60s", ignore_errors=True, **settings)(a=1) == {"a": 1}
    assert 'document "d1" is left as it is' in caplog.text


def test_variables_end_with_their_document(start):
    run = start(ApplyJSONata, source="a", expression="$n := $exists($n) ? $n + 1 : 1")
    assert [run(a=0), run(a=0)] == [{"a": 1}, {"a": 1}]


def test_now_is_current_beside_another_expression(start, monkeypatch):
    first, _ = (start(ApplyJSONata, source="a", expression="$millis()") for _ in range(2))
    monkeypatch.setattr("time.time", lambda: 5)
    assert first(a=0) == {"a": 5000}


@pytest.mark.parametrize(
    "runaway", ["($f := function() { $f() }; [1, $f()])", "$eval('($f := function() { $f() }; $f())')"]
)
def test_a_runaway_fails_the_document(start, runaway):
    with pytest.raises(StageError, match=r"stopped after 0\.1 s"):
        start(ApplyJSONata, expression=runaway, timeout="100ms")()


def test_a_text_that_doubles_itself_fails_the_document(start, monkeypatch):
    monkeypatch.setattr("lucille_scripting.apply_jsonata.MAX_TEXT_LENGTH", 1000)
    with pytest.raises(StageError, match="over 1,000 characters"):
        start(ApplyJSONata, expression="$reduce([1..20], function($text, $n) { $text & $text }, 'x')")()


def test_a_runaway_regex_fails_the_document(
    start,
):
    with pytest.raises(TimeoutError, match="was stopped"):
        start(ApplyJSONata, source="a", expression="$contains($, /^(a|aa)+$/)", timeout="60s")(a="a" * 80 + "!")
