"""Times every command, Python call and page action, and prints a Markdown table with the worst ratio first.

python benchmarks/everything.py [SCAN.laz...] [--only PATTERN] [--all] [--forest FOREST.py] [--browser chromium]

Scans are classified LAS or LAZ files. Without any, a room, a sweep, and a small and a large terrestrial and airborne
scan are generated. Clicks are simulated, and networks train for 20 steps. Rows also go to stderr as they are measured.
Run `fewclick demo` and `fewclick objects` once before, so that no kernel is compiled meanwhile.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from calls import time_calls
from commands import time_commands, time_without_a_scan
from measuring import print_table, table_line
from page import time_page
from scenes import Subject, generate

# On a large scan these only repeat the work of a command that is timed there.
_REPEATS = {
    "benchmark folder",
    "prior show",
    "train(), default",
    "Model.save()",
    "Model.load()",
    "predict()",
    "suggest()",
    "find_objects()",
    "learn_prior()",
    "refine()",
    "page: train",
}


def measure(args, folder):
    def chosen(action):
        return bool(re.search(args.only, action))

    yield from time_without_a_scan(folder, chosen)
    for scan in args.scans or generate(folder):
        subject = Subject.of(scan.absolute(), folder / "work")
        brief = subject.is_large and not args.all

        def wanted(action, brief=brief):
            return chosen(action) and not (brief and action in _REPEATS)

        yield from time_commands(subject, wanted, None if brief else args.forest)
        yield from time_calls(subject, wanted)
        yield from time_page(subject, wanted, args.browser)
        shutil.rmtree(subject.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", type=Path, nargs="*")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the actions' names, as in '^predict|page'")
    parser.add_argument("--all", action="store_true", help="on large scans, also the forest and what repeats a command")
    parser.add_argument("--forest", type=lambda path: Path(path).absolute(), help="the rival beside the judge")
    parser.add_argument("--browser", default="chromium")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for row in measure(parser.parse_args(), Path(folder)):
            rows.append(row)
            print(table_line(row), file=sys.stderr, flush=True)
    print_table(sorted(rows, key=lambda row: -row.ratio))
