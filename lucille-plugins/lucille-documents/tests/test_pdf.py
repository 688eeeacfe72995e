import io
from datetime import UTC, datetime

import pypdf
import pytest
from reportlab import platypus
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from lucille import StageError
from lucille_documents.pdf import right_to_left
from lucille_testing import run_stages
from lucille_testing.servers import require_tool

BODY = ["The harbour opens at dawn, and the first boats leave with", "the tide. Nobody sails alone."]
PROSE = " ".join(BODY)


def pdf(*pages, bookmarks=()):
    """Each page is a list of lines, or an image. A line is text, or text with the options `font`, `size`, `x`, `y`."""
    canvas = Canvas(file := io.BytesIO(), pagesize=(600, 800))
    for number, page in enumerate(pages):
        y = 680
        if isinstance(page, bytes):
            canvas.drawImage(ImageReader(io.BytesIO(page)), 100, 500, 216, 48)
            page = []
        for line in page:
            text, options = (line, {}) if isinstance(line, str) else line
            y -= options.get("size", 10) * 1.3
            canvas.setFont(options.get("font", "Helvetica"), options.get("size", 10))
            canvas.drawString(options.get("x", 72), options.get("y", y), text)
        canvas.bookmarkPage(str(number))
        for title, level, on_page in bookmarks:
            if on_page == number:
                canvas.bookmarkPage(title)
                canvas.addOutlineEntry(title, title, level)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def rewritten(content, change):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(content))
    change(writer)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_headings_paragraphs_lists_and_code(read):
    page = [
        ("Harbour rules", {"size": 20}),
        *BODY,
        "",
        ("Mooring", {"font": "Helvetica-Bold"}),
        *BODY,
        "",
        "• Fenders out",
        "• Engine off",
        "",
        ("if tide:", {"font": "Courier"}),
        ("sail()", {"font": "Courier", "x": 94}),
    ]
    doc = read("rules.pdf", pdf(page))
    assert doc["text"].split("\n\n") == [
        "# Harbour rules",
        PROSE,
        "## Mooring",
        PROSE,
        "- Fenders out\n- Engine off",
        "```\nif tide:\n    sail()\n```",
    ]
    assert (doc["title"], doc["content_type"]) == ("Harbour rules", "application/pdf")
    assert "author" not in doc


def test_metadata(read):
    about = {"/Title": "Almanac", "/Author": "Harbour Office", "/CreationDate": "D:20240301120000+02'00'"}
    doc = read("a.pdf", rewritten(pdf(BODY), lambda writer: writer.add_metadata(about)))
    assert (doc["title"], doc["author"]) == ("Almanac", "Harbour Office")
    assert doc["created"] == datetime(2024, 3, 1, 10, tzinfo=UTC)


def test_bookmarks_give_the_headings_and_their_levels(read):
    pages = [["1 Tides", *BODY, "", "1.1 Spring tides", *BODY], BODY]
    doc = read("a.pdf", pdf(*pages, bookmarks=[("Tides", 0, 0), ("Spring tides", 1, 0), ("Not printed", 0, 1)]))
    assert doc["text"] == f"# 1 Tides\n\n{PROSE}\n\n## 1.1 Spring tides\n\n{PROSE}\f# Not printed\n\n{PROSE}"


def test_running_headers_and_footers_are_dropped(read):
    pages = [
        [
            (f"{topic} notes {n}", {"y": 770, "size": 8}),
            *BODY,
            ("Harbour Office", {"y": 50}),
            (f"Page {n} of 3", {"y": 30}),
        ]
        for n, topic in enumerate(["Tide", "Wind", "Fog"], start=1)
    ]
    assert read("a.pdf", pdf(*pages))["text"] == "\f".join([PROSE] * 3)


def test_text_in_the_margin_that_only_ends_in_a_number_stays(read):
    pages = [[(f"This is the text of page {n}", {"y": 770}), *BODY, (f"{n * 150}", {"y": 50})] for n in (1, 2, 3)]
    assert read("a.pdf", pdf(*pages))["text"].split("\f")[1] == f"This is the text of page 2\n\n{PROSE}\n\n300"


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_page_on_its_side_is_read_upright(read, degrees):
    content = rewritten(pdf(BODY, ["Sideways", "", *BODY]), lambda writer: writer.pages[1].rotate(degrees))
    assert read("a.pdf", content)["text"] == f"{PROSE}\fSideways\n\n{PROSE}"


def test_two_columns_are_read_one_after_the_other(read):
    left, right = ([f"{side} column has its line {n} right here" for n in range(12)] for side in ("left", "right"))
    page = [(text, {"x": x, "y": 700 - 13 * n}) for n in range(12) for x, text in ((72, left[n]), (320, right[n]))]
    assert read("a.pdf", pdf(page))["text"].split() == " ".join(left + right).split()


