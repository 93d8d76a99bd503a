"""What the commands' summaries share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewclick.core.metrics import Score


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has a `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in rows]


def score_summary(score: "Score") -> str:
    rows = [("class", "IoU"), *((name, f"{iou:.1f}") for name, iou in score.iou.items())]
    return "\n".join([*table(rows, "<>"), f"mIoU {score.miou:.1f}, accuracy {score.accuracy:.1f}%"])
