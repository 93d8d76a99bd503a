"""The command line: arguments, progress bars and messages."""

import importlib
import io
import sys

from fewclick.cli.options import app
from fewclick.cli.terminal import complain, show_log
from fewclick.core.errors import InputError

# Each module adds its commands, in the order that `--help` lists them.
for _module in ("learning", "page", "labelling", "inspection", "evaluation", "field", "benchmark"):
    importlib.import_module(f"fewclick.cli.{_module}")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show must not end the run
            stream.reconfigure(errors="backslashreplace")
    show_log()
    try:
        app(prog_name="fewclick")
    except InputError as error:
        complain(error)
        sys.exit(2)
