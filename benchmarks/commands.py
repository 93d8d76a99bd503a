"""Every command, from its start to its exit."""

import shutil
from typing import NamedTuple

from measuring import FEWCLICK, Row, command

STEPS = 20
_CLICKS = "--labels clicks.csv --classes classes.csv"


class Command(NamedTuple):
    """It `needs` the output of those commands. The rival can do the same with the words `forest`."""

    words: str
    floor: str = "read"
    needs: tuple = ()
    forest: str = ""


# The words, then the name and the program of a floor.
WITHOUT_A_SCAN = {
    "--help": ("--help", "Python's start", ""),
    "demo": (f"demo --steps {STEPS}", "importing torch", "import torch"),
}
COMMANDS = {
    "info": Command("info SCAN"),
    "train, quick": Command(f"train SCAN {_CLICKS} --recipe quick --out quick", forest=f"train SCAN {_CLICKS} --out f"),
    "train, default": Command(f"train SCAN {_CLICKS} --steps {STEPS} --out default"),
    "predict, quick": Command(
        "predict quick SCAN --probabilities --out predicted", "copy", ("train, quick",), "predict f SCAN --out theirs"
    ),
    "predict, default": Command("predict default SCAN --out labelled", "copy", ("train, default",)),
    "suggest": Command(
        "suggest quick SCAN --labels clicks.csv --out next.csv",
        needs=("train, quick",),
        forest="suggest f SCAN --labels clicks.csv --count 10 --out theirs.csv",
    ),
    "evaluate": Command("evaluate predicted --truth SCAN", needs=("predict, quick",)),
    "evaluate --report": Command("evaluate predicted --truth SCAN --report report.html", needs=("predict, quick",)),
    "objects": Command("objects SCAN --out objects.csv"),
    "prior learn": Command("prior learn SCAN --classes classes.csv --out prior.json"),
    "prior show": Command("prior show prior.json", needs=("prior learn",)),
    "refine": Command("refine predicted --prior prior.json --out refined", "copy", ("predict, quick", "prior learn")),
    "benchmark folder": Command("benchmark folder scans --classes classes.csv --budget 5/class --recipe quick"),
}


def time_without_a_scan(folder, wanted):
    for name in filter(wanted, WITHOUT_A_SCAN):
        words, floor, program = WITHOUT_A_SCAN[name]
        yield Row(name, "–", command(*FEWCLICK, *words.split(), folder=folder), floor, command("-c", program).seconds)


def time_commands(subject, wanted, forest=None):
    """A command that is not `wanted` still runs if another needs it."""
    needed = set(filter(wanted, COMMANDS))
    for name in reversed(COMMANDS):
        needed.update(COMMANDS[name].needs if name in needed else ())
    (subject.folder / "scans").mkdir()
    shutil.copy(subject.scan, subject.folder / "scans")

    def run(program, words):
        spelled = (subject.scan if word == "SCAN" else word for word in words.split())
        return command(*program, *spelled, folder=subject.folder)

    for name, own in COMMANDS.items():
        if name in needed:
            cost = run(FEWCLICK, own.words)
            yield Row(name, subject.name, cost, f"laspy's {own.floor}", subject.floors[own.floor])
            if forest and own.forest:
                yield Row(name, subject.name, cost, "the forest", run([forest], own.forest).seconds)
