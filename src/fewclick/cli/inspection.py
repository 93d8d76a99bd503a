"""`info`."""

import json
from pathlib import Path

import typer

from fewclick.cli.options import (
    AsJson,
    Scans,
    Units,
    UpAxis,
    app,
    attempt_all,
)
from fewclick.cli.summaries import scan_summary
from fewclick.cli.terminal import say
from fewclick.core.axes import Axes


@app.command()
def info(scans: Scans, as_json: AsJson = False, units: Units = None, up: UpAxis = "z") -> None:
    """Describe scans: points, bounds, CRS, fields and classes."""
    from fewclick.io.describing import describe
    from fewclick.io.finding import find_scans

    def show(path: Path) -> None:
        say((json.dumps if as_json else scan_summary)(describe(path, units=units, up=up)))

    Axes(units, up)  # wrong units are refused once, and not for each scan
    paths = find_scans(scans)
    raise typer.Exit(0 if attempt_all(paths, show) == paths else 2)
