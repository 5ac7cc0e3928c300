"""Reports have titles, units, totals and notes. None of those may pass for data, and no data for one of those."""

import pytest

SALES = "region,amount\nNorth,10\nSouth,20\nWest,5\n"
ROWS = [("North", 10), ("South", 20), ("West", 5)]


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (SALES, "Total,35\n"),
        (SALES, '\n"Grand total:",35.00\n'),
        (SALES, "ИТОГО,35\n,\n"),
        (SALES, "合計,35"),
        (SALES, "All,35\n"),
        (SALES, "I alt,35\n"),
        (SALES, "Total sales,35\n"),
        (SALES, "Total (EUR),35\n"),
        ("name,goals\nAnna,3\nBen,2\n", "Total goals 2026,5\n"),
        ("shop,n\na,120\nb,31\nc,306\n", "Total Northern shops,457\n"),
        (SALES, "Min,5\nMax,20\nTotal,35\nMedian,10\nCount,3\n"),
        (SALES, "Average,11.7\nTotal,35\n"),
        (SALES, "Total,35\n,\nFor the board only,\n"),
        ("name,goals\nAnna,3\nBen,2\nMax,0\n", "Total,5\n"),
        ("name,goals\nAnna,3\nBen,2\nMax,3\n", "Total,8\n"),
        ("name,goals\nAnna,3\nBen,0\nMin,0\n", "Total,3\n"),
        ("department,n\nSales,3\nLegal,2\nMedia,0\n", "Total,5\n"),
        (SALES, "Sum,35\nAverage,11.67\n\nExported by Ann\nConfidential\n"),
        (SALES, '\n"3 records exported"\n'),
        (SALES, ",\n3 records exported,\n"),
        (SALES + "Total Energies France,7\n", "Total,42\n"),
        ("day,shop,n,price\n2026-01-01,a,1,2.5\n2026-01-02,b,3,1.5\n", ",Total,4,1.75\n"),
        ("shop,note,n,m\na,x,1,\nb,y,5,2\n", "Total,,6\n"),
        ("k;share;sum\na;33,3;1.000,50\nb;33,3;2,25\nc;33,3;-3,00\n", "Gesamt;100,0;999,75\n"),
        ("k,x\na,0.1\nb,0.2\nc,1.004\n", "Total,1.3\n"),
        ('k,currency,x\na,EUR,"$1,000.50"\nb,EUR,($0.50)\n', 'Total,EUR,"$1,000.00"\n'),
        pytest.param("k,n\n" + f"{'wide' * 3_000},2\n" * 50, "Total,100\n", id="wide"),
        ("n\n1\n2\n", "\n2 records exported\n"),
        ("a,b\n", "\n0 records exported\n"),
    ],
)
def test_totals_and_notes_are_left_out_with_a_warning(local_files, table, footer):
    rows = local_files.read("t.csv", table)
    assert "skip_footer" not in local_files.warnings()
    local_files.put("t.csv", table + footer)
    assert local_files.load() == rows
    assert "of totals or notes at the end" in local_files.warnings()


@pytest.mark.parametrize(
    ("content", "last", "is_doubted"),
    [
        (SALES + "Total,36\n", ("Total", 36), True),
        (SALES + "East,1.5\nTotal,35\n", ("Total", 35), True),
        (SALES + "East,35\n", ("East", 35), False),
        (SALES + "Total,35\nEast,1\n", ("East", 1), False),
        (SALES + "\nNew York,\n", ("New York", None), True),
        ("id,firm\n1,Shell\n2,BP\n3,Total\n", (3, "Total"), True),
        ("firm,land,n\nShell,NL,1\nBP,UK,5\nTotal,FR,6\n", ("Total", "FR", 6), True),
        ("firm,land,n\nShell,NL,1\nBP,UK,5\nTotal,FR,9\n", ("Total", "FR", 9), False),
        ("product,price\nCorn Flakes,3.49\nAll Bran,3.49\n", ("All Bran", 3.49), True),
        ("product,price\nCorn Flakes,3.49\nAll Bran,2.99\n", ("All Bran", 2.99), False),
        ("item,qty\nSoap,1\nRice,2\nAll Purpose Flour,3\n", ("All Purpose Flour", 3), True),
        ("film,n\nAlien,1\nHeat,2\nTotal Recall,3\n", ("Total Recall", 3), True),
        ("band,n\nBlur,1\nMuse,2\nSum 41,3\n", ("Sum 41", 3), True),
        (SALES + "Total,35\nMedia,0\n", ("Media", 0), True),
        (SALES + "Total,35\nMedian,20\n", ("Median", 20), True),
        ("name,email\nAnn,a@x.org\n\nMary Jane Watson,\n", ("Mary Jane Watson", None), True),
        ("name,email\nAnn,a@x.org\n\nMary Jane Watson,\nBo,\n", ("Bo", None), True),
        ("score\n10\n20\n\nnot available\n", ("not available",), True),
        ("city\nOslo\n\nRio de Janeiro\n", ("Rio de Janeiro",), False),
    ],
)
def test_a_last_row_stays_without_proof(local_files, content, last, is_doubted):
    assert local_files.read("t.csv", content)[-1] == last
    assert ("may be a total or a note" in local_files.warnings()) == is_doubted


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        (SALES + "Total,35\n", {"skip_footer": 0}, [*ROWS, ("Total", 35)]),
        (SALES + 'Total,1\n\n"Draft" - do not share\n,\n\n', {"skip_footer": 3}, ROWS),
        (SALES + '"two\nlines",1,2\n', {"skip_footer": 1}, ROWS),
        pytest.param(SALES + "x\n" * 5_000, {"skip_footer": 5_000}, ROWS, id="long"),
        (SALES.replace("amount\n", "amount\n,kg\n\n"), {"skip_rows_after_header": 2}, ROWS),
    ],
)
def test_an_option_decides_without_a_warning(local_files, content, options, rows):
    assert local_files.read("t.csv", content, **options) == rows
    assert local_files.warnings() == ""


