"""tablecast.yaml: variables, secrets and subfolders. Also TABLECAST_PROJECT and tc.testing."""

import itertools
import json
import runpy
import subprocess
import sys
import textwrap

import polars as pl
import pytest

from support.datasets import Api
from support.manual import example_files
from support.pipelines import transformer
from support.product import Product, python_file, run_errors, run_warnings, wait_until
from support.remains import files_with
from tablecast import testing

HEAD = "kind: projectDef\napiVersion: '1.0'\nspec:\n"
SOURCE = {
    "src/load.py": python_file("""
        from tablecast.conn.dev import Data, DataGenSrc
        @publisher(DataGenSrc([Data({"n": [1, 2, 3], "land": ["fr", "de", "no"]})]), ["t"])
        def load(t):
            return t
    """)
}
TOKEN = "tok-31415926"
_numbers = itertools.count()


def project_file(spec):
    return {"tablecast.yaml": HEAD + textwrap.indent(textwrap.dedent(spec), "  ")}


@pytest.fixture
def own(shared_tc, tmp_path):
    """A project and a working folder of its own. TABLECAST_PROJECT chooses it."""
    name = f"p{next(_numbers)}"
    shared_tc("project", "create", name)
    product = Product(tmp_path)
    product.home, product.name = shared_tc.home, name
    product.environment = shared_tc.environment | {"TABLECAST_PROJECT": name, "TOKEN": TOKEN, "SLOT": "7"}
    return product


def stale(tc):
    return {function["name"] for function in tc.json("fn", "list") if function["stale"]}


def logs(tc, plan):
    return tc("plan", "logs", plan["id"]).stdout


VALUES = {
    "whole": ("-3", -3),
    "large": ("9007199254740993", 9007199254740993),
    "part": ("0.50", 0.5),
    "flag": ("False", False),
    "code": ("007", "007"),
    "quoted": ("'12'", "12"),
    "norway": ("'no'", "no"),
    "day": ("2024-02-29", "2024-02-29"),
    "empty": ("''", ""),
    "awkward": (r'''"it's \"é\" \\ -- /* ;\r\n getvariable('x')\n"''', "it's \"é\" \\ -- /* ;\r\n getvariable('x')\n"),
    "slot": ("$env:SLOT", "7"),
    "plain": ("str:$env:SLOT", "$env:SLOT"),
    "lands": ("[fr, 'no']", ["fr", "no"]),
    "none": ("[]", []),
    "limits": ('{low: 1, "it\'s": [2]}', {"low": 1, "it's": [2]}),
}
VARIABLES = project_file("variables:\n" + "".join(f"  {name}: {text}\n" for name, (text, _) in VALUES.items()))


def test_variables_of_every_type_are_alike_in_sql_and_python(own):
    expected = {name: value for name, (_, value) in VALUES.items()}
    columns = ", ".join(f"getvariable('{name}') as \"{name}\"" for name in VALUES)
    python = python_file(
        f"import json, tablecast as tc\nNAMES = {list(VALUES)}\nEARLY = [tc.variable(name) for name in NAMES]",
        transformer(
            "python",
            ["src/t"],
            "return pl.DataFrame({'v': json.dumps([EARLY, [*map(tc.variable, NAMES)], tc.variable('unset', 4)])})",
        ),
    )
    own.apply(VARIABLES | SOURCE | {"w/sql.sql": f"select {columns} from src.t limit 1", "w/f.py": python})
    own.trigger("src/load")
    assert json.loads(own.data("w/python")[0][0]) == [[*expected.values()], [*expected.values()], 4]
    (row,) = own.json("table", "data", "w/sql")
    assert row | {"part": float(row["part"])} == expected
    assert own.json("project", "variables", "project") == expected

    for query, value in {
        "select 1-getvariable('whole')": 4,
        "select 'é' || GetVariable /* why */ (\n'code' )": "é007",
        """select "getvariable"('code')""": "007",
        "select 'getvariable(''x'')' -- getvariable('y')\n/* getvariable('z') */": "getvariable('x')",
        "select $$getvariable('x')$$ as getvariable": "getvariable('x')",
        "select count(*) from src.t where land in getvariable('lands')": 2,
        "select count(*) from src.t where land not in getvariable('none')": 3,
        "select getvariable('lands')[2] || getvariable('limits').low": "no1",
        "select (getvariable('day')::date + interval (getvariable('whole')) day)::date": "2024-02-26",
        "select count(*) from src.t where n < getvariable('slot')": 3,
    }.items():
        assert [*own.json("sql", query)[0].values()] == [value], query


