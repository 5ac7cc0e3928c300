"""The manual's code blocks. A page is named from the root of the repository."""

import re
import subprocess

from .checkout import CHECKOUT


def blocks(page):
    """Each one's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def examples(page, language):
    return [text for its_language, text in blocks(page) if its_language == language]


def example_files(page):
    """The blocks whose first line names a file, by that name."""
    found = (re.fullmatch(r"(?:#|--) (\S+\.\w+)\n(.*)", text, re.DOTALL) for _, text in blocks(page))
    return {match[1]: match[2] for match in found if match}


def moved(text, places):
    """An example with its hosts and paths replaced by a test's own. It must have each, lest it reach the original."""
    for printed, own in places.items():
        assert printed in text, (printed, text)
        text = text.replace(printed, str(own))
    return text


def shell(tc, script, typed=""):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tc.folder, env=tc.environment, input=typed, text=True, capture_output=True
    )
    assert done.returncode == 0, script + done.stdout + done.stderr
    return done.stdout.replace("\r\n", "\n")
