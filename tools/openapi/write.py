"""Writes docs/openapi.json from routes.txt and shapes.txt. With --print, prints it instead."""

import json
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PREFIXES = {
    "A": "/api/v1",
    "P": "/api/v1/projects/{project}",
    "C": "/api/v1/projects/{project}/collections/{collection}",
    "D": "/data/{project}/{dataset}",
}
SCALARS: dict[str, Json] = {name: {"type": name} for name in ("string", "integer", "number", "boolean", "null")}
SCALARS |= {"time": {"type": "string", "format": "date-time"}, "any": {}}
# For a parameter that is not written as name:shape. Any other is a string.
PARAMETER_SHAPES = dict.fromkeys(("after", "before", "count", "len", "limit", "offset", "revision", "wait"), "integer")
PARAMETER_SHAPES["files"] = "boolean"
ROLES = {
    "anyone": "no login",
    "user": "a login",
    "member": "any role",
    "read": "the role reader, developer or admin",
    "write_data": "the role application, developer or admin",
    "develop": "the role developer or admin",
    "administer": "the role admin",
    "owner": "the Unix socket or the server's own token",
}


class ShapeReader:
    def __init__(self, text: str) -> None:
        self._words = re.findall(r"'[^']*'|\w+|\S", text)[::-1]

    def _skip(self, word: str) -> bool:
        return self._words[-1:] == [word] and bool(self._words.pop())

    def shape(self) -> Json:
        choices = [self._choice()]
        while self._skip("|"):
            choices.append(self._choice())
        if all("enum" in choice for choice in choices):
            return {"type": "string", "enum": [choice["enum"][0] for choice in choices]}
        return choices[0] if len(choices) == 1 else {"anyOf": choices}

    def _choice(self) -> Json:
        word = self._words.pop()
        if word == "{":
            return self._fields()
        if word == "[":
            items = self.shape()
            self._skip("]")
            return {"type": "array", "items": items}
        if word.startswith("'"):
            return {"enum": [word.strip("'")]}
        return SCALARS.get(word, {"$ref": f"#/components/schemas/{word}"})

    def _fields(self) -> Json:
        schema: Json = {"type": "object"}
        while not self._skip("}"):
            name = self._words.pop()
            is_optional = self._skip("?")
            value = self.shape() if self._skip(":") else SCALARS["string"]
            self._skip(",")
            if name == "*":
                schema["additionalProperties"] = value
                continue
            schema.setdefault("properties", {})[name] = value
            if not is_optional:
                schema.setdefault("required", []).append(name)
        return schema


def lines_of(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text().splitlines() if line and not line.startswith("#")]


def content(text: str) -> Json:
    if "/" in text:
        return {"content": {media_type: {} for media_type in text.split()}}
    return {"content": {"application/json": {"schema": ShapeReader(text).shape()}}} if text else {}


def parameters(path: str, query: str) -> list[Json]:
    names = re.findall(r"{(\w+)}", path)
    found = [{"name": name, "in": "path", "required": True, "schema": SCALARS["string"]} for name in names]
    for name, shape in re.findall(r"(\w+):?(\w*)", query):
        found.append({"name": name, "in": "query", "schema": SCALARS[shape or PARAMETER_SHAPES.get(name, "string")]})
    return found


def operation(line: str, tag: str) -> tuple[str, str, Json]:
    route, access, summary, reply, *body = line.split(" ; ")
    method, target = route.split()
    path, _, query = re.sub("^[APCD]", lambda letter: PREFIXES[letter[0]], target).partition("?")
    status, reply = (reply[:3], reply[4:]) if reply[0].isdigit() else ("200", reply)
    place = "" if "role" not in ROLES[access] else " in the project" if "{project}" in path else " in every project"
    described: Json = {
        "tags": [tag],
        "summary": summary,
        "description": f"Needs {ROLES[access]}{place}.",
        "x-access": access,
        "parameters": parameters(path, query),
        "responses": {
            status: {"description": "Success"} | content(reply),
            "default": {"$ref": "#/components/responses/Refusal"},
        },
    }
    if body:
        described["requestBody"] = content(body[0])
    if access == "anyone":
        described["security"] = []
    return path, method.lower(), described


def document() -> Json:
    paths: Json = {}
    tag = ""
    for line in lines_of("routes.txt"):
        if line.startswith("["):
            tag = line.strip("[]")
            continue
        path, method, described = operation(line, tag)
        paths.setdefault(path, {})[method] = described
    shapes = dict(line.split(" = ") for line in lines_of("shapes.txt"))
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tablecast", "version": version, "description": "Replies may gain fields."},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Refusal": {"description": "A refusal"} | content("Error")},
            "schemas": {name: ShapeReader(shape).shape() for name, shape in shapes.items()},
        },
    }


def laid_out(value: Any, levels: int = 3, indent: str = "") -> str:
    """With each operation and each schema on a line of its own, so that a change is a small diff."""
    if levels == 0 or not isinstance(value, dict):
        return json.dumps(value)
    inner = indent + "  "
    fields = [f"{inner}{json.dumps(name)}: {laid_out(each, levels - 1, inner)}" for name, each in value.items()]
    return "{\n" + ",\n".join(fields) + f"\n{indent}}}"


if __name__ == "__main__":
    text = laid_out(document()) + "\n"
    if sys.argv[1:] == ["--print"]:
        sys.stdout.write(text)
    else:
        (ROOT / "docs/openapi.json").write_text(text)
