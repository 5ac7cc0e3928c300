"""TLS, and the commands of someone on another machine."""

import ssl
import stat

import pytest

import tablecast
from support.access import PASSWORD, Client, certify, typed
from support.pipelines import Feed
from support.product import Product, unused_port
from support.terminal import Terminal
from tablecast.client import Forbidden, Unavailable


@pytest.fixture(scope="module")
def owner(shared_tc):
    certificate, key = certify(shared_tc.folder, "server")
    shared_tc.put("home/settings.yaml", f"port: 0\ntls_certificate: {certificate}\ntls_key: {key}\n")
    return Client.owner(shared_tc, ssl.create_default_context(cafile=certificate))


@pytest.fixture
def laptop(tmp_path):
    return Product(tmp_path)


@pytest.fixture
def authority(shared_tc, owner):
    return shared_tc.folder / "server.crt"


def test_under_tls_the_cookie_is_secure_and_plain_http_gets_nothing(owner, laptop):
    cookie = owner.anonymous("POST", "login", {"token": owner.token}).headers["Set-Cookie"]
    assert cookie.startswith("__Host-")
    assert cookie.endswith("; Secure")
    laptop("project", "list", "--server", owner.url.replace("https", "http"), code=1)


def test_the_python_client_verifies_the_certificate_and_reports_a_lacking_role(owner, authority):
    assert tablecast.Client(owner.url, owner.token, ca_file=authority).projects()[0] == "default"
    with pytest.raises(Unavailable, match="is not trusted"):
        tablecast.Client(owner.url, owner.token).projects()
    reader = owner.add_user("analyst", {"default": "reader"})
    with pytest.raises(Forbidden):
        tablecast.Client(owner.url, reader.token, ca_file=authority).trigger("src/load")


def test_the_command_line_verifies_the_certificate_and_its_name(owner, laptop, authority):
    command = ("project", "list", *owner.flags)
    assert "--ca FILE" in laptop(*command, code=1).stderr
    assert "Cannot trust" in laptop(*command, "--ca", certify(laptop.folder, "other")[0], code=1).stderr
    assert "Cannot trust" in laptop(*command, "--ca", "absent.crt", code=1).stderr
    by_name = owner.url.replace("127.0.0.1", "localhost")
    assert "Cannot trust" in laptop("project", "list", "--server", by_name, "--ca", authority, code=1).stderr
    absent = f"https://127.0.0.1:{unused_port()}"
    assert "No server answers" in laptop("project", "list", "--server", absent, code=1).stderr
    laptop(*command, "--ca", authority)
    for variable in ("TABLECAST_CA", "SSL_CERT_FILE"):
        trusting = Product(laptop.folder)
        trusting.environment[variable] = str(authority)
        trusting(*command)


def test_a_team_from_the_first_user_to_logging_out(shared_tc, owner, laptop, authority):
    server = ("--server", owner.url, "--ca", authority)
    typed(shared_tc, PASSWORD + "\n", "user", "create", "ada", "--role", "admin", "--all-projects")
    assert "wrong" in typed(laptop, "not this one\n", "login", "ada", *server, code=3).stderr
    typed(laptop, PASSWORD + "\n", "login", "ada", *server)
    assert stat.S_IMODE((laptop.home / "login.json").stat().st_mode) == 0o600
    assert laptop.json("auth", "status") == {"user": "ada", "roles": {"*": "admin"}, "server": owner.url}

    feed = Feed(laptop)
    laptop.apply(feed.files)
    feed.publish(*range(50_000))
    assert len(laptop.data("src/t")) == 50_000
    laptop("table", "data", "src/absent", code=5)

    laptop("user", "create", "webshop", "--no-password", "--role", "application")
    made = laptop.json("token", "create", "--user", "webshop", "--lifetime", "90d", "--description", "Checkout")
    assert "needs the role reader" in laptop("table", "list", "--token", made["token"], code=4).stderr
    laptop("user", "grant", "webshop", "--role", "reader")
    assert {"user": "webshop", "project": "default", "role": "reader"} in laptop.json("user", "list", "-P", "default")
    laptop("table", "list", "--token", made["token"])
    laptop("user", "revoke", "webshop")
    laptop("table", "list", "--token", made["token"], code=4)
    assert "Checkout" in laptop("token", "list", "--user", "webshop").stdout
    laptop("token", "revoke", made["token"], "--user", "webshop", code=2)
    laptop("token", "revoke", made["id"], "--user", "webshop")
    laptop("table", "list", "--token", made["token"], code=3)
    laptop("user", "delete", "webshop", "--confirm", "delete")
    assert laptop.json("audit", "--limit", 1)[0]["action"] == "DELETE /api/v1/users/webshop"
    typed(laptop, f"{PASSWORD}\nanother password\n", "user", "password")

    assert "No server is running" in laptop("server", "stop").stdout
    login = owner.bearing(laptop("auth", "token").stdout.strip())
    login("GET", "me").ok()
    laptop("logout")
    login("GET", "me").refusal(401)
    assert list(laptop.home.iterdir()) == []


def test_a_saved_token_goes_only_to_its_own_server(owner, laptop, authority):
    laptop("login", *owner.add_user("ci", {}).flags, "--ca", authority)
    laptop("auth", "status", "--server", owner.url)
    same_server_by_another_address = owner.url.replace("127.0.0.1:", "127.0.0.1:0")
    laptop("auth", "status", "--server", same_server_by_another_address, "--ca", authority, code=3)


def test_a_password_is_not_shown_as_it_is_typed(owner, laptop, authority):
    owner.add_user("typist", {}, PASSWORD)
    terminal = Terminal(laptop, "login", "--server", owner.url, "--ca", str(authority))
    for question, answer in (("User: ", "typist"), ("Password: ", PASSWORD)):
        terminal.wait_for(question)
        terminal.type(answer + "\n")
    assert terminal.finish() == 0
    assert PASSWORD.encode() not in terminal.output


def test_a_password_is_not_sent_in_the_clear_beyond_loopback(laptop):
    """With no user named, so that nothing could be sent even if the check were missing."""
    assert "in the clear" in typed(laptop, "", "login", "--server", "http://127.invalid", code=2).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("listen: 0.0.0.0", "in the clear"),
        ("listen: '::'\nproxy_ends_tls: false", "in the clear"),
        ("listen: 127.0.0.1:80", "must be an IP address"),
        ("proxy_ends_tls: perhaps", "true or false"),
        ("tls_key: {0}/a.key", "go together"),
        ("tls_certificate: {0}/absent.crt\ntls_key: {0}/a.key", "Cannot read a PEM certificate"),
        ("tls_certificate: {0}/a.crt\ntls_key: {0}/b.key", "own key"),
    ],
)
def test_the_server_does_not_start_unsafely(tc, settings, message):
    for name in "ab":
        certify(tc.folder, name)
    tc.put("home/settings.yaml", settings.format(tc.folder))
    assert message in tc("server", "start", code=1).stderr


def test_behind_a_proxy_the_cookie_is_secure_and_the_address_is_the_proxys_word(tc):
    tc.put("home/settings.yaml", "port: 0\nlisten: 127.0.0.2\nproxy_ends_tls: true")
    owner = Client.owner(tc)
    assert owner.url.startswith("http://127.0.0.2:")
    reply = owner.anonymous("POST", "login", {"token": owner.token}, {"X-Forwarded-For": "claimed, 192.0.2.7"})
    assert reply.headers["Set-Cookie"].endswith("; Secure")
    assert tc.json("audit")[0]["address"] == "192.0.2.7"
