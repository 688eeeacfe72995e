import logging

import pytest

from lucille import StageError
from lucille_scripting import apply_javascript
from lucille_scripting.apply_javascript import ApplyJavascript


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("undefined", None),
        ("6 / 2", 3),
        ("2n ** 64n + 1n", 2**64 + 1),
        ("new Date(0)", "1970-01-01T00:00:00.000Z"),
        ("[undefined, {a: undefined}]", [None, {"a": None}]),
        ("new Set([1, 1])", [1]),
        ("new Map([['k', 1]])", {"k": 1}),
        ("JSON.parse('{\"__proto__\": 1}')", {"__proto__": 1}),
        ("'😀'.slice(0, 1)", "\ufffd"),
        ("doc.raw", "/w=="),
        ("['raw' in doc, 'no' in doc, doc.no === undefined]", [True, False, True]),
        ("Math.round(doc.out)", 12),
    ],
)
def test_stored_values(start, expression, value):
    assert repr(start(ApplyJavascript, script=f"doc.out = {expression}")(raw=b"\xff", out=12.0)["out"]) == repr(value)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("doc.out = doc.absent * 2", "cannot store NaN"),
        ("doc.out = [1 / 0]", "cannot store Infinity"),
        ("doc.out = new Date('soon')", "RangeError"),
        ("doc.out = (async () => 1)()", "await it"),
        ("doc.out = rawDoc.getInt('word')", "not a number"),
        ("async function main() { await 1; throw new Error('late') }; main()", "Error: late"),
    ],
)
def test_no_value_is_made_up_and_no_error_is_swallowed(start, script, reason):
    with pytest.raises(StageError, match=reason):
        start(ApplyJavascript, script=script)(word="many")


@pytest.mark.parametrize("last", ["2n ** 80n", "Symbol()", "'😀'.slice(0, 1)", "doc", "null"])
def test_the_last_expression_may_be_anything(start, last):
    assert start(ApplyJavascript, script=f"doc.ok = true; {last}")() == {"ok": True}


def test_large_integers_stay_exact_wherever_they_go(start):
    large = 2**62 + 1
    run = start(ApplyJavascript, script="doc.copy = doc.one; doc.many.unshift(rawDoc.getLong('one') + 1n)")
    assert run(one=large, many=[-large]) == {"one": large, "many": [large + 1, -large], "copy": large}


def test_nested_values_are_live(start):
    script = """
        delete doc.a.list[0]; doc.length = doc.a.list.length; delete doc.a.gone; delete doc.id; delete doc.top;
        doc.rows.sort((x, y) => x.n - y.n).forEach(row => row.n *= 10); doc.rows.unshift(doc.rows.pop());
        doc.rows.splice(1, 1); doc.found = doc.rows.indexOf(doc.rows[1]);
    """
    run = start(ApplyJavascript, script=script)
    assert run(a={"list": [1, 2, 3], "gone": 1}, top=1, rows=[{"n": 2}, {"n": 3}, {"n": 1}]) == {
        "a": {"list": [2, 3]},
        "length": 2,
        "rows": [{"n": 30}, {"n": 20}],
        "found": 1,
    }


@pytest.mark.parametrize("directive", ["", "// note\n'use strict';"])
def test_var_lasts_and_let_is_fresh_even_after_an_error(start, directive):
    script = "var n = (n ?? 0) + 1; let own = 1; class A {}; function f() { return n } if (doc.bad) throw 'bad';"
    run = start(ApplyJavascript, script=f"{directive}{script} doc.n = f() // end")
    assert run() == {"n": 1}
    with pytest.raises(StageError, match=r"^bad$"):
        run(bad=True)
    assert run() == {"n": 3}


def test_strict_mode_is_honoured(start):
    with pytest.raises(StageError, match="ReferenceError"):
        start(ApplyJavascript, script="'use strict'; undeclared = 1")()


def test_promises_settle_on_their_own_document(start):
    assert start(ApplyJavascript, script="(async () => { doc.late = await 1 })()")() == {"late": 1}


def test_console_writes_to_the_log(start, caplog):
    with caplog.at_level(logging.INFO):
        start(ApplyJavascript, script="console.warn('100%s', doc.a)")(a={"b": 1})
    assert ("WARNING", '100%s {"b":1}') in [(record.levelname, record.message) for record in caplog.records]


@pytest.mark.parametrize(
    "runaway",
    [
        "for (;;) try { while (true); } catch {}",
        "/(a+)+$/.test('a'.repeat(60) + '!')",
        "(async () => { for (;;) await 1 })()",
        "(async () => { for (;;); })()",
        "(async () => { await 1; for (;;); })()",
    ],
)
def test_a_runaway_costs_one_document(start, runaway):
    run = start(ApplyJavascript, script=f"if (doc.bad) {runaway}; doc.ok = true", timeout="200ms")
    with pytest.raises(StageError, match=r"stopped after 0\.2 s"):
        run(bad=True)
    assert run() == {"ok": True}


@pytest.mark.parametrize(
    ("hog", "reason"),
    [
        ("for (var all = [];;) all.push(new Array(1e5).fill(1))", "16 MiB"),
        ("for (var last;;) last = {last}", "16 MiB"),
        ("(function f() { f() })()", "call stack"),
        ("{ const o = {}; o.o = o; doc.o = o }", "call stack"),
    ],
)
def test_memory_and_stack_are_limited(start, monkeypatch, hog, reason):
    monkeypatch.setattr(apply_javascript, "MAX_MEMORY_BYTES", 16 * 2**20)
    run = start(ApplyJavascript, script=f"if (doc.bad) {hog}; doc.ok = true", timeout="60s")
    with pytest.raises(StageError, match=reason):
        run(bad=True)
    assert run() == {"ok": True}
