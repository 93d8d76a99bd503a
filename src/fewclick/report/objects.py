"""The report's section on objects: the paper's Table V and Figure 4."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

from fewclick.core.metrics import ObjectComparison


def with_objects(page: str, objects: ObjectComparison) -> str:
    """The report `page`, ending with this section. It holds numbers only, so nothing needs escaping."""
    compared = objects.before != objects.after or objects.fixed > 0
    stages = {"Before": objects.before, "After": objects.after} if compared else {"Predicted": objects.after}
    scores = [(name, "".join(f"<td>{value:.1f}" for value in astuple(own))) for name, own in stages.items()]
    parts = [
        '<h2 id="objects">Objects</h2>',
        f"<p>In percent, of {objects.objects:,} objects. Precision and recall are means over the classes.</p>",
        _table(["", "Accuracy", "Precision", "Recall", "F1"], scores),
    ]
    if compared:
        right = "Right before", f"<td>{objects.kept_right:,}<td>{objects.broken:,} broken"
        wrong = "Wrong before", f"<td>{objects.fixed:,} fixed<td>{objects.still_wrong:,}"
        parts += ["<h3>Fixed and broken</h3>", _table(["", "Right after", "Wrong after"], [right, wrong])]
    if compared and objects.fixed_by_confidence:
        bins = list(zip(objects.fixed_by_confidence, objects.broken_by_confidence, strict=True))
        most = max(1, *map(max, bins))
        rows = [
            (f"{at / 10:.1f} to {(at + 1) / 10:.1f}", "".join(_bar(count, most) for count in counts))
            for at, counts in enumerate(bins)
        ]
        parts += ["<h3>By confidence before the change</h3>", _table(["Confidence", "Fixed", "Broken"], rows)]
    body, end, rest = page.rpartition("</body>")
    return "\n".join([body, *parts, end + rest])


def _table(headings: Sequence[str], rows: Iterable[tuple[str, str]]) -> str:
    head, body = "".join(f"<th>{own}" for own in headings), "".join(f"<tr><th>{name}{cells}" for name, cells in rows)
    return f'<div class="wide"><table><thead><tr>{head}</thead><tbody>{body}</tbody></table></div>'


def _bar(count: int, most: int) -> str:
    return f'<td class="bar"><span style="--p:{100 * count / most:.1f}%"></span>{count:,}'
