"""`demo`, `train` and `suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import fewclick
from fewclick.cli.options import (
    LABELS_HELP,
    ClassesFile,
    Kernels,
    LabelsFile,
    ModelFile,
    Scans,
    Seed,
    Steps,
    Together,
    Units,
    UpAxis,
    UpForModel,
    app,
    listed,
)
from fewclick.cli.summaries import assessment_summary, score_summary
from fewclick.cli.terminal import mention, say, watching
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress
from fewclick.core.ranks import launched_rank

if TYPE_CHECKING:
    from fewclick.core.labels import Labels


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
def train(
    scans: Scans,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write, such as site.safetensors.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help=LABELS_HELP)] = None,
    classes: ClassesFile = None,
    own_classes: Annotated[
        bool, Option("--own-classes", help="Instead of --labels: learn the classes that the scans already have.")
    ] = False,
    merge: Annotated[
        list[str] | None, Option(metavar="CODE,...=CODE", help="With --own-classes: learn these as one. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="CODE,...", help="With --own-classes: these mean unlabelled.")
    ] = None,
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
    units: Units = None,
    up: UpAxis = "z",
    together: Together = False,
    backend: Kernels = "auto",
    devices: Annotated[int | None, Option(metavar="N", min=1, help="Train on this many GPUs together.")] = None,
    log: Annotated[
        Path | None, Option(metavar="DIR", help="Write each step's loss, as CSV and for TensorBoard.")
    ] = None,
) -> None:
    """Learn classes from a few clicks."""
    from fewclick.io.atomic import check_writable
    from fewclick.io.bundle import check_replaceable
    from fewclick.io.finding import find_scans

    if own_classes == (labels is not None) or ((merge or ignore) and not own_classes):
        raise InputError("give either --labels, or --own-classes with any --merge and --ignore")
    paths, checkpoint = find_scans(scans), Path(f"{out}.checkpoint")
    for target in (out, checkpoint):
        check_writable(target, [*paths, *filter(None, [labels, classes, start_from])])
        check_replaceable(target)
    try:
        with watching() as progress:
            model = fewclick.train(
                paths,
                fewclick.read_labels(labels, classes)
                if labels
                else _own_labels(paths, classes, merge or [], ignore or [], progress),
                recipe=recipe,
                settings={name.strip(): value for name, _, value in (c.partition("=") for c in changes or ())},
                seed=seed,
                steps=steps,
                minutes=minutes,
                start_from=fewclick.Model.load(start_from) if start_from else None,
                voxel_size_m=voxel_size,
                without=without or (),
                units=units,
                up=up,
                together=together,
                checkpoint=checkpoint,
                resume=resume,
                backend=backend,
                devices=devices,
                log=log,
                progress=progress,
            )
    except KeyboardInterrupt:
        if checkpoint.exists():
            mention("Stopped. To go on, run the same command with --resume.")
        raise
    if not launched_rank().leads:
        return
    model.save(out)
    if model.network:
        checkpoint.unlink(missing_ok=True)
    if model.assessment:
        say(assessment_summary(model.assessment, str(labels or "")))
    codes = ", ".join(f"{code} {name}" for code, name in zip(model.classes.codes, model.classes.names, strict=True))
    say(f"Saved {out}, with classes {codes}.")


def _own_labels(
    paths: list[Path], classes: Path | None, merge: list[str], ignore: list[str], progress: Progress
) -> "Labels":
    from fewclick.api.class_field import labels_in, standard_code

    def codes(text: str) -> list[int]:
        found = [standard_code(word) for word in listed(text)]
        if not found or None in found:
            raise InputError(f"expected class codes from 0 to 255, as in --merge 3,4=5 or --ignore 1,9; got '{text}'")
        return [code for code in found if code is not None]

    merged = {code: codes(rule.partition("=")[2])[0] for rule in merge for code in codes(rule.partition("=")[0])}
    ignored, known = (
        [code for own in ignore for code in codes(own)],
        fewclick.read_classes(classes) if classes else None,
    )
    return labels_in(paths, known, merge=merged, ignore=ignored, progress=progress)


@app.command()
def suggest(
    model_file: ModelFile,
    scans: Scans,
    labels: LabelsFile,
    out: Annotated[Path, Option(metavar="CSV", help="The questions: a clicks file with 'class' left empty.")],
    count: Annotated[int, Option(metavar="N", min=1, help="How many points.")] = 10,
    classes: ClassesFile = None,
    seed: Seed = 0,
    units: Units = None,
    up: UpForModel = None,
    together: Together = False,
) -> None:
    """Choose the points that are most worth clicking next."""
    from fewclick.io.atomic import check_writable
    from fewclick.io.finding import find_scans
    from fewclick.io.labels.clicks import check_answers_kept, write_questions

    paths, model, clicks = find_scans(scans), fewclick.Model.load(model_file), fewclick.read_labels(labels, classes)
    check_writable(out, [*paths, *filter(None, [labels, classes, model_file])])
    check_answers_kept(out, clicks)
    with watching() as progress:
        questions = fewclick.suggest(
            model, paths, clicks, count, seed=seed, units=units, up=up, together=together, progress=progress
        )
    write_questions(out, questions)
    say(f"Wrote {len(questions)} questions to {out}. Fill in 'class', add the rows to {labels}, and train again.")
