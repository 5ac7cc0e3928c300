"""The manual's examples, commands and links. Those of connectors run beside the tests of those connectors."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.product import connection_file
from support.public_names import commands

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if not languages or language in languages]


def example(page, language):
    return blocks(page, language)[0][1]


def shell(tc, script):
    done = subprocess.run(["bash", "-ec", script], cwd=tc.folder, env=tc.environment, text=True, capture_output=True)
    assert done.returncode == 0, script + done.stdout + done.stderr
    return done.stdout.replace("\r\n", "\n")


def test_the_tutorial_gives_what_it_shows(tc):
    tc("server", "start")
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            output = shell(tc, text)
        elif language == "text":
            assert output.endswith(text)
        else:
            tc.put(text.split()[1], text)


def test_the_readme_delivers_to_mysql(tc, mysql):
    mysql("create database readme")
    tc("init", "shop")
    (tc.folder / "shop/reports/sum_orders.py").unlink()
    (tc.folder / "shop/warehouse/write_totals.py").unlink()
    tc.put("shop/reports/f.py", example("README.md", "python"))
    tc.put("shop/reports/conn.yaml", type(mysql)(mysql.port, "readme").connection())
    tc("run", "shop")
    assert mysql("select * from readme.totals order by 1") == [("Ada", 165), ("Grace", 80), ("Linus", 60)]


def test_the_page_on_changes_finds_newcomers(tc):
    tc.put("p/shop/conn.yaml", connection_file("localfile:LocalFileSrc", base_path=tc.folder / "data"))
    tc.put("p/shop/f.py", example("docs/changes.md", "python"))
    for rows in ("1,Ada\n", "1,Ada L.\n2,Grace\n"):
        tc.put("data/customers.csv", "id,name\n" + rows)
        tc("run", "p")
    assert tc.data("shop/newcomers") == [(2, "Grace")]


@pytest.mark.parametrize("page", ["docs/streams.md", "docs/connectors/kafka.md", "docs/connectors/mysql.md"])
def test_stream_examples_declare_their_functions(tmp_path, page):
    (tmp_path / "example.py").write_text("\n".join(text for _, text in blocks(page, "python")))
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)


def test_every_command_in_the_manual_has_the_flags_that_it_is_given(tc):
    known, checked = commands(tc), 0
    for page in PAGES:
        script = "".join(text for _, text in blocks(page, "sh")).replace("\\\n", " ")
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
