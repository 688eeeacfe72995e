import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lucille import ConfigError, LucilleError
from lucille.builtin.file_handlers import blocks, text
from lucille.builtin.file_handlers.csv import dialect, reading
from lucille.builtin.file_handlers.csv.handler import CSVFileHandler
from lucille_testing import attach_context

CLEAN = "sku,name,price\nA1,Sencha,8.50\nB2,Assam Gold,6\n"


@pytest.fixture
def read(read_with):
    return lambda content, source="teas.csv", **options: read_with(CSVFileHandler(**options), content, source)


def columns(documents):
    return [
        {k: v for k, v in doc.items() if k not in ("id", "source", "filename", "csvLineNumber")} for doc in documents
    ]


def test_a_row_becomes_fields_in_order(read):
    documents, _ = read(CLEAN, "data/teas.csv")
    assert list(documents[0].items()) == [
        ("id", "teas.csv-1"),
        ("source", "data/teas.csv"),
        ("filename", "teas.csv"),
        ("sku", "A1"),
        ("name", "Sencha"),
        ("price", "8.50"),
        ("csvLineNumber", 1),
    ]


@pytest.mark.parametrize("options", [{}, {"id_field": "sku"}])
@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in ";\t|"),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r")),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        f"\n \n,,\n{CLEAN}\n,,\n \n",
        f"Teas\n{CLEAN}",
        f"Our teas,,\n{CLEAN}",
        f",Our teas,\n,,\n{CLEAN}",
        f"Our teas\nSpring list\nby the shop\n\n{CLEAN}",
        f"Our teas, spring\n{CLEAN}",
        f"Teas\nExported:,2024-03-01\n\n{CLEAN}",
        "Our teas, spring\n" + CLEAN.replace(",", ";"),
        "Teas\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ", ").replace("Sencha", '"Sencha"'),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_documents(read, content, options):
    assert read(content, **options) == read(CLEAN, **options)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name;price, EUR\nA;1,5\nB;2\n", [{"name": "A", "price, EUR": "1,5"}, {"name": "B", "price, EUR": "2"}]),
        ("k,tags\n1,a;b;c\n2,d;e;f\n", [{"k": "1", "tags": "a;b;c"}, {"k": "2", "tags": "d;e;f"}]),
        ("tags\na;b\nc;d\n", [{"tags": "a;b"}, {"tags": "c;d"}]),
        (",value\na,b\nc,d\n", [{"column_1": "a", "value": "b"}, {"column_1": "c", "value": "d"}]),
        ("name,,\nA,1,2\nB,,4\n", [{"name": "A", "column_2": "1", "column_3": "2"}, {"name": "B", "column_3": "4"}]),
        ("k,tag, tag\n1,a,b\n", [{"k": "1", "tag": ["a", "b"]}]),
        (" k ,v\u00a0\n1,2\n", [{"k": "1", "v": "2"}]),
        ("id,csvLineNumber\na,9\n", [{"column_id": "a", "column_csvLineNumber": "9"}]),
        ("Staff\nName,Team\nAnn,Sales\n", [{"Name": "Ann", "Team": "Sales"}]),
        ("Exported:,today\nsku,n\nA1,2\n", [{"sku": "A1", "n": "2"}]),
        ("Our teas, spring\nsku,n\nA1,2\n", [{"sku": "A1", "n": "2"}]),
        ("Our teas\n\nname\nSencha\n", [{"name": "Sencha"}]),
        ("Fruit,Kg\nApple,unknown\nPear,3\n", [{"Fruit": "Apple", "Kg": "unknown"}, {"Fruit": "Pear", "Kg": "3"}]),
        ("Fruit,Kg\n\nApple,2\nPear,3\n", [{"Fruit": "Apple", "Kg": "2"}, {"Fruit": "Pear", "Kg": "3"}]),
        ("By year\nland,2023,2024\nNL,1,2\n", [{"land": "NL", "2023": "1", "2024": "2"}]),
    ],
)
def test_finds_the_table(read, content, expected):
    documents, rejected = read(content)
    assert (columns(documents), rejected) == (expected, [])


def test_a_header_that_is_too_short_is_not_taken_for_a_title(read):
    documents, rejected = read("sku,name\nA1,Sencha,8\nB2,Assam,6\n")
    assert documents == []
    assert rejected[0].reason == "teas.csv, line 2: it has 3 cells, but the header on line 1 has 2"


def test_settings_overrule_what_would_be_found(read):
    assert columns(read("a;b\n1;2\n", separator_char=",")[0]) == [{"a;b": "1;2"}]
    assert columns(read("x,y\na,b\n1,2\n", header_line=2)[0]) == [{"a": "1", "b": "2"}]


def test_a_bad_record_fails_alone_with_its_lines_and_uses_up_a_number(read):
    documents, rejected = read('My teas\n\nk,v\n1,a\n2,"two\nlines",extra\n\n4,"x"y\n5,e\n6,f\n7,g\n')
    assert [doc["id"] for doc in documents] == ["teas.csv-1", "teas.csv-5", "teas.csv-6", "teas.csv-7"]
    assert [(each.id, each.reason.split(":")[0]) for each in rejected] == [
        ("teas.csv:5", "teas.csv, lines 5-6"),
        ("teas.csv-4", "teas.csv, line 8"),
    ]


