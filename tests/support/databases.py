"""Real database servers on loopback, started once per session. Calling a database runs SQL in it."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pymysql
import pytest

from .product import connection_file, unused_port, wait_until

USER = "app"
PASSWORD = "pw-of-the-tests"
# PostgreSQL and PgBouncer refuse to run as root.
AS_USER = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
QUICK_MYSQL = ["--performance-schema=OFF", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync"]
QUICK_MYSQL += ["--innodb-redo-log-capacity=8M", "--skip-sha256-password-auto-generate-rsa-keys"]
# Commits survive a killed process, though not a power cut. The zone makes a missing conversion show.
BINLOG = ["--log-bin=log", "--binlog-row-metadata=FULL", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2"]
BINLOG += ["--default-time-zone=-05:00"]


class Database:
    system = ""  # The module in tablecast.conn.
    prefix = ""  # What its classes' names begin with.

    def connect(self):
        """A DB-API connection that commits each statement."""
        raise NotImplementedError

    def spec(self):
        raise NotImplementedError

    def __call__(self, *statements):
        """Runs the statements in one session, and returns the last one's rows as tuples."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def connection(self, role="Dest", **changes):
        """The connection file for the role "Src" or "Dest"."""
        return connection_file(f"{self.system}:{self.prefix}{role}", **self.spec() | changes)

    def has_table(self, name):
        try:
            return self(f"select 1 from {name} where 1 = 0") == []
        except (sqlite3.OperationalError, pymysql.ProgrammingError, psycopg.errors.UndefinedTable):
            return False

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'


class Sqlite(Database):
    system, prefix = "sqlite", "SQLite"

    def __init__(self, path):
        self.path = path

    def connect(self):
        return sqlite3.connect(self.path, timeout=30, autocommit=True)

    def spec(self):
        return {"path": str(self.path)}


class Server(Database):
    scheme = ""

    def __init__(self, port, name="shop"):
        self.port, self.name = port, name

    def uri(self, port=None):
        return f"{self.scheme}://127.0.0.1:{port or self.port}/{self.name}"

    def spec(self):
        return {"uri": self.uri(), "credentials": {"user": USER, "password": f"secret:{PASSWORD}"}}

    def start(self):
        with self.log.open("a") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output)

        def answers():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self("select 1")
            except (pymysql.OperationalError, psycopg.OperationalError):
                return False

        wait_until(answers, seconds=120)

    def crash(self):
        self.process.send_signal(self.crash_signal)
        self.process.wait()

    def restart(self, crash=False):
        """A clean shutdown or a crash, and a start on the same data and port."""
        self.process.send_signal(self.crash_signal if crash else self.stop_signal)
        self.process.wait(timeout=120)
        self.start()


class MySQL(Server):
    system, prefix, scheme = "mysql", "MySQL", "mysql"
    stop_signal, crash_signal = signal.SIGTERM, signal.SIGKILL

    def connect(self):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=USER,
            password=PASSWORD,
            database=self.name,
            autocommit=True,
            local_infile=True,
            ssl={"verify_mode": False},
        )

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"


class MariaDB(MySQL):
    scheme = "mariadb"

    def connect(self):
        address = {"host": "127.0.0.1", "port": self.port, "database": self.name}
        return pymysql.connect(**address, user=USER, password=PASSWORD, autocommit=True, local_infile=True)


class Postgres(Server):
    system, prefix, scheme = "postgres", "Postgres", "postgresql"
    stop_signal, crash_signal = signal.SIGINT, signal.SIGQUIT  # It must be left to end its own children.

    def connect(self, database=None):
        return psycopg.connect(self.uri(), dbname=database or self.name, user=USER, password=PASSWORD, autocommit=True)


class PgBouncer(Postgres):
    """PostgreSQL through a pool. Each transaction, and each statement outside one, may get another session."""

    stop_signal, crash_signal = signal.SIGTERM, signal.SIGKILL

    def connect(self, database=None):
        connection = super().connect(database)
        connection.prepare_threshold = None
        return connection


def _system_program(name, package):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is not installed. Run: apt-get install {package}"
    return Path(found).resolve()


@contextmanager
def _running(database, command, log):
    database.command, database.log = command, log
    try:
        database.start()
        yield database
    finally:
        database.crash()


def _mysql_folders(folder):
    """A server that starts deletes all temporary tables in its tmpdir, which crashes a MariaDB that shares it."""
    return [f"--datadir={folder}/data", f"--tmpdir={folder}"]


def _mysql_serving(folder, database):
    (folder / "setup.sql").write_text(
        f"create database if not exists shop;\ncreate user if not exists {USER} identified by '{PASSWORD}';\n"
        f"grant all on *.* to {USER} with grant option;\n"
    )
    listening = ["--socket=socket", "--bind-address=127.0.0.1", f"--port={database.port}"]
    return [f"--init-file={folder}/setup.sql", *listening, "--local-infile=ON"]


@contextmanager
def mysql_server(*settings, parent=None):
    with tempfile.TemporaryDirectory(prefix="mysql-", dir=parent) as name:
        folder, database = Path(name), MySQL(unused_port())
        mysqld = ["mysqld", "--no-defaults", *_mysql_folders(folder), *settings]
        mysqld += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([*mysqld, "--initialize-insecure"], check=True, capture_output=True)
        mysqld += [*_mysql_serving(folder, database), "--mysqlx=OFF"]
        with _running(database, mysqld, folder / "log"):
            yield database


