"""The accuracy studies, each a set of runs of the outside judge. One JSON line a run and suite.

python benchmarks/accuracy.py STUDY... --judge JUDGE.py --suites SUITE... [--seeds 0 1 2] [--steps N]
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

QUICK = "-- --recipe quick"
PARTS = {
    "without entropy blocks": "network.unet.entropy_blocks=none",
    "without teacher updates": "teacher_updates=",
    "without feature dropout": "augmentation.feature_dropout=0",
    "with ArcPoint": "network.head.kind=arcpoint",
    "with the Siamese branch": "siamese=1",
}
BUDGETS = [f"{clicks}/class" for clicks in (1, 3, 10, 30)]
# The judge's arguments for each run. `forest` stands for the rival beside the judge.
STUDIES = {
    "default": {"default": ""},
    "quick": {"quick": QUICK},
    "forest": {"forest": "forest"},
    "paper": {"paper": "-- --recipe paper"},
    "parts": {name: f"-- --set {setting}" for name, setting in PARTS.items()},
    "wrong": {"default, wrong": "--wrong 0.1"},
    "suggested": {"default, suggested": "--suggested"},
    "budgets": {
        f"{name}, {budget}": f"--budget {budget} {rest}"
        for budget in ("20/scan", "1%")
        for name, rest in (("default", ""), ("forest", "forest"))
    },
    "curve": {
        f"{name}, {budget}": f"--budget {budget} {rest}"
        for budget in BUDGETS
        for name, rest in (("quick", QUICK), ("forest", "forest"))
    },
    "minutes": {"2 minutes": "-- --minutes 2"},
}


def judge(script, suite, seeds, arguments, steps):
    words = shlex.split(arguments)
    if steps and not {"forest", "quick", "--minutes"} & set(words):
        words += ["--steps", steps] if "--" in words else ["--", "--steps", steps]
    program = [script.with_name("forest.py")] if "forest" in words else ["-m", "fewclick"]
    command = [sys.executable, script, suite, "--program", shlex.join(map(str, [sys.executable, *program]))]
    command += ["--seeds", *seeds, *(word for word in words if word != "forest")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *by_seed, mean = done.stdout.splitlines()
    print(*by_seed, sep="\n", file=sys.stderr)
    return json.loads(mean)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--judge", type=Path, required=True)
    parser.add_argument("--suites", type=Path, nargs="+", required=True)
    parser.add_argument("--seeds", nargs="+", default=["0", "1", "2"])
    parser.add_argument("--steps", help="shorten the runs that train a network")
    args = parser.parse_args()
    for name, arguments in (run for study in args.studies for run in STUDIES[study].items()):
        for suite in args.suites:
            figures = judge(args.judge, suite, args.seeds, arguments, args.steps)
            print(json.dumps({"run": name, "suite": suite.name, **figures}), flush=True)
