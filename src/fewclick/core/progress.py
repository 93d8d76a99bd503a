"""How long work tells whoever is watching."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[str, float, float], None]
"""Called with a task's name, how much of it is done, and how much there is."""

_Item = TypeVar("_Item")


def unwatched(task: str, done: float, total: float) -> None:
    pass


def tracked(items: Sequence[_Item], task: str, progress: Progress) -> Iterator[_Item]:
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    progress(task, len(items), len(items))
