"""`suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fewclick
from fewclick.cli.options import ClassesFile, LabelsFile, ModelFile, Scans, Seed, Together, Units, UpForModel, app
from fewclick.cli.terminal import say, watching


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

    paths = find_scans(scans)
    model = fewclick.Model.load(model_file)
    clicks = fewclick.read_labels(labels, classes)
    check_writable(out, [*paths, *filter(None, [labels, classes, model_file])])
    check_answers_kept(out, clicks)
    with watching() as progress:
        questions = fewclick.suggest(
            model, paths, clicks, count, seed=seed, units=units, up=up, together=together, progress=progress
        )
    write_questions(out, questions)
    say(f"Wrote {len(questions)} questions to {out}. Fill in 'class', add the rows to {labels}, and train again.")
