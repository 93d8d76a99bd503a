import re
from pathlib import Path


def test_the_manuals_examples_run(capsys):
    text = (Path(__file__).parents[2] / "docs/field.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out == "toilet chair table at 0.70 m\n"
