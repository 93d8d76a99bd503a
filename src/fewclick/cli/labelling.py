"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fewclick
from fewclick.cli.options import Kernels, ModelFile, Scans, app, attempt_all
from fewclick.cli.terminal import say, watching
from fewclick.core.progress import tracked


@app.command()
def predict(
    model_file: ModelFile,
    scans: Scans,
    out: Annotated[Path, Option(metavar="DIR", help="Where the labelled scans go, under their own names.")],
    confidence: Annotated[bool, Option("--confidence", help="Add fewclick_confidence and fewclick_entropy.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add fewclick_p<code> for each class.")] = False,
    backend: Kernels = "auto",
) -> None:
    """Label every point, and change nothing else."""
    from fewclick.io.scans import check_scan, find_scans, plan_outputs

    paths = find_scans(scans)
    outputs, model = dict(zip(paths, plan_outputs(paths, out), strict=True)), fewclick.Model.load(model_file)

    def label(path: Path) -> None:
        scan = fewclick.read(path)
        result = model.predict(scan, backend)
        fewclick.write(outputs[path], scan, result, confidence=confidence, probabilities=probabilities)
        clicks = model.clicks.get(scan.fingerprint)
        say(f"{outputs[path]}: {len(scan):,} points" + (f", {len(clicks.points):,} of them clicked" if clicks else ""))

    sound = attempt_all(paths, check_scan)
    with watching() as progress:
        labelled = attempt_all(tracked(sound, "Labelling", progress), label)
    raise typer.Exit(0 if labelled == paths else 2)
