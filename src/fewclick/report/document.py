"""The report as one HTML file, with no script and nothing to fetch. Names are set by the browser, as text."""

from base64 import b64encode
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex

from fewclick.core.arrays import Array
from fewclick.core.classes import MOST_CODE, Classes
from fewclick.core.metrics import ObjectComparison, Score, score_confusion
from fewclick.report.colours import class_colours
from fewclick.report.insight import Angles, ErrorHistory, Likeness
from fewclick.report.panels import RIGHT, UNSCORED, WRONG, Panel, encode_png
from fewclick.report.shades import ENTROPY_COLOURS
from fewclick.report.tally import CONFIDENT, Tally

_REVIEWED = 0.1
_STRIP_PX = 10


@dataclass
class ScanFindings:
    name: str
    points: int
    score: Score
    panels: list[Panel] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    """`angles` are by the name of each model that has a network, and `likeness` is of the last."""

    title: str
    classes: Classes
    tally: Tally
    scans: list[ScanFindings]
    history: ErrorHistory
    angles: dict[str, Angles]
    likeness: Likeness
    objects: ObjectComparison | None


@dataclass(frozen=True)
class _Class:
    code: int
    name: str
    colour: str
    points: int


def render(findings: Findings) -> str:
    classes, tally = findings.classes, findings.tally
    colours, points = map(to_hex, class_colours(classes).tolist()), tally.confusion[list(classes.codes)].sum(axis=1)
    known = [_Class(*own) for own in zip(classes.codes, classes.names, colours, points.tolist(), strict=True)]
    scored = [own for own in known if own.points]
    said = tally.confusion[list(classes.codes)].sum(axis=0)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"thousands": "{:,}".format, "fixed": _fixed, "png": _data_address, "steps": _steps}
    template = environment.from_string(files("fewclick.report").joinpath("report.html").read_text("utf-8"))
    return template.render(
        **vars(findings),
        known=known,
        scored=scored,
        score=score_confusion(tally.confusion, classes),
        said=said,
        columns=[own for own in known if own.points or said[own.code]],
        elsewhere=np.delete(tally.confusion, classes.codes, axis=1).sum(axis=1),
        has_elsewhere=np.delete(said, classes.codes).any(),
        mistaken={own.code: _mistaken_for(own, known, tally) for own in scored},
        doubt=tally.doubt(classes) if tally.entropy_counts[list(classes.codes)].any() else None,
        review=_review(tally.entropy_counts[list(classes.codes)].sum(axis=0)),
        reviewed=_REVIEWED,
        confident=CONFIDENT,
        similarity=_similarity(findings.likeness, classes),
        verdicts={"right": RIGHT, "wrong": WRONG, "not scored": UNSCORED},
        heat=",".join(map(to_hex, ENTROPY_COLOURS(np.linspace(0, 1, 9)).tolist())),
        cosine_heat=",".join(map(to_hex, colormaps["magma"](np.linspace(0, 1, 9)).tolist())),
    )


def _fixed(value: float, digits: int = 1) -> str:
    return f"{value:.{digits}f}"


def _data_address(png: bytes) -> str:
    return "data:image/png;base64," + b64encode(png).decode()


def _steps(counts: Array, top: float) -> str:
    """The outline of a histogram, as the points of an SVG polygon in a box of 100 × 100."""
    edges = np.linspace(0, 100, len(counts) + 1).repeat(2)
    heights = np.concatenate([[0], counts.repeat(2), [0]]) * 97 / (top or 1)
    return " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in zip(edges, heights, strict=True))


def _mistaken_for(true: _Class, known: list[_Class], tally: Tally) -> _Class | None:
    row = tally.confusion[true.code]
    return max((own for own in known if own != true and row[own.code]), key=lambda own: row[own.code], default=None)


def _review(counts: Array) -> float | None:
    """The percentage of all errors that lie among the most uncertain points."""
    points, errors = (np.cumsum([0, *own[::-1]]) for own in (counts.sum(axis=0), counts[1]))
    return float(100 * np.interp(_REVIEWED * points[-1], points, errors) / errors[-1]) if errors[-1] else None


def _similarity(likeness: Likeness, classes: Classes) -> dict[str, Any] | None:
    """The map, with each row's and column's class as a strip of colour, and how often the best anchor is right."""
    rows, columns = likeness.anchors.codes, likeness.uncertain.codes
    if not (len(rows) and len(columns)):
        return None
    cosines, colours = likeness.cosines(), np.ones((MOST_CODE + 1, 3))
    colours[list(classes.codes)] = class_colours(classes)
    down, across = (np.arange(size) * len(own) // size for own, size in ((rows, 360), (columns, 1080)))
    image = np.ones((len(down) + _STRIP_PX + 3, len(across) + _STRIP_PX + 3, 3))
    image[-len(down) :, -len(across) :] = colormaps["magma"]((cosines[np.ix_(down, across)] + 1) / 2)[..., :3]
    image[-len(down) :, :_STRIP_PX] = colours[rows[down], None]
    image[:_STRIP_PX, -len(across) :] = colours[columns[across]]
    right = 100 * np.mean(rows[cosines.argmax(axis=0)] == columns)
    return {"png": encode_png(image), "rows": len(rows), "columns": len(columns), "right": right}
