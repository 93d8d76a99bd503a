"""`info`."""

import json

import typer

from fewclick.cli.options import (
    AsJson,
    Scans,
    app,
    attempt_all,
)
from fewclick.cli.summaries import scan_summary
from fewclick.cli.terminal import say


@app.command()
def info(scans: Scans, as_json: AsJson = False) -> None:
    """Describe scans: points, bounds, CRS, fields and classes."""
    from fewclick.io.scans import describe, find_scans

    paths = find_scans(scans)
    shown = attempt_all(paths, lambda path: say((json.dumps if as_json else scan_summary)(describe(path))))
    raise typer.Exit(0 if shown == paths else 2)