def test_a_rejected_row_has_its_own_id_or_else_its_place(read):
    _, rejected = read("k,v\nA,1,extra\n,2\nC,3\nD,4\n", id_field="k")
    assert [each.id for each in rejected] == ["A", "teas.csv:3"]


def test_an_open_quote_fails_the_file(read):
    with pytest.raises(LucilleError, match="line 3 is never closed"):
        read('k,v\n1,a\n2,"b\n3,c\n')


def test_a_missing_id_column_is_named_with_those_there_are(read):
    with pytest.raises(LucilleError, match='"SKU" is not in the header, which has "sku", "name"'):
        read(CLEAN, id_field="SKU")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-32", "utf-16-le", "utf-16-be"])
def test_another_encoding_needs_the_setting(read, encoding):
    content = "name\nthé\n".encode(encoding)
    with pytest.raises(LucilleError, match='set "encoding"'):
        read(content)
    assert columns(read(content, encoding=encoding)[0]) == [{"name": "thé"}]


def test_a_large_cell_is_read_and_other_code_keeps_its_limit(read):
    cell = "a line\n" * 800_000
    assert columns(read(f'k,v\n1,"{cell}"\n')[0]) == [{"k": "1", "v": cell}]
    with pytest.raises(csv.Error, match="field limit"):
        next(csv.reader(["x" * 200_000]))


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("2,LONG", "line 3: it is longer than the limit of 100,000 characters"),
        ('2,"LONG\n9,inside\n"', "lines 3-5: it is longer than the limit of 100,000 characters"),
        ('2,"start\nLONG\n9,inside\nend"', "lines 3-6: it is longer than the limit of 100,000 characters"),
        ("," * 90_000, "line 3: it has more than the limit of 80,000 cells"),
    ],
    ids=["plain", "opens-a-quote", "inside-a-quote", "cells"],
)
def test_a_row_past_a_limit_fails_alone(read, monkeypatch, row, problem):
    monkeypatch.setattr(text, "MAX_RECORD_CHARS", 100_000)
    monkeypatch.setattr(blocks, "LONGEST_RAW_LINE", 1000)
    monkeypatch.setattr(reading, "MAX_CELLS", 80_000)
    documents, [rejected] = read("k,v\n1,a\n" + row.replace("LONG", "x" * 300_000) + "\n3,c\n")
    assert [(doc["id"], doc["k"]) for doc in documents] == [("teas.csv-1", "1"), ("teas.csv-3", "3")]
    assert rejected.reason == f"teas.csv, {problem}"


def test_a_cell_of_too_many_lines_fails_alone(read):
    limit = dialect._csv.field_size_limit(200_000)
    try:
        documents, [rejected] = read('k,v\n1,a\n2,"' + '9,""x""\n' * 40_000 + '"\n3,c\n')
    finally:
        dialect._csv.field_size_limit(limit)
    assert [doc["k"] for doc in documents] == ["1", "3"]
    assert "lines 3-40003: it is longer" in rejected.reason


@pytest.mark.parametrize(
    "content",
    [
        "Guests\nSmith, John\nDoe, Jane\n",
        "Wohnort\nHof, Bayern\n12 High St, Leeds\n3 Low Rd, York\n",
        "Teesorten\nSorte;Land\nSencha;Japan\n",
        "Sorte,,\nSencha,Japan,grün\nAssam,Indien,schwarz\n",
        "Stand,2024-03-01\nSorte,Preis\nSencha,8\nAssam,6\n",
    ],
)
def test_an_ambiguous_header_fails_the_file(read, content):
    with pytest.raises(LucilleError, match=r"may be on line 1 .* or on line 2 .*: set headerLine"):
        read(content)


def test_the_header_of_one_column_is_not_taken_for_a_title(read):
    documents, rejected = read("name\nSmith, John\nDoe, Jane\n")
    assert (documents, len(rejected)) == ([], 2)
    assert "in quotes or, if that line is a title, set headerLine" in rejected[0].reason


def test_the_id_column_shows_where_the_header_is(read):
    assert columns(read("Sorten,neu\nNr,Sorte\nA,Sencha\n", id_field="Nr")[0]) == [{"Nr": "A", "Sorte": "Sencha"}]


@pytest.mark.parametrize("rows", [2, 9000])
@pytest.mark.parametrize(
    ("last", "is_totals"), [("Total,,7", True), (",Summe:,7", True), (",,7", True), ("Total,Fuel,7", False)]
)
def test_a_last_row_of_totals_is_pointed_out(caplog, rows, last, is_totals):
    content = "sku,name,n\n" + "A1,Anchor with chain,3\n" * rows + f"{last}\n"
    list(attach_context(CSVFileHandler()).read_packed(io.BytesIO(content.encode()), "f.csv"))
    assert ("looks like totals" in caplog.text) == is_totals


