"""Click a few points in a 3D scan, get every point labelled.

Each name is imported when it is first used, so that `import fewclick` is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewclick import nn as nn
    from fewclick.api.batch import predict as predict
    from fewclick.api.batch import predict_each as predict_each
    from fewclick.api.class_field import labels_in as labels_in
    from fewclick.api.demonstration import demo as demo
    from fewclick.api.evaluation import evaluate as evaluate
    from fewclick.api.evaluation import evaluate_objects as evaluate_objects
    from fewclick.api.evaluation import evaluate_with_report as evaluate_with_report
    from fewclick.api.inventory import find_objects as find_objects
    from fewclick.api.model import Model as Model
    from fewclick.api.priors import learn_prior as learn_prior
    from fewclick.api.priors import learn_prior_from_objects as learn_prior_from_objects
    from fewclick.api.questions import suggest as suggest
    from fewclick.api.refining import refine as refine
    from fewclick.api.refining import refine_objects as refine_objects
    from fewclick.api.training import train as train
    from fewclick.core.classes import Classes as Classes
    from fewclick.core.cloud import Cloud as Cloud
    from fewclick.core.errors import InputError as InputError
    from fewclick.core.labels import Labels as Labels
    from fewclick.core.prediction import Prediction as Prediction
    from fewclick.field.objects import Objects as Objects
    from fewclick.field.prior import Prior as Prior
    from fewclick.field.prior import merge_priors as merge_priors
    from fewclick.field.stored import read_prior as read_prior
    from fewclick.field.stored import write_prior as write_prior
    from fewclick.io.labels.classes import read_classes as read_classes
    from fewclick.io.labels.clicks import read_labels as read_labels
    from fewclick.io.labels.clicks import write_labels as write_labels
    from fewclick.io.scans import read as read
    from fewclick.io.scans import write as write

_HOMES = {
    "Classes": "core.classes",
    "Cloud": "core.cloud",
    "InputError": "core.errors",
    "Labels": "core.labels",
    "Model": "api.model",
    "Objects": "field.objects",
    "Prediction": "core.prediction",
    "Prior": "field.prior",
    "demo": "api.demonstration",
    "evaluate": "api.evaluation",
    "evaluate_objects": "api.evaluation",
    "evaluate_with_report": "api.evaluation",
    "find_objects": "api.inventory",
    "labels_in": "api.class_field",
    "learn_prior": "api.priors",
    "learn_prior_from_objects": "api.priors",
    "merge_priors": "field.prior",
    "predict": "api.batch",
    "predict_each": "api.batch",
    "read": "io.scans",
    "read_classes": "io.labels.classes",
    "read_labels": "io.labels.clicks",
    "read_prior": "field.stored",
    "refine": "api.refining",
    "refine_objects": "api.refining",
    "suggest": "api.questions",
    "train": "api.training",
    "write": "io.scans",
    "write_labels": "io.labels.clicks",
    "write_prior": "field.stored",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "nn":
        return importlib.import_module("fewclick.nn")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewclick' has no attribute '{name}'")
    return getattr(importlib.import_module(f"fewclick.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "nn"]
