import numpy as np
import pytest

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError


def test_the_fingerprint_follows_the_points_and_their_order_alone():
    xyz = np.arange(12).reshape(4, 3)
    assert Cloud(xyz).fingerprint == Cloud(np.asfortranarray(xyz, np.float32), path="a", label=[1] * 4).fingerprint
    assert len({Cloud(points).fingerprint for points in (xyz, xyz[::-1], xyz[:0])}) == 3


@pytest.mark.parametrize(
    ("xyz", "fields", "cause"),
    [([1, 2, 3], {}, "xyz"), (np.eye(3), {"intensity": [1, 2]}, "intensity"), (np.eye(3), {"rgb": [1, 2, 3]}, "rgb")],
)
def test_a_wrong_shape_is_refused(xyz, fields, cause):
    with pytest.raises(InputError, match=f"site.laz: {cause}"):
        Cloud(xyz, path="site.laz", **fields)
