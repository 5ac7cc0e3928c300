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


def test_an_incremental_source_reads_another_sheet_of_a_file_that_it_knows(local_files):
    local_files.put("t.xlsx", workbook(A=[["n"], [1]], B=[["n"], [2]]))
    for path, rows in [("t.xlsx", [(1,)]), ("t.xlsx#1", []), ("t.xlsx#2", [(2,)]), ("?.xlsx#2", [])]:
        local_files.source(
            f"[{path!r}], initial_last_modified='2000-01-01T00:00:00Z'", "concat(files or [TableFrame()])"
        )
        assert local_files.load() == rows