@contextmanager
def mariadb_server(*settings):
    with tempfile.TemporaryDirectory(prefix="mariadb-") as name:
        folder, database = Path(name), MariaDB(unused_port())
        program = _system_program("mariadbd", "mariadb-server-core mariadb-client-core")
        base = program.parents[1]
        common = ["--no-defaults", f"--basedir={base}", *_mysql_folders(folder), "--innodb-log-file-size=8M"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([base / "bin/mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        mariadbd = [program, *common, *settings, *_mysql_serving(folder, database)]
        with _running(database, mariadbd, folder / "log"):
            yield database


@contextmanager
def postgres_server(*settings, parent=None):
    with tempfile.TemporaryDirectory(prefix="postgres-", dir=parent) as name:
        folder, database = Path(name), Postgres(unused_port())
        (folder / "password").write_text(PASSWORD)
        initdb = ["initdb", "-D", folder / "data", "-U", USER, "-E", "UTF8", "--no-locale", "--no-sync"]
        initdb += ["--auth=scram-sha-256", f"--pwfile={folder}/password"]
        subprocess.run([*AS_USER, *initdb], check=True, capture_output=True)
        postgres = [*AS_USER, "postgres", "-D", folder / "data"]
        single = [*AS_USER, "postgres", "--single", "-F", "-D", folder / "data", "postgres"]
        subprocess.run(single, input=b"create database shop", check=True, capture_output=True)
        postgres += ["-h", "127.0.0.1", "-p", str(database.port), "-k", "", *settings]
        with _running(database, postgres, folder / "log"):
            yield database


@contextmanager
def postgres_standby(primary, *settings):
    """It streams from `primary` through the physical slot `standby`, and copies failover slots."""
    with tempfile.TemporaryDirectory(prefix="standby-") as name:
        folder, database = Path(name), Postgres(unused_port())
        source = f"{primary.uri()}?user={USER}&password={PASSWORD}"
        backup = ["pg_basebackup", "-d", source, "-D", folder / "data", "-R", "-C", "-S", "standby", "-c", "fast", "-N"]
        subprocess.run([*AS_USER, *backup], check=True, capture_output=True)
        postgres = [*AS_USER, "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", str(database.port), "-k", ""]
        postgres += ["--hot-standby-feedback=on", "--sync-replication-slots=on", *settings]
        with _running(database, postgres, folder / "log"):
            yield database


@contextmanager
def pgbouncer_server(postgres, **settings):
    """In transaction mode, before every database of `postgres`. All else is as PgBouncer's defaults have it."""
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as name:
        folder, pooler = Path(name), PgBouncer(unused_port())
        (folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        listening = {"listen_addr": "127.0.0.1", "listen_port": pooler.port, "unix_socket_dir": ""}
        logins = {"auth_type": "scram-sha-256", "auth_file": folder / "users", "admin_users": USER}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]", "pool_mode = transaction"]
        lines += [f"{key} = {value}" for key, value in (listening | logins | settings).items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        command = [*AS_USER, _system_program("pgbouncer", "pgbouncer"), folder / "pgbouncer.ini"]
        with _running(pooler, command, folder / "log"):
            yield pooler


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder of self-signed certificates and their keys: "server", for 127.0.0.1 only, "client" and "stranger"."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("server", "client", "stranger"):
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", f"/CN={name}"]
        request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
        subprocess.run(request, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def mysql(certificates):
    quick = [*QUICK_MYSQL, "--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"]
    tls = [f"--ssl-cert={certificates}/server.pem", f"--ssl-key={certificates}/server.key"]
    tls += [f"--ssl-ca={certificates}/client.pem"]
    # A zone other than UTC, so that a missing conversion shows.
    with mysql_server(*quick, *tls, "--default-time-zone=-05:00") as database:
        yield database


@pytest.fixture(scope="session")
def mysql_with_binlog():
    with mysql_server(*QUICK_MYSQL, *BINLOG, "--gtid-mode=ON", "--enforce-gtid-consistency=ON") as database:
        yield database


@pytest.fixture(scope="session")
def mariadb():
    """It is set up for change capture too."""
    with mariadb_server(*BINLOG, "--binlog-format=ROW", "--character-set-server=utf8mb4") as database:
        yield database


@pytest.fixture(scope="session")
def postgres(certificates):
    tls = ["--ssl=on", f"--ssl-cert-file={certificates}/server.pem", f"--ssl-key-file={certificates}/server.key"]
    tls += [f"--ssl-ca-file={certificates}/client.pem"]
    with postgres_server("--fsync=off", "--wal-level=logical", "--timezone=America/New_York", *tls) as database:
        yield database


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    """The databases of `postgres`, with three sessions for each. They take turns, so that reliance on one shows."""
    with pgbouncer_server(postgres, default_pool_size=3, server_round_robin=1) as pooler:
        yield pooler


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    database = Sqlite(tmp_path_factory.mktemp("sqlite") / "shop.db")
    database("pragma journal_mode = wal")
    return database


@pytest.fixture(params=["sqlite", "mysql", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["mysql", "postgres"])
def server(request):
    return request.getfixturevalue(request.param)
