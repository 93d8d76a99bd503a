"""File names as Windows and macOS compare them, so that the same files and tables work on every system."""

import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath


def caseless(parts: Iterable[str]) -> str:
    """Equal for paths that differ only in case, or in how their accents are encoded."""
    return unicodedata.normalize("NFC", "/".join(parts)).casefold()


def typed_parts(name: str) -> list[str]:
    """The folders and the file in a name from a user's table, which may have either kind of slash."""
    return [part for part in PurePosixPath(name.replace("\\", "/")).parts if part not in ("/", "..")]
