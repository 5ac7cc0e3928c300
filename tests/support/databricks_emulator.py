"""minilake, with the documented behaviour that it lacks. Arguments: a port, a token, and an OAuth "id:secret".

Volumes and Unity Catalog are minilake's. It passes SQL to DuckDB as it is and answers at once, so the logins and the
Statement Execution API are added here: SQL is translated by sqlglot, and runs on minilake's DuckDB. So are collations,
identity columns, and a host that several workspaces share, under the name localhost.
"""

import base64
import json
import re
import runpy
import secrets
import sys
from pathlib import Path

import duckdb
import sqlglot
import uvicorn
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse
from minilake import uc_types
from minilake.app import create_app, get_duckdb_pool
from minilake.config import settings
from sqlglot import exp

PORT, TOKEN, CLIENT = int(sys.argv[1]), sys.argv[2], sys.argv[3]
ROWS_PER_CHUNK = 10_000
tokens, statements, copied_files = {TOKEN}, {}, set()
identities = {}  # By table and column: whether an insert may give its value.
collations = runpy.run_path(Path(__file__).with_name("emulated_collations.py"))["Collations"]()
router = APIRouter()

# minilake keeps both kinds of timestamp as one.
uc_types._SCALARS["TIMESTAMP WITH TIME ZONE"] = uc_types._SCALARS["TIMESTAMP"]
uc_types._SCALARS["TIMESTAMP"] = uc_types._SCALARS["TIMESTAMP_NTZ"]


def files_in(folder):
    files = sorted(str(file) for file in Path(f"{settings.data_dir}/dbfs{folder}").glob("*"))
    if not files:
        raise FileNotFoundError(f"[PATH_NOT_FOUND] Path does not exist: {folder}")
    return files


def translate(node):
    if isinstance(node, exp.Anonymous) and node.name.lower() == "read_files":
        return exp.Anonymous(this="read_parquet", expressions=[exp.convert(files_in(node.expressions[0].name))])
    if isinstance(node, exp.Anonymous) and node.name.lower() == "assert_true":
        return exp.case().when(node.expressions[0], exp.null()).else_(exp.func("error", node.expressions[1]))
    return node


def parse(sql):
    tree = sqlglot.parse_one(sql, "databricks").transform(translate)
    if isinstance(tree, exp.Create):
        tree.set("properties", None)
    return tree


def without_identities(sql):
    table = re.match(r"(?i)(?:CREATE TABLE|MERGE INTO) (\S+)|", sql)[1] or ""
    columns = identities.setdefault(table.rpartition(".")[2].strip("`"), {})
    if any(f"`{column}` = " in sql.partition("UPDATE SET")[2] for column in columns):
        raise duckdb.Error("[DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED] An identity column cannot be updated")
    pattern = r"(?i)(\w+) bigint generated (always|by default) as identity"
    columns |= {column: kind.lower() != "always" for column, kind in re.findall(pattern, sql)}
    return re.sub(pattern, r"\1 bigint", sql)


def with_column_details(table):
    for column in table["columns"]:
        if collation := collations.of(table["schema_name"], table["name"], column["name"]):
            column["type_text"] += f" collate {collation.upper()}"
        if (takes_values := identities.get(table["name"], {}).get(column["name"])) is not None:
            metadata = {"delta.identity.start": 1, "delta.identity.allowExplicitInsert": takes_values}
            column["type_json"] = json.dumps({"name": column["name"], "type": "long", "metadata": metadata})
    return table


def duckdb_statements(sql):
    """What does the same in one transaction, and the files that a table has then copied."""
    if copy := re.fullmatch(r"COPY INTO (\S+) FROM \((SELECT .*) FROM '([^']*)'\) FILEFORMAT = PARQUET .*", sql):
        table = exp.to_table(copy[1], dialect="databricks").sql("duckdb")
        new = [file for file in files_in(copy[3]) if (table, file) not in copied_files]
        insert = f"INSERT INTO {table} BY NAME {parse(copy[2]).sql('duckdb')} FROM read_parquet({new})"
        return [insert if new else "SELECT 0"], {(table, file) for file in new}
    if " DROP COLUMN " in sql:  # sqlglot would leave it as it is.
        return [sql.replace("`", '"')], set()
    tree = parse(sql)
    if isinstance(tree, exp.Insert) and tree.args.get("overwrite"):
        tree.set("overwrite", False)
        return [f"DELETE FROM {tree.this.find(exp.Table).sql('duckdb')}", tree.sql("duckdb")], set()
    return [tree.sql("duckdb")], set()