@pytest.mark.parametrize(
    ("content", "options", "causes"),
    [
        (SALES + "3 records exported\n", {}, ["line 5: The row has 1 field", "set skip_footer"]),
        (SALES + "\n3 records exported\n", {"skip_footer": 0}, ["line 6: The row has 1 field"]),
        (SALES.replace("\n", "\n\n") + "Ea", {}, ["line 9: The row has 1 field"]),
        (SALES, {"skip_footer": 4}, ["skip_footer is 4, but the table has only 3 rows"]),
    ],
)
def test_a_short_line_that_nothing_sets_apart_fails(local_files, content, options, causes):
    error = local_files.refusal("t.csv", content, **options)
    assert all(cause in error for cause in causes), error


@pytest.mark.parametrize("note", ["plain", '"x\n\nTotal,1,1\n"'])
def test_the_total_of_a_file_read_in_pieces(local_files, note):
    count = 300_000
    local_files.put("t.csv", "k,n,note\n" + f"key,3,{note}\n" * count + f"Total,{3 * count},\n")
    local_files.source("['t.csv']", "files[0].select(pl.len(), col('n').sum())")
    assert local_files.load() == [(count, 3 * count)]


def test_a_row_of_units_is_pointed_out(local_files):
    assert local_files.read("t.csv", "Log\nname,weight,height\n,kg,cm\nAnn,60,170\n")[0] == (None, "kg", "cm")
    assert "t.csv, line 3: 'kg, cm' is read as data" in local_files.warnings()
    assert "skip_rows_after_header=1" in local_files.warnings()


@pytest.mark.parametrize(
    "content",
    [
        "Product tags\nred;small;cotton\nblue;large;wool\n",
        "Shoe sizes\nS|M\n38|40\n42|44\n",
        "tag\nplain\n\nleft;right\nup;down\n",
    ],
)
def test_a_column_of_lists_is_not_taken_for_a_title_and_a_table(local_files, content):
    error = local_files.refusal("t.csv", content)
    assert "or the name of the only column" in error and "skip_rows" in error
    assert local_files.read("t.csv", content, separator="','") == [(line or None,) for line in content.splitlines()[1:]]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Sales\n" + SALES.replace(",", ";"), ROWS),
        ("Our staff\n\nname|city\nAnn|Oslo\n", [("Ann", "Oslo")]),
        ("Readings of 2026\nx;y\n1;2\n", [(1, 2)]),
        ("Readings\nx\ty\n1\t2\n", [(1, 2)]),
    ],
)
def test_a_title_above_a_real_header_is_skipped_with_a_warning(local_files, content, rows):
    assert local_files.read("t.csv", content) == rows
    assert "Skipped 1 title row" in local_files.warnings()


@pytest.mark.parametrize("name", ["25%", "$100", "(1)", "Jan 30, 2026"])
def test_a_header_below_a_title_may_name_amounts_and_days(local_files, name):
    assert local_files.read("t.csv", f'Sales\nregion,"{name}"\nNorth,1\n') == [("North", 1)]
    assert list(local_files.schema()) == ["region", name]


def test_a_row_of_amounts_is_not_taken_for_the_header(local_files):
    assert local_files.read("t.csv", "item,\napple,$1\npear,$2\n") == [("apple", "$1"), ("pear", "$2")]


def test_one_column_that_may_be_a_table_is_pointed_out(local_files):
    assert local_files.read("t.csv", "Staff\nname;city\nAnn;Oslo\n") == [("name;city",), ("Ann;Oslo",)]
    assert "Read as one column, though each value holds ';'" in local_files.warnings()


def test_a_clean_file_gives_no_warning(local_files):
    content = "id,title,zip,day,x\n1,1984,12345,2026-01-30,1.125\n2,Dune,01234,2026-01-31,2\n3,Emma,,,\n\n"
    assert len(local_files.read("t.csv", content)) == 3
    assert local_files.warnings() == ""
