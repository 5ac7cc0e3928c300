"""What pyproject.toml says of the project, in the forms that installers read."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def release() -> str:
    return f"{_PROJECT['name']}-{_PROJECT['version']}"


def metadata() -> str:
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {_PROJECT['name']}",
        f"Version: {_PROJECT['version']}",
        f"Summary: {_PROJECT['description']}",
        f"License: {_PROJECT['license']}",
        f"Requires-Python: {_PROJECT['requires-python']}",
        *(f"Requires-Dist: {each}" for each in _PROJECT["dependencies"]),
    ]
    for extra, dependencies in _PROJECT.get("optional-dependencies", {}).items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {each}; extra == "{extra}"' for each in dependencies)]
    return "\n".join(lines) + "\n"
