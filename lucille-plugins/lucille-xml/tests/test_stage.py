import pytest

from lucille import ConfigError, Document, StageError
from lucille_testing import process, start_stage
from lucille_xml.stage import XPathExtractor

BOOK = """<book lang="en"><title k="1">Tides</title><div>6</div><mod>4</mod><text>words</text><a-b>1</a-b>
    <título>Mareas</título><!--old--></book>"""


def extract(expression, xml):
    doc = Document("d", xml=xml)
    process(start_stage(XPathExtractor, field_mapping={expression: ["out"]}), doc)
    return doc.get_list("out")


@pytest.mark.parametrize("xml", [BOOK, BOOK.replace("<book", '<book xmlns="urn:books"')], ids=["plain", "namespace"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("book/title", ["Tides"]),
        ("title", []),
        ("./book/@lang | book/div", ["en", "6"]),
        ("*/child::title/attribute::k", ["1"]),
        ("//title[@k = 1 and ../div > 5]", ["Tides"]),
        ("//div div //mod", ["1.5"]),
        ("book/div mod book/mod * 2", ["4"]),
        ("//a-b - -1", ["2"]),
        ("//text/text()", ["words"]),
        ("//título", ["Mareas"]),
        ("//comment()", ["old"]),
        ("concat('a/b and ', book/title)", ["a/b and Tides"]),
        ("count(book/*) > 2", ["true"]),
        ("100000000000 * 10", ["1000000000000"]),
        ("1 div 10000000", ["0.0000001"]),
        ("-0", ["0"]),
        ("number(book/title)", ["NaN"]),
    ],
)
def test_expressions(xml, expression, expected):
    assert extract(expression, xml) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("//title", ["one", "two"]),
        ("/a/title[2]", ["two"]),
        ("//dc:title", ["two"]),
        ("//dc:*", ["two"]),
        ("//*[name()='dc:title']", ["two"]),
        ("//@k", ["v"]),
        ("//other:title", []),
    ],
)
@pytest.mark.parametrize("start", ['<a xmlns:dc="urn:dc">', "<a>", '<?xml version="1.0"?><a>'])
def test_prefixes_whether_or_not_they_are_declared(start, expression, expected):
    assert (
        extract(expression, f'{start}<title>one</title><dc:title x:k="v" xmlns:x="urn:x">two</dc:title></a>')
        == expected
    )


def test_a_record_cut_from_under_its_declarations():
    assert extract("/piece/@lang | piece/ref", '<m:piece t:lang = "en"><r:ref>P-1</r:ref></m:piece>') == ["en", "P-1"]


@pytest.mark.parametrize("xml", ["<m:a>1</m:a><m:a>2</m:a>", "<m:a>R&D</m:a>"])
def test_an_undeclared_prefix_excuses_nothing_else(xml):
    with pytest.raises(StageError, match="cannot read the XML"):
        extract("/a", xml)


@pytest.mark.parametrize("expression", ["//a[", "//a[matches(., 'x')]", "substring()", "$v", ""])
def test_what_is_not_xpath_1_is_refused(expression):
    with pytest.raises(ConfigError, match="not valid XPath"):
        XPathExtractor(field_mapping={expression: ["out"]})


def test_only_internal_entities_are_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    xml = f"""<!DOCTYPE a SYSTEM "{secret}" [<!ENTITY own "own"><!ENTITY file SYSTEM "{secret}">]><a>&own;&file;</a>"""
    assert extract("/a", xml.replace("&file;", "")) == ["own"]
    with pytest.raises(StageError, match="'file' not defined"):
        extract("/a", xml)


def test_malformed_xml_fails_its_document():
    with pytest.raises(StageError, match='cannot read the XML in "xml"'):
        extract("/a", "<a>Salt & Sea</a>")


def test_every_value_is_read_and_bytes_in_their_declared_encoding():
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'.encode("latin-1")
    assert extract("/a", ["<a>1</a>", "", declared]) == ["1", "é"]


def test_an_entity_bomb_fails_its_document():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    with pytest.raises(StageError, match="amplification"):
        extract("/a", f'<!DOCTYPE a [<!ENTITY e0 "lol">{entities}]><a>&e10;</a>')


@pytest.mark.parametrize("declaration", ["\ufeff", '<?xml version="1.0" encoding="UTF-16"?>'])
def test_the_text_is_taken_as_already_decoded(declaration):
    assert extract("/a", f"{declaration}<a>é</a>") == ["é"]


def test_a_very_long_text_is_fine():
    assert extract("string-length(/a)", f"<a>{'x' * 12_000_000}</a>") == ["12000000"]
