"""The accuracy studies, each a set of runs of the outside judge. One JSON line a run and suite.

python benchmarks/accuracy.py STUDY... --judge JUDGE.py --suites SUITE... [--programs default quick forest]
    [--seeds 0 1 2] [--steps N]
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

PARTS = {
    "without entropy blocks": "network.unet.entropy_blocks=none",
    "without teacher updates": "teacher_updates=",
    "without feature dropout": "augmentation.feature_dropout=0",
    "with ArcPoint": "network.head.kind=arcpoint",
    "with the Siamese branch": "siamese=1",
}
# For each run, the arguments of the judge and of `train`.
STUDIES = {
    "plain": {"plain": ("", "")},
    "parts": {name: ("", f"--set {setting}") for name, setting in PARTS.items()},
    "wrong": {"wrong": ("--wrong 0.1", "")},
    "suggested": {"suggested": ("--suggested", "")},
    "budgets": {budget: (f"--budget {budget}", "") for budget in ("20/scan", "1%")},
    "curve": {f"{clicks}/class": (f"--budget {clicks}/class", "") for clicks in (1, 10, 30)},
    "minutes": {"2 minutes": ("", "--minutes 2")},
}


def judge(args, suite, program, for_judge, for_train):
    """`program` is a recipe, or `forest` for the rival beside the judge."""
    start = [args.judge.with_name("forest.py")] if program == "forest" else ["-m", "fewclick"]
    command = [sys.executable, args.judge, suite, "--program", shlex.join(map(str, [sys.executable, *start]))]
    command += ["--seeds", *args.seeds, *shlex.split(for_judge)]
    if program != "forest":
        steps = ["--steps", args.steps] if args.steps and program != "quick" else []
        command += ["--", "--recipe", program, *shlex.split(for_train), *steps]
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
    parser.add_argument("--programs", nargs="+", choices=["default", "quick", "paper", "forest"], default=["default"])
    parser.add_argument("--seeds", nargs="+", default=["0", "1", "2"])
    parser.add_argument("--steps", help="shorten the runs that train a network")
    args = parser.parse_args()
    for name, arguments in (run for study in args.studies for run in STUDIES[study].items()):
        for suite in args.suites:
            for program in args.programs:
                about = {"run": name, "program": program, "suite": suite.name, "seeds": args.seeds, "steps": args.steps}
                print(json.dumps(about | judge(args, suite, program, *arguments)), flush=True)