def test_a_changed_variable_reaches_just_what_uses_it(own):
    files = {
        "w/query.sql": "from src.t where n >= getvariable('least')",
        "w/checked.sql": "-- checks:\n--   - {check: n >= getvariable('least'), on_fail: quarantine}\nfrom src.t",
        "w/mention.sql": "-- Not getvariable('least').\nfrom src.t",
        "w/f.py": python_file(transformer("python", ["src/t"], "return a.filter(col('n') >= variable('least'))")),
    }
    own.apply(project_file("variables: {least: 2}") | SOURCE | files)
    own.put(
        "outside/g.py",
        python_file("N = variable('least')", transformer("outside", ["src/t"], "return a.filter(col('n') >= N)")),
    )
    own("collection", "create", "x")
    own("fn", "register", "--coll", "x", "--path", "outside/g.py::outside")
    own.trigger("src/load")
    users = ["w/query", "w/checked", "w/python", "x/outside"]
    assert [len(own.data(table)) for table in users] == [2] * 4

    own.apply(project_file("variables: {least: 2, more: 1}"))
    assert stale(own) == set()
    own.apply(project_file("variables: {least: 3}"))
    assert stale(own) == {"query", "checked", "python", "outside"}
    own("build")
    assert [own.data(table) for table in users] == [[(3, "no")]] * 4

    for name in files:
        (own.folder / "project" / name).unlink()
    assert "'least' is not set" in own.apply(project_file("variables: {}"), code=None).stderr
    assert stale(own) == set()


def test_an_unset_variable_is_named_with_its_place(own):
    own.apply(VARIABLES | SOURCE)
    for file, text, said in [
        ("m.sql", "select getvariable('awkward'),\n getvariable('hole') from src.t", ["w/m.sql:2", "mean 'whole'"]),
        ("m.sql", "select getvariable(land) from src.t", ["w/m.sql:1", "a name in quotes"]),
        ("m.sql", "select getvariable('awkward'), getvariable(\n'code'),\n from from src.t", ["w/m.sql:3"]),
        ("m.sql", "-- checks: [n > getvariable('nope')]\nfrom src.t", ["w/m.sql:1", "'nope' is not set"]),
        ("f.py", "import tablecast as tc  # transformer\ntc.variable('nope')", ["w/f.py", "2", "'nope' is not set"]),
    ]:
        result = own.apply({f"w/{file}": text}, code=None)
        assert result.returncode and all(part in result.stderr for part in said), result.stderr
        (own.folder / "project/w" / file).unlink()
    own.apply({"w/f.py": python_file(transformer("late", ["src/t"], "variable('nope')"))})
    (run,) = [run for run in own.trigger("src/load", code=8)["runs"] if run["error"]]
    assert "'nope' is not set" in run["error"] and "f.py" in run["error"] + run["traceback"]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("variables: {strict: no}", "Write true or false, or 'no' in quotes"),
        ("variables:\n  a:", "'a' has no value"),
        ("variables: {a: 1, a: 2}", "given twice"),
        ("variables: {a: [$secret:TOKEN]}", "Move 'a' to 'secrets'"),
        ("variables: {a: $env:NOT_SET}", "NOT_SET is not set"),
        ("variables: [a]", "'name: value'"),
        ("variable: {a: 1}", "Did you mean 'variables'"),
        ("subfolders: 1", "true or false"),
        ("secrets: {a: [hunter22]}", "must be one value"),
        ("secrets: {a: hunter22, A: hunter22}", "given twice"),
        ("secrets: {a: {b: {c: hunter22}}}", "must be one value"),
    ],
)
def test_a_bad_project_file(own, spec, said):
    result = own.apply(project_file(spec) | SOURCE, code=None)
    assert result.returncode and "tablecast.yaml" in result.stderr and said in result.stderr
    assert "hunter22" not in result.stderr


def reader(name, body, options=""):
    return {f"w/{name}.py": python_file("import sys, warnings", transformer(name, ["src/t"], body, options))}


