"""Passwords, tokens, cookies and tickets, and how each ends."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.access import PASSWORD, Client
from support.datasets import Dataset
from support.product import wait_until


@pytest.fixture(scope="module")
def owner(shared_tc):
    return Client.owner(shared_tc)


def test_a_password_gives_a_cookie_that_scripts_and_other_sites_cannot_use(owner):
    owner.add_user("ada", {"default": "developer", "*": "reader"}, PASSWORD)
    reply = owner.anonymous("POST", "login", {"user": "ada", "password": PASSWORD})
    assert "token" not in reply.ok()
    assert reply.headers["Set-Cookie"].split("; ")[1:] == ["Path=/", "Max-Age=43200", "HttpOnly", "SameSite=Strict"]

    browser = owner.log_in(user="ada", password=PASSWORD)
    assert browser("GET", "me").ok() == {"user": "ada", "roles": {"*": "reader", "default": "developer"}}
    cookie = {"Cookie": f"theme=dark; {browser.headers['Cookie']}"}
    assert "X-Tablecast-Console" in owner.anonymous("GET", "me", headers=cookie).refusal(403)
    owner.anonymous("GET", "/healthz", headers=cookie).ok()
    owner.anonymous("POST", "login", {"token": owner.token}, {"Sec-Fetch-Site": "same-site"}).refusal(403)

    assert "Max-Age=0" in browser("POST", "logout").headers["Set-Cookie"]
    browser("GET", "me").refusal(401)


def test_a_ticket_works_once_and_only_while_its_token_does(owner):
    ticket = owner("POST", "login-tickets").ok()["ticket"]
    owner.bearing(ticket)("GET", "me").refusal(401)
    browser = owner.log_in(ticket=ticket)
    assert browser("GET", "me").ok() == {"user": "owner", "roles": {"*": "admin"}}
    browser("GET", "token").refusal(403)
    owner.anonymous("POST", "login", {"ticket": ticket}).refusal(401)

    ticket = owner.add_user("brief", {})("POST", "login-tickets").ok()["ticket"]
    owner("DELETE", "users/brief").ok()
    owner.anonymous("POST", "login", {"ticket": ticket}).refusal(401)


@pytest.mark.parametrize("body", [{}, {"user": "a"}, {"token": "a", "ticket": "b"}, {"token": 1}, {"name": "a"}])
def test_a_malformed_login_is_refused(owner, body):
    owner.anonymous("POST", "login", body).refusal(400)


def test_a_large_body_is_not_read_from_a_stranger(owner):
    announced = {"Content-Length": "100000000"}
    owner.anonymous("POST", "projects", headers=announced).refusal(401)
    assert "16384 bytes" in owner.anonymous("POST", "login", headers=announced).refusal(413)
    assert "16384 bytes" in owner.anonymous("POST", "login", iter([b" " * 17_000])).refusal(413)
    owner.anonymous("POST", "login", iter([json.dumps({"token": owner.token}).encode()])).ok()


def test_wrong_passwords_are_throttled_even_when_sent_at_once(owner):
    owner.add_user("guessed", {}, PASSWORD)
    owner.add_user("bystander", {}, PASSWORD)

    def attempt(user, password):
        return owner.anonymous("POST", "login", {"user": user, "password": password})

    assert attempt("nobody", PASSWORD).refusal(401) == attempt("owner", "").refusal(401)
    with ThreadPoolExecutor(8) as pool:
        statuses = [reply.status for reply in pool.map(attempt, ["guessed"] * 8, "12345678")]
    assert sorted(statuses) == [401] * 5 + [429] * 3
    refused = attempt("guessed", PASSWORD)
    assert "Too many wrong passwords" in refused.refusal(429)
    assert 0 < int(refused.headers["Retry-After"]) <= 300
    for _ in range(6):
        attempt("bystander", PASSWORD).ok()


def test_revoking_a_token_ends_the_logins_made_with_it(owner):
    program = owner.add_user("program", {"default": "application"})
    first = owner.log_in(token=program.token)
    second = owner.log_in(ticket=first("POST", "login-tickets").ok()["ticket"])
    for client in (program, first, second):
        assert "cannot make another" in client("POST", "users/program/tokens").refusal(403)
    program("POST", "logout").ok()
    tokens = program("GET", "users/program/tokens").ok()
    assert [token["kind"] for token in tokens] == ["api", "login", "login"]
    owner("DELETE", f"users/program/tokens/{tokens[0]['id']}").ok()
    for client in (program, first, second):
        client("GET", "me").refusal(401)


def test_a_token_expires_with_its_logins(owner):
    owner.add_user("passing", {})
    made = owner("POST", "users/passing/tokens", {"lifetime": "2s"}).ok()
    browser = owner.log_in(token=made["token"])
    wait_until(lambda: owner.bearing(made["token"])("GET", "me").status == 401)
    browser("GET", "me").refusal(401)


def test_only_an_admin_of_the_server_acts_for_another_user(owner):
    owner.add_user("victim", {}, PASSWORD)
    lead = owner.add_user("lead", {"default": "admin", "*": "developer"})
    token = owner("GET", "users/victim/tokens").ok()[0]["id"]
    for name in ("victim", "absent"):
        lead("GET", f"users/{name}").refusal(403)
        lead("GET", f"users/{name}/tokens").refusal(403)
        lead("POST", f"users/{name}/tokens").refusal(403)
        lead("PUT", f"users/{name}/password", {"password": "new password"}).refusal(403)
        lead("DELETE", f"users/{name}/tokens/{token}").refusal(403)
    lead("DELETE", f"users/lead/tokens/{token}").refusal(404)
    lead("PUT", "projects/*/roles/lead", {"role": "admin"}).refusal(403)
    lead("PUT", "projects/default/roles/victim", {"role": "reader"}).ok()


def test_a_new_password_needs_the_old_one_and_ends_other_logins(owner):
    program = owner.add_user("changer", {}, PASSWORD)
    here, elsewhere = (owner.log_in(user="changer", password=PASSWORD) for _ in range(2))
    path = "users/changer/password"
    here("PUT", path, {"password": "new password"}).refusal(400)
    here("PUT", path, {"password": "new password", "current_password": "wrong"}).refusal(401)
    assert "8 to 1024" in here("PUT", path, {"password": "short", "current_password": PASSWORD}).refusal(400)
    here("PUT", path, {"password": "new password", "current_password": PASSWORD}).ok()
    assert [client("GET", "me").status for client in (here, elsewhere, program)] == [200, 401, 200]
    owner.log_in(user="changer", password="new password")("POST", "users/changer/tokens").ok()


def test_the_owner_cannot_be_changed_or_imitated(owner):
    owner("DELETE", "users/owner").refusal(409)
    owner("DELETE", "roles/owner").refusal(409)
    owner("POST", "users/owner/tokens").refusal(409)
    owner("POST", "users", {"name": "Owner"}).refusal(409)
    owner("POST", "users", {"name": "a\nb"}).refusal(400)
    owner("POST", "users", {"name": "half", "roles": {"absent": "reader"}}).refusal(404)
    owner("GET", "users/half").refusal(404)


def test_a_role_follows_its_project_and_not_its_name(owner):
    owner("POST", "projects", {"name": "old"}).ok()
    member = owner.add_user("member", {"old": "admin"})
    owner("PATCH", "projects/old", {"name": "new"}).ok()
    owner("POST", "projects", {"name": "old"}).ok()
    member("GET", "projects/old").refusal(403)
    member("DELETE", "projects/new").ok()
    owner("POST", "projects", {"name": "new"}).ok()
    assert member("GET", "me").ok()["roles"] == {}
    assert owner("GET", "projects/new/audit").ok() == []


@pytest.mark.parametrize("ending", ["users/{}", "projects/default/roles/{}"])
def test_losing_access_ends_streams_and_waits(owner, shared_tc, ending):
    dataset = Dataset(shared_tc).define()
    listener = owner.add_user(dataset.name, {"default": "reader"})
    topic = f"projects/default/topics/{dataset.subs}"
    rows = {"query": "select * from range(10000000000)"}
    with (
        closing(listener.open("GET", f"{topic}/events?after=0&wait=50")) as poll,
        closing(listener.open("GET", f"{topic}/stream")) as events,
        closing(listener.open("POST", "projects/default/sql", rows)) as query,
    ):
        streams = [events.getresponse(), query.getresponse()]
        assert all(stream.status == 200 and stream.readline() for stream in streams)
        owner("DELETE", ending.format(dataset.name)).ok()
        dataset.create(id="too-late", status="new")
        assert poll.getresponse().status in (401, 403)
        for stream in streams:
            with pytest.raises(http.client.IncompleteRead) as cut:
                stream.read()
            assert b"too-late" not in cut.value.partial


def test_no_secret_is_stored_and_all_but_the_owners_logins_outlast_a_new_server_token(tc):
    owner = Client.owner(tc)
    program = owner.add_user("kept", {"*": "reader"}, PASSWORD)
    person, console = owner.log_in(user="kept", password=PASSWORD), owner.log_in(token=owner.token)
    owner.anonymous("POST", "login", {"user": "typed-a-password-here", "password": "x"}).refusal(401)
    tc.kill()
    (tc.home / "token").unlink()
    stored = b"".join(file.read_bytes() for file in tc.home.iterdir() if file.is_file())
    assert b"$argon2id$" in stored
    for secret in (PASSWORD, "typed-a-password", owner.token, program.token, person.headers["Cookie"].split("=")[1]):
        assert secret.encode() not in stored

    url = Client.owner(tc).url
    statuses = [Client(url, client.headers)("GET", "me").status for client in (program, person, console, owner)]
    assert statuses == [200, 200, 401, 401]


def test_the_audit_log_has_changes_logins_and_refusals_but_no_traffic(owner, shared_tc):
    dataset = Dataset(shared_tc).define()
    audited = owner.add_user("audited", {"default": "developer"}, PASSWORD)
    owner.anonymous("POST", "login", {"user": "audited", "password": "wrong"})
    owner.log_in(user="audited", password=PASSWORD)
    audited("POST", "projects/default/collections", {"name": "made"}).ok()
    audited("GET", "projects/default/tables").ok()
    audited("POST", f"/data/default/{dataset.name}/Order", {"status": "new"}).ok(201)
    audited("GET", "audit").refusal(403)

    entries = owner("GET", "audit?user=audited").ok()
    assert [(entry["action"], entry["status"], entry["project"], entry["detail"]) for entry in entries] == [
        ("GET /api/v1/audit", 403, None, "This needs the role admin in every project, which 'audited' lacks"),
        ("POST /api/v1/projects/default/collections", 200, "default", "made"),
        ("login", 200, None, "with a password"),
        ("login", 401, None, "wrong password"),
    ]
    assert {entry["address"] for entry in entries} == {"127.0.0.1"}
    assert owner("GET", "projects/default/audit?user=audited").ok() == entries[1:2]
    assert owner("GET", f"audit?user=audited&before={entries[1]['seq']}&limit=1").ok() == entries[2:3]

    for _ in range(70):
        audited("GET", "users").refusal(403)
    assert len(owner("GET", "audit?user=audited").ok()) == 3 + 60


def test_a_token_given_for_its_id_stays_out_of_the_audit_log(owner, shared_tc):
    careless = owner.add_user("careless", {"default": "reader"})
    careless("DELETE", f"users/careless/tokens/{careless.token}").refusal(404)
    assert owner("GET", "audit?user=careless").ok()[0]["action"] == "DELETE /api/v1/users/careless/tokens/{id}"
    assert "not the token" in shared_tc("token", "revoke", owner.token, code=2).stderr


def test_a_rename_is_in_the_projects_own_audit_log(owner):
    owner("POST", "projects", {"name": "before"}).ok()
    owner("PATCH", "projects/before", {"name": "after"}).ok()
    entry = owner("GET", "projects/after/audit").ok()[0]
    assert (entry["action"], entry["detail"]) == ("PATCH /api/v1/projects/before", "Named after")


def test_a_project_is_not_taken_for_a_limit_on_a_token_or_a_deletion(owner, shared_tc):
    owner.add_user("wide", {"*": "reader"})
    for command in (["token", "create", "--user", "wide"], ["user", "delete", "wide", "--confirm", "delete"]):
        assert "not limited to a project" in shared_tc(*command, "--proj", "default", code=2).stderr
    assert len(owner("GET", "users/wide/tokens").ok()) == 1
