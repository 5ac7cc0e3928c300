import json
from datetime import datetime, timedelta, timezone

import polars as pl
import pytest

from support.pipelines import Feed
from support.product import python_file

PAIR = python_file("""
    @transformer(["src/t"], ["left_side", "right_side"])
    def pair(t):
        return t, t
""")


@pytest.fixture(scope="module")
def times(shared_tc):
    """When each of the three versions of src/t was committed."""
    feed = Feed(shared_tc)
    shared_tc.apply(feed.files | Feed(shared_tc, "temp").files | {"w/pair.py": PAIR})
    for numbers in [(1,), (2, 3), (4, 5, 6)]:
        feed.publish(*numbers)
    return [version["created"] for version in shared_tc.versions("src/t")]


def numbers(tc, *arguments):
    return [row["n"] for row in tc.json(*arguments)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("from src.t", [4, 5, 6]),
        ("-- a comment\nFROM Left_Side;", [4, 5, 6]),
        ('from src."t@INITIAL..HEAD^"', [1, 2, 3]),
        ('from src."t@HEAD~8,HEAD~9"', []),
        ("select a.n + b.n as n from src.t a join src.t b on a.n = b.n + 1 order by 1", [9, 11]),
        ("select src.t.n from src.t limit 1", [4]),
        ("select count(*) as n from src.t, range(2), unnest([1, 2])", [12]),
        ("select count::int as n from (summarize src.t)", [3]),
        ("select 1 as n where 1e999 > -1e999", [1]),
    ],
)
def test_a_query_reads_any_version_of_any_table(shared_tc, times, query, expected):
    assert numbers(shared_tc, "sql", query) == expected


@pytest.mark.parametrize(
    ("query", "code", "message"),
    [
        ("from t", 1, "'t' could be src.t or temp.t"),
        ("from left_sid", 5, "There is no table 'left_sid'. Did you mean 'left_side'?"),
        ("select 1\nfrom w.t", 5, "Line 2: There is no table 'w/t'"),
        ("from temp.t", 1, 'For a collection of that name, write "temp/t"'),
        ('from "temp/t"', 5, "The table 'temp/t' has no version yet"),
        ('from src."t@HEAD~3"', 5, "the table has 3 versions"),
        ('from src."t@NEW"', 1, "only a transformer can read it"),
        ("from src.t at (version => 1)", 1, "AT is not supported"),
        ("select n,\n  m from src.t", 1, "Line 2: Binder Error"),
    ],
)
def test_a_bad_query_is_explained(shared_tc, times, query, code, message):
    result = shared_tc("sql", query, code=code)
    assert message in result.stderr
    assert result.stdout == ""


def test_names_are_looked_up_in_the_given_collection_and_project(shared_tc, times):
    assert numbers(shared_tc, "sql", "from t", "--coll", "src") == [4, 5, 6]
    shared_tc("project", "create", "apart")
    assert "There is no table" in shared_tc("sql", "from src.t", "-P", "apart", code=5).stderr


def test_table_data_runs_a_query_on_the_named_version(shared_tc, times):
    data = ("table", "data", "src/t@HEAD^", "--sql")
    assert numbers(shared_tc, *data, "select n * 10 as n from t") == [20, 30]
    assert numbers(shared_tc, *data, 'from "t@HEAD" union all from src.T') == [4, 5, 6, 2, 3]
    assert numbers(shared_tc, *data, "from range(9000) r(n)", "--offset", 4095, "--len", 2) == [4095, 4096]
    assert numbers(shared_tc, *data, "from t", "--offset", 2) == []
    assert "Stopped at 100 rows" in shared_tc(*data, "from range(1000000000000)").stderr


def test_at_reads_tables_as_they_stood(shared_tc, times):
    second = datetime.fromisoformat(times[1])
    just_before = (second - timedelta(microseconds=1)).astimezone(timezone(timedelta(hours=-5))).isoformat()
    assert numbers(shared_tc, "table", "data", "src/t", "--at", times[1]) == [2, 3]
    assert numbers(shared_tc, "table", "data", "src/t", "--at", just_before) == [1]
    assert numbers(shared_tc, "table", "data", "src/t@HEAD^", "--at", times[1], "--sql", "from t") == [1]
    assert numbers(shared_tc, "sql", "from src.t union all from left_side", "--at", times[1]) == [2, 3, 1]
    shared_tc("table", "download", "src/t", "--at", times[0], "--file", "first.parquet")
    assert pl.read_parquet(shared_tc.folder / "first.parquet").rows() == [(1,)]
    for command in [("table", "schema", "src/t"), ("sql", "from src.t")]:
        assert "There was no version 'src/t@HEAD' at 2001" in shared_tc(*command, "--at", "2001-01-01", code=5).stderr
        assert "'noon' is not a time" in shared_tc(*command, "--at", "noon", code=1).stderr


def test_no_moment_falls_between_the_outputs_of_a_run(shared_tc, times):
    for version in shared_tc.versions("w/left_side") + shared_tc.versions("w/right_side"):
        assert numbers(shared_tc, "sql", "from left_side except from right_side", "--at", version["created"]) == []


def test_an_error_in_a_late_row_reaches_the_user_and_leaves_the_json_open(shared_tc):
    query = "select if(n < 400000, n, error('too far')) as n from range(500000) r(n)"
    result = shared_tc("sql", query, "-o", "json", code=1)
    assert "too far" in result.stderr
    assert '"n"' in result.stdout
    with pytest.raises(json.JSONDecodeError):
        json.loads(result.stdout)