def test_a_secret_is_shown_nowhere(own):
    body = """
token = ctx.secret("token")
for letter in token:
    print(letter, end="", flush=True)
print({"Authorization": f"Bearer {token}"}, ctx.secret("DB", "password"), file=sys.stderr)
warnings.warn(f"Sent {token}")
raise ValueError(f"Refused {token}")
"""
    files = reader("loud", body) | reader("length", "return pl.DataFrame({'n': len(ctx.secret('token'))})")
    files |= reader("checked", "return pl.DataFrame({'s': ctx.secret('token')})", "checks={'checked': ['s is null']}")
    files |= reader("warned", "warnings.warn(ctx.secret('token'))\nreturn a")
    spec = project_file("secrets: {token: $secret:TOKEN, db: {password: pw-2718281}}")
    applied = own.apply(spec | SOURCE | files)
    plan = own.trigger("src/load", code=8)
    assert own.data("w/length") == [(len(TOKEN),)]
    assert "Refused ********" in run_errors(plan) and "Bearer ********'} ********" in logs(own, plan)
    wait_until(lambda: "PlanFailedEvent" in own("topic", "read", "_failures", "-o", "json").stdout)  # The last event.
    events = own("topic", "read", "_failures", "-o", "json").stdout
    assert "Refused ********" in events
    shown = [applied.stdout, json.dumps(plan), *run_warnings(plan), logs(own, plan), events]
    shown += [own("project", "get", own.name).stdout, own("audit").stdout]
    for secret in (TOKEN, "pw-2718281"):
        assert [text for text in shown if secret in text] == []
        assert not files_with(own, secret)


@pytest.mark.parametrize(
    ("secrets", "printed"),
    [
        ("{a: prefix-one, b: prefix-one-leftover}", "ctx.secret('a'), ctx.secret('b')"),
        (r'{a: "first-line\nleftover-line\n"}', "{'key': ctx.secret('a')}"),
        (r'{a: "leftover-line\n"}', "ctx.secret('a').strip(), 'was sent'"),
        ("{a: leftover/+=}", "__import__('urllib.parse').parse.urlencode({'key': ctx.secret('a')})"),
    ],
    ids=["one-within-another", "lines-in-a-repr", "stripped", "in-a-url"],
)
def test_no_part_of_a_secret_is_left_unmasked(own, secrets, printed):
    own.apply(project_file(f"secrets: {secrets}") | SOURCE | reader("loud", f"print({printed})\nreturn a"))
    text = logs(own, own.trigger("src/load"))
    assert "leftover" not in text and "********" in text


def test_who_gets_a_secret_and_who_sets_one(own):
    names = "return pl.DataFrame({'names': ','.join(sorted(vars(ctx)['_secrets']))})"
    files = reader("one", "ctx.secret('token')\n" + names) | reader("none", names)
    own.apply(project_file("secrets: {token: $secret:TOKEN, other: abcdefgh}") | SOURCE | files)
    own.trigger("src/load")
    assert (own.data("w/one"), own.data("w/none")) == ([("token",)], [("",)])

    def secrets(project=own.name):
        return own.json("project", "get", project)["secrets"]

    own("project", "create", "clone", "--from", own.name)
    assert secrets("clone") == []
    assert "token is not set" in run_errors(own.json("fn", "trigger", "w/one", "--proj", "clone", code=8))

    own("user", "create", "dev", "--no-password", "--role", "developer", "--proj", own.name)
    developer = Product(own.folder)
    developer.environment = own.environment | {"TABLECAST_HOME": str(developer.home)}
    developer("login", "--server", Api(own).url, "--token", own.json("token", "create", "--user", "dev")["token"])
    assert "No changes" in developer.apply({}).stdout
    developer.environment["TOKEN"] = "another-one"
    assert "secrets" in developer.apply({}, code=4).stderr
    del developer.environment["TOKEN"]
    developer.apply({}, "--keep-connections")

    own.environment["TOKEN"] = "a-new-token"
    assert "update secret token" in own.apply(project_file("secrets: {token: $secret:TOKEN}")).stdout
    assert (secrets(), stale(own)) == (["other", "token"], set())
    own.apply({}, "--prune", "--confirm", "delete")
    assert secrets() == ["token"]
    (own.folder / "project/tablecast.yaml").unlink()
    own.apply({})
    assert secrets() == ["token"]
    developer.apply({}, "--prune", "--confirm", "delete", code=4)
    own.apply({}, "--prune", "--confirm", "delete")
    assert secrets() == []


