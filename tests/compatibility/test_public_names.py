"""Released names keep working. public_names.txt may gain words and lines, and never loses any."""

from pathlib import Path

from support.public_names import commands, python_names, routes

RECORD = Path(__file__).with_name("public_names.txt")


def test_every_recorded_name_is_still_there_and_every_new_one_is_recorded(tc):
    current = python_names() | {f"tablecast {name}": flags for name, flags in commands(tc).items()} | routes()
    lines = (line.partition(" | ") for line in RECORD.read_text().splitlines())
    recorded = {name: words.split() for name, _, words in lines}

    def has(name, word):
        return word in current[name] or f"{word}=" in current[name]

    assert [name for name in recorded if name not in current] == []
    assert [(name, word) for name in recorded for word in recorded[name] if not has(name, word)] == []
    new = [(name, word) for name in recorded if "()" in name for word in current[name] if word not in recorded[name]]
    assert [(name, word) for name, word in new if not word.endswith("=")] == [], "a new parameter needs a default"

    text = "".join(" | ".join([name, *filter(None, [" ".join(words)])]) + "\n" for name, words in current.items())
    assert text == RECORD.read_text(), f"Record the additions: cp {tc.put('names.txt', text)} {RECORD}"
