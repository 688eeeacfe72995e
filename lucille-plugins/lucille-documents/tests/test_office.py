import io
from datetime import UTC, date, datetime

import docx
import openpyxl
import pptx
import pytest

from lucille import StageError
from lucille_documents import sheets
from lucille_testing.servers import require_tool

NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {"draw": "drawing", **{n: n for n in ("office", "text", "table", "presentation")}}.items()
)
PORTS = "| Port | Boats |\n| - | - |\n| Hull | 12 |\n| Dover | 7 |"
QUAYS = "| Port | Quay | Boats |\n| - | - | - |\n| Hull | A | 12 |"


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def opendocument(zipped):
    def opendocument(kind, body, **more):
        content = f"<office:document-content {NAMESPACES}><office:body><office:{kind}>{body}</office:{kind}>"
        mimetype = f"application/vnd.oasis.opendocument.{kind}"
        return zipped(
            {"mimetype": mimetype, "content.xml": f"{content}</office:body></office:document-content>", **more}
        )

    return opendocument


def test_word(read):
    document = docx.Document()
    document.core_properties.author = "Harbour Office"
    document.core_properties.created = datetime(2024, 3, 1, tzinfo=UTC)
    document.sections[0].footer.paragraphs[0].text = "A running footer"
    document.add_heading("Rules", 0)
    document.add_heading("Mooring", 1)
    document.add_paragraph("# is no heading here")
    document.add_paragraph("Fenders out", "List Bullet")
    document.add_paragraph("Engine off", "List Bullet")
    document.add_paragraph().add_run("  moor --tight").font.name = "Consolas"
    table = document.add_table(3, 2)
    table.cell(1, 0).merge(table.cell(2, 0))
    for place, text in {(0, 0): "Port", (0, 1): "Quay", (1, 0): "Hull", (1, 1): "A|B", (2, 1): "C"}.items():
        table.cell(*place).text = text
    doc = read("no extension", saved(document))
    assert doc["text"].split("\n\n") == [
        "# Rules",
        "## Mooring",
        "\\# is no heading here",
        "- Fenders out\n- Engine off",
        "```\n  moor --tight\n```",
        "| Port | Quay |\n| - | - |\n| Hull | A\\|B |\n| Hull | C |",
    ]
    assert (doc["title"], doc["author"], doc["created"].year) == ("Rules", "Harbour Office", 2024)


def test_each_slide_is_a_page_with_its_title_and_notes(read):
    deck = pptx.Presentation()
    first, _, third = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (1, 6, 5))
    first.shapes.title.text, first.placeholders[1].text, third.shapes.title.text = "Tides", "Twice a day", "Wind"
    first.notes_slide.notes_text_frame.text = "Mention the moon."
    assert read("a.pptx", saved(deck))["text"] == "# Tides\n\n- Twice a day\n\nMention the moon.\f\f# Wind"


def test_a_file_of_only_pictures_needs_ocr(read, picture):
    document = docx.Document()
    document.add_picture(io.BytesIO(picture))
    with pytest.raises(StageError, match=r"only images.*lucille-ocr"):
        read("a.docx", saved(document))
    require_tool("tesseract")
    assert read("a.docx", saved(document), ocr=True)["text"] == "Harbour closed today"


def test_each_sheet_is_a_page_with_its_values_as_they_are_shown(read):
    book = openpyxl.Workbook()
    book.active.title = "Dues"
    for row in (["Dues of the year"], [], ["Item", "Day", "Rate"], ["a|b_c\nd", date(2024, 3, 1), 0.15]):
        book.active.append(row)
    book.active["C4"].number_format = "0%"
    book.create_sheet("Far")["XFD1048576"] = "corner"
    doc = read("dues.xlsx", saved(book))
    table = "| Item | Day | Rate |\n| - | - | - |\n| a\\|b_c d | 2024-03-01 | 15% |"
    assert doc["text"] == f"# Dues\n\nDues of the year\n\n{table}\f# Far\n\ncorner"
    assert doc["title"] == "dues"


def test_a_long_sheet_keeps_every_row(read):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for number in range(10_050):
        sheet.append([number, 1])
    assert read("a.xlsx", saved(book))["text"].count(" | 1 |") == 10_050


