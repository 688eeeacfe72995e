import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError
from lucille.config.hocon import from_values, limits, loads, resolver


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('a: 1\nb: "SECRET\nc: 2', 2, "quote opens here and is never closed"),
        ('a: """SECRET"\n', 1, "quote opens here and is never closed"),
        ('a: "SECRET\\d"', 1, r"Write \\ for a backslash"),
        ("a: C:\\SECRET", 1, "triple quotes"),
        ("a: 1\n/* SECRET */", 2, "Start each line of a comment with #"),
        ("a: /SECRET/*.csv", 1, "Put the value in double quotes"),
        ("a: http://SECRET", 1, "such as a URL, in double quotes"),
        ("a: SECRET@x", 1, "Put the value in double quotes"),
        ("a: *SECRET", 1, "Put the value in double quotes"),
        ("a: [\n*SECRET]", 2, "Put the value in double quotes"),
        ("a: [b: SECRET]", 1, "put { } around settings in a list"),
        ("a*: SECRET", 1, "Put the key in double quotes"),
        ("a..b: SECRET", 1, "two in a row"),
        ('\na "SECRET"\nb: 1', 2, "expected ':', '=' or '{' after the key"),
        ('a\n"b": SECRET', 1, "expected ':', '=' or '{' after the key"),
        ("a {\n b:\n}", 2, "has no value"),
        ("a {\n b {\n c: SECRET\n}", 1, "the { here is not closed before the end of the file"),
        ("a {\n b: [SECRET\n}", 2, "the [ here is not closed before the } on line 3"),
        ("a { b: SECRET }\n}", 2, "this } closes nothing"),
        ("a: SECRET\n{ b: 1 }", 2, "expected a key here"),
        ("a {} b: SECRET", 1, "Put a comma or a line break between them"),
        ("{ a: 1 }\nb: SECRET", 2, "after the closing }"),
        ("a: [SECRET, # one, two\n, b]", 2, "a comma too many"),
        ("a: [, SECRET]", 1, "a comma too many"),
        ("a: ${B:-SECRET}", 1, "For a default, set the key first"),
        ("a: ${B\nc: SECRET", 1, "must look like ${a.b}"),
        ("include base.conf", 1, 'like include "name.conf"'),
        ("include file(base.conf)", 1, 'like include "name.conf"'),
        ("[SECRET]", 1, "not a list"),
        ('a: [1] "SECRET"', 1, "cannot join a list and text"),
        ("a: SECRET\na += b", 2, "+= adds to a list"),
        ("a: ${b}\nb: ${a}", 2, "circle of substitutions"),
        ("a: ${a} SECRET", 1, "nothing sets it earlier"),
        ("a {\n b: ${a} }", 2, "contains itself"),
    ],
)
def test_message_gives_line_and_fix_but_no_value(text, line, advice):
    with pytest.raises(ConfigError) as refusal:
        loads(text)
    (problem,) = refusal.value.problems
    assert advice in problem.message
    assert problem.origin.line == line
    assert "SECRET" not in str(refusal.value)


def test_every_unresolved_substitution_is_reported_once():
    with pytest.raises(ConfigError) as refusal:
        loads("a: ${no.A}/${no.B}\nb: ${a} ${a.x}\nl: ${no.C} [\n${no.D}]\nm: ${l}")
    reported = [(problem.origin.line, problem.message.split()[0]) for problem in refusal.value.problems]
    assert reported == [(1, "${no.A}"), (1, "${no.B}"), (3, "${no.C}"), (4, "${no.D}")]


PIECES = [*'ab1.-:=,{}[]"\\$#/ \n\0', "+=", "${a}", "${?b}", "${a.b}", '"""', "a:", "b{", "include ", "\ud800"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_raises_anything_else(text):
    with contextlib.suppress(ConfigError):
        assert isinstance(loads(text).values, dict)


def doubling(first, template):
    return f"a0: {first}\n" + "".join(f"a{n + 1}: {template.replace('@', f'${{a{n}}}')}\n" for n in range(40))


def chain(length):
    return "".join(f"a{n}: ${{a{n + 1}}}x\n" for n in range(length)) + f"a{length}: y"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(doubling("x", "@@"), "grows past .* characters", id="text"),
        pytest.param(doubling("[x]", "@@"), "grows past .* values", id="joined lists"),
        pytest.param(doubling("x", "{l: @, r: @}"), "grows past .* values", id="nested objects"),
        pytest.param("a: " + "[" * 100_000, "more than 25 brackets", id="brackets"),
        pytest.param("a." * 100_000 + "a: 1", "more than 64 parts", id="key"),
        pytest.param(chain(limits.MAX_CHAIN + 1), "more than 100 substitutions", id="chain"),
        pytest.param("#" * (limits.MAX_TEXT + 1), "exceed 2,000,000 characters", id="size"),
    ],
)
def test_past_a_limit(text, message, monkeypatch):
    monkeypatch.setattr(resolver, "MAX_VALUES", 20_000)  # Keeps the test short.
    with pytest.raises(ConfigError, match=message):
        loads(text)


def test_up_to_the_limits():
    values = loads("a: {" * limits.MAX_BRACKETS + "a: 1" + "}" * limits.MAX_BRACKETS).values
    assert str(values).count("{") == limits.MAX_BRACKETS + 1
    assert loads(chain(limits.MAX_CHAIN)).values["a0"] == "y" + "x" * limits.MAX_CHAIN


@pytest.mark.parametrize(("line", "count"), [("l += {}", 2000), ("l: ${{?l}} [{}]", 500)])
def test_long_run_of_appends(line, count):
    assert loads("\n".join(map(line.format, range(count)))).values == {"l": list(range(count))}


@pytest.mark.parametrize(("files", "repeats", "message"), [(60, 1, "more than 50 deep"), (40, 2, "grows past")])
def test_includes_past_a_limit(load, files, repeats, message):
    with pytest.raises(ConfigError, match=message):
        load({f"{n}.conf": f'include "{n + 1}.conf"\n' * repeats for n in range(files)})


def test_python_dict_that_contains_itself():
    values = {}
    values["a"] = values
    with pytest.raises(ConfigError, match="contains itself"):
        from_values(values)
