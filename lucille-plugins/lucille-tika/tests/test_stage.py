"""The stage against one real server, which it is given as `serverUrl`."""

import base64
import io
import random
import re
import uuid

import docx
import pptx
import pytest

from lucille import ConfigError, Document, StageError
from lucille_testing import process, run_stages, start_stage
from lucille_testing.http_fakes import FakeServer, FaultProxy, Response
from lucille_tika.local_server import LocalServer, find_java
from lucille_tika.stage import TextExtractor

TIDE = "High tide is at noon today"


@pytest.fixture(scope="module")
def url(jar):
    server = LocalServer(str(uuid.uuid4()), [find_java(), "-XX:TieredStopAtLevel=1"], [str(jar)], 1)
    server.start()
    with server.turn(retry=False) as url:
        yield url
    server.stop()


@pytest.fixture
def extract(url):
    def extract(content, fields=None, **settings):
        doc = Document("d", fields, content=content)
        process(start_stage(TextExtractor, **{"byte_array_field": "content", "server_url": url, **settings}), doc)
        del doc["content"]
        return doc

    return extract


def test_pdf(extract, samples):
    doc = extract(samples.pdf(TIDE, "Low water follows at six"))
    assert " ".join(doc["text"].split()) == f"{TIDE} Low water follows at six"
    assert doc["tika_content_type"] == "application/pdf"
    assert (doc["tika_dc_title"], doc["tika_dc_creator"], doc["tika_xmptpg_npages"]) == (
        "Almanac",
        "Harbour Office",
        "2",
    )
    assert "org.apache.tika.parser.pdf.PDFParser" in doc["tika_x_tika_parsed_by"]


def test_word_as_base64(extract, samples):
    assert extract(base64.b64encode(samples.word("Marée 潮")).decode())["text"].strip() == "Marée 潮"


def test_only_the_body_of_html_is_added_to_the_field(extract, samples):
    assert extract(samples.html("Marée"), {"body": "old"}, text_field="body")["body"] == ["old", "Marée\n"]


def test_an_archives_members_give_their_text_and_a_bad_one_is_noted(extract, samples):
    doc = extract(samples.zip({"a.html": samples.html("alpha"), "b.pdf": samples.pdf(TIDE, password="secret")}))
    assert doc["text"].split() == ["a.html", "alpha", "b.pdf"]
    assert doc["tika_x_tika_exception_embedded_exception"] == "it is protected by a password"


def test_the_choice_and_names_of_metadata(extract, samples):
    lists = {"whitelist": ["dc_title", "content_type", "dc_creator"], "blacklist": ["dc_creator"]}
    doc = extract(samples.pdf(TIDE), metadata_prefix="", field_names_field="names", **lists)
    assert sorted(doc["names"]) == ["content_type", "dc_title"]
    assert set(doc) == {"id", "text", "names", "content_type", "dc_title"}


@pytest.mark.parametrize(("key", "value"), [("resourceName", '潮 "Q1";\r\n+%.css'), ("Content-Type", "text/css")])
def test_given_metadata_helps_to_tell_the_type_and_comes_out_again(extract, key, value):
    fields = {"hint": value, "tags": ["a", "b"]}
    doc = extract(b"p { color: red }", fields, metadata_fields={key: "hint", "My Tags": "tags", "other": "absent"})
    assert doc["tika_content_type"].startswith("text/css")
    assert doc["tika_my_tags"] == ["a", "b"]
    assert doc.get("tika_resourcename") == (value if key == "resourceName" else None)


def test_a_wrong_content_type_does_not_overrule_the_content(extract, samples):
    doc = extract(samples.pdf(TIDE), {"type": "text/html"}, metadata_fields={"Content-Type": "type"})
    assert doc["text"].strip() == TIDE


def test_the_text_limit_truncates(extract, samples):
    assert extract(samples.html(TIDE), text_content_limit=9)["text"] == "High tide"


