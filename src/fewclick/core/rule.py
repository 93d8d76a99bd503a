"""The ways to correct objects from their neighbours."""

from typing import Literal, get_args

from fewclick.core.errors import InputError

Rule = Literal["default", "paper"]
"""`paper` is the published update. `default` leaves confident objects alone, and weighs more kinds of evidence."""


def check_rule(rule: str) -> None:
    if rule not in get_args(Rule):
        raise InputError(f"there is no rule '{rule}'; choose from {', '.join(get_args(Rule))}")
