"""Users of a server, and a client that holds every successful reply to docs/openapi.json."""

import http.client
import json
import re
import subprocess
from contextlib import closing
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

import jsonschema

from .checkout import CHECKOUT
from .data_api import Reply

OPENAPI = json.loads((CHECKOUT / "docs/openapi.json").read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, methods in OPENAPI["paths"].items()
    for method, operation in methods.items()
}
PASSWORD = "correct horse"


def check_against_openapi(method, target, reply):
    path = urlsplit(target).path
    operation = next(
        operation
        for (verb, template), operation in OPERATIONS.items()
        if verb == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
    )
    content = operation["responses"][str(reply.status)].get("content")
    schema = content and content["*/*" if "*/*" in content else reply.headers.get_content_type()].get("schema")
    if schema:
        jsonschema.Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(json.loads(reply.text))


@dataclass
class Client:
    url: str
    headers: dict = field(default_factory=dict)
    tls: object = None

    @classmethod
    def owner(cls, tc, tls=None):
        token = tc("auth", "token").stdout.strip()
        return cls(tc.json("server", "status")["url"], tls=tls).bearing(token)

    @property
    def token(self):
        return self.headers["Authorization"].split()[1]

    @property
    def anonymous(self):
        return replace(self, headers={})

    def bearing(self, token):
        return replace(self, headers={"Authorization": f"Bearer {token}"})

    def open(self, method, path, body=None, headers=None):
        """A path that does not start with a slash is under /api/v1. Returns the connection, with its reply unread."""
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=60, context=self.tls)
            if self.tls
            else http.client.HTTPConnection(address, timeout=60)
        )
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, self._target(path), body, self.headers | (headers or {}))
        return connection

    def __call__(self, method, path, body=None, headers=None):
        with closing(self.open(method, path, body, headers)) as connection:
            response = connection.getresponse()
            is_endless = response.headers.get_content_type() == "text/event-stream"
            reply = Reply(response.status, response.headers, "" if is_endless else response.read().decode("latin-1"))
        if reply.status < 300:
            check_against_openapi(method, self._target(path), reply)
        return reply

    @staticmethod
    def _target(path):
        return path if path.startswith("/") else f"/api/v1/{path}"

    def add_user(self, name, roles, password=None):
        """Returns a client with a new API token of theirs."""
        self("POST", "users", {"name": name, "roles": roles, "password": password}).ok()
        return self.bearing(self("POST", f"users/{name}/tokens").ok()["token"])

    def log_in(self, **body):
        """Returns a client that acts as the console does."""
        reply = self.anonymous("POST", "login", body)
        reply.ok()
        return replace(self, headers={"Cookie": reply.headers["Set-Cookie"].split(";")[0], "X-Tablecast-Console": "1"})

    @property
    def flags(self):
        return "--server", self.url, "--token", self.token


def certify(folder, name):
    """A certificate for 127.0.0.1 that is its own authority, and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-out", files[0], "-keyout", files[1]], check=True)
    return files


def typed(tc, text, *arguments, code=0):
    """Runs a command with `text` as its standard input."""
    command = ["tablecast", *map(str, arguments)]
    result = subprocess.run(command, cwd=tc.folder, env=tc.environment, input=text, text=True, capture_output=True)
    assert result.returncode == code, result.stderr
    return result