def test_a_word_broken_at_the_end_of_a_line_is_joined(read):
    assert read("a.pdf", pdf(["The boats wait in the har-", "bour for the tide."]))["text"] == (
        "The boats wait in the harbour for the tide."
    )


def test_a_table(read):
    rows = [["Port", "High water", "Height"], ["Hull", "6:10", "7.2"], ["Dover", "11:05", "6.1"]]
    table = platypus.Table(rows, style=[("GRID", (0, 0), (-1, -1), 1, "black")])
    platypus.SimpleDocTemplate(file := io.BytesIO()).build([table])
    assert read("a.pdf", file.getvalue())["text"].split("\n") == [
        "| Port | High water | Height |",
        "| - | - | - |",
        "| Hull | 6:10 | 7.2 |",
        "| Dover | 11:05 | 6.1 |",
    ]


def test_what_was_typed_into_a_form(read):
    canvas = Canvas(file := io.BytesIO())
    canvas.drawString(72, 700, "Name of the boat")
    canvas.acroForm.textfield(name="boat", value="Albatross", x=72, y=650)
    canvas.showPage()
    canvas.save()
    assert "Albatross" in read("a.pdf", file.getvalue())["text"]


def test_1100_pages_give_1100_even_where_their_text_looks_like_a_header(read):
    texts = [f"Entry {number}" for number in range(1, 1101)]
    assert read("a.pdf", pdf(*([(text, {"y": 760})] for text in texts)))["text"].split("\f") == texts


def test_a_locked_or_cut_file_fails_but_not_one_with_something_after_its_end(read):
    whole = pdf(BODY)
    with pytest.raises(StageError, match=r"a\.pdf: it is protected by a password"):
        read("a.pdf", rewritten(whole, lambda writer: writer.encrypt("secret")))
    for content in (whole[:-30], whole + b"9 0 obj\n<< /Type", whole[:100] + b"%%EOF", b"Not found"):
        with pytest.raises(StageError, match="truncated or damaged"):
            read("a.pdf", content)
    assert read("a.pdf", whole + b"<p>Thank you</p>" * 1000)["text"] == PROSE


def test_without_ocr_a_scan_fails_and_image_pages_among_others_are_counted(picture, monkeypatch):
    monkeypatch.setattr("lucille_documents.helpers.find_spec", lambda name: None)
    files = {"scan": pdf(picture), "mixed": pdf(BODY, picture, [])}
    history = run_stages([{"class": "ReadDocument"}], [{"id": name, "file_content": files[name]} for name in files])
    assert [(doc.id, doc["text"]) for doc in history.indexed] == [("mixed", f"{PROSE}\f\f")]
    assert "lucille-ocr" in history.failed[0].reason
    assert history.result.connectors[0].counters == {"image pages without OCR": 1}


def test_with_ocr_image_pages_are_read_in_their_place(read, picture):
    require_tool("tesseract")
    assert read("a.pdf", pdf(BODY, picture), ocr=True)["text"] == f"{PROSE}\fHarbour closed today"
    assert read("a.png", picture, ocr=True)["text"] == "Harbour closed today"


def test_only_the_letters_of_one_glyph_are_turned_round():
    glyphs = ["ا", "ل", "م", "ا", "ء", " ", "خ", "ال", "ل"]
    spellings = right_to_left.ligature_spellings(glyphs)
    assert right_to_left.respell("".join(glyphs), spellings) == "الماء خلال"


def test_prose_that_begins_with_a_word_of_code_is_no_code(read):
    canvas = Canvas(file := io.BytesIO(), pagesize=(600, 800))
    text = canvas.beginText(72, 700)
    for font, words in [
        ("Courier", "moor"),
        ("Times-Roman", " ties the boat to the quay, and it waits there until the"),
    ]:
        text.setFont(font, 10, 12)
        text.textOut(words)
    text.textLines(["", "tide turns again and all of the other boats have left the harbour."])
    canvas.drawText(text)
    canvas.save()
    assert read("a.pdf", file.getvalue())["text"].startswith("moor ties the boat")


def test_numbered_titles_above_a_paragraph_are_no_table(read):
    line = "The harbour opens at dawn, and the first of the boats leave with the morning tide,"
    titles = [("3", "Boats", 700, 14), ("3.1", "Leaving the harbour", 676, 12)]
    page = [
        (text, {"x": x, "y": y, "size": size, "font": "Helvetica-Bold"})
        for number, title, y, size in titles
        for text, x in ((number, 72), (title, 102))
    ]
    page += [(line, {"y": y}) for y in (658, 646, 634)]
    assert read("a.pdf", pdf(page))["text"].startswith(f"# 3 Boats\n\n## 3.1 Leaving the harbour\n\n{line}")
