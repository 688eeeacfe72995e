import pytest

from lucille import StageError

LINKS = "".join(f'<li><a href="/{number}">Section number {number}</a></li>' for number in range(30))


def test_blocks(read):
    page = """<title>The  rules</title><meta name="author" content="Harbour Office"><style>p {}</style>
        <h1>Rules</h1>Call <code>moor()</code> <b>first</b>,<br>then rest.<script>hidden()</script>
        <ol start="3"><li>Bow<ul><li>Port</li></ul></li><li><p>Stern</p></li></ol>
        <pre><code class="language-py">if tide:\n    <span>sail</span>()  # now</code></pre>
        <table><caption>Fleet</caption><tr><th>Port<th>Quay<tr><td rowspan="2">Hull<td>A<tr><td>B</table>
        <blockquote>Fair winds.</blockquote></html>After the end."""
    doc = read("a.html", page)
    assert doc["text"].split("\n\n") == [
        "# Rules",
        "Call `moor()` first,\nthen rest.",
        "3. Bow\n   - Port\n4. Stern",
        "```py\nif tide:\n    sail()  # now\n```",
        "Fleet",
        "| Port | Quay |\n| - | - |\n| Hull | A |\n| Hull | B |",
        "> Fair winds.",
        "After the end.",
    ]
    assert (doc["title"], doc["author"]) == ("The rules", "Harbour Office")


@pytest.mark.parametrize(
    "markup",
    [
        '<h2 id="x">Tides</h2>',
        '<h2><a name="x"></a>Tides</h2>',
        '<p>Before.</p><a name="x"></a><h2>Tides</h2>',
        '<section id="x"><span id="old"></span><h2>Tides<a class="headerlink" href="#x">¶</a></h2></section>',
        '<div id="a">Before.<div id="x"><div><h2><a class="toc-backref" href="#top">Tides</a></h2></div></div></div>',
    ],
)
def test_a_headings_anchor(read, markup):
    assert read("a.html", markup)["text"].endswith("## Tides {#x}")


def test_a_section_goes_on_after_a_note_with_a_heading(read):
    page = '<h3 id="x">Tides</h3>One.<div class="tip"><h2>Tip</h2>Two.</div>Three.<aside><h2>Also</h2></aside><h3>Wind'
    blocks = ["### Tides {#x}", "One.", "#### Tip", "Two.", "### Tides {#x}", "Three.", "#### Also", "### Wind"]
    assert read("a.html", page)["text"].split("\n\n") == blocks


def test_a_heading_does_not_take_the_anchor_of_a_section_that_it_does_not_begin(read):
    assert read("a.html", '<div id="x"><h1>A</h1><h2>B</h2></div>')["text"] == "# A {#x}\n\n## B"


@pytest.mark.parametrize(
    "page",
    [
        f"<div>Banner<ul>{LINKS}</ul></div><main>%s</main><div>Imprint</div>",
        f"<header>Banner</header><nav><ul>{LINKS}</ul></nav>%s<footer>Imprint</footer>",
        f'<div class="navheader">Prev</div><ul class="side-menu">{LINKS}</ul>%s<div id="footer">Imprint</div>',
        f'<table><tr><td class="menu"><ul>{LINKS}</ul></td><td>%s</td></tr></table>',
    ],
)
def test_navigation_is_left_out(read, page):
    content = '<h1>Lunch</h1><div class="menu"><p>Soup and bread.</p></div>'
    assert read("a.html", page % content)["text"] == "# Lunch\n\nSoup and bread."


def test_an_article_is_found_among_clutter_and_keeps_its_headings_and_code(read):
    first, second = (f"The {topic} was the talk of the quay, and everyone had a view on it. " * 6 for topic in "ab")
    page = f"""<title>News</title><script>track()</script><div><ul>{LINKS}</ul></div>
        <article><p>{first}</p><h2 id="how">How</h2><pre>x = 1</pre><p>{second}</p></article>
        <div class="comments"><p>What a story that was, I must say.</p></div>"""
    assert read("a.html", page)["text"] == f"{first.strip()}\n\n## How {{#how}}\n\n```\nx = 1\n```\n\n{second.strip()}"


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("<p>Grüße".encode(), None),
        ("<p>Grüße".encode("utf-16"), "text/html; charset=utf-8"),
        ('<meta charset="iso-8859-1"><p>Grüße'.encode("latin-1"), None),
        ('<meta charset="utf-8"><p>Grüße'.encode("latin-1"), "Text/HTML; charset=ISO-8859-1"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(read, content, header):
    doc = read("a.html", content, {"content_type": header})
    assert (doc["text"], doc["content_type"]) == ("Grüße", "text/html")


def test_deep_nesting_is_read_whole_or_fails(read):
    assert read("a.html", "<div><font>" * 700 + "deep")["text"] == "deep"
    for tag in ("<div>", "<ul><li>"):
        with pytest.raises(StageError, match=r"cannot be parsed whole|nested too deeply"):
            read("a.html", f"{tag}word " * 5000)


def test_a_bar_of_pictures_that_lead_to_other_pages_is_dropped(read):
    bar = '<table summary="Navigation header"><tr><td><a href="up.html"><img alt="Up"></a><th>The manual</table>'
    assert read("a.html", f"{bar}<h1>Tides</h1>")["text"] == "# Tides"
