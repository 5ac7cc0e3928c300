"""The examples in docs/functions.md are one working file."""

import re
import runpy
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "functions.md"


def test_the_examples_register_and_run(worker):
    code = worker.code("\n".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)))
    names = [function["name"] for function in worker.inspect(code)["functions"]]
    assert names == ["load", "find_large", "deliver", "keep_history", "unseen", "add_labels"]

    examples = runpy.run_path(str(code / "w" / "f.py"))
    examples["test_unseen"]()
    order = examples["tc"].TableFrame.from_dict({"id": [2], "total": [900]})
    assert examples["add_labels"](examples["find_large"](order)).collect().rows() == [(2, 900, "order 2", 90_000)]
