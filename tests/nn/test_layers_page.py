import re
from pathlib import Path

import pytest
import torch


@pytest.fixture(scope="module")
def examples():
    """The names that each example of the manual leaves behind."""
    page = (Path(__file__).parents[2] / "docs/layers.md").read_text("utf-8")
    spaces = []
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        spaces.append({})
        exec(example, spaces[-1])
    return spaces


def test_gaia_in_another_network_learns_more_than_single_points_can_tell(examples):
    own = examples[0]
    best_by_colour = (own["colours"].argmax(dim=1) == own["truth"]).float().mean()
    assert own["accuracy"] > best_by_colour + 0.04
    assert all(parameter.grad.any() for parameter in own["network"].parameters())


def test_voxels_in_another_order_get_their_own_rows_back(examples):
    own = examples[1]
    assert (own["grid"].cells[own["ours"]] - own["cells"] == own["grid"].cells.min(axis=0)).all()
    with torch.no_grad():
        own["block"].restore.weight.zero_()
    own["block"].settings = type(own["block"].settings)(residual=True)
    assert torch.equal(own["block"](own["features"][own["ours"].argsort()], own["level"])[own["ours"]], own["features"])


def test_the_unet_gives_every_voxel_an_embedding(examples):
    assert examples[2]["out"].shape == (sum(map(len, examples[2]["grids"])), 16)
