import json

import pytest

from support.product import connection_file

HEAD = "kind: connectionDef\napiVersion: '1.0'\ntype: tablecast.conn.mysql:MySQLDestConn\n"
SECRET = "hunter2"


def values_read(tc, stand_in, content):
    sent = stand_in.sent_by("connection", "validate", tc.put("conn.yaml", content))
    assert sent["type"] == "mysql:MySQLDest"
    return {name: field["value"] for name, field in sent["fields"].items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_alike_however_it_was_saved(tc, stand_in, encoding, line_end):
    text = f"# Ventas\n---\n{HEAD}spec:\n  user: Peña 日本 🦆".replace("\n", line_end)
    assert values_read(tc, stand_in, text.encode(encoding)) == {"user": "Peña 日本 🦆"}


def test_json_with_tabs_escapes_and_nulls(tc, stand_in):
    definition = json.loads(connection_file("mysql:MySQLDest", user="🦆 \\ud83e/é", port=3306, unused=None))
    assert values_read(tc, stand_in, json.dumps(definition, indent="\t", ensure_ascii=False)) == {
        "user": "🦆 \\ud83e/é",
        "port": "3306",
    }


def test_scalars_stay_as_written(tc, stand_in):
    values = {"a": "007", "b": "1.10", "c": "no", "d": "1e3", "e": "2026-01-30", "f": "0x1F", "g": "secret"}
    spec = "".join(f"  {name}: {value}\n" for name, value in values.items())
    assert values_read(tc, stand_in, f"{HEAD}spec:\n{spec}") == values


def test_prefixes(tc, stand_in):
    tc.environment |= {"CHOSEN": "secret:as is"}
    file = connection_file("mysql:MySQLDest", a="str:secret:x", b="secret:$env:x", c="$env:CHOSEN", d="$secret:CHOSEN")
    assert stand_in.sent_by("connection", "validate", tc.put("conn.yaml", file))["fields"] == {
        "a": {"value": "secret:x", "secret": False},
        "b": {"value": "$env:x", "secret": True},
        "c": {"value": "secret:as is", "secret": False},
        "d": {"value": "secret:as is", "secret": True},
    }


@pytest.mark.parametrize(
    "credentials",
    [
        "{user: me, password: pw}",
        "{spec: {user: me, password: pw}}",
        "{kind: userPasswordCredentials, apiVersion: '1.0', type: 'a.b:C', spec: {user: me, password: pw}}",
    ],
)
def test_credentials_flat_or_wrapped_in_a_tabsdata_file(tc, stand_in, credentials):
    text = f"{HEAD.replace('tablecast', 'tabsdatak')}spec:\n  credentials: {credentials}\n"
    assert values_read(tc, stand_in, text) == {"credentials.user": "me", "credentials.password": "pw"}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
BAD_FILES = {
    "conn.yaml:1: The file is empty": "# nothing\n",
    "conn.yaml:1: 'spec' is missing": HEAD,
    "conn.yaml:1: 'kind' must be connectionDef": "kind: connection\n",
    "conn.yaml:2: 'apiVersion' must be '1.0'": HEAD.replace("1.0", "2.0"),
    "conn.yaml:3: 'type' must look like": HEAD.replace("Conn\n", "\n"),
    "conn.yaml:4: 'sepc' is not one of kind, apiVersion, type and spec. Did you mean 'spec'?": f"{HEAD}sepc: {{}}",
    "conn.yaml:6: 'password' is given twice": f"{HEAD}spec:\n  password: {SECRET}\n  password: {SECRET}\n",
    "conn.yaml:6: 'a.b' is given twice": f"{HEAD}spec:\n  a: {{b: 1}}\n  a.b: 2\n",
    "conn.yaml:5: 'password' must be one value": f"{HEAD}spec:\n  password: [{SECRET}]\n",
    "conn.yaml:5: 'credentials' must hold 'name: value' pairs": f"{HEAD}spec:\n  credentials: {SECRET}\n",
    "conn.yaml:4: Expected 'name: value'": f"{HEAD}spec: {{password:{SECRET}}}\n",
    "conn.yaml:4: A value is missing, or holds punctuation": f"{HEAD}spec: {{password: a,{SECRET}}}\n",
    "conn.yaml:5: A value is missing, or holds punctuation": f"{HEAD}spec:\n  password: !{SECRET}\n",
    "conn.yaml:5: Malformed YAML: the referenced anchor": f"{HEAD}spec:\n  password: *{SECRET}\n",
    "is never closed": f"{HEAD}spec:\n  password: '{SECRET}\n  user: me\n",
    "conn.yaml:1: Malformed YAML": ",",
    "conn.yaml:5: Malformed YAML: it has a tab": f"{HEAD}spec:\n\tpassword: {SECRET}\n",
    "conn.yaml:1: Malformed YAML: it has a no-break space": HEAD.replace(": ", ":\u00a0", 1),
    "conn.yaml:5: The environment variable NOT_SET is not set": f"{HEAD}spec:\n  password: $secret:NOT_SET\n",
    "conn.yaml: This is not UTF-8 text": f"{HEAD}spec:\n  password: {SECRET}\n".encode("utf-16-le"),
    "conn.yaml: Line 6 is not valid UTF-16LE": f"{HEAD}spec:\n  password: {SECRET}\n".encode("utf-16") + b"\0\xdc",
    "conn.yaml:5: An escape names no character": f'{HEAD}spec:\n  password: "{SECRET}\\ud83e\\udd86"\n',
    "conn.yaml:5: 'password' is not UTF-8": f"{HEAD}spec:\n  password: {SECRET}ñ\n".encode("latin-1"),
    "conn.yaml:6: This file may hold only one YAML document": f"{HEAD}spec: {{}}\n---\n{HEAD}",
    "nested over 100 levels deep": f"{HEAD}spec: {'[' * 100_000}",
    "Its aliases expand to over": HEAD + ALIAS_BOMB,
    "An alias refers to what holds it": f"{HEAD}spec: &a {{b: *a}}",
    "at most 200 fields": HEAD + "spec:\n" + "".join(f"  f{n}: x\n" for n in range(201)),
    "over the limit of 1 MiB": HEAD + "#" * 2**20,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_place_and_without_its_secret(tc, message):
    tc.put("conn.yaml", BAD_FILES[message])
    refusal = tc("connection", "validate", "conn.yaml", code=1).stderr
    assert message in refusal
    assert SECRET not in refusal