def test_bad_files_fail_alone_with_name_and_reason(url, samples, tmp_path):
    pdf, word = samples.pdf(TIDE), samples.word(TIDE)
    bad = {
        "locked.pdf": (samples.pdf(TIDE, password="secret"), "password"),
        "tenth.pdf": (pdf[: len(pdf) // 10], "truncated"),
        "nearly.pdf": (pdf[:-30], "truncated"),
        "half.docx": (word[: len(word) // 2], "truncated"),
        "hollow.pdf": (pdf[:100] + b"%%EOF", "Missing root object"),
        "large.txt": (b"x" * 100_001, "maxFileBytes"),
        "missing.pdf": (None, "No such file"),
    }
    good = ["潮汐表.pdf", "مد و جزر 100% #1.pdf"]
    for name, (content, _) in (bad | dict.fromkeys(good, (pdf, None))).items():
        if content:
            (tmp_path / name).write_bytes(content)
    history = run_stages(
        [{"class": "TextExtractor", "filePathField": "path", "serverUrl": url, "maxFileBytes": 100_000}],
        [{"id": name, "path": (tmp_path / name).as_uri()} for name in [*bad, *good]],
    )
    assert [(doc.id, doc["text"].strip()) for doc in history.indexed] == [(name, TIDE) for name in good]
    for failure, (name, (_, reason)) in zip(history.failed, bad.items(), strict=True):
        assert re.search(f"{name}: .*{reason}", failure.reason)


def test_a_whole_pdf_with_something_after_its_end_is_read(extract, samples):
    assert extract(samples.pdf(TIDE) + b"<p>Thank you for your visit</p>\n" * 200)["text"].strip() == TIDE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", ["P1 incidents this week", "ID3 tags", "<html> is a tag", "BM und Grüße", "東京"])
def test_a_text_file_is_text_whatever_its_first_letters(extract, text, encoding):
    assert extract(text.encode(encoding), {"file_path": "file:///notes.TXT"})["text"].strip() == text


def test_the_encoding_of_a_text_file_is_stated_and_never_guessed(extract):
    content, fields = "東京の天気".encode("shift_jis"), {"file_path": "weather.txt"}
    with pytest.raises(StageError, match='set "encoding"'):
        extract(content, fields)
    assert extract(content, fields, encoding="shift_jis")["text"].strip() == "東京の天気"


def test_markdown_has_a_form_feed_between_pages_and_slides(extract, samples):
    doc = extract(samples.pdf(TIDE, "", TIDE), format="markdown")
    assert (doc["text"], doc["content_type"]) == (f"{TIDE}\f\f{TIDE}", "application/pdf")
    deck = pptx.Presentation()
    for title in ("First", "Second"):
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    deck.save(file := io.BytesIO())
    assert extract(file.getvalue(), format="markdown")["text"] == "First\fSecond"


def test_markdown_keeps_headings_and_tables(extract):
    document = docx.Document()
    document.add_heading("Tides", 2)
    for cell, text in zip(document.add_table(2, 2)._cells, ["Port", "Time", "Hull", "6:10"], strict=True):
        cell.text = text
    document.save(file := io.BytesIO())
    text = extract(file.getvalue(), format="markdown")["text"]
    assert text.startswith("## Tides\n\n| Port | Time |\n| - | - |\n| Hull | 6:10 |")


def test_read_document_hands_other_formats_to_tika(url):
    stage = start_stage({"class": "ReadDocument", "tika": {"serverUrl": url}})
    doc = Document("d", file_path="note.rtf", file_content=rb"{\rtf1\ansi High tide\par}")
    process(stage, doc)
    assert (doc["text"], doc["content_type"], doc["title"]) == ("High tide", "application/rtf", "note")
    with pytest.raises(StageError, match="nor Tika finds text"):
        process(stage, Document("d", file_content=random.Random(1).randbytes(500)))


def test_an_outage_is_no_fault_of_a_file_even_where_partial_text_is_allowed(url, samples, monkeypatch):
    monkeypatch.setattr("lucille_tika.server._RESTART_SECONDS", 0)
    with FaultProxy(url, lambda request: Response(503) if len(proxy.requests) > 1 else None) as proxy:
        stage = start_stage(TextExtractor, byte_array_field="content", server_url=proxy.url, allow_partial=True)
        with pytest.raises(StageError, match="no Tika server answers") as raised:
            process(stage, Document("d", content=samples.html(TIDE)))
    assert raised.value.fatal


def test_partial_text_may_be_kept(extract, samples):
    word = samples.word(TIDE)
    assert extract(word[: len(word) // 2], allow_partial=True)["text"].strip() == TIDE
    locked = extract(samples.pdf(TIDE, password="secret"), allow_partial=True)
    assert (locked["text"].strip(), locked["tika_content_type"]) == ("", "application/pdf")


def test_empty_extractions_are_counted(url, samples):
    contents = [b"", random.Random(1).randbytes(500), samples.html(" "), samples.html(TIDE), None]
    history = run_stages(
        [{"class": "TextExtractor", "byteArrayField": "content", "serverUrl": url}],
        [{"id": str(number), "content": content} for number, content in enumerate(contents)],
    )
    assert ["text" in doc for doc in history.indexed] == [True, True, True, True, False]
    assert history.result.connectors[0].counters == {"empty extractions": 3}


def test_a_field_that_holds_no_bytes_fails(extract):
    with pytest.raises(StageError, match="neither bytes nor base64"):
        extract("plain text!")


def test_a_server_that_breaks_off_or_is_restarting_is_tried_again(extract, url, samples):
    def fault(request):
        puts = sum(seen.method == "PUT" for seen in proxy.requests)
        if request.method == "PUT" and puts == 1:
            raise ConnectionError
        return Response(503) if request.method == "PUT" and puts == 2 else None

    with FaultProxy(url, fault) as proxy:
        assert extract(samples.html(TIDE), server_url=proxy.url)["text"].strip() == TIDE


def test_a_file_that_always_brings_the_server_down_fails(extract, url):
    proxy = FaultProxy(url, lambda request: Response(503) if request.method == "PUT" else None)
    with proxy, pytest.raises(StageError, match="each of 3 tries"):
        extract(b"poison", server_url=proxy.url)


def test_a_server_that_is_not_tika_is_refused_without_showing_its_password():
    with FakeServer(lambda request: Response(404)) as other, pytest.raises(StageError, match="serverUrl") as raised:
        start_stage(TextExtractor, byte_array_field="content", server_url=other.url.replace("//", "//me:hidden@"))
    assert "hidden" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one"),
        ({"file_path_field": "a", "byte_array_field": "b"}, "exactly one"),
        ({"file_path_field": "a", "server_url": "localhost:9998"}, "http://"),
        ({"file_path_field": "a", "server_url": "http://localhost", "tika_config_path": "a.xml"}, "cannot configure"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        TextExtractor(**settings)