@pytest.mark.parametrize(
    ("rows", "blocks"),
    [
        ([",,", ",Port,Boats", ",Hull,12", ",,", ",Dover,7"], [PORTS]),
        (["Port,,Boats", "Hull,,12", "Dover,,7"], [PORTS]),
        (["Fleet", "Port,Boats", "Hull,12", "Dover,7", "", "Counted in May"], ["Fleet", PORTS, "Counted in May"]),
        (["Port,Boats", "Hull,12", "Dover,7", ""] * 2, [PORTS, PORTS]),
        (["Port,Boats,,A,B", "Hull,12,,1,2", "Dover,7"], [PORTS, "| A | B |\n| - | - |\n| 1 | 2 |"]),
        (["Fleet", "May", "", "Port,Boats", "Hull,12", "Dover,7"], ["Fleet", "May", PORTS]),
        (["Date,2024-03-01", "Port,Quay,Boats", "Hull,A,12"], ["Date 2024-03-01", QUAYS]),
        (["By,Ann", "For,Bo", "Port,Quay,Boats", "Hull,A,12"], ["By Ann", "For Bo", QUAYS]),
        (
            ["Port,Quay", "Hull,A,shut", "Ayr,B"],
            ["| Port | Quay |  |\n| - | - | - |\n| Hull | A | shut |\n| Ayr | B |  |"],
        ),
        (
            ["Port,2024", "Hull,12,shut", "Ayr,7"],
            ["| Port | 2024 |  |\n| - | - | - |\n| Hull | 12 | shut |\n| Ayr | 7 |  |"],
        ),
        ([",Boats", "Hull,12"], ["|  | Boats |\n| - | - |\n| Hull | 12 |"]),
    ],
)
def test_the_tables_on_a_sheet_begin_with_their_headers(rows, blocks):
    assert list(filter(None, sheets.blocks(row.split(",") for row in rows))) == blocks


def test_opendocument_text(read, opendocument):
    body = """<text:h text:outline-level="2">Mooring</text:h>
        <text:p>Tie <text:span>up</text:span><text:s/>well.<text:note><text:note-citation>1</text:note-citation>
        <text:note-body><text:p>Twice.</text:p></text:note-body></text:note></text:p>
        <text:list><text:list-item><text:p>Bow</text:p>
        <text:list><text:list-item><text:p>Port</text:p></text:list-item></text:list></text:list-item></text:list>"""
    assert (
        read("a.odt", opendocument("text", body))["text"] == "## Mooring\n\nTie up well.\n\nTwice.\n\n- Bow\n  - Port"
    )


def test_opendocument_slides(read, opendocument):
    def frame(role, text):
        box = f"<draw:text-box><text:p>{text}</text:p></draw:text-box>"
        return f'<draw:frame presentation:class="{role}">{box}</draw:frame>'

    first = frame("outline", "Twice a day") + frame("title", "Tides") + frame("page-number", "1")
    body = f"<draw:page>{first}</draw:page><draw:page>{frame('title', 'Wind')}</draw:page>"
    assert read("a.odp", opendocument("presentation", body))["text"] == "# Tides\n\nTwice a day\f# Wind"


def test_opendocument_sheets_are_padded_for_free_but_not_filled_without_limit(read, opendocument):
    def row(*texts, rows=1, columns=1):
        repeat = f'table:number-columns-repeated="{columns}"'
        cells = "".join(f"<table:table-cell {repeat}><text:p>{text}</text:p></table:table-cell>" for text in texts)
        return f'<table:table-row table:number-rows-repeated="{rows}">{cells}</table:table-row>'

    def sheet(rows):
        return opendocument("spreadsheet", f'<table:table table:name="Fleet">{rows}</table:table>')

    ports = row("Port", "Boats") + row("Hull", "12") + row("Dover", "7")
    assert read("a.ods", sheet(ports + row("", rows=10**6, columns=16384)))["text"] == f"# Fleet\n\n{PORTS}"
    with pytest.raises(StageError, match="more than 20,000,000 cells"):
        read("a.ods", sheet(row("x", rows=10**6, columns=16384)))


def test_files_that_are_locked_damaged_or_too_large_fail(read, opendocument, zipped):
    word = saved(docx.Document())
    cases = [
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        (opendocument("text", "", **{"META-INF/manifest.xml": "<manifest:encryption-data/>"}), "password"),
        (word[: len(word) // 2], "truncated or damaged"),
        (zipped({"[Content_Types].xml": "<", "word/document.xml": "<"}), "truncated or damaged"),
        (opendocument("text", "<text:p>"), "truncated or damaged"),
        (b"", "it is empty"),
        (zipped({"word/document.xml": bytes(2_000_001)}), "maxUnpackedBytes"),
    ]
    for content, reason in cases:
        with pytest.raises(StageError, match=reason):
            read("a.docx", content, max_unpacked_bytes=2_000_000)
