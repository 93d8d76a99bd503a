import re
from pathlib import Path

import fewclick

ROOT = Path(__file__).parent.parent


def test_the_python_examples_run(tmp_path, monkeypatch):
    fewclick.demo(tmp_path, steps=1)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    for example in examples:
        exec(example, {})
    assert len(examples) == 2
    assert fewclick.evaluate("out", "truth").miou > 90
