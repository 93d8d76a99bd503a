"""Objects, priors and corrections as text for people."""

from collections import Counter
from dataclasses import astuple
from typing import TYPE_CHECKING

from fewclick.cli.summaries import table

if TYPE_CHECKING:
    from fewclick.core.metrics import ObjectComparison
    from fewclick.field.changes import ChangeRow
    from fewclick.field.objects import Objects
    from fewclick.field.prior import Prior
    from fewclick.field.refinement import Refined

_MOST_CHANGES, _MOST_NEIGHBOURS = 10, 5


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def inventory_summary(scan: str, objects: "Objects", reach_m: float) -> str:
    assert objects.members is not None
    rows = [(name, f"{count:,}") for name, count in Counter(objects.names).most_common()]
    lengths = f"radius {objects.members.radius_m:g} m, reach {reach_m:g} m"
    return "\n".join([f"{scan}: {counted(len(objects), 'object')} ({lengths})", *table(rows, "<>")])


def prior_headline(prior: "Prior", scene_type: str | None = None) -> str:
    counts = prior.counts(scene_type)
    return (
        f"{counted(counts.objects.sum(), 'object')} in {counted(counts.scans, 'scan')}, "
        f"with a radius of {prior.radius_m:g} m and a reach of {prior.reach_m:g} m"
    )


def prior_summary(prior: "Prior", scene_type: str | None) -> str:
    counts, rows = prior.counts(scene_type), [("class", "objects", "share", "commonest neighbours")]
    for name, count, share, row in zip(prior.names, counts.objects, counts.existence, counts.adjacency, strict=True):
        commonest = (at for at in (-row).argsort(kind="stable")[:_MOST_NEIGHBOURS] if row[at] >= 0.005)
        rows.append(
            (name, f"{count:,}", f"{share:.1%}", ", ".join(f"{prior.names[z]} {row[z]:.0%}" for z in commonest))
        )
    lines = [prior_headline(prior, scene_type) + ".", *table(rows, "<>><")]
    if prior.scene_types and scene_type is None:
        types = Counter({name or "none": own.scans for name, own in prior.by_scene_type.items()})
        lines.append("Scene types: " + ", ".join(f"{name} ({scans:,})" for name, scans in types.most_common()))
    return "\n".join([*lines, *filter(None, [prior.source])])


def refined_summary(output: str, refined: "Refined", rows: "list[ChangeRow]") -> str:
    """The largest changes first."""
    assert refined.before.members is not None
    about = f"radius {refined.before.members.radius_m:g} m" + f", as {refined.scene_type}" * bool(refined.scene_type)
    lines = [f"{output}: changed {len(rows):,} of {counted(len(refined.before), 'object')} ({about})"]
    for change, row in sorted(zip(refined.changes, rows, strict=True), key=lambda own: -own[0].points)[:_MOST_CHANGES]:
        where = ", ".join(f"{float(value):.8g}" for value in row[2:5])
        what = f"{change.before} ({change.confidence_before:.2f}) -> {change.after} ({change.confidence_after:.2f})"
        lines.append(f"  {what}, {counted(change.points, 'point')} at {where}; beside {change.because}")
    more = len(rows) - _MOST_CHANGES
    return "\n".join(lines + [f"  and {more:,} smaller; --changes FILE.csv lists them all"] * (more > 0))


def comparison_summary(objects: "ObjectComparison", compared: bool) -> str:
    stages = {"before": objects.before, "after": objects.after} if compared else {"predicted": objects.after}
    rows = [(counted(objects.objects, "object"), "accuracy", "precision", "recall", "F1")]
    lines = table([*rows, *([name, *(f"{v:.1f}" for v in astuple(own))] for name, own in stages.items())], "<>>>>")
    if compared:
        right = "right before", f"{objects.kept_right:,}", f"{objects.broken:,} broken"
        wrong = "wrong before", f"{objects.fixed:,} fixed", f"{objects.still_wrong:,}"
        lines += ["", *table([("", "right after", "wrong after"), right, wrong], "<>>")]
    if compared and objects.fixed_by_confidence:
        bins = ["confidence from", *(f"{at / 10:.1f}" for at in range(10))]
        counts = ["fixed", *map(str, objects.fixed_by_confidence)], ["broken", *map(str, objects.broken_by_confidence)]
        lines += ["", *table([bins, *counts], "<" + ">" * 10)]
    return "\n".join(lines)
