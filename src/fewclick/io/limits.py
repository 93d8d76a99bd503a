"""The most that a file may hold. Each is far above what real scans have, and is checked before any long work."""

from fewclick.core.errors import InputError

MOST_POINTS = 2_000_000_000
MOST_COLUMNS = 4096
MOST_HEADER_BYTES = 2**20
MOST_TABLE_BYTES = 2**27


def check_size(points: int, columns: int) -> None:
    """For the formats that are held in memory whole."""
    if points > MOST_POINTS:
        raise InputError(
            f"it has or claims {points:,} points, and at most {MOST_POINTS:,} are read; it is damaged, or split it"
        )
    if columns > MOST_COLUMNS:
        raise InputError(f"it has {columns:,} values for each point, and at most {MOST_COLUMNS:,} are read")


def check_length(points: int, needed: int, present: int) -> None:
    if needed > present:
        raise InputError(
            f"the file is cut short, or its header is wrong: "
            f"{points:,} points need at least {needed:,} bytes, and there are {max(present, 0):,}"
        )
