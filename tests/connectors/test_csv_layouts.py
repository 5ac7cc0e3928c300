"""CSV as people save it reads like a clean file, or fails with its line."""

import csv
import io
import random

import pytest

CLEAN = "id,name,price\n1,Müller,1.5\n2,Peña €,1200.25\n"
ROWS = [(1, "Müller", 1.5), (2, "Peña €", 1200.25)]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "title": "Prices\n" + CLEAN,
    "padded titles": "Price list;;\nMarch;;\n;;\n" + GERMAN,
    "title with a comma": "Prices, March 2026\n\n" + GERMAN,
    "preamble": "Exported:,2026-03-01\nBy:,Ann\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "separator ends the header": CLEAN.replace("price", "price,"),
    "separator ends each row": CLEAN.replace("5\n", "5,\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_like_the_clean_file(local_files, form):
    assert local_files.read("t.csv", SAVED[form]) == ROWS
    assert local_files.schema() == {"id": "int64", "name": "string", "price": "float64"}


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ('a,b\n"x\r\ny","say ""hi"""\n5" pipe, z \n', ["a", "b"], [("x\r\ny", 'say "hi"'), ('5" pipe', " z ")]),
        ('a,b,c\n,"",1\nx,y,""\n', ["a", "b", "c"], [(None, "", 1), ("x", "y", None)]),
        ("a,a,,a\n1,2,3,4\n", ["a", "a_duplicated_0", "column_3", "a_duplicated_1"], [(1, 2, 3, 4)]),
        (",name\n0,x\n1,y\n", ["column_1", "name"], [(0, "x"), (1, "y")]),
        ("n\n1\n\n2\n\n", ["n"], [(1,), (None,), (2,)]),
        ("tags\na|b\nc|d\n", ["tags"], [("a|b",), ("c|d",)]),
        ("name;address\nAnn;1, High St\n", ["name", "address"], [("Ann", "1, High St")]),
        ("a,b\nx\0y,1\n", ["a", "b"], [("x\0y", 1)]),
        ("a,b\n", ["a", "b"], []),
    ],
)
def test_names_and_cells(local_files, content, names, rows):
    assert local_files.read("t.csv", content) == rows
    assert list(local_files.schema()) == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n"1\n1",2\n3\n', "t.csv, line 4: The row has 1 field, but the table has 2 columns"),
        ("a,b\r\n1,2\r\n3,4,5\r\n", "t.csv, line 3: The row has 3 fields, but the table has 2 columns"),
        ("id,name,note\n1,Ann,\n2,Lee, Bo,\n", "line 3: The row has 4 fields"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2: The row has 3 fields"),
        ("price\n1,5\n2,5\n", "line 2: The row has 2 fields"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: A quote opens here and never closes"),
        ('a,b\n1,"x"y\n', "line 2: Text follows a closing quote"),
        ("a\nMüller\nPeña\n".encode() + b"\xff\n", "Line 4 is not valid UTF-8"),
        (CLEAN.encode("cp1252"), "t.csv: Line 2 is not valid UTF-8. Save the file as UTF-8, or set 'encoding': cp1252"),
        ("a,b\n1,2\n".encode("utf-16-le"), "Line 1 holds a zero byte, so it is not UTF-8 text. Set 'encoding'"),
        (CLEAN.encode("utf-16") + b"x", "Line 4 is not valid UTF-16LE"),
        ("id,ID\n1,2\n", "Columns 'id' and 'ID' differ only in case"),
        ("\n\n", "t.csv: It is empty"),
        (b"PK\x03\x04....", "It is an Excel workbook or a zip archive"),
        pytest.param("a\n" + "," * 20_000, "line 2: The row has over 16384 fields", id="wide"),
        pytest.param('a\n"' + "x" * 2**26, "line 2: The row is over the limit of 64 MiB", id="long"),
    ],
)
def test_a_bad_file_fails_with_its_place(local_files, content, message):
    assert message in local_files.refusal("t.csv", content)
    assert local_files.tc.versions(local_files.table) == []


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("a;b,c\n1;2,3\n", {"separator": "','"}, [("1;2", 3)]),
        ("a,b\n'x,y',\"z\n", {"quote_char": '"\'"'}, [("x,y", '"z')]),
        ('a,b\n"x" y,1\n', {"quote_char": None}, [('"x" y', 1)]),
        ("a\nŁódź\n".encode("cp1250"), {"encoding": "'cp1250'"}, [("Łódź",)]),
        (CLEAN.encode("cp1252"), {"encoding": "'cp1252'"}, ROWS),
        (CLEAN.encode("utf-16-be"), {"encoding": "'utf-16-be'"}, ROWS),
        (CLEAN.encode("utf-8-sig"), {"encoding": "'cp1252'"}, ROWS),
        ("a\n東京\n".encode("shift_jis"), {"encoding": "'shift_jis'"}, [("東京",)]),
        (b"a\nx\xffy\n", {"encoding": "'utf8-lossy'"}, [("x\ufffdy",)]),
        ("a,b\nNA,-\n1,x\n", {"null_values": ["NA", "-"]}, [(None, None), (1, "x")]),
        ("a,b\nNA,NA\n1,x\n", {"null_values": "'NA'"}, [(None, None), (1, "x")]),
        ("a,b\nNA,NA\n1,x\n", {"null_values": {"a": "NA"}}, [(None, "NA"), (1, "x")]),
        ("1,2\n3,4\n", {"has_header": False}, [(1, 2), (3, 4)]),
        ("x,y\n\na,b\n1,2\n", {"skip_rows": 2}, [(1, 2)]),
        ("name,\nAnn,Lee\nBo,7\n", {"skip_rows": 0}, [("Ann", "Lee"), ("Bo", "7")]),
        ('// "top\na,b\n1,2\n// 3,4\n', {"comment_prefix": "'//'"}, [(1, 2)]),
        ('a,b\n"1,5","2,000"\n', {"decimal_comma": True}, [(1.5, 2.0)]),
        ("a;b\n1,5;2\n", {"decimal_comma": False}, [("1,5", 2)]),
        ("1,5;2,5\n3,5;4,5\n", {"has_header": False}, [(1.5, 2.5), (3.5, 4.5)]),
        ("Length, m;Width, m\n1,5;2,5\n", {}, [(1.5, 2.5)]),
        ("1,2,a;b\n3,4,c;d\n", {"has_header": False}, [(1, 2, "a;b"), (3, 4, "c;d")]),
        ("a\nC:\\表\\~\n".encode("shift_jis"), {"encoding": "'shift_jis'"}, [("C:\\表\\~",)]),
        (b"id,name\n1,Nam", {"encoding": "'cp1258'"}, [(1, "Nam")]),
        (b"a\nb\xff\n", {"encoding": "'UTF_8_lossy'"}, [("b\ufffd",)]),
    ],
)
def test_an_option_decides(local_files, content, options, rows):
    assert local_files.read("t.csv", content, **options) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030", "utf8-lossy"])
