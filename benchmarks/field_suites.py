"""What priors do to our own predictions on one of the judge's suites, by object and by point.

python benchmarks/field_suites.py SUITE --judge JUDGE.py [--recipe quick] [--seeds 0 1 2] [--model FILE]
    [--exclude NAME...] [--place-letters N] [--scannet]

A prior from the truth is learned from the training scans of other places than the scan that it corrects. A place is the
first N letters of a file's name. `--model` stands for the model that the one seed would train.
"""

import argparse
import importlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import fewclick
from fewclick.core.metrics import compare_objects, count_confusion, score_confusion
from fewclick.field.prior import count_prior
from fewclick.field.refinement import refine_points
from fewclick.field.rules import WEIGHTS
from fewclick.field.scale import LEAST_POINTS, suitable_reach

VARIANTS = {
    "paper rule": {"rule": "paper"},
    "default rule": {},
    "... without contact": {"weights": replace(WEIGHTS, contact=0)},
    "... contact alone": {"weights": replace(WEIGHTS, company=0, existence=0, size=0)},
}
CONFIDENT = 0.6


def blank(path):
    cloud = fewclick.read(path)
    del cloud.fields["classification"]
    return cloud


def trained(judge, suite, classes, scans, recipe, seed):
    clicks = judge.draw_clicks(suite, f"{suite.clicks_per_class}/class", np.random.default_rng(seed))
    xyz, codes, names = zip(*((click.xyz, click.code, click.scan) for click in clicks), strict=True)
    return fewclick.train(scans, fewclick.Labels(xyz, codes, scans=names, classes=classes), recipe=recipe, seed=seed)


def prior_of(found, radii):
    radius_m = float(np.median(radii))
    reach_m = suitable_reach((objects.centres for objects in found), radius_m)
    return count_prior(found, [""] * len(found), radius_m, reach_m, LEAST_POINTS)


def priors_from_truth(scans, truths, training, classes, exclude, letters):
    found = {
        path: fewclick.find_objects(
            fewclick.Cloud(scans[path].in_metres(), classification=truths[path]), classes=classes, exclude=exclude
        )
        for path in training
    }
    others = {path: [found[own] for own in training if own.name[:letters] != path.name[:letters]] for path in scans}
    return {path: prior_of(own, [objects.members.radius_m for objects in own]) for path, own in others.items()}


def prior_from_predictions(scans, said, exclude):
    found = [fewclick.find_objects(scans[path], said[path], exclude=exclude) for path in scans]
    sure = [objects.select(objects.confidence >= CONFIDENT) for objects in found]
    return prior_of(sure, [objects.members.radius_m for objects in found])


def trial(scans, truths, said, priors, options, splits, classes):
    """Each scored object's truth, classes and confidence; and mIoU before and after in each split."""
    objects, confusions = [], {split: np.zeros((2, 256, 256), np.int64) for split in splits.values()}
    for path, scan in scans.items():
        refined = refine_points(scan.in_metres(), said[path], priors[path], said[path].confidence == 1, **options)
        codes, true = np.array(said[path].classes.codes), refined.before.members.majorities(truths[path])
        own = true, codes[refined.before.labels], codes[refined.after.labels], refined.before.confidence
        objects.append(np.array(own)[:, true > 0])
        confusions[splits[path]] += [count_confusion(truths[path], p.codes) for p in (said[path], refined.prediction)]
    return np.hstack(objects), [[score_confusion(c, classes).miou for c in pair] for pair in confusions.values()]


def describe(name, trials, averaged):
    *codes, confidence = np.hstack([objects for objects, _ in trials])
    compared = compare_objects(*(own.astype(np.int64) for own in codes), confidence, averaged)
    before, after, mious = compared.before, compared.after, np.array([own for _, own in trials])
    changes = mious[..., 1] - mious[..., 0]
    by_split = (f"{mious[:, at, 0].mean():.1f} {own.mean():+.2f} {own.round(2)}" for at, own in enumerate(changes.T))
    print(
        f"{name}: {compared.objects} objects, accuracy {before.accuracy:.1f} {after.accuracy - before.accuracy:+.1f}, "
        f"F1 {before.f1:.1f} {after.f1 - before.f1:+.1f}, fixed {compared.fixed}, broken {compared.broken};",
        "mIoU clicked {}, unseen {}".format(*by_split),
        flush=True,
    )


def main(args):
    sys.path.insert(0, str(args.judge.parent))
    judge = importlib.import_module(args.judge.stem)
    suite = judge.Suite.open(args.suite)
    classes = fewclick.Classes(tuple(suite.classes), tuple(suite.classes.values()))
    splits = {path: split for split in ("train", "test") for path in suite.scans(split)}
    scans, truths = {path: blank(path) for path in splits}, {path: suite.truth(path) for path in splits}
    training = suite.scans("train")
    priors = {
        name: priors_from_truth(scans, truths, training, classes, exclude, args.place_letters)
        for name, exclude in (("truth", args.exclude), ("truth, nothing excluded", ()))
    } | ({"scannet": dict.fromkeys(scans, fewclick.read_prior("scannet"))} if args.scannet else {})
    trials, chief = {}, "scannet" if args.scannet else "truth"
    for seed in args.seeds:
        if args.model:
            model = fewclick.Model.load(args.model)
        else:
            model = trained(judge, suite, classes, [scans[path] for path in training], args.recipe, seed)
        said = {path: model.predict(scan) for path, scan in scans.items()}
        priors["own predictions"] = dict.fromkeys(scans, prior_from_predictions(scans, said, args.exclude))
        for source, own in priors.items():
            for variant, options in VARIANTS.items():
                if source == chief or not options:
                    result = trial(scans, truths, said, own, options, splits, classes)
                    trials.setdefault(f"{source}, {variant}", []).append(result)
    for name, own in trials.items():
        describe(name, own, [code for code, word in suite.classes.items() if word not in args.exclude])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--judge", type=Path, required=True)
    parser.add_argument("--recipe", default="quick")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--exclude", nargs="+", default=[])
    parser.add_argument("--place-letters", type=int)
    parser.add_argument("--scannet", action="store_true", help="also use the built-in prior")
    main(parser.parse_args())
