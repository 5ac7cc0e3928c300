"""The wheel, in a plain virtual environment of the system's Python.

Each command runs in a mount namespace with no checkout, no development environment and no time zone files, and in which
the system trusts only the test servers' certificate.
"""

import http.server
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import threading
import urllib.request
import zipfile
from pathlib import Path

import pytest

from support.checkout import CHECKOUT
from support.databases import PASSWORD, USER
from support.product import Product, connection_file, python_file

DEVELOPMENT = Path(sys.prefix).parent


def outside_development():
    """The variables of a shell in which `./dev` has not run."""
    own = (str(CHECKOUT), str(DEVELOPMENT))
    path = ":".join(folder for folder in os.environ["PATH"].split(":") if not folder.startswith(own))
    return {name: value for name, value in os.environ.items() if not value.startswith(own)} | {"PATH": path}


class Installed(Product):
    def __init__(self, folder, environment, certificate):
        super().__init__(folder)
        self.programs = environment / "bin"
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TABLECAST_HOME": str(self.home)}
        hidden = [CHECKOUT, DEVELOPMENT, Path("/usr/share/zoneinfo"), Path("/etc/ssl/certs")]
        steps = [f"mount -t tmpfs none {shlex.quote(str(place))}" for place in hidden if place.exists()]
        steps += [f"cp {shlex.quote(str(certificate))} /etc/ssl/certs/ca-certificates.crt", 'exec "$0" "$@"']
        self.isolation = ["--map-root-user", "--mount", "sh", "-ec", "\n".join(steps)]

    def __call__(self, *arguments, code=0, program="tablecast"):
        return super().__call__(*self.isolation, self.programs / program, *arguments, code=code, program="unshare")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "tools.package", "--output", folder, "--compression", "0"]
    subprocess.run(command, cwd=CHECKOUT, check=True)
    (wheel,) = folder.iterdir()
    yield wheel
    wheel.unlink()


@pytest.fixture(scope="module")
def tc(wheel, certificates, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    environment = folder / "a venv"
    subprocess.run(["python3", "-m", "venv", environment], env=outside_development(), check=True)
    pip = [environment / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", wheel]
    subprocess.run(pip, env=outside_development(), check=True)
    product = Installed(folder, environment, certificates / "server.pem")
    yield product
    product("server", "stop", code=None)
    shutil.rmtree(environment)


def test_the_wheel_has_its_notices_and_no_path_into_the_development_environment(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if bytes(DEVELOPMENT) in archive.read(name)] == []
        noticed = {name.split("/")[2] for name in archive.namelist() if ".dist-info/licenses/" in name}
    assert {"LICENSE", "THIRD-PARTY.txt", "libarrow", "libduckdb", "mariadb-connector-c", "openssl", "cli11"} <= noticed


def test_a_new_project_runs_on_native_programs_and_the_wheels_own_libraries(tc):
    tc("init", "shop")
    tc("run", "shop", program="tdk")
    assert tc.json("sql", "SELECT count(*) > 0 AS has_rows FROM reports.totals") == [{"has_rows": True}]
    assert {(tc.programs / name).read_bytes()[:4] for name in ("tablecast", "tdk")} == {b"\x7fELF"}
    mapped = {line.split(maxsplit=5)[-1] for line in Path(f"/proc/{tc.pid()}/maps").read_text().splitlines()}
    borrowed = {Path(file).name.split(".")[0] for file in mapped if ".so" in file and "a venv" not in file}
    glibc = {"libc", "libm", "libdl", "libpthread", "librt", "libresolv", "libutil"}
    assert {name for name in borrowed - glibc if not name.startswith(("ld-", "libnss_"))} == set()


def test_the_console_is_served_and_the_client_reads(tc):
    url = tc.json("server", "status")["url"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    script = re.search(r'src="(/[^"]+\.js)"', opener.open(url).read().decode())[1]
    assert "javascript" in opener.open(url + script).headers["Content-Type"]
    assert (tc.programs.parent / "lib/tablecast/web/licenses.txt").stat().st_size > 0
    tc("server", "stop")  # For the client to start.
    query = "import tablecast; print(tablecast.Client().sql('SELECT 6 * 7').item())"
    assert tc("-c", query, program="python").stdout == "42\n"


def test_the_example_reaches_mysql(tc, mysql):
    shutil.copytree(CHECKOUT / "examples/sales", tc.folder / "sales", ignore=shutil.ignore_patterns("*.db*"))
    tc("project", "create", "--name", "sales")
    tc("run", "sales", "-P", "sales")
    mysql("CREATE DATABASE from_wheel", "FLUSH PRIVILEGES")  # Which empties the cache of logins.
    uri = f"mysql://127.0.0.1:{mysql.port}/from_wheel"
    tc.environment |= {"MYSQL_URI": uri, "MYSQL_USER": USER, "MYSQL_PASSWORD": PASSWORD}
    tc("collection", "update", "warehouse", "--conn-file", "sales/conn-mysql.yaml", "-P", "sales")
    tc("fn", "trigger", "warehouse/deliver", "-P", "sales")
    assert mysql("SELECT count(*), cast(sum(revenue) * 100 AS signed) FROM from_wheel.revenue") == [(6, 36345)]


def test_workers_have_the_environments_python_and_time_zones(tc):
    source = python_file("""
        import datetime, sys, zoneinfo
        from tablecast.conn.dev import Data, DataGenSrc

        @publisher(DataGenSrc([Data({"n": [1]})]), ["seen"], trigger_by=CronTrigger("@yearly", timezone="Asia/Tokyo"))
        def report(_):
            noon = datetime.datetime(2026, 7, 1, 12, tzinfo=zoneinfo.ZoneInfo("Europe/Madrid"))
            return pl.DataFrame({"prefix": [sys.prefix], "noon": [noon]}).to_arrow()
        """)
    tc.apply(
        {"plain/f.py": source, "layered/f.py": source, "layered/requirements.txt": "--no-index\npolars\ntablecast"}
    )
    for collection, prefix in [("plain", tc.programs.parent), ("layered", tc.home / "environments")]:
        tc.trigger(f"{collection}/report")
        assert tc.data(f"{collection}/seen")[0][0].startswith(str(prefix))
    assert tc.json("sql", "SELECT hour(noon AT TIME ZONE 'Asia/Tokyo') AS h FROM plain.seen") == [{"h": 19}]
    tc("table", "download", "plain/seen", "--file", "seen.csv")
    assert "2026-07-01" in (tc.folder / "seen.csv").read_text()


@pytest.mark.parametrize("system", ["mysql", "postgres"])
def test_databases_are_verified_by_the_systems_certificates(tc, system, request):
    tc.put("conn.yaml", request.getfixturevalue(system).connection(tls={"mode": "verify-full"}))
    assert "with TLS" in tc("connection", "check", "conn.yaml").stdout


def test_https_is_verified_by_the_systems_certificates(tc, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = {"bucket": "shelf", "region": "us-east-1", "endpoint": f"https://127.0.0.1:{server.server_port}"}
        keys = {"access_key_id": "id", "secret_access_key": "secret:key-of-the-test"}
        tc.put("conn.yaml", connection_file("s3:S3Src", **place, credentials=keys))
        error = tc("connection", "check", "conn.yaml", code=1).stderr
        direct = tc("project", "list", "--server", place["endpoint"], "--token", "none", code=1).stderr
        server.shutdown()
    assert "status 501" in error and "501" in direct  # All that this server says, and only after a handshake.
