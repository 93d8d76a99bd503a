import numpy as np
import pytest

from fewclick.core.classes import Classes
from fewclick.core.prediction import Prediction


def test_voxels_expand_to_points_and_unpredicted_points_keep_their_code():
    voxels = np.array([[0, 1], [0.5, 0.5]], np.float32)
    prediction = Prediction(Classes((2, 65), ("a", "b")), voxels, np.array([1, -1, 0]), np.array([1, 7, 1], np.uint8))
    assert prediction.codes.tolist() == [2, 7, 65]
    assert prediction.confidence.tolist() == [0.5, 0, 1]
    assert prediction.entropy.tolist() == pytest.approx([1, 0, 0])
    assert prediction.probabilities.tolist() == [[0.5, 0.5], [0, 0], [0, 1]]


def test_one_class_has_no_entropy():
    prediction = Prediction(Classes((2,), ("a",)), np.ones((1, 1)), np.array([0]), np.zeros(1, np.uint8))
    assert prediction.entropy.tolist() == [0]
