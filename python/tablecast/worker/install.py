"""Builds the virtual environment of a requirements.txt. The server runs this file by its path, without Polars.

    install.py describe
    install.py build ENVIRONMENT CODE_ROOT CODE_FOLDER TABLECAST_VERSION

pip sees none of the server's packages but stand-ins for those that must stay the server's. So all else that the file
asks for is installed, and stays as it is whatever happens to the server's environment. That is put beneath afterwards.
"""

import collections
import ctypes
import importlib.metadata
import json
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.parse import unquote

SHOWN_LINES = 30
SERVERS_MODULES = re.compile(r"(polars|_polars_runtime_\w+|tablecast|tabsdatak)(\.py)?")
# pip writes the interpreter's path into each script, in one of two forms, and the environment is yet to move.
FIXED_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*/python[\d.]*\n")
MOVABLE_SHEBANG = b"""#!/bin/sh\n'''exec' "$(dirname "$0")/python" "$0" "$@"\n' '''\n"""


def _servers_folders() -> list[str]:
    folders = {*site.getsitepackages(), site.getusersitepackages()}
    return [folder for folder in sys.path if folder in folders]


def _polars_metadata() -> dict[str, importlib.metadata.Distribution]:
    found = {re.sub(r"[-.]", "_", str(each.name)): each for each in importlib.metadata.distributions()}
    return {name: found[name] for name in sorted(found) if re.fullmatch(r"polars(_runtime_\w+)?", name)}


def describe() -> None:
    """Prints all that an environment takes from the server, and must be built again without."""
    versions = {name: each.version for name, each in _polars_metadata().items()}
    print(json.dumps([sys.executable, sys.version_info[:2], _servers_folders(), versions]))


def _add_stand_in(packages: Path, name: str, version: str, metadata: str | None) -> Path:
    folder = packages / f"{name}-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(metadata or f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    return folder


def without_credentials(text: str, sources: str) -> str:
    """pip hides passwords in the addresses that it understands, but quotes a faulty line, or a part of it, as it is."""
    secrets = set()
    for login in re.findall(r"://(\S*:\S*|[^\s/]*)@", sources):
        secret = login.partition(":")[2] or login
        secrets |= {secret, unquote(secret), *(part for part in re.split(r"[/?#@:]", secret) if len(part) > 3)}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "****")
    text = re.sub(r"://[^\s/]*@", "://****@", text)
    return re.sub(r"(://[^\s?]*\?)[^\s'\")]+", r"\1****", text)


def _run_pip(environment: Path, code: Path, folder: str, versions: dict[str, str]) -> None:
    pins = environment.with_name("pins.txt")
    pins.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
    command = [sys.executable, "-P", "-m", "pip", "--python", str(environment / "bin/python"), "install", "--no-input"]
    command += ["--no-user", "--no-color", "--progress-bar=off", "--disable-pip-version-check"]
    command += ["--requirement=requirements.txt", f"--constraint={pins}"]
    with subprocess.Popen(
        command, cwd=code / folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        assert pip.stdout is not None
        output = "".join(collections.deque(pip.stdout, SHOWN_LINES)).strip()
    if pip.returncode == 0:
        return
    lists = (os.path.expandvars(file.read_text(errors="replace")) for file in code.rglob("*.txt"))
    sources = [*os.environ.values(), *lists]
    cause = "pip could not install it"
    if clash := re.search(r"\(constraint\) (\S+)==(\S+)", output):
        cause = f"Functions run with the server's {clash[1]} {clash[2]}, but this needs another version"
    sys.exit(f"{cause}:\n" + without_credentials(output, "\n".join(sources)))


def _check_installed(packages: Path) -> None:
    for each in importlib.metadata.distributions(path=[str(packages)]):
        if json.loads(each.read_text("direct_url.json") or "{}").get("dir_info", {}).get("editable"):
            sys.exit(f"{each.name} cannot be installed as editable. Remove the -e")
        for file in each.files or []:
            if SERVERS_MODULES.fullmatch(module := file.parts[0]):
                sys.exit(f"Functions run with the server's '{module}', but {each.name} would replace it")


def _make_scripts_movable(folder: Path) -> None:
    for script in folder.iterdir():
        if script.is_file() and not script.is_symlink():
            content = script.read_bytes()
            if shebang := FIXED_SHEBANG.match(content):
                script.write_bytes(MOVABLE_SHEBANG + content[shebang.end() :])


def _end_with_the_server() -> None:
    """The kernel would kill this process alone, and leave pip writing in the data folder."""
    set_parent_death_signal = 1
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGTERM)


def build(environment: Path, root: Path, folder: str, tablecast_version: str) -> None:
    """Also writes beside `environment`."""
    _end_with_the_server()
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    polars = _polars_metadata()
    stand_ins = [_add_stand_in(packages, name, it.version, it.read_text("METADATA")) for name, it in polars.items()]
    stand_ins.append(_add_stand_in(packages, "tablecast", tablecast_version, None))
    versions = {name: each.version for name, each in polars.items()} | {"tablecast": tablecast_version}

    # Building a local package writes in its folder.
    code = shutil.copytree(root, environment.with_name("code"), copy_function=shutil.copyfile)
    _run_pip(environment, code, folder, versions)

    for stand_in in stand_ins:
        shutil.rmtree(stand_in, ignore_errors=True)
    _check_installed(packages)
    _make_scripts_movable(environment / "bin")
    # Named to be read last.
    (packages / "~server.pth").write_text(
        "".join(f"import site; site.addsitedir({it!a})\n" for it in _servers_folders())
    )


if __name__ == "__main__":
    if sys.argv[1] == "describe":
        describe()
    else:
        build(Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
