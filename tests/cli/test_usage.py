"""What the command line decides by itself, before it calls a server."""

import re
import shlex

import pytest


def listed_commands(help_text):
    listing = re.search(r"^Commands:\n(.*?)\n\n", help_text, re.MULTILINE | re.DOTALL)
    return [line.split()[0] for line in listing[1].splitlines()] if listing else []


def test_every_command_has_help_with_an_example_of_its_own_flags(tc):
    commands = []
    for group in listed_commands(tc("--help").stdout):
        commands += [[group, action] for action in listed_commands(tc(group, "--help").stdout)] or [[group]]
    assert ["fn", "trigger"] in commands
    for command in commands:
        described, example = tc(*command, "--help").stdout.split("Example:")
        words = shlex.split(example)
        assert words[: len(command) + 1] == ["tablecast", *command]
        assert all(word in described for word in words if word.startswith("-"))


def test_tdk_is_the_same_program(tc):
    assert re.fullmatch(r"tablecast \d+\.\d+\.\d+\n", tc("--version", program="tdk").stdout)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a command"),
        ("tabel list", "Did you mean 'table'?"),
        ("-o json table lsit", "Did you mean 'list'?"),
        ("--verison", "Did you mean '--version'?"),
        ("table data a/b --lne 3", "Did you mean '--len'?"),
        ("table data a/b --len", "--len needs a value"),
        ("table data a/b --len --offset 3", "--len needs a value"),
        ("table data a/b --len -1", "--len takes a whole number from 0 up"),
        ("table data a/b --len 1 --len 2", "--len is given more than once"),
        ("table data a/b --where x", "has no flag --where"),
        ("table data a/b c/d", "Unexpected argument 'c/d'"),
        ("table data a/b --coll c", "'a' contradicts --coll c"),
        ("table data a/b@", "'a/b@' lacks a version"),
        ("table data b", "Name the table as COLLECTION/NAME"),
        ("table data a/b/c", "'b/c' is not a name"),
        ("table delete a/b@HEAD --confirm delete", "takes no version"),
        ("table download a/b --file b.xlsx", "must end in .parquet or .csv"),
        ("table list -o jsno", "Did you mean 'json'?"),
        ("plan list --name x", "has no flag --name"),
        ("plan get", "Give a plan's id as an argument or with --plan"),
        ("fn trigger a/b --timeout soon", "--timeout takes a number of seconds"),
        ("fn trigger a/b --timeout 1 --no-wait", "--timeout cannot go with --no-wait"),
        ("fn register --coll a --path f.py", "--path takes FILE.py::FUNC"),
        ("fn update a/b", "Say what to change"),
        ("fn state a/b --set x", "--set takes NAME=VALUE"),
        ("fn state a/b --set x=1 --unset x", "'x' is set or unset more than once"),
        ("fn state a/b --settle maybe", "--settle takes delivered or lost"),
        ("apply shop --prune=false", "--prune takes no value"),
        ("collection delete a", "add --confirm delete"),
        ("collection delete a --confirm yes", "--confirm takes the word 'delete'"),
        ("server start --port 70000", "--port goes up to 65535"),
        ("project list --server ftp://127.0.0.1:1", "--server takes an address"),
        ("project list --token abc", "--token goes with --server"),
    ],
)
def test_wrong_usage_is_explained_without_starting_a_server(tc, line, message):
    result = tc(*line.split(), code=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert not tc.home.exists()


def test_init_overwrites_nothing(tc):
    mine = tc.put("shop/warehouse/connection.yaml", "mine")
    assert "shop/warehouse/connection.yaml already exists" in tc("init", "shop", code=6).stderr
    assert [file for file in tc.folder.rglob("*") if file.is_file()] == [mine]
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["table", "data", "a/b", "--at", ""], "--at is empty"),
        (["sql", "select 1", "--coll="], "--coll is empty"),
        (["trx", "list", "--plan", ""], "--plan is empty"),
        (["token", "create", "--lifetime", ""], "--lifetime is empty"),
        (["fn", "list", ""], "is empty"),
        (["table", "diff", "a/b@..HEAD"], "Name two versions"),
        (["server", "gc", "--proj", "shop"], "--proj would have no effect on tablecast server gc"),
        (["-P", "shop", "token", "list"], "--proj would have no effect"),
        (["connection", "check", "a.yaml", "-P", "shop"], "--proj goes with a collection"),
        (["completion", "bash", "-o", "json"], "--output would have no effect"),
        (["apply", ".", "--confirm", "delete"], "--confirm goes with --prune"),
        (["dataset", "transact", "a", "--no-wait", "--timeout", "1"], "cannot go with --no-wait"),
    ],
)
def test_an_empty_or_idle_flag_is_refused(tc, words, message):
    assert message in tc(*words, code=2).stderr
    assert not tc.home.exists()
