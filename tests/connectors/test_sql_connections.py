"""Connection files, `connection check` and TLS for the SQL connectors."""

import pytest

from support.databases import PASSWORD, USER
from support.endpoints import sql_inlet, sql_outlet, unique
from support.product import unused_port


@pytest.fixture
def check(shared_tc, server):
    """Gives what `connection check` says of the server's connection with some fields changed."""
    inlet = sql_inlet(shared_tc, server, "select 1")

    def check(code, **changes):
        inlet.connect(server.connection("Src", **changes))
        return inlet.check(code)

    return check


def test_check_says_what_is_wrong(server, check):
    assert f"at 127.0.0.1:{server.port} as {USER}" in check(0)
    assert f"at 127.0.0.1:{(port := unused_port())}" in check(1, uri=server.uri(port))
    assert "no_such_database" in check(1, uri=server.uri().replace("shop", "no_such_database"))
    denied = check(1, credentials={"user": USER, "password": "a-wrong-password"})
    assert "Access denied" in denied or "password authentication failed" in denied
    assert "a-wrong-password" not in denied


def test_tls_modes(server, check, certificates):
    trusted, stranger = certificates / "server.pem", certificates / "stranger.pem"
    by_name = server.uri().replace("127.0.0.1", "localhost")
    assert "with TLS" in check(0)
    assert "without TLS" in check(0, tls={"mode": "disable"})
    assert "with TLS" in check(0, uri=server.uri() + "?sslmode=require")
    assert "with TLS" in check(0, tls={"ca": trusted})
    assert "with TLS" in check(0, uri=by_name, tls={"ca": trusted, "mode": "verify-ca"})
    assert "does not match" in check(1, uri=by_name, tls={"ca": trusted})
    assert "certificate" in check(1, tls={"ca": stranger, "mode": "verify-ca"})
    assert "certificate" in check(1, tls={"mode": "verify-full"})


def test_a_client_certificate_is_presented(shared_tc, mysql, postgres, certificates):
    tls = {"cert": certificates / "client.pem", "key": certificates / "client.key"}
    query = "select client_dn from pg_stat_ssl where pid = pg_backend_pid()"
    assert (
        sql_inlet(shared_tc, postgres, query, connection=postgres.connection("Src", tls=tls)).read()[0].item()
        == "/CN=client"
    )

    mysql(f"create user {(user := unique('user'))} require subject '/CN=client'", f"grant select on shop.* to {user}")
    inlet = sql_inlet(shared_tc, mysql, "select 1", connection=mysql.connection("Src", credentials={"user": user}))
    assert "Access denied" in inlet.check(1)
    inlet.connect(mysql.connection("Src", credentials={"user": user}, tls=tls))
    assert "with TLS" in inlet.check()


def test_the_environment_and_option_files_play_no_part(tc, server):
    tc.put(".pgpass", f"*:*:*:*:{PASSWORD}\n").chmod(0o600)
    tc.put(".my.cnf", f"[client]\npassword={PASSWORD}\n")
    tc.environment |= {"HOME": str(tc.folder), "PGPASSWORD": PASSWORD, "MYSQL_PWD": PASSWORD, "PGSERVICE": "missing"}
    inlet = sql_inlet(tc, server, "select 1", connection=server.connection("Src", credentials={"user": USER}))
    assert "password" in inlet.check(1)
    inlet.connect(server.connection("Src"))
    assert "Connected" in inlet.check()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"uri": "postgresql://app:hunter2@127.0.0.1/shop"}, "under 'credentials'"),
        ({"uri": "postgresql://app:hun/te?r#2@hunter2@127.0.0.1/shop"}, "under 'credentials'"),
        ({"uri": "postgresql://127.0.0.1/shop?password=hunter2"}, "under 'credentials'"),
        ({"uri": "app:hunter2@127.0.0.1/shop"}, "must look like postgresql://"),
        ({"uri": "mysql://127.0.0.1/shop"}, "must look like postgresql://"),
        ({"uri": "postgresql:///shop"}, "must name one host"),
        ({"uri": "postgresql://127.0.0.1:99999/shop"}, "from 1 to 65535"),
        ({"uri": "postgresql://127.0.0.1/shop?options=x"}, "'options' in 'uri' is not supported"),
        ({"credentials": {"password": "hunter2"}}, "needs 'user'"),
        ({"tls": {"mode": "on"}}, "'on' is not a TLS mode"),
        ({"tls": {"mode": "require", "ca": "ca.pem"}}, "'tls.ca' needs the mode"),
        ({"delivery": "twice"}, "'delivery' must be exactly_once or at_least_once"),
    ],
)
def test_a_bad_connection_file_is_refused_without_showing_a_password(shared_tc, postgres, changes, message):
    refusal = sql_outlet(shared_tc, postgres, "t", connection=postgres.connection(**changes), code=1).applied
    assert message in refusal.stderr
    assert "hunter2" not in refusal.stdout + refusal.stderr


def test_a_sqlite_file_is_created_by_a_delivery_and_not_by_a_check(shared_tc, sqlite, tmp_path):
    path = tmp_path / "new folder?" / "new.db"
    outlet = sql_outlet(shared_tc, sqlite, "t", connection=sqlite.connection(path=path))
    assert "will create" in outlet.check()
    assert not path.exists()
    outlet.send({"id": [1]})
    assert "The ledger 'tablecast_deliveries' exists" in outlet.check()


def test_check_refuses_a_sqlite_path_under_a_file(shared_tc, sqlite, tmp_path):
    (tmp_path / "file").touch()
    outlet = sql_outlet(shared_tc, sqlite, "t", connection=sqlite.connection(path=tmp_path / "file/deeper/out.db"))
    assert f"{tmp_path / 'file'} is not a folder" in outlet.check(1)


def test_check_leaves_no_ledger(shared_tc, server):
    outlet = sql_outlet(shared_tc, server, "t", connection=server.connection(ledger="ledger_of_a_check"))
    assert "will create the ledger" in outlet.check()
    assert not server.has_table("ledger_of_a_check")
