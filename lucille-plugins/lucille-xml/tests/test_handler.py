import io
import random
import tracemalloc
import uuid

import pytest

from lucille import ConfigError, LucilleError
from lucille_testing import attach_context, run_connector
from lucille_xml import records
from lucille_xml.handler import XMLFileHandler


def documents(xml, **settings):
    by_path = {} if "xpath_id_path" in settings else {"xml_id_path": "/all/item/id"}
    handler = attach_context(XMLFileHandler(**{"xml_root_path": "/all/item", **by_path, **settings}))
    stream = io.BytesIO(xml.encode() if isinstance(xml, str) else xml)
    return handler.read(stream, "items.xml")


def read(xml, **settings):
    return [(doc.id, doc["xml"]) for doc in documents(xml, **settings)]


RECORDS = [
    '<item k="{}"/>',
    "<item k='{}' note='a > \"b\" />' />",
    '<item k="{}"></item\r\n >',
    '<item k="{}"><item/></item>',
    '<item k="{}">x/></item>',
    '<item\r\nk="{}"><![CDATA[</item>]]><!-- </item> --><?p </item>?></item>',
    '<item k="{}">' + "é青🍵&amp;" * 700 + "</item>",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_each_record_is_its_exact_source_text(encoding):
    choose = random.Random(1).choice
    expected = [(str(number), choose(RECORDS).format(number)) for number in range(600)]
    between = ["", "\r\n", "<items/>", "<!-- <item k='no'/> -->", "<other><item k='no'/></other>", "ü"]
    xml = f"<all>{''.join(choose(between) + text for _, text in expected)}</all>"
    assert read(xml.encode(encoding), xpath_id_path="@k", encoding=encoding) == expected


def test_an_empty_record_ends_before_its_parents_closing_tag():
    assert read('<all><item k="1"/></all>', xpath_id_path="@k") == [("1", '<item k="1"/>')]


def test_a_byte_order_mark_is_skipped():
    assert read("\ufeff<all><item><id>é</id></item></all>") == [("é", "<item><id>é</id></item>")]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("@k", "K"),
        ("@s:k", "K"),
        ("code", "a"),
        ("code[@type='x']", "East"),
        ("/item/code[2]", "East"),
        ("*[name()='s:code']", "East"),
        ("concat(@k, '-', count(code))", "K-2"),
        ("count(../*)", "1"),
    ],
)
def test_an_xpath_id_sees_the_record_alone_with_what_was_declared_above(expression, expected):
    xml = """<!DOCTYPE all [<!ENTITY wing "East">]><all xmlns="urn:a" xmlns:s="not a URI"><other/>
        <item s:k="K" xml:lang="en"><code>a</code><s:code type="x">&wing;</s:code></item></all>"""
    assert [doc.id for doc in documents(xml, xpath_id_path=expression)] == [expected]


def test_an_empty_id_is_random_or_skipped():
    xml = "<all><item/><item><id> </id></item></all>"
    (random_id, _), (space, _) = read(xml, doc_id_prefix="p-")
    assert uuid.UUID(random_id.removeprefix("p-"))
    assert space == "p- "
    assert [doc_id for doc_id, _ in read(xml, skip_empty_id=True)] == [" "]


def test_a_root_path_that_matches_nothing_shows_the_files_paths(caplog):
    assert read("<all><item/></all>", xml_root_path="//item", xpath_id_path="@k") == []
    assert "it has /all, /all/item" in caplog.text


@pytest.mark.parametrize(
    ("rest", "message"),
    [("\n<item>R&D</item></all>", "line 2, column 10"), ("<s:item/></all>", "unbound prefix"), ("", "file ends")],
)
def test_the_records_before_an_error_stay(rest, message):
    found = documents("<all><item><id>1</id></item>" + rest)
    assert next(found).id == "1"
    with pytest.raises(LucilleError, match=message):
        next(found)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["é", "é" * 100_000], ids=["short", "long"])
def test_another_encoding_names_the_setting(encoding, text):
    with pytest.raises(LucilleError, match='"encoding"'):
        read(f"<all>{text}</all>".encode(encoding))


def test_utf_16_that_is_also_valid_utf_8_names_the_setting():
    with pytest.raises(LucilleError, match='"encoding"'):
        read("<all/>".encode("utf-16-le"))


@pytest.mark.parametrize("settings", [{}, {"xpath_id_path": "id"}])
def test_nothing_external_is_loaded(tmp_path, settings):
    (tmp_path / "secret").write_text("hidden")
    (tmp_path / "all.dtd").write_text('<!ENTITY uuml "hidden">')
    xml = f"""<!DOCTYPE all SYSTEM "{tmp_path}/all.dtd" [<!ENTITY file SYSTEM "{tmp_path}/secret">]>
        <all><item><id>M&uuml;ller&file;</id></item></all>"""
    assert read(xml, **settings) == [("M&uuml;ller", "<item><id>M&uuml;ller&file;</id></item>")]


