"""The scores of `evaluate` as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from html import escape
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.metrics import ObjectComparison, score_confusion, scored_names
from fewclick.io.atomic import check_writable, replacing

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: white; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin: 2.2rem 0 0.2rem } h3 { margin: 1.5rem 0 0.2rem } p { color: #556070; margin: 0.2rem 0 0.7rem }
div { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.7rem; text-align: right; border-bottom: 1px solid #e3e7ed }
th:first-child { text-align: left } tbody th { font-weight: normal }
.matrix td, .matrix thead th { padding: 0.2rem; min-width: 1.7rem; text-align: center; font-size: 13px }
.matrix thead span { writing-mode: vertical-rl; rotate: 180deg; font-weight: normal }
.matrix thead th { vertical-align: bottom }
.bar { display: block; width: 14rem } .bar i { display: block; height: 0.8rem; background: #3b7dbd }
.broken i { background: #d55e00 }
"""


def check_report_target(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html")
    check_writable(path)


def save_report(path: Path, confusion: Ints, classes: Classes | None, objects: ObjectComparison | None = None) -> None:
    score, names = score_confusion(confusion, classes), scored_names(classes)
    codes = [code for code in names if confusion[code].any()]
    scored = confusion[codes]
    parts = [
        f"<h1>mIoU {score.miou:.1f}, accuracy {score.accuracy:.1f}%</h1>",
        f"<p>From one confusion matrix over {scored.sum():,} points.</p>",
        *_by_class(scored, codes, names, score.iou),
        *_confusion(scored, codes, names),
        *(_objects(objects) if objects else ()),
    ]
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    page = "\n".join([head, f"<title>fewclick: scores</title><style>{_STYLE}</style>", *parts, "</html>\n"])
    with replacing(path) as partial:
        partial.write_bytes(page.encode(errors="replace"))


def _by_class(scored: Ints, codes: list[int], names: dict[int, str], iou: dict[str, float]) -> list[str]:
    rows = []
    for counts, code in zip(scored, codes, strict=True):
        name, said = names[code], scored[:, code].sum()
        precision = f"{100 * counts[code] / said:.1f}" if said else "–"
        numbers = f"{counts.sum():,}", precision, f"{100 * counts[code] / counts.sum():.1f}", f"{iou[name]:.1f}"
        rows.append(_row(name, [*map(_cell, numbers), _bar(iou[name] / 100)]))
    return ["<h2>Classes</h2>", _table(["Class", "Points", "Precision", "Recall", "IoU", ""], rows)]


def _confusion(scored: Ints, codes: list[int], names: dict[int, str]) -> list[str]:
    columns = codes + [code for code in np.flatnonzero(scored.any(axis=0)).tolist() if code not in codes]
    rows = []
    for counts, code in zip(scored, codes, strict=True):
        cells = (
            f'<td title="{counts[other]:,} points" style="background: rgb('
            f'{"59 125 189" if other == code else "213 94 0"} / {0.7 * (counts[other] / counts.sum()) ** 0.5:.2f})">'
            f"{round(100 * counts[other] / counts.sum()) or ''}</td>"
            for other in columns
        )
        rows.append(_row(names[code], cells))
    about = "<p>Each row is a true class: the percentage of its points that were given each column's class.</p>"
    return ["<h2>Confusion</h2>", about, _table(["", *(names.get(c, str(c)) for c in columns)], rows, "matrix")]


def _objects(objects: ObjectComparison) -> list[str]:
    changed = objects.before != objects.after or objects.fixed > 0
    stages = {"Before": objects.before, "After": objects.after} if changed else {"Predicted": objects.after}
    scores = [_row(name, (_cell(f"{value:.1f}") for value in astuple(own))) for name, own in stages.items()]
    parts = [
        "<h2>Objects</h2>",
        f"<p>{objects.objects:,} objects. Precision and recall are means over the classes.</p>",
        _table(["", "Accuracy", "Precision", "Recall", "F1"], scores),
    ]
    if changed:
        right = _row("Right before", map(_cell, (f"{objects.kept_right:,}", f"{objects.broken:,} broken")))
        wrong = _row("Wrong before", map(_cell, (f"{objects.fixed:,} fixed", f"{objects.still_wrong:,}")))
        parts += ["<h3>Fixed and broken</h3>", _table(["", "Right after", "Wrong after"], [right, wrong])]
    if changed and objects.fixed_by_confidence:
        most, rows = max(1, *objects.fixed_by_confidence, *objects.broken_by_confidence), []
        for at, (fixed, broken) in enumerate(
            zip(objects.fixed_by_confidence, objects.broken_by_confidence, strict=True)
        ):
            cells = _cell(f"{fixed:,}"), _bar(fixed / most), _cell(f"{broken:,}"), _bar(broken / most, "broken")
            rows.append(_row(f"{at / 10:.1f} to {(at + 1) / 10:.1f}", cells))
        parts += ["<h3>By confidence before the change</h3>", _table(["Confidence", "Fixed", "", "Broken", ""], rows)]
    return parts


def _table(headings: Sequence[str], rows: Iterable[str], kind: str = "") -> str:
    head = "".join(f"<th><span>{escape(heading)}</span></th>" for heading in headings)
    return f'<div><table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table></div>'


def _row(name: str, cells: Iterable[str]) -> str:
    return f"<tr><th>{escape(name)}</th>{''.join(cells)}</tr>"


def _cell(text: str) -> str:
    return f"<td>{escape(text)}</td>"


def _bar(share: float, kind: str = "") -> str:
    return f'<td><span class="bar {kind}"><i style="width: {100 * share:.1f}%"></i></span></td>'