def test_characters_that_straddle_blocks_are_whole(local_files, encoding):
    text = "é€🦆x" * 100_000
    bad = b"\xff" * encoding.endswith("lossy")
    content = f"a\n{text}".encode(encoding.removesuffix("-lossy")) + bad
    assert local_files.read("t.csv", content, encoding=repr(encoding)) == [(text + "\ufffd" * len(bad),)]


def test_a_byte_order_is_not_guessed(local_files):
    error = local_files.refusal("t.csv", CLEAN.encode("utf-16-le"), encoding="'utf-16'")
    assert "set 'encoding' to utf-16le or utf-16be" in error


def test_what_was_skipped_or_left_as_text_is_a_warning(local_files):
    local_files.read("t.csv", "Prices\n" + CLEAN + "\n3,x,n/a\n")
    for line in ["Skipped 1 title row", "Skipped 1 blank row", "stays text: it holds 'n/a'"]:
        assert line in local_files.warnings()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_read_in_pieces_keeps_every_row_in_order(local_files, line_end):
    """Most line ends are inside quotes, before text that looks like a row, so pieces start in the wrong place."""
    choices = random.Random(1)
    rows = [(n, "".join(choices.choices(["7,x\n", '"', "\r\n", "é" * 40], k=60))) for n in range(4_000)]
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC).writerows([("n", "text"), *rows])
    assert local_files.read("t.csv", text.getvalue()) == rows


def test_a_ragged_row_far_into_a_file_has_its_line(local_files):
    assert "line 1000002: The row has 1 field" in local_files.refusal("t.csv", "a,b\n" + "10,20\n" * 10**6 + "3\n4,5\n")
