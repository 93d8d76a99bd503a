"""The field on ScanNet's real objects: our tables beside the paper's, and both rules on other people's predictions.

python benchmarks/field_scannet.py TRANSCRIB3D/data [--butd BUTD_DETR/data] [--plot prior.png]

The folders are from the repositories ripl/Transcrib3D and nickgkan/butd_detr. Priors come from the training scenes.
Validation scenes with an even number serve to fit; only those with an odd number are scored.
"""

import argparse
import ast
import csv
import json
import pickle
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from field_suites import VARIANTS

import fewclick
from fewclick.core.metrics import compare_objects, count_confusion
from fewclick.core.scannet import SCANNET_CLASSES
from fewclick.field.refinement import refine_list
from fewclick.field.scene_types import read_scene_types
from fewclick.report.field import save_prior_plot

BENCHMARK = SCANNET_CLASSES.select(range(2, 20))
OTHER_CODES = [code for code in range(3, 41) if code not in (*BENCHMARK.codes, 22)]  # 22 is the ceiling
NYU40 = BENCHMARK.joined(fewclick.Classes(OTHER_CODES, [f"nyu{code}" for code in OTHER_CODES]))
ARRAY_PARTS = ("numpy._core.multiarray._reconstruct", "numpy._core.multiarray.scalar", "numpy.ndarray", "numpy.dtype")


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module, name):
        module = module.replace("numpy.core", "numpy._core")
        if f"{module}.{name}" not in ARRAY_PARTS:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return super().find_class(module, name)


@dataclass(frozen=True)
class Listed:
    """`truth` is 0 for an object that is not scored."""

    centres: np.ndarray
    boxes: np.ndarray
    codes: np.ndarray
    confidence: np.ndarray
    truth: np.ndarray

    @classmethod
    def read(cls, path, code_of):
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            np.lib.format.read_array_header_1_0(file)
            rows = ArraysOnly(file).load()
        centres, boxes = (np.array([row[key] for row in rows], float) for key in ("centroid", "extension"))
        codes, confidence = np.array([code_of[row["label"]] for row in rows]), [row.get("score", 1) for row in rows]
        truth = codes * np.isin(codes, BENCHMARK.codes)
        return cls(centres, boxes.reshape(-1, 2, 3), codes, np.array(confidence, float), truth)

    def matched_to(self, true):
        """Each takes the truth of the box that it overlaps most, if by an IoU of at least a half."""
        ours, theirs = self.boxes[:, None], true.boxes[None]
        shared = (np.minimum(ours, theirs)[..., 1, :] - np.maximum(ours, theirs)[..., 0, :]).clip(0).prod(axis=-1)
        iou = shared / (np.ptp(ours, axis=2).prod(axis=-1) + np.ptp(theirs, axis=2).prod(axis=-1) - shared + 1e-12)
        return replace(self, truth=true.truth[iou.argmax(axis=1)] * (iou.max(axis=1) >= 0.5))

    def objects(self, classes, confusion=None):
        own = np.isin(self.codes, classes.codes)
        options = {"confidence": self.confidence[own], "confusion": confusion, "boxes": self.boxes[own]}
        return fewclick.Objects.from_labels(self.centres[own], self.codes[own], classes, **options)


def compare_tables(ours):
    both = fewclick.read_prior("scannet").counts(), ours.counts()
    print(f"{both[1].objects.sum():,} objects; paper / ours: existence, own-class share, commonest other neighbour")
    others = [own.adjacency * (1 - np.eye(len(BENCHMARK))) for own in both]
    for at, name in enumerate(BENCHMARK.names):
        cells = [f"{100 * own.existence[at]:.1f}" for own in both] + [
            f"{100 * own.adjacency[at, at]:.0f}" for own in both
        ]
        print(name, *cells, *(BENCHMARK.names[own[at].argmax()] for own in others), sep=" | ")
    rescaled = [(own / own.sum(axis=1, keepdims=True))[~np.eye(len(own), dtype=bool)] for own in others]
    print(f"correlation off the diagonal, with each row rescaled: {np.corrcoef(*rescaled)[0, 1]:.2f}")
    print(f"correlation of existence: {np.corrcoef(*(own.existence for own in both))[0, 1]:.2f}")


