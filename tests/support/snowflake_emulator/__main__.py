"""Snowflake's SQL API on loopback, as its reference describes it. Arguments: port, public key file, access token."""

import base64
import gzip
import hashlib
import json
import re
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from engine import DONE, Engine, RefusedError
from results import encoded

PORT, KEY_FILE, TOKEN = sys.argv[1:]
SUBJECT = "MYORG-TEST.LOADER"
OAUTH_CLIENT = b"client+id=:client/secret="
REFRESH_TOKEN = "ver:2-hint:a+b/c=="
PARTITION_ROWS = 500
PARAMETERS = {"timezone", "query_tag", "rows_per_resultset", "multi_statement_count", "autocommit"}

key = serialization.load_pem_public_key(Path(KEY_FILE).read_bytes())
engine = Engine()
runner = ThreadPoolExecutor(1)
statements = {}  # Futures, by handle.
handles = {}  # By request id.
access_tokens = set()
account_parameters = {"rows_per_resultset": "0", "multi_statement_count": "1", "autocommit": "true"}


def from_base64url(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def is_valid_jwt(token):
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    try:
        header, claims, signature = token.split(".")
        key.verify(from_base64url(signature), f"{header}.{claims}".encode(), padding.PKCS1v15(), hashes.SHA256())
    except (ValueError, InvalidSignature):
        return False
    claims = json.loads(from_base64url(claims))
    return (
        json.loads(from_base64url(header))["alg"] == "RS256"
        and claims["sub"] == SUBJECT
        and claims["iss"] == f"{SUBJECT}.SHA256:{base64.b64encode(hashlib.sha256(der).digest()).decode()}"
        and claims["iat"] <= time.time() < claims["exp"] <= claims["iat"] + 3600
    )


def run(request):
    if setting := re.fullmatch(r"(?i)ALTER ACCOUNT SET (\w+) = (\w+)", request["statement"]):
        account_parameters[setting[1].lower()] = setting[2].lower()
        return encoded(DONE)
    parameters = account_parameters | request.get("parameters", {})
    if parameters["autocommit"] != "true":
        raise RefusedError("AUTOCOMMIT is expected to be true.", "391913", "0A000")
    bound = [binding["value"] for binding in request.get("bindings", {}).values()]
    count = int(parameters["multi_statement_count"])
    result = engine.run(request["database"], request["schema"], request["statement"], bound, count)
    return encoded(result.slice(0, int(parameters["rows_per_resultset"]) or None))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        route = re.fullmatch(r"/api/v2/statements(?:/([\w-]+)(/cancel)?)?", url.path)
        if url.path == "/oauth/token-request":
            self.refresh(dict(parse_qsl(body.decode())))
        elif not self.is_logged_in():
            self.reply(401, {"code": "390144", "message": "The token is invalid."})
        elif not route or (route[1] and route[1] not in statements):
            self.reply(404, {"code": "000709", "message": "Not found"})
        elif route[2]:
            statements[route[1]].cancel()
            self.reply(200, {"code": "000604", "message": "Canceled"})
        elif route[1]:
            self.report(route[1], int(query.get("partition", 0)), patience=0.5)
        else:
            self.submit(json.loads(body), query)

    do_GET = do_POST = serve

    def is_logged_in(self):
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        kind = self.headers.get("x-snowflake-authorization-token-type")
        if kind == "KEYPAIR_JWT":
            return is_valid_jwt(token)
        return token in access_tokens if kind == "OAUTH" else (kind, token) == ("PROGRAMMATIC_ACCESS_TOKEN", TOKEN)

    def refresh(self, form):
        if self.headers["authorization"] != f"Basic {base64.b64encode(OAUTH_CLIENT).decode()}":
            return self.reply(401, {"error": "invalid_client"})
        if form != {"grant_type": "refresh_token", "refresh_token": REFRESH_TOKEN}:
            return self.reply(400, {"error": "invalid_grant"})
        access_tokens.add(token := str(uuid.uuid4()))
        return self.reply(200, {"access_token": token, "expires_in": 600, "token_type": "Bearer"})

    def submit(self, request, query):
        is_json = self.headers["content-type"] == "application/json"
        if not is_json or not self.headers["user-agent"] or set(request.get("parameters", {})) - PARAMETERS:
            return self.reply(400, {"code": "390142", "message": "The request is not valid."})
        request_id = uuid.UUID(query["requestId"]) if "requestId" in query else uuid.uuid4()
        if query.get("retry") != "true" or request_id not in handles:
            handles[request_id] = str(uuid.uuid4())
            statements[handles[request_id]] = runner.submit(run, request)
        return self.report(handles[request_id], 0, patience=0 if query.get("async") == "true" else 45)

    def report(self, handle, partition, patience):
        future = statements[handle]
        about = {"statementHandle": handle, "statementStatusUrl": f"/api/v2/statements/{handle}"}
        if future.cancelled():
            return self.reply(422, about | {"code": "000604", "sqlState": "57014", "message": "SQL execution canceled"})
        if not patience or not wait([future], patience).done:
            return self.reply(202, about | {"code": "333334", "message": "Asynchronous execution in progress."})
        try:
            row_type, rows = future.result()
        except RefusedError as error:
            return self.reply(422, about | {"code": error.code, "sqlState": error.state, "message": str(error)})
        parts = [rows[at : at + PARTITION_ROWS] for at in range(0, len(rows) or 1, PARTITION_ROWS)]
        if partition:
            return self.reply(200, {"data": parts[partition]}, is_packed=True)
        metadata = {"numRows": len(rows), "format": "jsonv2", "rowType": row_type}
        metadata["partitionInfo"] = [{"rowCount": len(part)} for part in parts]
        return self.reply(200, about | {"code": "090001", "resultSetMetaData": metadata, "data": parts[0]})

    def reply(self, status, content, is_packed=False):
        body = json.dumps(content).encode()
        self.send_response_only(status)
        if is_packed:
            body = gzip.compress(body)
            self.send_header("content-encoding", "gzip")
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
