"""Each real shell is given its script, and Tab is pressed."""

import re
import subprocess

import pytest

from support.terminal import Terminal

SET_UP = {
    "bash": (["bash", "--norc", "-i"], "source <(tablecast completion bash)"),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -uD; bindkey -e; source <(tablecast completion zsh)"),
}
CASES = {
    "tablecast ser": "server",
    "tdk server rest": "restore",
    "tablecast -P other fn trig": "trigger",
    "tablecast fn trigger shop/load --no-w": "--no-wait",
    "tablecast table list -o ya": "yaml",
    "tablecast completion z": "zsh",
    "tablecast connection validate some-": "some-file.yaml",
}


def offers(tc, *words):
    return [line.split("\t")[0] for line in tc("__complete", *words).stdout.splitlines()]


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes_in(tc, shell):
    tc.put("some-file.yaml", "")
    (program, *flags), set_up = SET_UP[shell]
    terminal = Terminal(tc, *flags, program=program, HISTFILE="/dev/null", PS1="$ ")
    terminal.type(set_up + "\n")
    for typed in CASES:
        terminal.type(f"{typed}\t\x01echo >>lines \n")
    terminal.type("exit\n")
    assert terminal.finish() == 0
    assert [line.split()[-1] for line in (tc.folder / "lines").read_text().splitlines()] == list(CASES.values())


def test_tab_completes_in_fish(tc):
    tc.put("some-file.yaml", "")
    script = "tablecast completion fish | source\n" + "\n".join(f"complete -C '{typed}'" for typed in CASES)
    environment = tc.environment | {"HOME": str(tc.folder)}
    result = subprocess.run(
        ["fish", "-N", "-c", script], cwd=tc.folder, env=environment, capture_output=True, text=True
    )
    assert [line.split("\t")[0] for line in result.stdout.splitlines()] == list(CASES.values()), result.stderr


def test_every_command_and_flag_in_the_help_is_offered(tc):
    def check(*path):
        text = tc(*path, "--help").stdout
        if "Commands:" not in text:
            flags = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)
            assert sorted(offers(tc, *path, "--")) == sorted([*flags, "--help"]), path
            return
        names = re.findall(r"^  (\S+) ", text.split("Commands:")[1].split("\n\n")[0], re.MULTILINE)
        assert offers(tc, *path, "") == names != []
        for name in names:
            check(*path, name)

    check()
    assert offers(tc, "nonsense", "") == []
    assert not tc.home.exists()
    tc("completion", "csh", code=2)
