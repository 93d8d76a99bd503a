"""Results as text for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewclick.core.metrics import Score
    from fewclick.quick.assessment import Assessment

_MOST_DOUBTS = 50


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)) for row in rows
    )
    return ["  " + "  ".join(row).rstrip() for row in cells]


def scan_summary(about: dict[str, Any]) -> str:
    rows = [("points", f"{about['points']:,}"), ("format", about["format"]), ("CRS", about["crs"] or "none")]
    if about["min"]:
        for axis, low, high, unit_m in zip("xyz", about["min"], about["max"], about["units_m"], strict=True):
            rows.append((axis, f"{low:.12g} to {high:.12g} ({(high - low) * unit_m:,.1f} m)"))
    rows.append(("fields", ", ".join(about["fields"])))
    rows.append(("classes", ", ".join(f"{code} ({count:,})" for code, count in about["classes"].items()) or "none"))
    return "\n".join([about["scan"], *table(rows, "<<")])


def score_summary(score: "Score") -> str:
    rows = [("class", "IoU"), *((name, f"{iou:.1f}") for name, iou in score.iou.items())]
    return "\n".join([*table(rows, "<>"), f"mIoU {score.miou:.1f}, accuracy {score.accuracy:.1f}%"])


def assessment_summary(assessment: "Assessment", source: str) -> str:
    rows = [("class", "clicks", "found", "points", "")]
    for own in assessment.classes:
        advice = "weak: click more" + (f"; taken for {own.mistaken_for}" if own.mistaken_for else "")
        rows.append((own.name, str(own.clicks), str(own.found), f"{own.share:.1%}", advice if own.weak else ""))
    lines = ["Each click was held out, and is 'found' if the others predict it:", *table(rows, "<>>><")]
    elsewhere = "" if assessment.unseen_accuracy is None else f", and {assessment.unseen_accuracy:.0%} in similar ones"
    lines.append(f"Expect roughly {assessment.accuracy:.0%} of points to be right in the clicked scans{elsewhere}.")
    if source and (doubts := assessment.doubts):
        lines.append(f"These clicks in {source} may be wrong, and count for less:")
        lines += [f"  row {own.row}: '{own.given}' looks like '{own.likely}'" for own in doubts[:_MOST_DOUBTS]]
        lines += [f"  and {len(doubts) - _MOST_DOUBTS} more"] * (len(doubts) > _MOST_DOUBTS)
    return "\n".join(lines)
