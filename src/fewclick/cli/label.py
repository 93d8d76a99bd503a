"""`label`."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewclick.cli.options import Steps, Units, app
from fewclick.cli.terminal import mention, say
from fewclick.core.axes import Up


@app.command()
def label(
    scans: Annotated[
        list[str] | None,
        Argument(metavar="SCAN", help="Files, folders or globs. With none: the project's, or a generated one."),
    ] = None,
    project: Annotated[
        Path | None, Option(metavar="DIR", help="Where clicks and models are kept. Otherwise NAME-fewclick, here.")
    ] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    units: Units = None,
    up: Annotated[Up | None, Option(help="The axis that points up. The project remembers it.")] = None,
    prior: Annotated[
        str | None, Option("--prior", metavar="PRIOR", help="Show its corrections: a file, or scannet.")
    ] = None,
    steps: Steps = None,
) -> None:
    """Click in the browser, and watch the whole scan take colour."""
    import webbrowser

    from fewclick.project.project import Project
    from fewclick.project.workspace import Workspace

    if prior:
        from fewclick.field.stored import read_prior

        read_prior(prior)  # a bad one is refused now, and not at the export
    workspace = Workspace(Project(scans or (), project, units, up), prior, steps)  # starts to read the first scan
    try:
        from fewclick.app.server import Server, listen

        server = Server(workspace, listen(port))
        say(server.address)
        mention(f"Each click is saved at once in {workspace.project.folder.path}. Ctrl-C stops.")
        if not no_browser:  # in a thread, since some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_until_stopped()
    finally:
        workspace.close()
