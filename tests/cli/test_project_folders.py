"""Which of a project's files go to the server."""

import base64
import os

import pytest

from support.product import connection_file

FUNCTION = "@transformer"
SQLITE = connection_file("sqlite:SQLiteDest", path="out.db")


def collections_sent(tc, stand_in, files):
    for name, content in files.items():
        tc.put(f"project/{name}", content)
    return {collection["name"]: collection for collection in stand_in.sent_by("apply", "project")["collections"]}


def test_only_folders_with_a_function_or_connection_are_collections(tc, stand_in):
    ignored = ["lib/a.py", ".git/a.py", "tests/test_a.py", "tests/conftest.py", "venv/a.py", "venv/pyvenv.cfg", "a.py"]
    files = dict.fromkeys([*ignored, "w/a.py", "w/b.sql", "w/test_a.py", "w/deep/c.py"], FUNCTION)
    files |= {"w/plain.py": "", "w/settings.yaml": "kind: other", "out/c.yml": SQLITE, "charts/x.yaml": "{{ a: ]"}
    sent = collections_sent(tc, stand_in, files)
    assert {name: collection["files"] for name, collection in sent.items()} == {"out": [], "w": ["a.py", "b.sql"]}
    assert sent["w"]["connection"] is None
    assert sent["out"]["connection"]["folder"] == str(tc.folder / "project/out")


def test_code_is_the_folder_and_lib_without_secrets_outputs_or_clutter(tc, stand_in):
    carried = {
        "w/a.py": FUNCTION,
        "w/deep/rates.bin": "\0\r\n",
        "w/data.yaml": "a: 1",
        "lib/money.py": "# connectionDef",
    }
    secrets = dict.fromkeys(["w/conn.yaml", "w/conn.yaml~", "w/deep/prod.txt", "lib/conn.json"], SQLITE)
    secrets |= {"w/deep/broken.yml": "kind: connectionDef\n  : ]", "w/deep/wide.yaml": SQLITE.encode("utf-16")}
    secrets |= {"w/deep/unmarked.txt": SQLITE.encode("utf-16-le")}
    outputs = {"w/out.db": "", "w/out.db-wal": "", "w/drop/t.csv": ""}
    outputs["files/conn.yaml"] = connection_file("localfile:LocalFileDest", base_path="../w/drop/")
    clutter = [".env", "__pycache__/a.pyc", "env/pyvenv.cfg", "env/a.py", "node_modules/a.js", "home/tablecastd.lock"]
    folder = tc.put("project/w/a.py", "").parent
    os.mkfifo(folder / "pipe")
    for link, target in {"up": "..", "here": ".", "self": "self", "gone": "nowhere"}.items():
        (folder / link).symlink_to(target)

    sent = collections_sent(tc, stand_in, carried | secrets | outputs | {f"w/{name}": "" for name in clutter})
    code = sent["w"]["code"]
    assert {name: base64.b64decode(content).decode() for name, content in code["files"].items()} == carried
    assert stand_in.sent_by("fn", "register", "--coll", "w", "--path", "project/w/a.py::f")["code"] == code


def test_a_folder_that_is_its_own_base_path_carries_only_source(tc, stand_in):
    connection = connection_file("localfile:LocalFileDest", base_path=".")
    sent = collections_sent(tc, stand_in, {"w/a.py": FUNCTION, "w/conn.yaml": connection, "w/out.csv": ""})
    assert list(sent["w"]["code"]["files"]) == ["w/a.py"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"w/a.yaml": SQLITE, "w/b.yaml": SQLITE}, "project/w/a.yaml and project/w/b.yaml each define one"),
        ({"w/a.py": FUNCTION, "w/a.yaml": "a: 1\nb: c: d\n"}, "project/w/a.yaml:2: Malformed YAML"),
        ({"w/a.yaml": SQLITE.replace("connectionDef", "conection")}, "project/w/a.yaml:1: 'kind' must be"),
        ({"w/a.yaml": "kind: datasetDef"}, "'apiVersion' is missing"),
        ({"a.py": FUNCTION}, "project has no collections"),
    ],
)
def test_a_bad_project_is_refused(tc, files, message):
    assert message in tc.apply(files, code=1).stderr


def test_too_many_bytes_are_refused_with_the_largest_files(tc):
    os.truncate(tc.put("project/w/dump.bin", ""), 2**36)
    refusal = tc.apply({"w/a.py": FUNCTION}, code=1).stderr
    assert "over the limit of 64 MiB" in refusal
    assert f"The largest files:\n  w/dump.bin ({2**36} bytes)" in refusal


def test_too_many_files_are_refused(tc):
    files = {f"w/many/{n}": "" for n in range(5_000)}
    assert "over the limit of 5000 files" in tc.apply(files | {"w/a.py": FUNCTION}, code=1).stderr


def test_a_topic_file_is_neither_sent_as_code_nor_taken_for_a_connection(tc, stand_in):
    topic = "kind: topicDef\nspec: {webhook: 'https://example.com', secret: 'secret:hush'}\n"
    sent = collections_sent(
        tc, stand_in, {"w/a.py": FUNCTION, "w/b.yaml": topic, "w/c.yaml.j2": "{% x %}topicDefaults:"}
    )["w"]
    assert (list(sent["code"]["files"]), sent.get("connection")) == (["w/a.py", "w/c.yaml.j2"], None)


def test_a_function_in_a_subfolder_is_pointed_out_unless_it_is_data(tc):
    files = {
        "marts/one.sql": "from one",
        "marts/reader.py": "QUERIES = ['queries/named.sql', 'queries/max.sql']",
        "marts/queries/named.sql": "",
        "marts/queries/x.sql": "",
        "marts/finance/steps.py": "@tc.transformer(['a'], ['b'])\ndef f(a): ...",
        "marts/finance/helper.py": "# For the transformer",
        "marts/.venv/hidden.sql": "",
        "only/deep/er/y.sql": "",
        "lib/queries/shared.sql": "",
    }
    result = tc.apply(files, "-o", "json")
    named = [line.split()[1] for line in result.stderr.splitlines()]
    assert named == ["marts/finance/steps.py", "marts/queries/x.sql", "only/deep/er/y.sql"]
    assert result.stdout.count("as it is in a subfolder") == 3
