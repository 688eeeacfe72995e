import io

import pytest

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.dictionary_lookup import DictionaryLookup
from lucille.java import read_dictionary
from lucille_testing import process, start_stage

ROWS = [["DE", "Germany"], ["US", "Washington, D.C."], ["EU"], ["CH", "Schweiz", "Suisse"]]


def rows(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return list(read_dictionary(lambda _: io.BytesIO(data), "terms.csv", **options))


@pytest.mark.parametrize(
    "text",
    [
        'DE,Germany\nUS,"Washington, D.C."\nEU\nCH,Schweiz,Suisse',
        '\ufeffDE , Germany\r\n\r\n,,\r\nUS, "Washington, D.C." \r\nEU\r\nCH,Schweiz,Suisse\r\n',
        '"DE","Germany"\rUS,"Washington, D.C."\rEU\rCH,Schweiz,Suisse\r',
        "DE;Germany\n;;\nUS;Washington, D.C.\nEU\nCH;Schweiz;Suisse\n",
        "DE\tGermany\nUS\tWashington, D.C.\nEU\nCH\tSchweiz\tSuisse\n",
        "sep=|\nDE|Germany\nUS|Washington, D.C.\nEU\nCH|Schweiz|Suisse\n",
    ],
)
def test_files_as_people_save_them(text, caplog):
    assert rows(text) == ROWS
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "cause"), [("Zu\u0308rich,CH", "NFC"), ("DE,Germany,\nCH,Schweiz,", "ends every line"), ("\n", "no terms")]
)
def test_a_file_that_is_unlikely_to_do_what_was_meant_is_reported(text, cause, caplog):
    rows(text)
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tv,telly;box\nPC,laptop;desktop", [["tv", "telly;box"], ["PC", "laptop;desktop"]]),
        ("&amp;,&\n&lt;,<", [["&amp;", "&"], ["&lt;", "<"]]),
        ("&amp;\n&lt;", [["&amp;"], ["&lt;"]]),
        ('"a;b"\n"c;d"', [["a;b"], ["c;d"]]),
        ('C:\\temp,5" disk\n"two\nlines","say ""hi"""', [["C:\\temp", '5" disk'], ["two\nlines", 'say "hi"']]),
        ("", []),
    ],
)
def test_punctuation_inside_cells_stays(text, expected):
    assert rows(text) == expected


def test_a_doubtful_separator_is_reported_until_it_is_set(caplog):
    text = "Steins;Gate\nNaruto\nBleach\n"
    assert rows(text, separator=";")[0] == ["Steins", "Gate"]
    assert not caplog.text
    assert rows(text)[0] == ["Steins;Gate"]
    assert 'set "separator"' in caplog.text


@pytest.mark.parametrize("rest", ["", "\nc,d\n", "\nc,d\n" * 50_000], ids=["last", "short", "long"])
def test_an_unclosed_quote_is_refused_with_its_line(rest):
    with pytest.raises(StageError, match=r"terms\.csv:2: .*quote"):
        rows(f'a,b\n"open{rest}')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_must_be_named(encoding):
    data = ("Zürich,CH" if encoding == "cp1252" else "Bern,CH").encode(encoding)
    with pytest.raises(StageError, match='"encoding" setting'):
        rows(data)
    assert rows(data, encoding=encoding)[0][1] == "CH"


@pytest.fixture
def lookup(tmp_path):
    def start(text, source=("a",), **settings):
        path = tmp_path / "terms.csv"
        path.write_text(text, encoding="utf-8")
        return start_stage(DictionaryLookup, source=list(source), dest=["out"], dict_path=str(path), **settings)

    return start


def result(stage, **fields):
    doc = Document("d", fields)
    process(stage, doc)
    return doc.get("out")


def test_every_payload_of_every_hit_is_written(lookup):
    stage = lookup("DE,old\nde,Germany,\nEU\n", ignore_case=True)
    assert result(stage, a=["De", "eu", "XX", None, " de"]) == ["Germany", "", "EU"]


@pytest.mark.parametrize(
    ("settings", "fields", "expected"),
    [
        ({}, {"a": ["x", "y"], "b": []}, True),
        ({}, {"a": ["x", "no"], "b": "y"}, False),
        ({}, {"a": "x"}, False),
        ({}, {"a": ["x", None], "b": None}, True),
        ({}, {"a": None, "b": None}, None),
        ({"ignore_missing_source": True}, {}, True),
        ({"use_any_match": True}, {"b": ["no", "y"]}, True),
        ({"use_any_match": True}, {}, False),
        ({"use_any_match": True, "ignore_missing_source": True}, {"a": []}, False),
        ({"use_any_match": True, "ignore_missing_source": True}, {}, True),
    ],
)
def test_membership(lookup, settings, fields, expected):
    assert result(lookup("x\ny\n", source=["a", "b"], set_only=True, **settings), **fields) is expected


def test_membership_can_only_overwrite(lookup):
    with pytest.raises(ConfigError, match="updateMode"):
        lookup("x", set_only=True, update_mode="append")


def test_a_missing_file_is_named():
    with pytest.raises(StageError, match=r'cannot read "absent\.csv"'):
        start_stage(DictionaryLookup, source=["a"], dest=["b"], dict_path="absent.csv")


def test_the_fingerprint_follows_the_file(lookup):
    first = lookup("a,b").fingerprint()
    assert lookup("a,b").fingerprint() == first != lookup("a,c").fingerprint()


def test_a_byte_order_mark_outranks_the_encoding():
    assert rows("\ufeffZürich,CH", encoding="cp1252") == rows("Zürich,CH".encode("utf-16")) == [["Zürich", "CH"]]


def test_a_no_break_space_is_a_space(tmp_path):
    (path := tmp_path / "terms.csv").write_text("New\xa0York\xa0,NY\nSan Jose,SJ\n", "utf-8")
    doc = Document("d", a=["New York", "New\xa0York", "San\u202fJose"])
    process(start_stage(DictionaryLookup, source=["a"], dest=["b"], dict_path=str(path)), doc)
    assert doc["b"] == ["NY", "NY", "SJ"]
