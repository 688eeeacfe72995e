import base64
import random
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path

import pytest

from lucille import Document, StageError
from lucille_documents.stage import ReadDocument
from lucille_testing import process, run_stages, start_stage
from lucille_testing.servers import require_tool

READ = {"class": "ReadDocument", "ocr": False, "useTika": False}
SAMPLES = Path(__file__).parents[3] / "docs/examples/office"
NOISE = random.Random(1).randbytes(500)


def mail(subject, body):
    message = EmailMessage()
    message["From"], message["To"] = "Zoë <zoe@example.org>", "a@example.org, b@example.org"
    message["Subject"], message["Date"] = subject, "Fri, 01 Mar 2024 12:00:00 +0200"
    message.set_content(body)
    return message


def test_the_content_comes_from_the_field_or_from_the_path(read, tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"P1 incidents\r\nthis week")
    stage = start_stage(READ)
    docs = [
        Document("path", file_path=str(tmp_path / "notes.txt")),
        Document("base64", file_content=base64.b64encode(b"P1 incidents\nthis week").decode()),
    ]
    for doc in docs:
        process(stage, doc)
        assert (doc["text"], doc["content_type"]) == ("P1 incidents\nthis week", "text/plain")
        assert "file_content" not in doc
    assert docs[0]["title"] == "notes"
    assert read("a.txt", "kept", keep_content=True)["file_content"] == b"kept"


def test_a_document_without_a_file_is_left_as_it_is():
    process(start_stage(ReadDocument, use_tika=False), doc := Document("row", text="mine"))
    assert doc == Document("row", text="mine")


def test_markdown_is_kept_and_its_front_matter_is_read(read):
    text = '---\ntitle: "Tides: a guide"\ndate: 2024-03-01\n---\n# Other\n'
    doc = read("a.MD", text)
    assert (doc["text"], doc["title"], doc["created"]) == (text, "Tides: a guide", datetime(2024, 3, 1, tzinfo=UTC))


def test_source_code_is_fenced_and_csv_is_a_table(read):
    assert read("a.py", "# comment\n")["text"] == "```\n# comment\n```"
    assert read("a.csv", 'Port;Dues\nHull;"1,5"\n')["text"] == "| Port | Dues |\n| - | - |\n| Hull | 1,5 |"


def test_the_encoding_of_text_is_stated_and_never_guessed(read):
    with pytest.raises(StageError, match='set "encoding"'):
        read("a.txt", "погода".encode("cp1251"))
    assert read("a.txt", "погода".encode("cp1251"), encoding="windows-1251")["text"] == "погода"
    assert read("a.txt", "погода".encode("utf-16"), encoding="windows-1251")["text"] == "погода"


def test_unknown_and_oversized_files_fail_and_unknown_ones_may_be_skipped(read, monkeypatch):
    monkeypatch.setattr("lucille_documents.helpers.find_spec", lambda name: None)
    with pytest.raises(StageError, match=r"a\.bin: its format .* lucille install tika"):
        read("a.bin", NOISE, use_tika=True)
    with pytest.raises(StageError, match="maxFileBytes"):
        read("a.txt", "eleven bytes", max_file_bytes=10, skip_unknown=True)
    assert read("a.bin", NOISE, skip_unknown=True).dropped


def test_a_mail_has_its_headers_and_one_form_of_its_body(read):
    message = mail("Grüße", "The plain form.")
    message.add_alternative("<p>The <b>rich</b> form.</p>", subtype="html")
    doc = read("a.eml", bytes(message))
    assert doc["text"].startswith("# Grüße\n\nFrom: Zoë <zoe@example.org>\n")
    assert doc["text"].endswith("+0200\n\nThe rich form.")
    assert (doc["title"], doc["subject"], doc["sender"]) == ("Grüße", "Grüße", "Zoë <zoe@example.org>")
    assert doc["recipients"] == ["a@example.org", "b@example.org"]
    assert doc["date"] == datetime(2024, 3, 1, 10, tzinfo=UTC)


def test_attachments_are_children_and_a_bad_one_fails_alone(picture):
    message = mail("Papers", "See the files.")
    message.add_related(picture, "image", "png", cid="<logo>", disposition="inline")
    message.add_attachment((SAMPLES / "handbook.pdf").read_bytes(), "application", "octet-stream", filename="h.pdf")
    message.add_attachment(b"%PDF-1.4 cut", "application", "pdf", filename="bad.pdf")
    message.add_attachment(mail("Forwarded", "An older message."))
    fields = {"id": "m", "file_path": "file:///m.eml", "file_content": bytes(message), "readers": ["user:zoe"]}
    history = run_stages([READ], [fields])
    docs = {doc["title"]: doc for doc in history.indexed}
    assert docs.keys() == {"Papers", "Staff handbook", "Forwarded"}
    handbook = docs["Staff handbook"]
    assert (handbook["attachment"], handbook["subject"], handbook["readers"]) == ("h.pdf", "Papers", ["user:zoe"])
    assert "An older message." in docs["Forwarded"]["text"]
    assert "bad.pdf in file:///m.eml: it is truncated" in history.failed[0].reason


def test_a_mail_that_is_cut_short_fails(read):
    message = mail("Papers", "See the file.")
    message.add_attachment("word " * 200, filename="a.txt")
    with pytest.raises(StageError, match="truncated"):
        read("a.eml", bytes(message)[:-300])


def test_the_sample_folder_becomes_cited_passages():
    files = [{"id": path.name, "file_path": path.as_uri()} for path in SAMPLES.iterdir()]
    history = run_stages([READ, {"class": "ChunkMarkdown"}], files)

    def place(word):
        (passage,) = (doc for doc in history.indexed if word in doc["text"])
        return passage["citation"].rpartition("/")[2], passage["headings"]

    assert not history.failed
    assert place("reimbursed") == ("handbook.pdf#page=2", ["Travel", "Expenses"])
    assert place("salary") == ("canteen.html#paying", ["Canteen", "Paying"])
    assert place("Bicycles") == ("welcome.pptx#page=2", ["Parking"])
    assert place("Beacon") == ("rooms.xlsx", ["Meeting rooms"])
    assert place("certificate") == ("parental%20leave.docx", ["Parental leave", "Applying"])
    assert place("lighthouse") == ("fire%20drill.eml", [])


def test_a_damaged_picture_does_not_fail_the_mail_that_it_is_attached_to(picture):
    require_tool("tesseract")
    message = mail("Papers", "See the picture.")
    message.add_attachment(picture[:200], "image", "png", filename="cut.png")
    history = run_stages([READ | {"ocr": True}], [{"id": "m", "file_content": bytes(message), "file_path": "m.eml"}])
    assert [doc["title"] for doc in history.indexed] == ["Papers"]
    assert "cut.png in m.eml: it is truncated or damaged" in history.failed[0].reason
