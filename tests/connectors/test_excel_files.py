"""Excel workbooks."""

import datetime
import io
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

SHEET = "xl/worksheets/sheet1.xml"


def workbook(epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def with_sheet(xml):
    """A workbook whose one sheet is `xml`, for what openpyxl does not write."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(A=[]))) as old, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, xml if name == SHEET else old.read(name))
    return saved.getvalue()


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_cells_keep_their_types(files, epoch):
    moment = datetime.datetime(2026, 1, 30, 12, 34, 56)
    rows = [
        ["n", "x", "code", "ok", "day", "at", "time"],
        [1, 0.1, "12", True, moment.date(), moment, moment.time()],
        [10**15, 2, 'a,"b"\nc', None, datetime.date(1999, 12, 31)],
    ]
    assert files.read("t.xlsx", workbook(epoch, A=rows)) == [
        (1, 0.1, "12", True, "2026-01-30", "2026-01-30T12:34:56", "12:34:56"),
        (10**15, 2.0, 'a,"b"\nc', None, "1999-12-31", None, None),
    ]
    assert list(files.schema().values()) == ["int64", "float64", "string", "boolean", "date", "timestamp[us]", "time"]


def test_a_table_below_a_title_and_beside_a_margin(local_files):
    rows = [[], [None, "Prices"], [], [None, "id", "name"], [None, 1, "a"], [], [None, 2, "b"]]
    assert local_files.read("t.xlsx", workbook(A=rows)) == [(1, "a"), (2, "b")]
    assert list(local_files.schema()) == ["id", "name"]


@pytest.mark.parametrize(("suffix", "value"), [("", 1), ("#2", 2), ("#Costs", 2), ("#1", 1)])
def test_a_sheet_is_chosen_by_number_or_name(local_files, suffix, value):
    assert local_files.read(f"t.xlsx{suffix}", workbook(Sales=[["n"], [1]], Costs=[["n"], [2]])) == [(value,)]


def test_options(local_files):
    options = {
        "has_header": False,
        "skip_rows": 1,
        "null_values": ["#N/A"],
        "schema_overrides": "{'column_2': pl.Int8}",
    }
    assert local_files.read("t.xlsx", workbook(A=[["a", "b"], ["#N/A", "7"], [1, 8]]), **options) == [(None, 7), (1, 8)]


def test_text_runs_saved_results_and_long_floats(local_files):
    xml = """<x:worksheet xmlns:x="urn:x"><x:sheetData><x:row>
        <x:c t="inlineStr"><x:is><x:r><x:t>a_x000D_</x:t></x:r><x:t>b</x:t><x:rPh><x:t>aid</x:t></x:rPh></x:is></x:c>
        <x:c><x:f>1+0.1</x:f><x:v>1.1000000000000001</x:v></x:c>
        <x:c t="str"><x:f>A1</x:f><x:v>007</x:v></x:c>
    </x:row></x:sheetData></x:worksheet>"""
    assert local_files.read("t.xlsx", with_sheet(xml), has_header=False) == [("a\rb", 1.1, "007")]


BAD = {
    "no sheet": ("#3", lambda: workbook(A=[], B=[]), "There is no sheet '3'. The sheets, counted from 1, are: A, B"),
    "formula": ("", lambda: workbook(A=[["a", "b"], [1, "=A2"]]), "Cell B2: Its formula has no saved result"),
    "cut short": ("", lambda: workbook(A=[["a"]])[:-40], "It is not an Excel workbook, or it is damaged"),
    "old": ("", lambda: b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as .xlsx"),
    "entities": ("", lambda: with_sheet('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'), "document type is not supported"),
    "bomb": (
        "",
        lambda: with_sheet("<a>" + f"<b>{' ' * 2**20}</b>" * 80 + "</a>"),
        "unpacks to over 500 times its size",
    ),
    "far row": ("", lambda: with_sheet('<a><row r="999999999999"/></a>'), "It is damaged"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_workbook_is_refused(local_files, fault):
    suffix, make, message = BAD[fault]
    assert message in local_files.refusal(f"t.xlsx{suffix}", make())


def test_a_bad_value_has_its_row(local_files):
    error = local_files.refusal(
        "t.xlsx", workbook(A=[["a", "n"], ["x\ny", 1], ["z", 1.5]]), schema_overrides="{'n': pl.Int8}"
    )
    assert "t.xlsx, row 3: Column 'n': '1.5' does not fit the type int8" in error


def test_a_stored_number_keeps_its_point_beside_text_with_decimal_commas(local_files):
    book = workbook(A=[["v", "w"], [1.125, 1.125], ["2.345,50", 2]])
    assert local_files.read("t.xlsx", book, schema_overrides="{'v': pl.Float64}") == [(1.125, 1.125), (2345.5, 2)]


def test_an_incremental_source_reads_each_sheet_once_however_it_is_spelled(local_files):
    local_files.put("t.xlsx", workbook(A=[["n"], [1]], B=[["n"], [2]]))
    steps = [("t.xlsx", [(1,)]), ("t.xlsx#1", []), ("t.xlsx#2", [(2,)]), ("?.xlsx#2", []), ("?.xlsx#B", [])]
    for path, rows in steps:
        local_files.source(
            f"[{path!r}], initial_last_modified='2000-01-01T00:00:00Z'", "concat(files or [TableFrame()])"
        )
        assert local_files.load() == rows


def test_text_cells_become_numbers_and_dates_only_when_asked(local_files):
    day = datetime.date(2026, 2, 1)
    book = workbook(A=[["x", "day", "code"], ["1234,5", "31.01.2026", "12"], [1.125, day, "13"], ["7", None, "14"]])
    assert local_files.read("t.xlsx", book)[0] == ("1234,5", "31.01.2026", "12")
    assert "set decimal_comma" in local_files.warnings() and "set try_parse_dates" in local_files.warnings()
    rows = local_files.read("t.xlsx", book, decimal_comma=True, try_parse_dates=True)
    assert rows == [(1234.5, "2026-01-31", "12"), (1.125, "2026-02-01", "13"), (7, None, "14")]


def test_a_report_with_units_a_total_and_a_note(local_files):
    table = [["shop", "kind", "sold"], ["a", "x", 0.1], ["b", "y", 0.2]]
    book = workbook(A=[*table, ["Grand Total", None, 0.1 + 0.2], [], ["Source: our own tills"]], Empty=[])
    assert local_files.read("t.xlsx", book) == [("a", "x", 0.1), ("b", "y", 0.2)]
    assert local_files.warnings().startswith("t.xlsx: Skipped 2 rows of totals or notes")
    book = workbook(A=[table[0], [None, None, "kg"], *table[1:], ["Mine", None, 9]])
    local_files.read("t.xlsx", book)
    assert "t.xlsx, row 2: 'kg' is read as data" in local_files.warnings()
    assert local_files.read("t.xlsx", book, skip_rows_after_header=1, skip_footer=1) == [
        ("a", "x", 0.1),
        ("b", "y", 0.2),
    ]


def test_a_header_of_percentages_and_a_last_row_of_one_cell(local_files):
    book = workbook(A=[["Sales"], ["name", "25%", "50%"], ["Ann", 1, 2], [], ["Mary Jane Watson"]])
    assert local_files.read("t.xlsx", book) == [("Ann", 1, 2), ("Mary Jane Watson", None, None)]
    assert "may be a total or a note" in local_files.warnings()


def test_sheets_that_are_not_read_are_named(local_files):
    book = workbook(Cover=[["Annual report"]], Empty=[], Data=[["n"], [1]])
    assert local_files.read("t.xlsx", book) == []
    assert "Read only the first sheet, Cover, and not Data. End the path with #Data" in local_files.warnings()
    assert local_files.read("t.xlsx#Data", book) == [(1,)]
    assert local_files.warnings() == ""
