"""How rows are printed, and how typed values are read."""

import json
import signal
import socket
import subprocess

import pytest


def printed(stand_in, columns, rows, *flags, code=0):
    schema = [{"name": name, "type": "String"} for name in columns]
    stand_in.reply = "".join(json.dumps(line) + "\n" for line in [schema, *rows])
    return stand_in("table", "data", "w/t", *flags, code=code).stdout


def test_a_table_aligns_wide_text_and_spells_out_control_characters(stand_in):
    rows = [["日本", 1], ["e\u0301", 200], ["\x1b[2J\n\x9b", 3]]
    assert printed(stand_in, ["a\tb", "n"], rows).splitlines() == [
        "a\\tb                 n",
        "日本                 1",
        "e\u0301                  200",
        "\\u001b[2J\\n\\u009b    3",
    ]


def test_json_is_exact(stand_in):
    values = [2**64 - 1, -(2**63), 2**53 + 1, 0.1 + 0.2, 5e-324, 1e300, "1.10", None, "\x7f\u2028🦆", [{"a": [1]}]]
    assert json.loads(printed(stand_in, ["v"], [[value] for value in values], "-o", "json")) == [
        {"v": value} for value in values
    ]
    assert json.loads(printed(stand_in, ["v"], [], "-o", "json")) == []


def test_csv_keeps_formulas_as_text_and_null_apart_from_empty(stand_in):
    rows = [["=1+1", "@a"], ["-1.50", -2], ["-1+2", "+1"], ["", None], ['a"b,c', "x\ny"]]
    expected = '\'=h,b\n\'=1+1,\'@a\n-1.50,-2\n\'-1+2,\'+1\n"",\n"a""b,c","x\ny"\n'
    assert printed(stand_in, ["=h", "b"], rows, "-o", "csv") == expected


def test_yaml_quotes_text_that_would_change_type(stand_in):
    rows = [["no", [1e300, {"k": "007", "l": []}]], ["plain", None]]
    expected = '- a: "no"\n  b:\n    - 1.0e+300\n    - k: "007"\n      l: []\n- a: plain\n  b: null\n'
    assert printed(stand_in, ["a", "b"], rows, "-o", "yaml") == expected


@pytest.mark.parametrize(("output", "other_lines"), [("table", 1), ("csv", 1), ("yaml", 0), ("json", 2)])
def test_rows_beyond_one_buffer_all_arrive(stand_in, output, other_lines):
    rows = [[f"row{n}" + "x" * 1000] for n in range(3000)]
    assert len(printed(stand_in, ["v"], rows, "-o", output, "--len", 3000).splitlines()) == len(rows) + other_lines


def test_a_cut_off_stream_is_an_error_and_replaces_no_file(tc, stand_in):
    stand_in.cuts_off = True
    assert printed(stand_in, ["v"], [[1]], "-o", "json", code=1) == ""
    old = tc.put("out/t.csv", "old")
    assert "incomplete" in stand_in("table", "download", "w/t", "--file", old, code=1).stderr
    assert [(file, file.read_text()) for file in old.parent.iterdir()] == [(old, "old")]


def test_an_interrupted_download_leaves_nothing(tc):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        command = ["tablecast", "table", "download", "w/t", "--file", "t.csv", "--server", url]
        with subprocess.Popen(command, cwd=tc.folder) as download, silent.accept()[0]:
            assert len(list(tc.folder.iterdir())) == 1
            download.terminate()
            assert download.wait() == -signal.SIGTERM
    assert list(tc.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("12", 12),
        ("-9223372036854775808", -(2**63)),
        ("9223372036854775808", {"$int": "9223372036854775808"}),
        ("1" + "0" * 400, {"$int": "1" + "0" * 400}),
        ("0.1", 0.1),
        ("2.50e3", 2500.0),
        ("0.10000000000000000001", {"$decimal": "0.10000000000000000001"}),
        ("1e-999", {"$decimal": "1e-999"}),
        ('"12"', "12"),
        ("007", "007"),
        ("", ""),
        ("a=b", "a=b"),
        ("2026-01-30", "2026-01-30"),
        ('{"$date": "2026-01-30"}', {"$date": "2026-01-30"}),
        ('["\\"1e999", {"k": 1e999}]', ['"1e999', {"$dict": [["k", {"$decimal": "1e999"}]]}]),
    ],
    ids=lambda case: str(case)[:20],
)
def test_state_values_are_never_rounded(stand_in, typed, value):
    assert stand_in.sent_by("fn", "state", "w/f", "--set", f"x={typed}") == {"set": {"x": value}}
