"""Inferred types never change a value, and given types refuse one that they would change."""

import pytest


def column(*values):
    return "k;v\n" + "".join(f"k;{value}\n" for value in values)


def check(files, values, kind, expected, **options):
    assert [row[1] for row in files.read("t.csv", column(*values), **options)] == (expected or values)
    assert files.schema()["v"] == kind


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["-9223372036854775808", " 9223372036854775807 ", ""], "int64", [-(2**63), 2**63 - 1, None]),
        (["1", "007"], "string", None),
        (["1", "+1"], "string", None),
        (["1", "0x1F"], "string", None),
        (["1", "12345678901234567890"], "decimal(38,0)", None),
        (["1", "9" * 39], "string", None),
        (["1", "0.30000000000000004", "-.5", "1e-300"], "float64", [1.0, 0.30000000000000004, -0.5, 1e-300]),
        (["2418474.1033662776123", "1.5"], "decimal(38,13)", ["2418474.1033662776123", "1.5000000000000"]),
        (["9007199254740993", "0.5"], "decimal(38,1)", ["9007199254740993.0", "0.5"]),
        (["1.2345678901234568e+20", "0,5"], "string", None),
        (["1.2345678901234568e+20", "5e-324"], "float64", [1.2345678901234568e20, 5e-324]),
        (["0.10000000000000001"], "decimal(38,17)", None),
        (["1.5", "1e999"], "string", None),
        (["32E0134", "41E0007"], "string", None),
        (["32E0134", "1.5e3"], "string", None),
        (["12E3", "1E5", "77"], "string", None),
        (["2310009e13"], "string", None),
        (["\u22123,5", "\u22121 200,25"], "float64", [-3.5, -1200.25]),
        (["1e5", "2e10"], "float64", [1e5, 2e10]),
        (["1E-05", "12E3"], "float64", [1e-5, 12e3]),
        (["1.200", "950", "12.500"], "string", None),
        (["1.200", "0.950"], "float64", [1.2, 0.95]),
        (["true", "FALSE"], "boolean", [True, False]),
        (["true", "1"], "string", None),
        (["NaN", "inf"], "string", None),
        (["2026-01-30"], "string", None),
        (["1,234", "2,5"], "float64", [1.234, 2.5]),
        (["1.234", "2.345,5", "1.000.000"], "float64", [1234.0, 2345.5, 1e6]),
        (["1,234", "2,345"], "string", None),
        (["1,5", "2.5"], "string", None),
        (["192.168.100.200"], "string", None),
        (["555 123 456"], "string", None),
        (["", ""], "string", [None, None]),
    ],
)
def test_inferred_types(local_files, values, kind, expected):
    check(local_files, values, kind, expected)


@pytest.mark.parametrize(
    ("last", "kind", "first_and_last"),
    [("1.5", "float64", [1.0, 1.5]), ("007", "string", ["1", "007"]), ("9" * 20, "decimal(38,0)", ["1", "9" * 20])],
)
def test_a_late_value_widens_the_whole_column(local_files, last, kind, first_and_last):
    local_files.put("t.csv", "n\n" + "1\n" * 2_000_000 + last)
    local_files.source("['t.csv']", "concat([files[0].head(1), files[0].slice(2_000_000)])")
    assert [n for (n,) in local_files.load()] == first_and_last
    assert local_files.schema() == {"n": kind}


