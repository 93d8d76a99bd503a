"""Train and Export. Each runs in a process of its own, and says in a sentence what it did."""

import logging
import shutil
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import fewclick
from fewclick.core.axes import Axes
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress
from fewclick.io.atomic import replacing
from fewclick.io.bundle import check_replaceable
from fewclick.io.scans import check_scan
from fewclick.project.contents import Contents
from fewclick.project.folder import Folder

if TYPE_CHECKING:
    from fewclick.api.model import Model

_log = logging.getLogger("fewclick")


def taught_alike(codes: tuple[int, ...], record: dict[str, Any], contents: Contents) -> bool:
    """Whether a model of these classes, with this record, has the classes and the axes of `contents`."""
    return codes == contents.clicked_codes and Axes(record.get("units"), record.get("up", "z")) == contents.axes


def network_suits(model: "Model", contents: Contents) -> bool:
    """Whether its network can be joined with a quick model of these clicks."""
    return bool(model.network and model.quick) and taught_alike(model.classes.codes, model.record, contents)


def train(folder: Folder, contents: Contents, steps: int | None, progress: Progress) -> str:
    check_replaceable(folder.model)
    checkpoint = folder.model.with_name(f"{folder.model.name}.checkpoint")
    model = _learn(folder, contents, steps=steps, checkpoint=checkpoint, progress=progress)
    if folder.model.exists():
        with replacing(folder.model.with_stem("model-previous")) as partial:
            shutil.copyfile(folder.model, partial)
    model.save(folder.model)
    checkpoint.unlink(missing_ok=True)
    return f"Trained on {len(contents.clicks):,} clicks."


def export(folder: Folder, contents: Contents, confidence: bool, prior: str | None, progress: Progress) -> str:
    from fewclick.api.batch import predict_each

    check_replaceable(folder.export_model)
    model, axes, written = _up_to_date(folder, contents, progress), contents.axes, 0
    model.save(folder.export_model)
    scans = [scan for scan in contents.scans if scan.exists()]
    for scan in set(contents.scans) - set(scans):
        _log.warning("%s: no such file", scan)
    for outcome in predict_each(
        model, scans, folder.export, confidence=confidence, prior=prior, units=axes.units, up=axes.up, progress=progress
    ):
        if outcome.error:
            _log.warning("%s", outcome.error)
        written += not outcome.error
    if written < len(contents.scans):
        raise InputError(f"Only {written:,} of the {len(contents.scans):,} scans could be written to {folder.export}")
    return f"Wrote {written:,} labelled scan{'s' * (written != 1)} to {folder.export}"


def _up_to_date(folder: Folder, contents: Contents, progress: Progress) -> "Model":
    """What the page shows: a quick model of all the clicks, with the trained network if that still fits."""
    from fewclick.geometry.signals import SIGNALS

    trained = fewclick.Model.load(folder.model) if folder.model.exists() else None
    if trained is None or not network_suits(trained, contents):
        return _learn(folder, contents, recipe="quick", progress=progress)
    if trained.record.get("clicks") == contents.digest:
        return replace(
            trained, classes=contents.classes.select(map(contents.classes.codes.index, trained.classes.codes))
        )
    size_m, unused = trained.sampling.voxel_size_m, set(SIGNALS) - set(trained.sampling.signals)
    model = _learn(folder, contents, recipe="quick", voxel_size_m=size_m, without=unused, progress=progress)
    if model.sampling.signals != trained.sampling.signals:
        _log.warning("A scan lacks a field that the trained network needs, so the quick model was used. Train again.")
        return model
    return replace(model, network=trained.network, record=trained.record | {"clicks": contents.digest})


def _learn(folder: Folder, contents: Contents, **options: Any) -> "Model":
    """An unclicked scan that cannot be read is passed over."""
    clicked, scans = {click.scan for click in contents.clicks}, []
    for at, scan in enumerate(contents.scans):
        try:
            check_scan(scan)
            scans.append(scan)
        except InputError as error:
            if at in clicked:
                raise
            _log.warning("%s", error)
    model = fewclick.train(scans, contents.labels(folder.clicks), **asdict(contents.axes), **options)
    made_from = {"clicks": contents.digest, "units": contents.axes.units}
    return replace(model, record=model.record | made_from)
