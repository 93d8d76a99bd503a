"""Every Python call, in a process that has already imported fewclick and loaded its kernels."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import laspy
from commands import STEPS
from measuring import Meter, Row, seconds
from scenes import clicks_on

import fewclick
from fewclick.datasets.village import generate_village

_SCAN, _QUICK, _DEFAULT, _RESULT = "read()", "train(), quick", "train(), default", "Model.predict()"
# Each function, then its arguments: the results of other calls, the scan's `path`, or the `labels`.
CALLS = {
    _SCAN: (fewclick.read, "path"),
    "labels_in()": (fewclick.labels_in, _SCAN),
    _QUICK: (partial(fewclick.train, recipe="quick"), _SCAN, "labels"),
    _DEFAULT: (partial(fewclick.train, steps=STEPS), _SCAN, "labels"),
    "Model.save()": (lambda model: model.save("saved"), _DEFAULT),
    "Model.load()": (lambda _: fewclick.Model.load("saved"), "Model.save()"),
    _RESULT: (fewclick.Model.predict, _QUICK, _SCAN),
    "write()": (partial(fewclick.write, "written.laz"), _SCAN, _RESULT),
    "predict()": (partial(fewclick.predict, out="called"), _DEFAULT, "path"),
    "suggest()": (fewclick.suggest, _QUICK, _SCAN, "labels"),
    "evaluate()": (fewclick.evaluate, _SCAN, _SCAN),
    "find_objects()": (fewclick.find_objects, _SCAN, _RESULT),
    "learn_prior()": (lambda scan, labels: fewclick.learn_prior(scan, labels.classes), _SCAN, "labels"),
    "refine()": (fewclick.refine, _SCAN, "learn_prior()", _RESULT),
}


def time_calls(subject, wanted):
    if not (names := list(filter(wanted, CALLS))):
        return []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_time_calls, subject, names).result()


def _time_calls(subject, names):
    os.chdir(subject.folder)
    fewclick.write("tiny.laz", generate_village(size_m=40, points_per_m2=4))
    _run(names, "tiny.laz", clicks_on(fewclick.read("tiny.laz"), 5))
    floors, held = {}, []
    floors["read"] = seconds(lambda: held.append(laspy.read(subject.scan)))
    floors["write"] = seconds(lambda: held.pop().write("copy.laz"))
    floors["copy"] = floors["read"] + floors["write"]
    costs = _run(names, subject.scan, fewclick.read_labels("clicks.csv", "classes.csv"))
    against = {name: {"write()": "write", "predict()": "copy"}.get(name, "read") for name in names}
    return [Row(name, subject.name, costs[name], f"laspy's {own}", floors[own]) for name, own in against.items()]


def _run(names, path, labels):
    results, costs = {"path": path, "labels": labels}, {}

    def result(name):
        if name not in results:
            function, *needs = CALLS[name]
            arguments = [result(need) for need in needs]
            with Meter() as meter:
                results[name] = function(*arguments)
            costs[name] = meter.cost
        return results[name]

    for name in names:
        result(name)
    return costs