def score(name, scenes, prior, confusion=None, types=None, **options):
    columns, inferred = [], {}
    for scene, listed in scenes.items():
        refined = refine_list(listed.objects(NYU40, confusion), prior, scene_type=types and types[scene], **options)
        after, inferred[scene] = listed.codes.copy(), refined.scene_type
        after[np.isin(listed.codes, NYU40.codes)] = np.array(NYU40.codes)[refined.after.labels]
        columns.append([own[listed.truth > 0] for own in (listed.truth, listed.codes, after, listed.confidence)])
    compared = compare_objects(*map(np.concatenate, zip(*columns, strict=True)))
    before, after = vars(compared.before), vars(compared.after)
    figures = (f"{key} {before[key]:.1f} {after[key] - before[key]:+.1f}" for key in before)
    print(
        f"  {name}: {compared.objects} objects", *figures, f"fixed {compared.fixed}, broken {compared.broken}", sep=", "
    )
    return inferred


def study(title, scenes, prior, types):
    fitted, scored = ({name: own for name, own in scenes.items() if int(name[5:9]) % 2 == odd} for odd in (0, 1))
    confusion = sum(count_confusion(own.truth, own.codes) for own in fitted.values())
    accuracy = confusion.diagonal()[1:].sum() / confusion[1:].sum()
    if all((own.confidence == 1).all() for own in scenes.values()):  # labels alone are as sure as they are accurate
        scored = {name: replace(own, confidence=accuracy * own.confidence) for name, own in scored.items()}
    print(f"{title}: {len(scored)} scenes; the others have {confusion[1:].sum()} objects, {accuracy:.1%} right")
    for source, own in (("learned", prior), ("scannet", fewclick.read_prior("scannet"))):
        for variant, options in VARIANTS.items():
            inferred = score(f"{source}, {variant}", scored, own, **options)
            if own is prior and not options:
                print(f"    scene types inferred rightly: {np.mean([inferred[at] == types[at] for at in scored]):.0%}")
    score("learned, default rule, scene type given", scored, prior, types=types)
    for rule in ("paper", "default"):
        score(f"learned, {rule} rule, with confusion", scored, prior, confusion[np.ix_(*[NYU40.codes] * 2)], rule=rule)


def butd_labels(folder, true, code_of):
    source = (folder / "model_util_scannet.py").read_text("utf-8")
    numbers = ast.literal_eval(re.search(r"type2class = (\{'wall': 0.*?\})", source)[1])
    codes = {number: code_of.get(name, 0) for name, number in numbers.items()}
    said = json.loads((folder / "cls_results.json").read_text("utf-8"))
    scenes = {}
    for name, own in true.items():  # −1, or the end of the list, is no answer
        answers = np.array([codes.get(int(number), 0) for number in said[name] + [-1] * len(own.codes)])[
            : len(own.codes)
        ]
        scenes[name] = replace(own, codes=answers, truth=own.truth * (answers > 0))
    return scenes


def main(args):
    with (args.data / "scannetv2-labels.combined.tsv").open(encoding="utf-8") as file:
        code_of = {row["raw_category"]: int(row["nyu40id"]) for row in csv.DictReader(file, delimiter="\t")}
    train, validation = ((args.data / f"scannetv2_{own}.txt").read_text("utf-8").split() for own in ("train", "val"))

    def read(kind, scene):
        return Listed.read(args.data / "scannet_object_info" / kind / f"{kind}_{scene}.npy", code_of)

    true = {scene: read("objects_info", scene) for scene in train + validation}
    types = dict(zip(true, read_scene_types([*map(Path, true)], args.data / "scannet_scene_info"), strict=True))
    narrow, wide = (
        fewclick.learn_prior_from_objects(
            [true[scene].objects(classes) for scene in train], [types[scene] for scene in train], reach_m=1
        )
        for classes in (BENCHMARK, NYU40)
    )
    compare_tables(narrow)
    if args.plot:
        save_prior_plot(args.plot, narrow)
    proposed = {scene: read("objects_info_3dvista_200c_wof", scene).matched_to(true[scene]) for scene in validation}
    study("A detector's proposals", proposed, wide, types)
    if args.butd:
        labelled = butd_labels(args.butd, {scene: true[scene] for scene in validation}, code_of)
        study("A classifier's labels of the true objects", labelled, wide, types)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--butd", type=Path)
    parser.add_argument("--plot", type=Path, help="draw the prior of the training scenes")
    main(parser.parse_args())
