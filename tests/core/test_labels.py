import numpy as np
import pytest

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels


def test_names_and_codes_become_indices():
    labels = Labels(np.eye(3), ["building", 2, "Ground"])
    assert (labels.classes.codes, labels.indices.tolist()) == ((2, 6), [1, 0, 0])


@pytest.mark.parametrize(
    ("xyz", "names", "classes", "message"),
    [
        ([], [], None, "no labelled points"),
        ([[0, 0], [1, 1]], "ab", None, "needs x, y, z"),
        ([[0, 0, 0], [1, np.inf, 1]], "ab", None, "row 9: the position"),
        (np.eye(3)[:2], [2, -1], None, "row 9: class is -1"),
        (np.eye(3)[:2], "ab", Classes((1,), ("a",)), "row 9: unknown class 'b'; the classes are a"),
    ],
)
def test_the_message_names_source_and_row(xyz, names, classes, message):
    with pytest.raises(InputError, match=f"clicks.*{message}"):
        Labels(xyz, names, classes=classes, source="clicks", rows=[4, 9])