def test_points_beside_decimal_commas_are_not_taken_for_fractions(local_files):
    assert local_files.read("t.csv", "price;count\n1,5;1.200\n") == [(1.5, "1.200")]
    assert "Column 'count' stays text: a separator in its numbers may mark" in local_files.warnings()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["2026-01-30", "2026/2/3"], "date", ["2026-01-30", "2026-02-03"]),
        (["01/02/2026", "13/02/2026"], "date", ["2026-02-01", "2026-02-13"]),
        (["01/02/2026", "02/13/2026"], "date", ["2026-01-02", "2026-02-13"]),
        (["01/02/2026", "03/04/2026"], "string", None),
        (["13/02/2026", "02/13/2026"], "string", None),
        (["1 Feb 2026", "02-FEB-2026", "September 3, 2026"], "date", ["2026-02-01", "2026-02-02", "2026-09-03"]),
        (["30 Feb 2026", "Marble 3, 2026"], "string", None),
        (["2026-02-30"], "string", None),
        (["2026-01-30 1:02:03.5 PM"], "timestamp[us]", ["2026-01-30T13:02:03.500"]),
        (["2026-01-30T12:00:00.123456789"], "timestamp[ns]", None),
        (["2026-01-30T12:00:00+05:30"], "timestamp[us, UTC]", ["2026-01-30T06:30:00Z"]),
        (["2026-01-30T12:00:00.123456789Z"], "string", None),
        (["2026-01-30T12:00:00Z", "2026-01-30T12:00:00"], "string", None),
        (["23:59:59"], "time", None),
        (["23:59:59", "24:00:00"], "string", None),
        (["12:00:00.123456789"], "string", None),
    ],
)
def test_parsed_dates(local_files, values, kind, expected):
    check(local_files, values, kind, expected, try_parse_dates=True)


@pytest.mark.parametrize(
    ("values", "given", "kind", "expected"),
    [
        (["1", "2.50"], "pl.String", "string", None),
        (["007", "+1", "2.0"], "pl.UInt8", "uint8", [7, 1, 2]),
        (["1,5", "2"], "pl.Decimal(5, 2)", "decimal(5,2)", ["1.50", "2.00"]),
        (["0.5"], "pl.Float32", "float32", [0.5]),
        (["1", "false"], "pl.Boolean", "boolean", [True, False]),
        (["01.02.2026", "13.02.2026"], "pl.Date", "date", ["2026-02-01", "2026-02-13"]),
        (
            ["2026-07-01 12:00"],
            "pl.Datetime('ms', 'Europe/Madrid')",
            "timestamp[ms, Europe/Madrid]",
            ["2026-07-01T10:00:00Z"],
        ),
    ],
)
def test_given_types(local_files, values, given, kind, expected):
    check(local_files, values, kind, expected, schema_overrides=f"{{'v': {given}}}")


@pytest.mark.parametrize(
    ("value", "given", "message"),
    [
        ("1.5", "pl.Int64", "'1.5' does not fit the type int64"),
        ("1.000", "pl.Int64", "'1.000' does not fit the type int64"),
        ("128", "pl.Int8", "'128' does not fit the type int8"),
        ("1.005", "pl.Decimal(5, 2)", "'1.005' does not fit the type decimal(5,2)"),
        ("1e40", "pl.Float32", "'1e40' does not fit the type float32"),
        ("24:00:00", "pl.Time", "'24:00:00' does not fit the type time"),
        ("01/02/2026", "pl.Date", "The column does not show whether the day or the month comes first"),
        ("2026-01-30T12:00:00Z", "pl.Datetime('us')", "'2026-01-30T12:00:00Z' does not fit"),
        ("2026-10-25 02:30", "pl.Datetime('us', 'Europe/Madrid')", "'2026-10-25 02:30' does not fit"),
    ],
)
def test_a_given_type_refuses_a_value_that_it_would_change(local_files, value, given, message):
    error = local_files.refusal("t.csv", column("", value), schema_overrides=f"{{'v': {given}}}")
    assert f"t.csv, line 3: Column 'v': {message}" in error


@pytest.mark.parametrize("option", [{"schema_overrides": "{'amuont': pl.String}"}, {"null_values": {"amuont": "-"}}])
def test_a_mistyped_column_is_not_ignored(local_files, option):
    assert "there is no such column. Did you mean 'amount'?" in local_files.refusal("t.csv", "amount\n1\n", **option)


