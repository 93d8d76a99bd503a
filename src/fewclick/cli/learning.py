"""`demo`, `train` and `suggest`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import fewclick
from fewclick.cli.options import ClassesFile, Kernels, LabelsFile, ModelFile, Scans, Seed, Steps, app
from fewclick.cli.summaries import assessment_summary, score_summary
from fewclick.cli.terminal import mention, say, watching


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
