"""The commands, as thin calls of the API. Each imports what it needs, so that `--help` and `info` start at once."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer
from typer import Argument, Option

import fewclick
from fewclick.cli.summaries import assessment_summary, scan_summary, score_summary
from fewclick.cli.terminal import complain, mention, say, watching
from fewclick.core.backend import Backend
from fewclick.core.errors import InputError
from fewclick.core.progress import tracked

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_Item = TypeVar("_Item")

Scans = Annotated[list[str], Argument(metavar="SCAN...", help="LAS or LAZ files, folders or globs.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file made by train.")]
LabelsFile = Annotated[Path, Option(metavar="CSV", help="The clicks: scan,x,y,z,class.")]
ClassesFile = Annotated[Path | None, Option(metavar="CSV", help="The classes: code,name[,colour].")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Of every random choice.")]
Steps = Annotated[int | None, Option(metavar="N", min=1, help="Of training.")]
Kernels = Annotated[Backend, Option(help="cpu is our kernels; reference is plain torch, and slow.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("fewclick"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Click a few points in a 3D scan, get every point labelled. Start with: fewclick demo"""


def _attempt_all(items: Iterable[_Item], work: Callable[[_Item], object]) -> list[_Item]:
    """Those that succeeded. One bad scan is reported, and does not stop the others."""
    succeeded = []
    for item in items:
        try:
            work(item)
            succeeded.append(item)
        except InputError as error:
            complain(error)
    return succeeded


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where its files go.")] = Path("fewclick-demo"),
    seed: Seed = 0,
    steps: Steps = None,
) -> None:
    """Generate a scan, simulate clicks, train, label it and score it."""
    with watching() as progress:
        result = fewclick.demo(out, seed=seed, steps=steps, progress=progress)
    say(f"{result.clicks} simulated clicks labelled {result.points:,} points. Against the truth:")
    say(score_summary(result.score))
    say(f"Labelled scan: {result.labelled_scan}\nPicture:       {result.picture}")


@app.command()
def info(scans: Scans, as_json: AsJson = False) -> None:
    """Describe scans: points, bounds, CRS, fields and classes."""
    from fewclick.io.scans import describe, find_scans

    paths = find_scans(scans)
    shown = _attempt_all(paths, lambda path: say((json.dumps if as_json else scan_summary)(describe(path))))
    raise typer.Exit(0 if shown == paths else 2)


@app.command()
def train(
    scans: Scans,
    labels: LabelsFile,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write, such as site.safetensors.")],
    classes: ClassesFile = None,
    recipe: Annotated[
        Literal["default", "quick", "paper"], Option(help="quick takes seconds; paper is GaIA as published.")
    ] = "default",
    seed: Seed = 0,
    steps: Steps = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Train for this long, instead of by steps.")] = None,
    start_from: Annotated[Path | None, Option("--from", metavar="MODEL", help="Continue from this model.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    voxel_size: Annotated[float | None, Option(metavar="METRES", help="Instead of the derived one.")] = None,
    without: Annotated[
        list[str] | None, Option(metavar="SIGNAL", help="Ignore rgb, intensity, nir or returns. Repeatable.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change the recipe. Repeatable.")
    ] = None,
    backend: Kernels = "auto",
) -> None:
    """Learn classes from a few clicks."""
    from fewclick.io.atomic import check_writable
    from fewclick.io.bundle import check_replaceable
    from fewclick.io.scans import find_scans

    paths, checkpoint = find_scans(scans), Path(f"{out}.checkpoint")
    for target in (out, checkpoint):
        check_writable(target, [*paths, *filter(None, [labels, classes, start_from])])
        check_replaceable(target)
    try:
        with watching() as progress:
            model = fewclick.train(
                paths,
                fewclick.read_labels(labels, classes),
                recipe=recipe,
                settings={name.strip(): value for name, _, value in (c.partition("=") for c in changes or ())},
                seed=seed,
                steps=steps,
                minutes=minutes,
                start_from=fewclick.Model.load(start_from) if start_from else None,
                voxel_size_m=voxel_size,
                without=without or (),
                checkpoint=checkpoint,
                resume=resume,
                backend=backend,
                progress=progress,
            )
    except KeyboardInterrupt:
        if checkpoint.exists():
            mention("Stopped. To go on, run the same command with --resume.")
        raise
    model.save(out)
    if model.network:
        checkpoint.unlink(missing_ok=True)
    if model.assessment:
        say(assessment_summary(model.assessment, str(labels)))
    codes = ", ".join(f"{code} {name}" for code, name in zip(model.classes.codes, model.classes.names, strict=True))
    say(f"Saved {out}, with classes {codes}.")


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

    sound = _attempt_all(paths, check_scan)
    with watching() as progress:
        labelled = _attempt_all(tracked(sound, "Labelling", progress), label)
    raise typer.Exit(0 if labelled == paths else 2)


@app.command()
def suggest(
    model_file: ModelFile,
    scans: Scans,
    labels: LabelsFile,
    out: Annotated[Path, Option(metavar="CSV", help="The questions: a clicks file with 'class' left empty.")],
    count: Annotated[int, Option(metavar="N", min=1, help="How many points.")] = 10,
    classes: ClassesFile = None,
    seed: Seed = 0,
) -> None:
    """Choose the points that are most worth clicking next."""
    from fewclick.io.atomic import check_writable
    from fewclick.io.clicks import check_answers_kept, write_questions
    from fewclick.io.scans import find_scans

    paths, model, clicks = find_scans(scans), fewclick.Model.load(model_file), fewclick.read_labels(labels, classes)
    check_writable(out, [*paths, *filter(None, [labels, classes, model_file])])
    check_answers_kept(out, clicks)
    with watching() as progress:
        questions = fewclick.suggest(model, paths, clicks, count, seed=seed, progress=progress)
    write_questions(out, questions)
    say(f"Wrote {len(questions)} questions to {out}. Fill in 'class', add the rows to {labels}, and train again.")


@app.command()
def evaluate(
    predicted: Annotated[list[str], Argument(metavar="PREDICTED...", help="Labelled scans: files, folders or globs.")],
    truth: Annotated[Path, Option(metavar="DIR", help="Scans of the same names, with the true classes.")],
    classes: ClassesFile = None,
    as_json: AsJson = False,
) -> None:
    """Score labelled scans against the truth."""
    with watching() as progress:
        score = fewclick.evaluate(predicted, truth, fewclick.read_classes(classes) if classes else None, progress)
    say(json.dumps(asdict(score)) if as_json else score_summary(score))
