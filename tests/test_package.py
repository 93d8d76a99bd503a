import re
from pathlib import Path

import fewclick


def test_each_public_name_loads_from_where_type_checkers_are_told():
    source = Path(fewclick.__file__).read_text("utf-8")
    told = {name: module for module, name in re.findall(r"from (fewclick\.\S+) import (\w+) as", source)}
    assert {name: getattr(fewclick, name).__module__ for name in fewclick.__all__} == told
