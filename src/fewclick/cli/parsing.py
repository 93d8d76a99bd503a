"""From the text of options to what the API takes."""

from collections.abc import Iterable
from pathlib import Path

import fewclick
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError


def listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def optional_classes(path: Path | None) -> Classes | None:
    return fewclick.read_classes(path) if path else None


def recipe_settings(changes: list[str] | None) -> dict[str, str]:
    """Of `--set NAME=VALUE`."""
    parts = (change.partition("=") for change in changes or ())
    return {name.strip(): value for name, _, value in parts}


def class_codes(text: str) -> list[int]:
    """Of numbers or standard LAS names, with commas between them."""
    from fewclick.api.class_field import standard_code

    codes = [standard_code(word) for word in listed(text)]
    if not codes or None in codes:
        raise InputError(f"expected class codes from 0 to 255, such as 3,4; got '{text}'")
    return [code for code in codes if code is not None]


def merged_codes(rules: list[str] | None) -> dict[int, int]:
    """Of `--merge 3,4=5`: the code that each becomes."""
    merged: dict[int, int] = {}
    for rule in rules or ():
        sources, _, target = rule.partition("=")
        if len(listed(target)) != 1:
            raise InputError(f"--merge is '{rule}'; write class codes and the one that they become, such as 3,4=5")
        merged |= dict.fromkeys(class_codes(sources), class_codes(target)[0])
    return merged


def check_table_target(path: Path, inputs: Iterable[Path | None]) -> None:
    from fewclick.io.atomic import check_writable

    check_writable(path, filter(None, inputs))
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the table's name must end in .csv")
