"""JSON and JSON Lines."""

import json

import pytest

RECORDS = [{"id": 1, "tags": ["a", '}"{\\'], "at": {"x": 1}}, {"at": {"x": 1.5, "y": "é"}, "id": 2, "late": True}]
ROWS = [(1, ["a", '}"{\\'], {"x": 1.0, "y": None}, None), (2, None, {"x": 1.5, "y": "é"}, True)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FORMS = {
    "lines": LINES,
    "array": json.dumps(RECORDS, indent=2),
    "indented objects": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "from windows": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(files, form):
    assert files.read("t.json", FORMS[form]) == ROWS
    assert files.schema() == {
        "id": "int64",
        "tags": "list<string>",
        "at": "struct<x: float64, y: string>",
        "late": "boolean",
    }


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (['"1"', '""', "null"], "string", ["1", "", None]),
        (["1", "12345678901234567890123"], "decimal(38,0)", ["1", "12345678901234567890123"]),
        (["0.12345678901234567890"], "decimal(38,20)", ["0.12345678901234567890"]),
        (["1.10", '"x"', "true", '{"a": [1.0, null]}'], "string", ["1.10", "x", "true", '{"a":[1.0,null]}']),
        (["{}"], "string", ["{}"]),
        (["[]", "[[1], null, [null]]"], "list<list<int64>>", [[], [[1], None, [None]]]),
        (["1"] * 30_000 + ["1.5"], "float64", [1.0] * 30_000 + [1.5]),
    ],
)
def test_types_change_no_value(local_files, values, kind, expected):
    rows = local_files.read("t.jsonl", "".join(f'{{"v": {value}}}\n' for value in values))
    assert rows == [(value,) for value in expected]
    assert local_files.schema() == {"v": kind}


def test_options(local_files):
    content = '{"day": "2026-01-30", "price": "1.5", "extra": {"k": 1}}'
    overrides = "{'price': pl.Decimal(4, 2), 'extra': pl.String}"
    rows = local_files.read("t.json", content, try_parse_dates=True, schema_overrides=overrides)
    assert rows == [("2026-01-30", "1.50", '{"k":1}')]
    assert local_files.schema() == {"day": "date", "price": "decimal(4,2)", "extra": "string"}


def test_files_share_their_keys(local_files):
    for name, content in {"a.json": '{"x": 1}', "b.json": "[]", "c.json": '{"y": 2}'}.items():
        local_files.put(name, content)
    local_files.source("['*.json']")
    assert local_files.load() == [(1, None), (None, 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 01}\n', "t.json, line 2: Malformed JSON"),
        ('{"a": 1}\n{"a" 1}\n', "line 2: Malformed JSON"),
        ('{"a": [1 2]}', "line 1: Malformed JSON"),
        ('{"a": "\\ud800"}', "line 1: Malformed JSON"),
        ('{"a": 1}\n{"a": ', "line 2: Malformed JSON: the object that starts here never ends"),
        ('[{"a": 1}', "the file ends before its array does"),
        ('[{"a": 1},\n]', "line 2: Malformed JSON: a comma follows the last object"),
        ('[{"a": 1}] x', "text follows the array"),
        ("[1, 2]", "line 1: Expected an object"),
        ('{"a": 1, "a": 2}', "line 1: An object has the key 'a' twice"),
        ('{"a": null, "a": 2}', "line 1: An object has the key 'a' twice"),
        ('{"id": 1, "ID": 2}', "differ only in case"),
        pytest.param('{"a": ' + "[" * 50_000 + "]" * 50_000 + "}", "nested over 100 levels deep", id="deep"),
    ],
)
def test_a_bad_file_fails_with_its_place(local_files, content, message):
    assert message in local_files.refusal("t.json", content)


def test_strings_become_numbers_and_dates_only_when_asked(local_files):
    records = [{"x": "1.234,5", "id": "12", "day": "31.01.2026"}, {"x": 1.125, "id": "13", "day": ""}]
    assert local_files.read("t.json", json.dumps(records)) == [("1.234,5", "12", "31.01.2026"), ("1.125", "13", "")]
    assert "Column 'x' stays text: it holds '1.234,5'. If that is a number, set decimal_comma" in local_files.warnings()
    rows = local_files.read("t.json", json.dumps(records), decimal_comma=True, try_parse_dates=True)
    assert rows == [(1234.5, "12", "2026-01-31"), (1.125, "13", None)]
    assert local_files.warnings() == ""


@pytest.mark.parametrize("option", ["try_parse_dates", "decimal_comma"])
def test_blank_text_stays_where_no_string_is_parsed(local_files, option):
    records = [dict.fromkeys(["tags", "at", "n", "flag"], ""), {"tags": ["a"], "at": {"x": 1}, "n": 1, "flag": True}]
    rows = local_files.read("t.json", json.dumps(records), **{option: True})
    assert rows == [("", "", "", ""), ('["a"]', '{"x":1}', "1", "true")]