def test_a_grouped_number_proves_decimal_commas_even_between_commas(local_files):
    assert local_files.read("t.csv", 'price,count\n"1.234,50",2.500\n') == [(1234.5, "2.500")]


def test_a_file_that_proves_no_decimal_mark_follows_the_others(local_files):
    local_files.put("1.csv", "k;price;count\na;1,5;1\n")
    local_files.put("2.csv", "k;price;count\nb;2,500;2.500\n")
    local_files.source("['?.csv']")
    assert local_files.load() == [("a", 1.5, "1"), ("b", 2.5, "2.500")]


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_points_that_may_part_thousands_wait_for_an_option(local_files, separator):
    content = column("1.200", "950", "12.500").replace(";", separator)
    assert [v for _, v in local_files.read("t.csv", content)] == ["1.200", "950", "12.500"]
    assert "decimal_comma" in local_files.warnings()
    floats = "{'v': pl.Float64}"
    if separator == ";":
        assert "Set decimal_comma" in local_files.refusal("t.csv", content, schema_overrides=floats)
    else:
        assert [v for _, v in local_files.read("t.csv", content, schema_overrides=floats)] == [1.2, 950, 12.5]


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("sku,kg\na,1.250\nb,2\n", {}, [1.25, 2]),
        ("sku,kg\na,2.125\nb,300\n", {}, [2.125, 300]),
        ("sku,kg\na,1.250\nb,950\nc,1500\n", {}, [1.25, 950, 1500]),
        ("kg\n2.125\n3\n", {}, [2.125, 3]),
        ("sku\tkg\na\t2.125\nb\t3\n", {}, [2.125, 3]),
        ("sku\tkg\na\t1.250\nb\t2\n", {"schema_overrides": "{'kg': pl.Decimal(6, 3)}"}, ["1.250", "2.000"]),
    ],
)
def test_three_decimals_beside_whole_numbers_are_numbers(local_files, content, options, values):
    assert [row[-1] for row in local_files.read("t.csv", content, **options)] == values
    assert local_files.warnings() == ""


def test_a_column_that_had_fractions_keeps_them(local_files):
    local_files.source("['*.csv'], initial_last_modified='2020-01-01'")
    for name, values in [("a", ["1.5"]), ("b", ["1.125", "2"]), ("c", ["1.250", "950"])]:
        local_files.put(f"{name}.csv", "\n".join(["kg", *values]))
        assert local_files.load() == [(float(value),) for value in values]


@pytest.mark.parametrize(
    ("values", "decimal_comma", "kind", "expected"),
    [
        (["1.200", "950", "1.000.000"], True, "int64", [1200, 950, 10**6]),
        (["1.200", "950"], False, "float64", [1.2, 950]),
        (["1,200", "950"], False, "int64", [1200, 950]),
        (["1.200", "2,5"], True, "float64", [1200, 2.5]),
        (["1,234,567", "2"], True, "string", None),
        (["555 123 456"], True, "string", None),
    ],
)
def test_a_given_decimal_mark_settles_the_other(local_files, values, decimal_comma, kind, expected):
    check(local_files, values, kind, expected, decimal_comma=decimal_comma)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (["n/a"] * 500 + ["1"], "it holds 'n/a'. If that stands for no value, add it to null_values"),
        (["$1.50", "$2.00"], "it holds '$1.50'. Make it pl.String"),
        (["1.5", "(2.5)"], "it holds '(2.5)'. Make it pl.String"),
        (["1/30/26"], "it holds '1/30/26'. Its year has two digits"),
        (["12E3"], "values such as 12E3 may be codes or numbers"),
        (["1", "true"], "no other type holds all its values exactly"),
    ],
    ids=["placeholder", "unit", "brackets", "year", "code", "mix"],
)
def test_numbers_left_as_text_are_a_warning(local_files, values, reason):
    check(local_files, values, "string", None, try_parse_dates=True)
    assert f"Column 'v' stays text: {reason}" in local_files.warnings()
