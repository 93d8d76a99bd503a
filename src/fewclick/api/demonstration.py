"""`fewclick.demo`: the whole job on a generated village."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewclick.api.training import train
from fewclick.core.errors import InputError
from fewclick.core.metrics import Score, count_confusion, score_confusion
from fewclick.core.progress import Progress, unwatched
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village
from fewclick.io.atomic import check_writable, replacing
from fewclick.io.labels.classes import write_classes
from fewclick.io.labels.clicks import write_labels
from fewclick.io.scans import read, write
from fewclick.report.picture import draw_overview

_CLICKS_PER_CLASS = 8
_SCAN = "village.laz"
_NOTE, _NOTE_TEXT = "README.txt", "Made by `fewclick demo`, which replaces the files here when it runs again.\n"


@dataclass(frozen=True)
class Demo:
    score: Score
    clicks: int
    points: int
    labelled_scan: Path
    picture: Path


def demo(
    folder: Path | str = "fewclick-demo", *, seed: int = 0, steps: int | None = None, progress: Progress = unwatched
) -> Demo:
    """Generates a scan, simulates clicks from its truth, trains, predicts and scores. The files stay in `folder`."""
    folder = Path(folder)
    scans = _SCAN, f"truth/{_SCAN}", f"labelled/{_SCAN}"
    names = *scans, "clicks.csv", "classes.csv", "model.safetensors", "village.png"
    scan_path, truth_path, labelled, clicks_path, classes_path, model_path, picture = (folder / name for name in names)
    _claim(folder, names)
    write(truth_path, generate_village(seed))
    scan = read(truth_path)
    truth = scan.fields["classification"]
    labels = simulate_clicks(scan, VILLAGE_CLASSES, _CLICKS_PER_CLASS, seed)
    scan.fields["classification"] = np.zeros_like(truth)
    write(scan_path, scan)
    write_labels(clicks_path, labels)
    write_classes(classes_path, VILLAGE_CLASSES)

    scan = read(scan_path)
    model = train(scan, labels, seed=seed, steps=steps, progress=progress)
    model.save(model_path)
    result = model.predict(scan)
    write(labelled, scan, result, confidence=True)
    score = score_confusion(count_confusion(truth, result.codes), VILLAGE_CLASSES)
    title = f"A generated village and simulated clicks: {score.miou:.1f} mIoU"
    draw_overview(scan, labels, result, title).save(picture)
    return Demo(score, len(labels), len(scan), labelled, picture)


def _claim(folder: Path, names: tuple[str, ...]) -> None:
    """A user's own `clicks.csv` or model must not be lost to the demo's."""
    note = folder / _NOTE
    ours = note.is_file() and note.read_bytes() == _NOTE_TEXT.encode()
    for name in (_NOTE, *names):
        check_writable(folder / name)
        if not ours and (folder / name).exists():
            raise InputError(f"{folder / name}: already exists, and is not the demo's; choose another folder")
    with replacing(note) as partial:
        partial.write_bytes(_NOTE_TEXT.encode())
