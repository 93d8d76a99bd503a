"""The command line: arguments, progress bars and messages."""

import atexit
import gc
import importlib
import io
import sys

from fewclick.cli.options import app
from fewclick.cli.terminal import complain, show_log
from fewclick.core.errors import InputError

# Each module adds the command of its name, in the order that `--help` lists them.
_COMMANDS = (
    "demo",
    "label",
    "train",
    "predict",
    "suggest",
    "info",
    "evaluate",
    "objects",
    "refine",
    "benchmark",
    "prior",
)
for _command in _COMMANDS:
    importlib.import_module(f"fewclick.cli.{_command}")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show must not end the run
            stream.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # or the exit would search every library's objects for garbage, several times
    show_log()
    try:
        # Typer's own globbing would take `tile[1].laz` for `tile1.laz`, and `tiles/clicks.csv` for a scan.
        app(prog_name="fewclick", windows_expand_args=False)
    except InputError as error:
        complain(error)
        sys.exit(2)
