"""bqemulator, with the documented behaviour that it lacks. Arguments: a port, and the service account's public key.

Added here: logins, job ids that are refused when taken, @@row_count, RAISE as a failed job, the scale of NUMERIC, a
table's schema after ALTER TABLE, collations, and the doubles that PARSE_JSON refuses.
"""

import asyncio
import json
import re
import runpy
import secrets
import sys
from pathlib import Path
from urllib.parse import parse_qs

import jwt
import sqlglot
from bqemulator import server
from bqemulator.api.routes import jobs, upload
from bqemulator.catalog.ddl_sync import sync_created_table
from bqemulator.config import Settings
from bqemulator.domain.errors import ResourceRef, resource_already_exists
from bqemulator.scripting.exceptions import ScriptRaise
from bqemulator.scripting.interpreter import ScriptInterpreter
from bqemulator.storage.engine import DuckDBEngine
from fastapi.responses import JSONResponse
from sqlglot import exp

PORT, PUBLIC_KEY = int(sys.argv[1]), Path(sys.argv[2]).read_text()
tokens = set()
collations = runpy.run_path(Path(__file__).with_name("emulated_collations.py"))["Collations"]()


def wrap(owner, name):
    """Replaces a function by the decorated one, which gets the original as its first argument."""
    original = getattr(owner, name)
    return lambda new: setattr(owner, name, lambda *args, **named: new(original, *args, **named))


@wrap(DuckDBEngine, "_load_spatial")
def download_no_extension(_, engine):
    engine.connection.execute("SET autoinstall_known_extensions = false")


@wrap(sqlglot, "transpile")
def keep_decimal_digits(original, sql, read=None, **named):
    """DuckDB's plain DECIMAL has three decimals. It has nothing as wide as BIGNUMERIC."""
    if read != "bigquery" or "NUMERIC" not in sql.upper():
        return original(sql, read=read, **named)
    scales = {exp.DataType.Type.DECIMAL: 9, exp.DataType.Type.BIGDECIMAL: 18}
    tree = sqlglot.parse_one(sql, read)
    for node in list(tree.find_all(exp.DataType)):
        if node.this in scales and not node.expressions:
            node.replace(exp.DataType.build(f"DECIMAL(38, {scales[node.this]})"))
    return [tree.sql(named["write"])]


def refuse_if_taken(context, project, job):
    if context.catalog.get_job(project, job):
        raise resource_already_exists(ResourceRef("job", project, resource_id=job))


@wrap(jobs, "execute_query_job")
async def run_query(original, project, job, sql, parameters, context, **named):
    sql = collations.without(sql, "")
    # The exact mode refuses some doubles of many digits. Here it refuses them all.
    refusal = "ERROR('Input number cannot round-trip through string representation')"
    sql = re.sub(
        r"PARSE_JSON\(([\w.]+)\)", rf"PARSE_JSON(IF(REGEXP_CONTAINS(\1, '[.][0-9]{{6}}'), {refusal}, \1))", sql
    )
    sql = sql.replace(", wide_number_mode => 'round')", ")")
    try:
        result = await original(project, job, sql, parameters, context, **named)
    except ScriptRaise as raised:
        raise raised.error from None
    if altered := re.match(r"(?i)ALTER TABLE ((?:`[^`]*`|\S)+)", sql):
        sync_created_table(f"CREATE TABLE {altered[1]} (unread INT64)", project, context)
    return result


@wrap(jobs, "_handle_query_job")
def start_query(original, project, job, *args, ctx, **named):
    refuse_if_taken(ctx, project, job)
    return original(project, job, *args, ctx=ctx, **named)


@wrap(upload, "_load_configuration_from_envelope")
def keep_job_id(original, envelope):
    return original(envelope) | {"jobId": envelope["jobReference"]["jobId"]}


@wrap(upload, "_run_load")
def start_load(original, **named):
    job = named["configuration"]["jobId"]
    refuse_if_taken(named["ctx"], named["project_id"], job)
    upload._new_job_id = lambda: job
    return original(**named)


@wrap(ScriptInterpreter, "_run_query")
async def count_rows(original, script, sql):
    result = await original(script, re.sub(r"@@\s*row_count", str(getattr(script, "row_count", "NULL")), sql))
    if re.match(r"(?i)INSERT|UPDATE|DELETE|MERGE", sql):
        script.row_count = result.column(0)[0].as_py()
    return result


def log_in(form, url):
    try:
        assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
        claims = jwt.decode(form["assertion"][0], PUBLIC_KEY, ["RS256"], audience=url, leeway=60)
        assert claims["exp"] - claims["iat"] <= 3600
        assert claims["iss"] == "loader@shop.iam.example"
        assert claims["scope"] == "https://www.googleapis.com/auth/bigquery"
    except (AssertionError, jwt.PyJWTError):
        return JSONResponse({"error": "invalid_grant", "error_description": "Invalid JWT."}, 400)
    tokens.add(token := secrets.token_hex())
    return JSONResponse({"access_token": token, "expires_in": 3599, "token_type": "Bearer"})


@wrap(server, "create_app")
def create_app(original, context):
    app = original(context)
    one_at_a_time = asyncio.Lock()  # Its transactions are not isolated.

    @app.middleware("http")
    async def require_login(request, call_next):
        if request.url.path == "/token":
            return log_in(parse_qs((await request.body()).decode()), str(request.url))
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in tokens:
            error = {"code": 401, "message": "Invalid credentials.", "errors": [{"reason": "authError"}]}
            return JSONResponse({"error": error}, 401)
        async with one_at_a_time:
            reply = await call_next(request)
        table = re.search(r"/datasets/(\w+)/tables/(\w+)$", request.url.path)
        if not table or request.method != "GET" or reply.status_code != 200:
            return reply
        description = json.loads(b"".join([piece async for piece in reply.body_iterator]))
        for field in description.get("schema", {}).get("fields", []):
            field["collation"] = collations.of(*table.groups(), field["name"])
        return JSONResponse(description)

    return app


server.run_forever(
    Settings(
        rest_port=PORT,
        grpc_port=0,
        enable_format_extensions=False,
        metrics_enabled=False,
        tracing_enabled=False,
        upload_staging_dir=Path.cwd() / "uploads",
        log_level="warning",
    )
)