def nested_entities(seed, levels, width):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * width}">' for n in range(levels))
    return f'<!DOCTYPE all [<!ENTITY e0 "{seed}">{entities}]><all><item><id>&e{levels};</id></item></all>'


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        pytest.param(nested_entities("lol", 10, 10), "entities expand", id="text"),
        pytest.param(nested_entities("<a/>", 10, 10), "entities expand", id="elements"),
        pytest.param(nested_entities("x" * 100_000, 1, 90), "entities expand", id="quadratic"),
        pytest.param(nested_entities("lol", 10, 10).replace("<id>", "<id k='&e10;'>"), "amplification", id="attribute"),
        pytest.param(nested_entities("x", 50_000, 1), "10,000 entities", id="chain"),
        pytest.param("<all>" + "<a>" * 100_000, "nested more than 1,000", id="depth"),
        pytest.param(f"<{'a' * 1000}>" * 999, "path is longer", id="names"),
        pytest.param("<all " + " ".join(f"a{n}=''" for n in range(20_000)) + "/>", "attributes", id="attributes"),
        pytest.param('<!DOCTYPE all [<!ENTITY r "<item/>">]><all>&r;</all>', "out of an entity", id="record"),
    ],
)
def test_bombs_are_refused(xml, message):
    with pytest.raises(LucilleError, match=message):
        read(xml)


def test_an_endless_tag_fails_the_file():
    with pytest.raises(LucilleError, match="maxRecordBytes"):
        read("<all><item k='" + "x" * 2000, max_record_bytes=1000)


@pytest.mark.parametrize("settings", [{}, {"xpath_id_path": "id"}])
@pytest.mark.parametrize(
    ("content", "limit"),
    [("x" * 2000, "1,000 bytes"), ("x" * 300_000, "1,000 bytes"), ("<a/>" * 60, "50 elements")],
    ids=["long", "longer-than-a-chunk", "swelling"],
)
def test_a_record_past_a_limit_fails_alone(monkeypatch, settings, content, limit):
    monkeypatch.setattr(records, "MAX_RECORD_NODES", 50)
    xml = f"<all><item><id>1</id></item>\n<item><id>2{content}</id></item><item><id>3</id></item></all>"
    first, rejected, last = documents(xml, max_record_bytes=1000, **settings)
    assert (first.id, last.id, last["xml"]) == ("1", "3", "<item><id>3</id></item>")
    assert rejected.reason.startswith(f"items.xml, line 2: it has more than the limit of {limit}")


@pytest.mark.parametrize("encoding", ["ISO-8859-7", "windows-1253", "Shift_JIS", "UTF-16"])
def test_a_file_is_read_in_the_encoding_that_it_declares(encoding):
    xml = f"<?xml version='1.0' encoding='{encoding}'?><all><item><id>Ω</id></item></all>"
    assert read(xml.encode(encoding)) == [("Ω", "<item><id>Ω</id></item>")]


def test_an_unknown_declared_encoding_names_the_setting():
    with pytest.raises(LucilleError, match='not klingon text: set "encoding"'):
        read("<?xml version='1.0' encoding='klingon'?><all/>")


def test_the_files_own_entities_are_written_out():
    doctype = """<!DOCTYPE all [<!ENTITY q '"R&amp;D"'><!ENTITY b "<b>&q;</b>">]>"""
    [(_, text)] = read(f'{doctype}<all><item k="&q;"><id>1</id>&b;&lt;<![CDATA[&b;]]></item></all>')
    assert text == '<item k="&quot;R&amp;D&quot;"><id>1</id><b>"R&amp;D"</b>&lt;<![CDATA[&b;]]></item>'


def test_a_very_long_text_is_fine():
    record = f"<item k='1'>{'x' * 12_000_000}</item>"
    assert read(f"<all>{record}</all>", xpath_id_path="@k") == [("1", record)]


def test_memory_does_not_grow_with_the_file():
    xml = b"<all>" + (b"<item><id>1</id>" + b"x" * 2000 + b"</item><other>" + b"y" * 2000 + b"</other>") * 5000
    found = documents(xml + b"</all>")
    tracemalloc.start()
    count = sum(1 for _ in found)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 5000
    assert peak < len(xml) / 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one"),
        ({"xml_id_path": "/all/item/id", "xpath_id_path": "id"}, "exactly one"),
        ({"xml_id_path": "/all/items/id"}, "at or below"),
        ({"xpath_id_path": "id["}, "not valid XPath"),
        ({"xpath_id_path": "id", "output_field": "id"}, "reserved"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        XMLFileHandler(xml_root_path="/all/item", **settings)


def test_records_without_an_id_keep_their_random_ones_when_a_lane_reads_the_file_again(tmp_path):
    (tmp_path / "items.xml").write_text(f"<all>{'<item>some text</item>' * 2000}</all>")
    handler = {"xmlRootPath": "/all/item", "xpathIdPath": "@k"}
    connector = {"class": "FileConnector", "paths": [str(tmp_path)], "fileHandlers": {"xml": handler}}
    first, second = run_connector(connector), run_connector(connector)
    ids = [doc.id for doc in first.indexed]
    assert [doc.id for doc in first.published] == ids  # The history reads the file for itself.
    assert len({*ids, *(doc.id for doc in second.indexed)}) == 4000
