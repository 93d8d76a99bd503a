"""`info`."""

import json
from pathlib import Path
from typing import Any

import typer

from fewclick.cli.options import AsJson, Scans, Units, UpAxis, app
from fewclick.cli.terminal import attempt_all, say
from fewclick.cli.wording import table
from fewclick.core.axes import Axes
from fewclick.core.classes import ASPRS_NAMES


@app.command()
def info(scans: Scans, as_json: AsJson = False, units: Units = None, up: UpAxis = "z") -> None:
    """Describe scans: points, bounds, CRS, fields and classes."""
    from fewclick.io.describing import describe
    from fewclick.io.finding import find_scans

    def show(path: Path) -> None:
        about = describe(path, units=units, up=up)
        say(json.dumps(about) if as_json else _summary(about))

    Axes(units, up)  # wrong units are refused once, and not for each scan
    paths = find_scans(scans)
    raise typer.Exit(0 if attempt_all(paths, show) == paths else 2)


def _summary(about: dict[str, Any]) -> str:
    rows = [("points", f"{about['points']:,}"), ("format", about["format"]), ("CRS", about["crs"] or "none")]
    if about["min"]:
        for axis, low, high, unit_m in zip("xyz", about["min"], about["max"], about["units_m"], strict=True):
            rows.append((axis, f"{low:.12g} to {high:.12g} ({(high - low) * unit_m:,.1f} m)"))
    rows.append(("fields", ", ".join(about["fields"])))
    names = ASPRS_NAMES if about["format"].startswith(("LAS", "LAZ")) else {}
    classes = [f"{code} {names.get(code, '')}".rstrip() + f" ({count:,})" for code, count in about["classes"].items()]
    rows.append(("classes", ", ".join(classes) or "none"))
    return "\n".join([about["scan"], *table(rows, "<<")])
