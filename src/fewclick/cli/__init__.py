"""The command line: arguments, progress bars and messages."""

import io
import sys

from fewclick.cli.commands import app
from fewclick.cli.terminal import complain, show_log
from fewclick.core.errors import InputError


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
