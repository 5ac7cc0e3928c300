"""The manual's commands and links."""

import re
import shlex

from support.checkout import CHECKOUT
from support.manual import examples
from support.public_names import commands

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/*/*.md")])


def test_every_command_in_the_manual_has_the_flags_that_it_is_given(tc):
    known, checked = commands(tc), 0
    for page in PAGES:
        script = "".join(examples(page, "sh")).replace("\\\n", " ")
        for line in re.findall(r"^(?:\w+=\S+ )*(?:tablecast|tdk) (.*)", script, re.MULTILINE):
            words = shlex.split(line.partition(" | ")[0], comments=True)
            flags = known.get(" ".join(words[:2])) or known.get(words[0])
            assert flags and {word for word in words if re.match(r"--?[a-zA-Z]", word)} <= set(flags), (page, line)
            checked += 1
    assert checked > 50


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
