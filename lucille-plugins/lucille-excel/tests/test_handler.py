import io
import sys
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt
from odf import opendocument, table, text

from lucille import LucilleError, Rejected
from lucille_excel.handler import ExcelFileHandler
from lucille_testing import attach_context, run_connector

STOCK = [["sku", "name", "count", "price"], ["007", "Anchor", 3, 8.5], [12, "Buoy", None, 6]]
ROWS = [{"sku": "007", "name": "Anchor", "count": 3, "price": 8.5}, {"sku": 12, "name": "Buoy", "price": 6.0}]


def xlsx(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls(**sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(**sheets):
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for row in rows:
            sheet.addElement(cells := table.TableRow())
            for value in row or [None]:
                cells.addElement(cell := table.TableCell(**ods_attributes(value)))
                if isinstance(value, str):
                    cell.addElement(text.P(text=value))
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods_attributes(value):
    if value is None:
        return {}
    return {"valuetype": "string"} if isinstance(value, str) else {"valuetype": "float", "value": value}


def read(content, **settings):
    return list(attach_context(ExcelFileHandler(**settings)).read(io.BytesIO(content), "in/shop.xlsx"))


def columns(documents):
    return [
        {name: value for name, value in doc.items() if name not in ("id", "source", "filename", "sheet", "rowNumber")}
        for doc in documents
    ]


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_each_row_of_each_sheet_is_a_document(write):
    titled = [[], [None, "Stock in March"], [], *([None, *row] for row in STOCK)]
    documents = read(write(Plain=STOCK, Empty=[], Titled=titled))
    assert repr(columns(documents)) == repr(ROWS * 2)
    assert [(doc.id, doc["sheet"], doc["rowNumber"]) for doc in documents[::2]] == [
        ("shop.xlsx-Plain-2", "Plain", 2),
        ("shop.xlsx-Titled-5", "Titled", 5),
    ]


def test_dates_times_and_booleans():
    row = [date(2024, 3, 5), datetime(2024, 7, 5, 9, 30), time(9, 30), timedelta(hours=26), False, 0]  # noqa: DTZ001
    [doc] = read(xlsx(S=[list("abcdef"), row]), time_zone_id="Europe/Paris")
    instants = [datetime(2024, 3, 4, 23, tzinfo=UTC), datetime(2024, 7, 5, 7, 30, tzinfo=UTC)]
    assert repr([doc[name] for name in "abcdef"]) == repr([*instants, "09:30:00", 93600.0, False, 0])


def test_every_cell_arrives_whatever_its_header():
    documents = read(xlsx(S=[["id", " tag", "tag", None, "sheet", 2024], ["x", "a", "b", "c", "d", 1.5]]))
    assert columns(documents) == [
        {"column_id": "x", "tag": ["a", "b"], "column_4": "c", "column_sheet": "d", "2024": 1.5}
    ]


def test_a_merged_cell_gives_its_value_to_each_row():
    rows = [[None, "kind", "name"], [None, "tea", "Assam"], [None, None, "Sencha"], [None, None, "Water"]]
    assert [doc.get("kind") for doc in read(xlsx("B2:B3", S=rows))] == ["tea", "tea", None]


def test_a_sheet_or_a_row_without_the_id_fails_alone():
    notes, first, second, without_id = read(
        xlsx(Notes=[["Read me"]] * 600, S=[*STOCK, [None, "Cleat"]]), id_field="sku"
    )
    assert 'in/shop.xlsx[Notes]: the id column "sku" is not in the header' in notes.reason
    assert (first.id, second.id, without_id.id) == ("007", "12", "in/shop.xlsx[S]:4")


def test_an_unclear_header_fails_until_its_line_is_set():
    content = xlsx(S=[["Sorten"], ["Sorte", "Land", "Farbe"], ["Sencha", "Japan", "grün"]])
    [rejected] = read(content)
    assert isinstance(rejected, Rejected)
    assert "set headerLine" in rejected.reason
    assert columns(read(content, header_line=2)) == [{"Sorte": "Sencha", "Land": "Japan", "Farbe": "grün"}]


def test_a_row_of_totals_is_pointed_out(caplog):
    assert len(read(xlsx(S=[*STOCK, ["Total", None, 3, 14.5]]))) == 3
    assert "looks like totals" in caplog.text


def test_sheets_are_chosen_by_name():
    content = xlsx(A=STOCK, B=STOCK)
    assert {doc["sheet"] for doc in read(content, sheets=["B"])} == {"B"}
    with pytest.raises(LucilleError, match='no sheet "C", only "A", "B"'):
        read(content, sheets=["C"])


@pytest.mark.parametrize("content", [b"", b"sku,name\n", xlsx(S=STOCK)[:-100]], ids=["empty", "text", "cut"])
def test_what_is_no_workbook_says_so(content):
    with pytest.raises(LucilleError, match=r"damaged, or no \.xlsx"):
        read(content)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
@pytest.mark.parametrize("corner", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_in_a_far_corner_costs_one_file(tmp_path, corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "x"
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "b.xlsx").write_bytes(xlsx(S=STOCK))
    handlers = {"xlsx": {"maxMemoryMb": 300}}
    history = run_connector({"class": "FileConnector", "paths": [str(tmp_path)], "fileHandlers": handlers})
    assert sorted(doc.id for doc in history.indexed) == ["b.xlsx-S-2", "b.xlsx-S-3"]
    assert ["stray cell" in each.reason for each in history.failed] == [True]


def test_a_row_with_a_formula_that_has_no_result_fails():
    content = xlsx(Plain=STOCK, Sums=[["sku", "count", "twice"], ["A", 2, "=B2*2"], ["B", 3, 6]])
    *plain, failed, last = read(content, id_field="sku")
    assert [doc.id for doc in plain] == ["007", "12"]
    assert (failed.id, last["twice"]) == ("A", 6)
    assert "[Sums], cell C2: its formula was saved without a result" in failed.reason
    assert read(content, skip_uncalculated=True)[2]["count"] == 2


def test_the_lock_file_of_an_open_workbook_is_passed_over():
    handler = attach_context(ExcelFileHandler())
    assert list(handler.read(io.BytesIO(b"\x03Ann"), "file:///in/~%24shop.xlsx")) == []


def test_a_sheet_without_a_header_fails():
    (failed,) = read(xlsx(S=[["A1", "Anchor", 12.5], ["B2", "Buoy", 3]]))
    assert "looks like a record" in failed.reason
