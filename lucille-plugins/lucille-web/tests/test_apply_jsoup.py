import pytest

from lucille import ConfigError, Document, StageError
from lucille_testing import process, start_stage
from lucille_web.apply_jsoup import ApplyJSoup

PAGE = """<head><meta property="og:title" content="Tides"><base href="https://sea.example/a/b"></head>
<div id=Main class="Box wide"><p>One <b>bold</b> two<br>three</p><p title=Hi>It's (big) É</p><p id=blank> </p></div>
<ul><li>a<li>b<li class=x:y>c</ul><fb:name>fb</fb:name>
<a href="../x.PDF">pdf</a> <a href="#top" rel="no follow" data-id download>top</a><script id=js>var Z=1</script>
<table><tr><th>Depth<td>9 m<tr><th>Width<td>2 km</table>"""


def extract(selector, html=PAGE, type="text", **more):
    stage = start_stage(
        ApplyJSoup, string_field="html", destination_fields={"out": {"type": type, "selector": selector, **more}}
    )
    process(stage, doc := Document("d1", html=html))
    return doc.get_list("out")


def title(fields, **settings):
    stage = start_stage(ApplyJSoup, destination_fields={"title": {"type": "text", "selector": "h1"}}, **settings)
    process(stage, doc := Document("d1", fields))
    return doc.get("title")


@pytest.mark.parametrize(
    ("selector", "texts"),
    [
        (".box.WIDE b", ["bold"]),
        ("#main b", []),
        ("li:last-child, ul > li, b", ["bold", "a", "b", "c"]),
        ("li:lt(2)", ["a", "b"]),
        ("li:lt(0)", []),
        ("p:containsOwn(TWO three)", ["One bold two three"]),
        ("p:containsOwn(bold)", []),
        (r"p:contains(it\'s (big) é)", ["It's (big) É"]),
        ("p:not(:contains(one))", ["It's (big) É"]),
        ("p:containsWholeOwnText(One  two)", ["One bold two three"]),
        (r"p:matches(\(\p{Lower}+\))", ["It's (big) É"]),
        ("tr:has(> th:matches(^Width$)) td", ["2 km"]),
        ("th:contains(depth) + td", ["9 m"]),
        ("fb|name", ["fb"]),
        ("*|name", ["fb"]),
        (r".x\:y", ["c"]),
        ("[TITLE='hi']", ["It's (big) É"]),
        ("a[href$=.pdf]", ["pdf"]),
        ("a[href!=#top]", ["pdf"]),
        ("[rel~=^no f]", ["top"]),
        ("[^data-][download]", ["top"]),
        ("a[abs:href^=https://sea.example/x]", ["pdf"]),
    ],
)
def test_selectors(selector, texts):
    assert extract(selector) == texts


@pytest.mark.parametrize(
    ("selector", "attribute", "values"),
    [
        ("meta[property=og:title]", "CONTENT", ["Tides"]),
        ("a", "download", [""]),
        ("a", "abs:href", ["https://sea.example/x.PDF", "https://sea.example/a/b#top"]),
        ("p:empty", "id", ["blank"]),
        ("script:containsData(z=1)", "id", ["js"]),
    ],
)
def test_attributes(selector, attribute, values):
    assert extract(selector, type="attribute", attribute=attribute) == values


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("a<img>b<select><option>c<option>d</select>e", "a b c d e"),
        ("a<del>b</del><span><p>c</p></span>d", "ab c d"),
        ("co&shy;op\u200b <!-- note --> <iframe>no frames</iframe>end", "coop end"),
        ("<pre> a\n <b>b  c</b></pre>", "a\n b  c"),
        pytest.param("<span>" * 1500 + "deep", "deep", id="deep"),
    ],
)
def test_text(html, text):
    assert extract("body", html) == [text]


