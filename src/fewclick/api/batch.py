"""`fewclick.predict`: from files of any size to files."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewclick.api.batch_job import Job, Task
from fewclick.api.batch_job import Outcome as Outcome
from fewclick.api.cluster import on_cluster
from fewclick.api.labelling import Labeller
from fewclick.api.model import Model
from fewclick.api.scan_set import ScanSet
from fewclick.api.sources import scan_names
from fewclick.core.axes import Up
from fewclick.core.backend import Backend
from fewclick.core.errors import InputError
from fewclick.core.overlap import overlapped
from fewclick.core.progress import Progress, unwatched
from fewclick.core.rule import Rule
from fewclick.io.bundle import digest
from fewclick.io.finding import find_scans
from fewclick.io.finished import Finished, stamp
from fewclick.io.outputs import plan_outputs
from fewclick.io.scans import check_scan

if TYPE_CHECKING:
    from fewclick.field.prior import Prior


def predict(model: Model, scans: Path | str | Iterable[Path | str], out: Path | str, **options: Any) -> list[Outcome]:
    """Writes each scan to the folder `out`, as `predict_each` does. A bad scan raises once the others are finished."""
    outcomes = list(predict_each(model, scans, out, **options))
    if errors := [str(outcome.error) for outcome in outcomes if outcome.error]:
        raise InputError("\n".join(errors))
    return outcomes


def predict_each(
    model: Model,
    scans: Path | str | Iterable[Path | str],
    out: Path | str,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    keep: Collection[str | int] = (),
    prior: "Prior | Path | str | None" = None,
    rule: Rule = "default",
    scene_type: str | None = None,
    units: str | None = None,
    up: Up | None = None,
    together: bool = False,
    backend: Backend = "auto",
    cluster: str | None = None,
    again: bool = False,
    progress: Progress = unwatched,
) -> Iterator[Outcome]:
    """Labels files, folders or globs in bounded memory, and yields what became of each scan as it goes.

    The keywords are the options of the command. Outputs that the same job finished are skipped, unless `again`.
    """
    paths, axes = find_scans([scans] if isinstance(scans, Path | str) else scans), model.axes(units, up)
    correction = None
    if prior is not None:
        from fewclick.api.correction import Correction

        correction = Correction.of(prior, rule, scene_type, model.classes)
    elif rule != "default" or scene_type is not None:
        raise InputError("a rule and a scene type need a prior")
    labeller, out = Labeller(model, backend, keep, correction), Path(out)
    outputs = dict(zip(paths, plan_outputs(paths, out, adds_fields=confidence or probabilities), strict=True))
    for path in paths:
        try:
            check_scan(path)
        except InputError as error:
            yield Outcome(path, outputs.pop(path), error=error)
    # Workers have another current folder.
    files = [(path.absolute(), output.absolute()) if cluster else (path, output) for path, output in outputs.items()]
    given = ScanSet([path for path, _ in files], axes, together)
    job = Job(labeller, given, files, scan_names(given.sources), out.absolute(), confidence, probabilities)
    settings = digest([labeller.digest, asdict(axes), together, confidence, probabilities], {})
    finished, stamps, sizes = Finished(out), [*map(stamp, outputs)], [path.stat().st_size for path in outputs]
    keys, tasks = dict[Path, str](), []
    for batch in given.batches(model.sampling.voxel_size_m):
        inputs = digest([settings, sorted(stamps[at] for at in (*batch.own, *batch.context))], {})
        keys |= {files[at][1]: f"{inputs} {files[at][0].resolve()!a}" for at in batch.own}
        done = [at for at in batch.own if not again and finished.has(files[at][1], keys[files[at][1]])]
        yield from (Outcome(*files[at], skipped=True) for at in done)
        if len(done) < len(batch.own):
            tasks.append(Task(batch, frozenset(done), sum(sizes[at] for at in batch.own)))
    for outcome in on_cluster(cluster, job, tasks, progress) if cluster else _in_this_process(job, tasks, progress):
        if not outcome.error:
            finished.add(outcome.output, keys[outcome.output])
        yield outcome


def _in_this_process(job: Job, tasks: list[Task], progress: Progress) -> Iterator[Outcome]:
    """A large task reports its own progress, and small ones run side by side."""
    done, total = 0, sum(task.size_bytes for task in tasks)

    def report(task: Task, name: str, part: float, whole: float) -> None:
        progress(name, done + task.size_bytes * part / (whole or 1), total)

    runs: Iterator[tuple[Task, Iterable[Outcome]]]
    for at_once, alike in groupby(tasks, lambda task: job.scans.at_once((*task.batch.own, *task.batch.context))):
        if at_once == 1 or len(tasks) == 1:
            runs = ((task, job.run(task, partial(report, task))) for task in alike)
        else:
            runs = overlapped(lambda task: (task, list(job.run(task))), alike, at_once)
        for task, outcomes in runs:
            yield from outcomes
            report(task, "Labelling", 1, 1)
            done += task.size_bytes
