import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyhocon import ConfigFactory

from lucille import ConfigError
from lucille.components.coercion import WrittenNumber, plain
from lucille.config.hocon import from_values, loads
from lucille.config.hocon.config_trees import to_hocon
from lucille.errors import Origin


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5", 5),
        ("-1.5", -1.5),
        ("007", WrittenNumber(7, "007")),
        ("1.10", WrittenNumber(1.1, "1.10")),
        ("1e+3", WrittenNumber(1000, "1e+3")),
        ("2.0", WrittenNumber(2, "2.0")),
        ("9223372036854775807", 2**63 - 1),
        ("9223372036854775808", "9223372036854775808"),
        pytest.param("9" * 5000, "9" * 5000, id="endless digits"),
        pytest.param("9" * 300_000 + "x", "9" * 300_000 + "x", id="endless word"),
        ("1.10 007", "1.10 007"),
        ("TRUE", "TRUE"),
        ("5m", "5m"),
        ("include file names", "include file names"),
        ('"a\tb"', "a\tb"),
        ("a\tb", "a\tb"),
    ],
)
def test_scalar_survives_a_substitution(text, expected):
    assert repr(loads(f"a: {text}\nb: ${{a}}").values) == repr({"a": expected, "b": expected})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a {x: 1, y: ${a.x}}", {"x": 1, "y": 1}),
        ("a {x: 1}, a: ${a} {x: 2, y: ${a.x}}", {"x": 2, "y": 1}),
        ("a {l: [1]}, a: ${a} {l += 2}", {"l": [1, 2]}),
        ("b {l: [1], l += 2}, a: ${b} {m: 1}", {"l": [1, 2], "m": 1}),
        ("b {l: [1]}, a: ${b} {l += 2}", {"l": [2]}),
        ("b {l: [1]}, a: ${b} {l: ${b.l} [2]}", {"l": [1, 2]}),
        ("b: null, b {y: 2}, a {x: 1}, a: ${b}", {"y": 2}),
        ("a: [{l: [1], l += 2}]", [{"l": [1, 2]}]),
        ("a: ${?nothing} 5", " 5"),
        ("b {1: y, 0: x}, a: ${b} [z]", ["x", "y", "z"]),
        ("a: ${user.dir}/in", f"{Path.cwd()}/in"),
        ("user.dir: mine, a: ${user.dir}", "mine"),
    ],
)
def test_merging(text, expected):
    assert loads(text).values["a"] == expected


def test_key_named_like_a_variable_hides_it(monkeypatch):
    monkeypatch.setenv("INDEX", "docs")
    assert loads("INDEX: ${?INDEX}, index: ${?INDEX}").values == {}


def test_keys_keep_the_order_of_the_file():
    values = loads("m { z: 1, a: 2 }\nb: 0\nm { k: 3, z: 4 }").values
    assert json.dumps(values) == '{"m": {"z": 4, "a": 2, "k": 3}, "b": 0}'


def test_substituted_values_are_copies():
    values = loads("a { l: [1] }, b: ${a}").values
    values["a"]["l"].append(2)
    assert values["b"] == {"l": [1]}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_origins(newline):
    lines = ["# note", "o { a: 1 }", "o.a:", " 2", "o.a: ${?nothing}", "l: [", " ${?nothing}", " {n: 1}", "]", "l += x"]
    source = loads(newline.join(lines), name="c.conf")
    assert {path: origin.line for path, origin in source.origins.items()} == {
        ("o",): 2, ("o", "a"): 3, ("l",): 10, ("l", 0): 8, ("l", 0, "n"): 8, ("l", 1): 10,
    }  # fmt: skip
    assert source.origin(("l", 0, "absent", 3)) == Origin("c.conf", 8)
    assert source.origin(("absent",)) is None


def test_repr_shows_no_values():
    assert "hunter2" not in repr(loads("password: hunter2"))


def test_override_comes_before_substitution():
    source = loads("o { host: ${MISSING} }\nurl: ${o.host}/x", overrides={"o.host": "h", 'm."a.b"': "1"})
    assert source.values == {"o": {"host": "h"}, "url": "h/x", "m": {"a.b": "1"}}
    assert source.origins["o", "host"] == Origin("-D o.host")
    assert source.origins["o",] == Origin("<string>", 1)


def test_override_addresses_list_elements():
    overrides = {"c.1.paths.2": "z", "c.1.paths.0": "x", "c.0.name": "first"}
    source = loads("c: [${?nothing}, {name: a}]\nc += {name: b, paths: [p, q]}", overrides=overrides)
    assert source.values == {"c": [{"name": "first"}, {"name": "b", "paths": ["x", "q", "z"]}]}
    assert source.origins["c", 1, "paths", 0] == Origin("-D c.1.paths.0")
    assert source.origins["c", 1, "paths", 1] == source.origins["c", 1] == Origin("<string>", 2)


def test_override_past_the_end_of_a_list():
    with pytest.raises(ConfigError, match=r"-D c\.3\.name: the list has no element 3"):
        loads("c: [{}]", overrides={"c.3.name": "x"})


def test_forced_variables_need_their_switch(monkeypatch):
    monkeypatch.setenv("CONFIG_FORCE_a_b__c___d", "forced")
    assert loads("a.b-c_d: file").values == {"a": {"b-c_d": "file"}}
    overrides = {"config.override_with_env_vars": "true", "a.b-c_d": "option"}
    assert loads("a.b-c_d: file", overrides=overrides).values == {"a": {"b-c_d": "forced"}}


def test_python_values_are_taken_as_they_are():
    stage = object()
    values = {"a.b": "${x}", "n": 2.0, "none": None, "l": [{"stage": stage, "k": 1}]}
    assert from_values(values).values == values
    assert from_values(values, {"l.0.k": "2"}).values["l"] == [{"stage": stage, "k": "2"}]
    assert values["l"][0]["k"] == 1


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9) | st.text()
trees = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.text(), trees, max_size=3), st.sampled_from([None, 2]), st.booleans())
def test_json_is_hocon(values, indent, ensure_ascii):
    assert plain(loads(json.dumps(values, indent=indent, ensure_ascii=ensure_ascii)).values) == values


def test_threads_do_not_mix():
    def read(number):
        source = loads("\n" * number + f"l: [{f'{number},' * 100}]")
        return source.values["l"], source.origins["l", 99].line

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(40))) == [([number] * 100, number + 1) for number in range(40)]


def test_reading_a_config_does_not_import_pyhocon():
    script = "import sys, lucille.config.hocon as hocon; hocon.loads('a: 5m'); print('pyhocon' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_tree_from_pyhocon_is_a_config():
    tree = ConfigFactory.parse_string('m { "a.b": 1, none: null }, l: [{ "c:d": ${m}, n: null }], wait: 2 seconds')
    block = {"a.b": 1, "none": None}
    assert from_values(tree).values == {"m": block, "l": [{"c:d": block, "n": None}], "wait": "2000 ms"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.text(), trees, max_size=3))
@example({"include": {"a.b": 'two\nlines and """ quotes', "": 'ends in\na "', "1": "${x} \\"}})
def test_what_is_written_as_hocon_reads_back(values):
    assert plain(loads(to_hocon(values)).values) == values


def test_a_key_that_needs_quotes_is_written_on_a_line_of_its_own():
    written = to_hocon({"a b": 1, "consumer": {"session.timeout.ms": 2, "include": 3, "plain": 4}})
    assert written.splitlines() == [
        '"a b" = 1',
        "consumer {",
        '  "session.timeout.ms" = 2',
        '  "include" = 3',
        "  plain = 4",
        "}",
    ]
