"""Waiting for plans, and what a person sees of them."""

import re
import shlex

import pytest

from support.product import python_file, run_statuses
from support.terminal import Terminal

SOURCE = """
    from tablecast.conn.dev import Data, DataGenSrc

    @publisher(source=DataGenSrc(data=[Data(pl.DataFrame({"n": [1, 2, 3]}))]), output_tables=["t"])
    def load(t):
        return t
"""


def gated_project(tc, followers=0):
    """w/load sets off w/step, which waits for the file `gate`, and raises what that file holds."""
    step = f"""
        import pathlib, time

        @transformer(input_tables=["t"], output_tables=["u"])
        def step(t):
            print("at the gate")
            gate = pathlib.Path("{tc.folder}/gate")
            while not gate.exists():
                time.sleep(0.01)
            if gate.read_text():
                raise ValueError(gate.read_text())
            return t
    """
    follower = '@transformer(input_tables=["u"], output_tables=["v{0}"])\ndef follower_number_{0}(u):\n    return u\n'
    return {"w/steps.py": python_file(SOURCE, step, *(follower.format(n) for n in range(followers)))}


def advised_command(text):
    return shlex.split(re.search(r"^  tablecast (.*)$", text, re.MULTILINE)[1])


def test_a_failure_shows_the_traceback_and_a_command_that_goes_on(tc):
    tc("project", "create", "other")
    tc.put("gate", "no \x1b[2J way")
    tc.apply(gated_project(tc, followers=1), "--proj", "other")
    result = tc("run", "project", "--proj", "other", code=8)
    assert re.search(r"w/load +committed +3 ", result.stdout)
    assert re.search(r'steps\.py", line \d+, in step', result.stderr)
    assert result.stderr.count("ValueError: no \\u001b[2J way") == 1
    assert "\x1b" not in result.stdout + result.stderr

    plan = tc.json("-P", "other", "plan", "list")[0]["id"]
    assert "ValueError" in tc("-P", "other", "plan", "get", "--plan", plan).stdout
    assert "at the gate" in tc("-P", "other", "plan", "logs", plan).stdout
    assert run_statuses(tc.json("-P", "other", "plan", "monitor", plan, code=8))["w/follower_number_0"] == "blocked"
    failed = next(run["id"] for run in tc.json("-P", "other", "trx", "list", "--plan", plan) if run["error"])
    assert "in step" in tc("-P", "other", "trx", "get", failed).stdout
    assert "at the gate" in tc("-P", "other", "trx", "logs", "--trx", failed).stdout

    recover = advised_command(result.stderr)
    assert tc.json(*recover, code=8)["status"] == "failed"
    tc.put("gate", "")
    assert tc.json(*recover)["status"] == "succeeded"


def test_no_wait_timeout_and_cancel(tc):
    tc.apply(gated_project(tc))
    plan = tc.json("fn", "trigger", "w/load", "--no-wait")["id"]
    assert tc.json("plan", "monitor", plan, "--timeout", 0.2, code=7)["status"] == "running"
    tc("plan", "cancel", plan)
    assert tc.json("plan", "monitor", plan, code=8)["status"] == "canceled"


def test_a_held_plan_says_what_holds_it(tc):
    tc.put("gate", "closed")
    steps = gated_project(tc)["w/steps.py"].replace('["u"])', '["u"], on_failure="hold")')
    tc.apply({"w/steps.py": steps})
    first = tc.trigger("w/load", code=8)["id"]
    refusal = tc("fn", "trigger", "w/load", code=8).stderr
    assert "w/step is held" in refusal
    assert first in refusal


def test_the_live_view_fits_a_small_window(tc):
    tc.apply(gated_project(tc, followers=10))
    terminal = Terminal(tc, "fn", "trigger", "w/load", lines=8, columns=48)
    terminal.wait_for(r"w/step +\x1b\[36mrunning")
    tc.put("gate", "")
    assert terminal.finish() == 0
    *live, final = terminal.frames()
    assert max(len(frame) for frame in live) < 8
    assert max(len(line) for frame in live for line in frame) < 48
    assert sum(bool(re.search(r"w/\w+ +committed +3 +[\d.]+ m?s", line)) for line in final) == 12


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_losing_the_server_while_waiting_names_the_command_to_go_on(tc, ending):
    tc.apply(gated_project(tc))
    terminal = Terminal(tc, "fn", "trigger", "w/load", NO_COLOR="1")
    terminal.wait_for("w/step +running")
    if ending == "kill":
        tc.kill()
    else:
        tc("server", "stop")
    assert terminal.finish() == 1
    tc("server", "status", code=1)
    tc.put("gate", "")
    assert tc.json(*advised_command(terminal.output.decode()))["status"] == "succeeded"