def test_absurd_nesting_fails_but_a_long_sloppy_page_does_not():
    with pytest.raises(StageError, match="nests more than 2,000"):
        extract("p", "<div>" * 100_000)
    rows = "<tr><td><font size=1>x<br><svg><path d='' /></svg><script>'<div>'</script><!-- <div> -->" * 2500
    assert len(extract("td", f"<table>{rows}</table>")) == 2500


def test_selecting_leaves_no_trace_in_the_markup():
    assert extract("p:contains(bold)", type="outerHtml") == ["<p>One <b>bold</b> two<br>three</p>"]


def test_a_runaway_regex_is_stopped():
    with pytest.raises(TimeoutError, match="was stopped"):
        extract("p:matches(^(a|aa)+$)", f"<p>{'a' * 80}!")


def test_an_unknown_type_is_refused():
    with pytest.raises(ConfigError, match="outerHtml"):
        extract("p", type="txt")


@pytest.mark.parametrize("selector", ["", "p[", "p,", "p:eq(x)", "p:contains()", "p:matches([)", "p:has(:nope)", "[]"])
def test_a_bad_selector_is_refused(selector):
    with pytest.raises(ConfigError, match="cannot use the selector"):
        extract(selector)


@pytest.mark.parametrize(
    ("content", "charset"),
    [
        ("<h1>Café</h1>".encode(), None),
        ("<h1>Café</h1>".encode("utf-8-sig"), None),
        ("<h1>Café</h1>".encode("utf-16"), None),
        ("<meta charset=windows-1252><h1>Café</h1>".encode("cp1252"), None),
        ("<meta charset=utf-8><h1>Café</h1>".encode(), "ISO-8859-1"),
        ("<meta charset=windows-1252><h1>Café</h1>".encode("utf-8-sig"), "ISO-8859-1"),
        ("<?xml version='1.0' encoding='ISO-8859-1'?><h1>Café</h1>".encode("latin-1"), None),
        ("<h1>Café</h1>".encode("cp850"), "cp850"),
    ],
)
def test_a_page_is_decoded_as_it_declares_or_else_as_the_config_says(tmp_path, content, charset):
    (path := tmp_path / "page.html").write_bytes(content)
    assert title({"path": str(path)}, file_path_field="path", charset=charset or "utf-8") == "Café"
    assert title({"raw": content}, byte_array_field="raw", charset=charset or "utf-8") == "Café"


def test_a_wrong_declaration_can_be_overruled():
    fields = {"file_content": "<h1>Café</h1>".encode("latin-1"), "content_type": "text/html; charset=utf-8"}
    with pytest.raises(StageError, match="ignoreDeclaredCharset"):
        title(fields, byte_array_field="file_content", charset="latin-1")
    assert title(fields, byte_array_field="file_content", charset="latin-1", ignore_declared_charset=True) == "Café"


@pytest.mark.parametrize("head", ["", "<meta charset=utf-8>"])
def test_a_file_in_another_encoding_names_the_setting(tmp_path, head):
    (path := tmp_path / "page.html").write_bytes(f"{head}<h1>Café</h1>".encode("latin-1"))
    with pytest.raises(StageError, match="Set charset"):
        title({"path": str(path)}, file_path_field="path")


def test_every_value_of_the_field_is_read():
    assert title({"html": ["<h1>a</h1>", None, "<h1>b</h1>"]}, string_field="html") == ["a", "b"]


def test_bytes():
    assert title({"raw": "<h1>Café</h1>".encode("cp1252")}, byte_array_field="raw", charset="windows-1252") == "Café"
    assert title({"raw": "PGgxPkhpPC9oMT4="}, byte_array_field="raw") == "Hi"
    assert title({"raw": "<h1>Café".encode()[:-1]}, byte_array_field="raw") == "Caf"
    assert title({"raw": None}, byte_array_field="raw") is None
    with pytest.raises(StageError, match="use stringField"):
        title({"raw": "<h1>text</h1>"}, byte_array_field="raw")


def test_an_unknown_charset_is_refused():
    with pytest.raises(ConfigError, match="charset"):
        title({}, byte_array_field="raw", charset="klingon")
