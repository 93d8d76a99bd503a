"""`benchmark`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from fewclick.cli.options import (
    AsJson,
    Changes,
    ClassesFile,
    Devices,
    Kernels,
    Merges,
    Minutes,
    Steps,
    Units,
    UpAxis,
    app,
)
from fewclick.cli.parsing import merged_codes, optional_classes, recipe_settings
from fewclick.cli.terminal import mention, say, watching
from fewclick.cli.wording import table
from fewclick.core.errors import InputError

if TYPE_CHECKING:
    from fewclick.benchmark import Study
    from fewclick.benchmark.results import Spread

_OPTIONS_OF = {
    "scannet": ("--split", "--points", "--partial"),
    "s3dis": ("--split", "--partial"),
    "folder": ("--classes", "--merge", "--units", "--up"),
}


@app.command()
def benchmark(
    kind: Annotated[Literal["scannet", "s3dis", "folder"], Argument(metavar="scannet|s3dis|folder", help="The data.")],
    root: Annotated[Path, Argument(metavar="DIR", help="As downloaded or as Pointcept prepares it; or any scans.")],
    budgets: Annotated[
        list[str] | None, Option("--budget", metavar="BUDGET", help="Such as 1/class, 20/scan or 1%. Repeatable.")
    ] = None,
    points: Annotated[Path | None, Option(metavar="FILE", help="ScanNet's points20, instead of drawn points.")] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="ScanNet: val (the default) or test. S3DIS: area5 (default) or 6-fold.")
    ] = None,
    ablations: Annotated[
        list[str] | None, Option("--ablation", metavar="NAME", help="table3 to table6, or readings. Repeatable.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=1000, help="How many runs of each, with other clicks.")] = 1,
    seed: Annotated[int, Option(metavar="N", min=0, help="The first of the seeds.")] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="Keeps models and scores.")] = Path("fewclick-benchmark"),
    submission: Annotated[Path | None, Option(metavar="DIR", help="Write the files for ScanNet's server.")] = None,
    report: Annotated[bool, Option("--report", help="Write report.html beside each model.")] = False,
    partial: Annotated[bool, Option("--partial", help="Go on although scans of the splits are missing.")] = False,
    classes: ClassesFile = None,
    merges: Merges = None,
    units: Units = None,
    up: UpAxis = "z",
    recipe: Annotated[Literal["paper", "default", "quick"], Option(help="paper is GaIA as published.")] = "paper",
    steps: Steps = None,
    minutes: Minutes = None,
    voxel_size: Annotated[float | None, Option(metavar="METRES", help="Instead of the protocol's.")] = None,
    changes: Changes = None,
    backend: Kernels = "auto",
    devices: Devices = None,
    as_json: AsJson = False,
) -> None:
    """Simulate clicks on labelled scans, train and score. The same command goes on where it stopped."""
    from fewclick import benchmark

    given: dict[str, object] = {
        "--split": split,
        "--points": points,
        "--partial": partial,
        "--classes": classes,
        "--merge": merges,
        "--units": units,
        "--up": up != "z",
    }
    for option, value in given.items():
        if value and option not in _OPTIONS_OF[kind]:
            raise InputError(f"{option} does not apply to 'benchmark {kind}'")
    if steps and minutes is not None:
        raise InputError("give --steps or --minutes, but not both")
    if kind == "folder":
        protocol = benchmark.folder(root, optional_classes(classes), merged_codes(merges), units=units, up=up)
    elif kind == "scannet":
        protocol = benchmark.scannet(root, split or "val", partial=partial)
    else:
        protocol = benchmark.s3dis(root, split or "area5", partial=partial)
    study = benchmark.Study(
        protocol,
        budgets or (),
        out,
        points=points,
        ablations=ablations or (),
        seeds=range(seed, seed + seeds),
        recipe=recipe,
        settings=recipe_settings(changes) | ({"steps": steps} if steps else {}),
        minutes=minutes,
        voxel_size_m=voxel_size,
        submission=submission,
        report=report,
        backend=backend,
        devices=devices,
    )
    _perform(study)
    about = {"protocol": protocol.name, "official": protocol.official, "published_on": study.published_on}
    say(json.dumps(about | {"rows": list(map(asdict, study.rows))}) if as_json else _summary(study))


def _perform(study: "Study") -> None:
    try:
        for number, run in enumerate(study.runs, 1):
            mention(f"Run {number} of {len(study.runs)}: {run}")
            with watching() as progress:
                outcome = study.perform(run, progress)
            if measured := outcome.held_out or outcome.clicked:
                mention(f"mIoU {measured.score.miou:.1f}, in {', '.join(map(str, outcome.folders))}")
    except KeyboardInterrupt:
        mention("Stopped. To go on, run the same command.")
        raise


def _summary(study: "Study") -> str:
    protocol, fold = study.protocol, study.protocol.folds[0]
    rows = sorted(study.rows, key=lambda row: [run.budget for run in study.runs].index(row.budget))
    published = "published" if study.published_on == protocol.name else f"published, on {study.published_on}"
    columns = {
        "budget": [row.budget for row in rows],
        "recipe": [row.variant for row in rows],
        "clicks": [f"{row.clicks:,}" for row in rows],
        "mIoU": [_spread(row.miou, 1) for row in rows],
        published: [f"{row.published:.1f}" if row.published else "" for row in rows],
        "clicked scans": [_spread(row.clicked_miou if fold.held_out else None, 1) for row in rows],
        "entropy": [_spread(row.entropy, 3) for row in rows],
        "confident errors %": [_spread(row.confident_errors, 1) for row in rows],
        "s/step": [f"{row.seconds_a_step.mean:.2f}" if row.seconds_a_step else "" for row in rows],
    }
    shown = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    held_out = sum(len(own.held_out) for own in protocol.folds)
    scored = f"{held_out:,} held out" if held_out else "none held out, so the scores are of the clicked ones"
    clicked = f"{len(protocol.folds)} folds" if len(protocol.folds) > 1 else f"{len(fold.clicked):,} clicked"
    lines = [f"{protocol.name}. Scans: {clicked}, {scored}. The clicks are simulated."]
    if len(rows) == 1 and rows[0].iou:
        lines += [*table([("class", "IoU"), *((name, f"{iou:.1f}") for name, iou in rows[0].iou.items())], "<>"), ""]
    lines += table(list(zip(*shown, strict=True)), "<<".ljust(len(shown), ">"))
    if len(study.seeds) > 1:
        lines.append(f"Means and standard deviations over {len(study.seeds)} seeds.")
    if any(columns[published]):
        differs = "" if protocol.official else " The scans here are not those, so the figures cannot be compared."
        lines.append(f"Published: GaIA (Lee, Yang and Han, WACV 2023), on all of {study.published_on}.{differs}")
    if study.submission:
        lines.append(f"The submission is in {study.submission}; zip its files, without the folder, to upload it.")
    return "\n".join([*lines, f"Each run's scores are in {study.table_path}."] if protocol.has_truth else lines)


def _spread(spread: "Spread | None", digits: int) -> str:
    if spread is None:
        return ""
    return f"{spread.mean:.{digits}f}" + ("" if spread.deviation is None else f" ± {spread.deviation:.{digits}f}")