@pytest.mark.parametrize("written", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_the_setting(read, written):
    assert columns(read("\ufeffname\nthé\n".encode(written), encoding="windows-1252")[0]) == [{"name": "thé"}]


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"])
def test_a_workbook_is_named_as_one(read, start):
    with pytest.raises(LucilleError, match=r"it is a workbook.*ExcelFileHandler"):
        read(start + b"rest", encoding="latin-1")


def test_an_ignored_cell_is_not_replaced_by_the_path(read):
    [doc], _ = read("k,source\n1,-\n", ignored_terms=["-"])
    assert "source" not in doc


@pytest.mark.parametrize("options", [{"id_field": "k", "doc_id_prefix": "p"}, {"id_fields": ["k", "j"]}])
def test_rows_without_an_id_do_not_share_one(read, options):
    documents, rejected = read("k,j,v\n,,a\n,,b\n", **options)
    assert (documents, [each.id for each in rejected]) == ([], ["teas.csv:2", "teas.csv:3"])


def test_files_of_one_name_fail_or_get_ids_by_path(write, walk):
    old, new = write("in/2023/sales.csv", "n\n1\n"), write("in/2024/sales.csv", "n\n2\n")
    [rejected] = walk("in", fileHandlers={"csv": {}}).rejected
    assert all(part in rejected.reason for part in (old.as_uri(), new.as_uri(), "idsByPath"))
    published = walk("in", fileHandlers={"csv": {"idsByPath": True}}).published
    assert sorted(doc.id for doc in published) == [f"{old.as_uri()}-1", f"{new.as_uri()}-1"]


def test_reserved_columns_are_renamed_or_give_the_id(read):
    for ignored in ([], ["-"]):
        [doc], _ = read("id,run_id,___dropped,v\n7,r,true,x\n", id_field="id", doc_id_prefix="p", ignored_terms=ignored)
        assert (doc["id"], columns([doc])) == ("p7", [{"column_run_id": "r", "column____dropped": "true", "v": "x"}])


@pytest.mark.parametrize(
    ("source", "name"), [("C:\\d\\a.csv", "a.csv"), ("file:///a.zip!b.csv", "b.csv"), ("/a.zip!x/b\\c.csv", "b\\c.csv")]
)
def test_the_file_name(read, source, name):
    assert read(CLEAN, source)[0][0]["filename"] == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id_field": "a", "doc_id_format": "%d"}, "docIdFormat"),
        ({"id_field": "a", "doc_id_format": "%s-%s"}, "needs 2 values"),
        ({"separator_char": ""}, "must not be empty"),
        ({"separator_char": '"'}, "cannot be a quote"),
        ({"encoding": "base64"}, "must be a text encoding"),
        ({"line_number_field": "id"}, "reserved"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        CSVFileHandler(**options)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.lists(st.text('a1 ,;\t|"\n\\é\u2028'), min_size=3, max_size=3)), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_comes_back(rows, separator):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows([["a", "b", "c"], *rows])
    attach_context(handler := CSVFileHandler())
    documents = handler.read(io.BytesIO(written.getvalue().encode()), "f.csv")
    assert [[doc[name] for name in "abc"] for doc in documents] == [row for row in rows if "".join(row).strip()]


@pytest.mark.parametrize(
    "content",
    ["A1,Anchor,12.5\nB2,Buoy,3\n", "Ann;ann@example.org\nBo;bo@example.org\n", "2024-03-05,x\n2024-03-06,y\n"],
)
def test_a_first_record_is_not_lost_as_the_header(read, content):
    with pytest.raises(LucilleError, match=r"line 1 .* looks like a record.*headerLine: 1"):
        read(content)
    assert len(read(content, header_line=1)[0]) == 1


@pytest.mark.parametrize(
    "header", ["0,1,2", "Region,1,2", "Region,2023,2024", "Region,3/1/24,3/2/24", "Region,Lat,10", "name,10,20"]
)
def test_numbers_may_be_names(read, header):
    assert list(columns(read(f"{header}\nNorth,5,6\nSouth,7,8\n")[0])[0]) == header.split(",")


def test_labelled_values_are_not_passed_over_as_notes(read):
    with pytest.raises(LucilleError, match="headerLine"):
        read("Width,12\nHeight,30\nName,Bob\nColour,red\n")


def test_commas_in_the_names_and_values_of_a_file_with_semicolons(read):
    documents, _ = read("Name, first;Price, net\nMeier, A;12,50\n")
    assert columns(documents) == [{"Name, first": "Meier, A", "Price, net": "12,50"}]


def test_a_second_byte_order_mark_is_no_part_of_a_name(read):
    assert read(f"\ufeff\ufeff{CLEAN}", id_field="sku")[0][0]["sku"] == "A1"


@pytest.mark.parametrize("last", ["Total,2 items,3 EUR", "Gesamtsumme:,,CHF 3.00"])
def test_totals_may_have_units(caplog, read, last):
    read(f"{CLEAN}{last}\n")
    assert "looks like totals" in caplog.text
