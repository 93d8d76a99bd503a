import numpy as np
import pytest

import fewclick
from fewclick.io.labels.classes import write_classes

CLASSES = fewclick.Classes((2, 5, 7, 33, 34), ("floor", "chair", "table", "toilet", "sink"))
SHIFT = np.array([650_000.0, 6_800_000.0, 40.0])


class Room:
    """Things are cubes of 125 points on a floor: `(class, x, y)`, then perhaps what a network says of it."""

    def __init__(self, *things):
        cube = np.array(list(np.ndindex(5, 5, 5))) * 0.02 - 0.04
        floor = np.array(list(np.ndindex(20, 20, 1))) * 0.02
        parts = [floor, *(cube + np.array([x, y, 0.4]) for _, x, y, *_ in things)]
        self.thing_of_point = np.repeat(np.arange(-1, len(things)), [len(part) for part in parts])
        things = [*things, ("floor", 0, 0)]
        self.xyz = np.vstack(parts) + SHIFT
        self.truth = np.array([CLASSES.codes[CLASSES.find(own[0])] for own in things], np.uint8)[self.thing_of_point]
        said = [own[3] if len(own) > 3 else {own[0]: 0.96} for own in things]
        rest = [(1 - sum(own.values())) / (len(CLASSES) - len(own)) for own in said]
        table = [[own.get(name, other) for name in CLASSES.names] for own, other in zip(said, rest, strict=True)]
        self.probabilities = np.array(table, np.float32)[self.thing_of_point]
        self.cloud = fewclick.Cloud(self.xyz, classification=self.truth)

    @property
    def prediction(self):
        return fewclick.Prediction(CLASSES, self.probabilities, np.arange(len(self.xyz)), 0 * self.truth)

    def write_prediction(self, path):
        fewclick.write(path, self.cloud, self.prediction, confidence=True, probabilities=True)


@pytest.fixture(scope="session")
def classes():
    return CLASSES


@pytest.fixture(scope="session")
def room():
    return Room


@pytest.fixture(scope="session")
def dining_room():
    return Room(
        *((name, 4 * at + x, 0) for at in range(6) for name, x in [("chair", -0.7), ("table", 0), ("chair", 0.7)])
    )


@pytest.fixture(scope="session")
def bathroom():
    return Room(*((name, 4 * at + x, 0) for at in range(6) for name, x in [("toilet", 0), ("sink", 0.7)]))


@pytest.fixture(scope="session")
def prior(dining_room, bathroom):
    rooms = {"Dining room": dining_room, "Bathroom / WC": bathroom}
    return fewclick.merge_priors(
        [fewclick.learn_prior([own.cloud] * 4, CLASSES, exclude=["floor"], scene_type=t) for t, own in rooms.items()]
    )


@pytest.fixture
def mistaken():
    """A doubted mistake at a table, a doubted one alone, a sure one at a table, and a doubted toilet by its sink."""
    doubted = {"toilet": 0.55, "chair": 0.4}
    return Room(
        ("chair", 0.7, 0, doubted),
        ("table", 0, 0),
        ("chair", 5, 0, doubted),
        ("chair", -0.7, 0, {"toilet": 0.91, "chair": 0.08}),
        ("toilet", 9, 0, doubted),
        ("sink", 9, 0.7),
    )


@pytest.fixture
def run(command, prior, mistaken):
    """Commands run in a folder with a prior, a prediction and its truth."""
    write_classes("classes.csv", CLASSES)
    fewclick.write_prior("prior.json", prior)
    fewclick.write("truth/room.laz", mistaken.cloud)
    mistaken.write_prediction("said/room.laz")
    return command