def as_text(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


async def execute(request):
    with (await get_duckdb_pool().get_uc_connection()).cursor() as database:
        database.execute("SET TimeZone = 'UTC'")
        if "schema" in request:
            database.execute(f"USE {request['catalog']}.{request['schema']}")
        sql = without_identities(collations.without(request["statement"], request.get("schema", "")))
        steps, copied = duckdb_statements(sql)
        database.begin()
        for step in steps:
            database.execute(step)
        types = [uc_types._SCALARS.get(str(column[1]), [None, str(column[1])])[1] for column in database.description]
        rows = [[as_text(value) for value in row] for row in database.fetchall()]
        database.commit()
    copied_files.update(copied)
    columns = [{"type_name": name.split("(")[0]} for name in types]
    return {"status": {"state": "SUCCEEDED"}, "manifest": {"schema": {"columns": columns}}}, rows


@router.post("/api/2.0/sql/statements")
async def submit(request: Request):
    body, name = await request.json(), secrets.token_hex(8)
    if body["warehouse_id"] != "warehouse":
        return JSONResponse({"error_code": "NOT_FOUND", "message": "The warehouse was not found."}, 404)
    try:
        statements[name] = await execute(body)
    except (duckdb.Error, sqlglot.errors.SqlglotError, FileNotFoundError) as error:
        failure = {"error_code": "BAD_REQUEST", "message": str(error)}
        statements[name] = {"status": {"state": "FAILED", "error": failure}}, []
    if body.get("wait_timeout") == "0s":
        return {"statement_id": name, "status": {"state": "PENDING"}}
    return await poll(name)


@router.get("/api/2.0/sql/statements/{name}")
async def poll(name: str):
    return statements[name][0] | {"statement_id": name, "result": await chunk(name, 0)}


@router.get("/api/2.0/sql/statements/{name}/result/chunks/{index}")
async def chunk(name: str, index: int):
    rows = statements[name][1][index * ROWS_PER_CHUNK :]
    more = {"next_chunk_index": index + 1} if len(rows) > ROWS_PER_CHUNK else {}
    return {"data_array": rows[:ROWS_PER_CHUNK]} | more if rows else {}


@router.post("/oidc/accounts/acme/v1/token")
@router.post("/oidc/v1/token")
async def log_in(request: Request):
    is_known = request.headers.get("authorization") == "Basic " + base64.b64encode(CLIENT.encode()).decode()
    if not is_known or dict(await request.form()) != {"grant_type": "client_credentials", "scope": "all-apis"}:
        return JSONResponse({"error": "invalid_client", "error_description": "Client authentication failed"}, 401)
    tokens.add(token := secrets.token_hex())
    return {"access_token": token, "token_type": "Bearer", "expires_in": 3600}


app = create_app()
app.router.routes[:0] = router.routes


@app.middleware("http")
async def require_login(request, call_next):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    path = request.url.path
    is_routed = request.headers.get("x-databricks-workspace-id") == "42" and path != "/oidc/v1/token"
    if request.url.hostname == "localhost" and not is_routed:
        return HTMLResponse("<html>Sign in</html>")
    if token not in tokens and not path.startswith("/oidc/"):
        return JSONResponse({"error_code": 403, "message": "Invalid access token."}, 403)
    reply = await call_next(request)
    if request.method != "GET" or "/unity-catalog/tables/" not in path or reply.status_code != 200:
        return reply
    return JSONResponse(with_column_details(json.loads(b"".join([piece async for piece in reply.body_iterator]))))


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
