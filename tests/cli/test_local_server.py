import fcntl
import json
import stat
import subprocess

from support.product import has_ended, unused_port, wait_until


def launch(tc, *arguments):
    return subprocess.Popen(["tablecast", *arguments], env=tc.environment, stdout=subprocess.PIPE, text=True)


def test_status_and_stop_start_nothing(tc):
    assert "No server is running" in tc("server", "status", code=1).stderr
    assert tc.json("server", "stop") == {"stopped": False}
    assert not tc.home.exists()


def test_racing_commands_share_one_server_in_a_private_folder_of_any_length(tc):
    home = tc.folder / ("long" * 40) / "home"
    tc.environment["TABLECAST_HOME"] = str(home)
    racers = [launch(tc, "server", "start", "-o", "json") for _ in range(6)]
    assert {json.loads(racer.communicate()[0])["pid"] for racer in racers} == {tc.pid()}
    assert stat.S_IMODE(home.stat().st_mode) == 0o700


def test_stop_returns_once_the_server_has_gone(tc):
    pid = tc.json("server", "start")["pid"]
    tc("server", "stop")
    assert has_ended(pid)
    with (tc.home / "tablecastd.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_command_outwaits_a_server_that_is_shutting_down(tc):
    with tc.put("home/tablecastd.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = launch(tc, "project", "list")
        wait_until((tc.home / "tablecastd.log").exists)
    assert "default" in waiting.communicate()[0]


def test_a_killed_server_is_replaced(tc):
    tc("project", "create", "kept")
    tc.kill()
    assert tc.json("project", "get", "kept")["name"] == "kept"


def test_a_server_that_cannot_start_shows_its_new_log_lines(tc):
    tc.put("home/tablecastd.log", "an old line\n")
    tc.put("home/catalog.db", "not a database" * 100)
    refusal = tc("project", "list", code=1).stderr
    assert "The server could not start" in refusal
    assert "not a database" in refusal
    assert "an old line" not in refusal


def test_run_stays_in_the_foreground_and_serves_tcp(tc):
    port = unused_port()
    url = f"http://127.0.0.1:{port}"
    assert f"No server answers at {url}" in tc("project", "list", "--server", url, code=1).stderr
    server = launch(tc, "server", "run", "--port", str(port))
    wait_until(lambda: tc("server", "status", code=None).returncode == 0)
    assert "Stop it first" in tc("server", "start", "--port", unused_port(), code=6).stderr

    assert "TABLECAST_TOKEN" in tc("project", "list", "--server", url, code=3).stderr
    tc.environment |= {"TABLECAST_TOKEN": tc("auth", "token").stdout, "http_proxy": f"http://127.0.0.1:{unused_port()}"}
    assert tc.json("--server", url, "server", "status")["pid"] == server.pid
    tc("project", "list", "--server", url, "--token", "wrong", code=3)

    tc("server", "stop")
    server.communicate()
    assert server.returncode == 0


def test_settings_in_a_second_document_are_not_passed_over(tc):
    tc.put("home/settings.yaml", "warm_workers: 1\n---\nwarm_workers: 2\n")
    assert "settings.yaml:3: This follows a '---'" in tc("server", "start", code=1).stderr
