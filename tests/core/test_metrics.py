import numpy as np
import pytest

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.metrics import count_confusion, score_confusion

CONFUSION = count_confusion(np.array([2, 2, 2, 6, 0], np.uint8), np.array([2, 2, 6, 6, 2], np.uint8))


def test_never_classified_truth_is_not_scored():
    score = score_confusion(CONFUSION)
    assert score.iou == pytest.approx({"ground": 200 / 3, "building": 50})
    assert (score.miou, score.accuracy) == pytest.approx((175 / 3, 75))


def test_only_the_given_classes_that_occur_are_scored():
    assert score_confusion(CONFUSION, Classes((0, 2, 9), ("floor", "b", "c"))).iou == {"floor": 0, "b": 50}
    with pytest.raises(InputError, match="no point of any class"):
        score_confusion(CONFUSION, Classes((9,), ("water",)))


def test_a_code_out_of_range_is_refused():
    with pytest.raises(InputError, match="0 to 255"):
        count_confusion(np.array([256]), np.array([1]))