def test_subfolders(own):
    deep = python_file(
        "from finance import rates",
        transformer("deep", ["totals"], "return pl.DataFrame({'v': rates.X + open('finance/x.txt').read()})"),
    )
    files = {
        "w/finance/eu/totals.sql": "select count(*) as n from src.t",
        "w/finance/deep.py": deep,
        "w/finance/rates.py": "X = 'a'",
        "w/finance/x.txt": "b",
        "w/finance/test_deep.py": "raise SystemExit('transformer')",
        "w/.drafts/hidden.sql": "nonsense",
        "w/top.sql": "from totals",
    }
    assert "subfolders: true" in own.apply(SOURCE | files, "--dry-run", code=None).stderr
    (own.folder / "project/w/linked").symlink_to(own.put("common/shared.sql", "from src.t").parent)
    (own.folder / "project/w/finance/up").symlink_to(own.folder / "project/w")
    own.apply(project_file("subfolders: true"))
    assert {function["name"] for function in own.json("fn", "list", "w")} == {"totals", "deep", "top", "shared"}
    own.trigger("src/load")
    assert (own.data("w/top"), own.data("w/deep")) == ([(3,)], [("ab",)])
    own.apply({"w/finance/x.txt": "c"})
    assert stale(own) == {"deep"}
    said = own.apply({"w/sales/totals.sql": "from src.t"}, code=None).stderr
    assert "w/sales/totals.sql" in said and "w/finance/eu/totals.sql" in said


def test_the_flag_outranks_tablecast_project(own):
    own.apply(SOURCE)
    assert [each["name"] for each in own.json("fn", "list")] == ["load"]
    assert own.json("fn", "list", "--proj", "default") == []
    own.environment["TABLECAST_PROJECT"] = "nowhere"
    assert "nowhere" in own("fn", "list", code=None).stderr


@pytest.fixture
def folder(tmp_path):
    """Writes files for unit tests, which have no server."""
    product = Product(tmp_path)
    product.put("tablecast.yaml", HEAD + "  variables: {least: 2, hosts: [$env:NOT_SET]}\n")
    return product


def test_run_sql(folder):
    one, two = pl.DataFrame({"n": [1, 2]}), pl.LazyFrame({"n": [3]})
    file = folder.put(
        "marts/eu/m.sql", "from Orders where n >= getvariable('least')\nunion all from raw.orders order by n"
    )
    assert testing.run_sql(file, marts__orders=one, raw__orders=two)["n"].to_list() == [2, 3]
    with testing.variables(least=0):
        assert testing.run_sql(file, orders=one, raw__orders=two)["n"].to_list() == [1, 2, 3]
    assert testing.run_sql(file, orders=one.clear(), raw__orders=one.clear()).schema == one.schema
    for frames, said in [
        ({"orders": one}, "could be marts/Orders or raw/orders"),
        ({"raw__orders": one}, "marts/eu/m.sql:1: It reads 'Orders'"),
        ({"orders": one, "raw__orders": two, "extra": one}, "no table named 'extra'"),
        ({"orders": pl.DataFrame({"m": [1]}), "raw__orders": two}, "marts/eu/m.sql:1"),
    ]:
        with pytest.raises(ValueError, match=said):
            testing.run_sql(file, **frames)
    with pytest.raises(ValueError, match=r"missing\.sql"):
        testing.run_sql(file.with_name("missing.sql"))
    new = folder.put("marts/new.sql", 'select count(*) as n from "raw/orders@NEW"')
    assert testing.run_sql(new, orders=one).item() == 2


def test_a_plain_call_sees_the_nearest_project_file(folder):
    read = runpy.run_path(str(folder.put("w/f.py", python_file("def read(name):\n    return variable(name)"))))["read"]
    assert read("least") == 2
    with testing.variables(least=5):
        assert read("least") == 5
    assert read("least") == 2
    with pytest.raises(Exception, match="'hosts' is not set"):
        read("hosts")


def test_the_manual(own):
    for name, text in example_files("docs/projects.md").items():
        own.put(f"project/{name}", text)
    own.environment["API_TOKEN"] = TOKEN
    own("run", "project")
    assert own.data("marts/large") == [(2, 250)]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=own.folder / "project", env=own.environment, text=True, capture_output=True)
    assert "2 passed" in done.stdout, done.stdout
