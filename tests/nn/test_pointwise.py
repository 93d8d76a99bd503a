import numpy as np
import pytest
import torch

from fewclick import nn


@pytest.mark.parametrize("residual", [False, True])
def test_a_pointwise_block_is_the_usual_one_with_only_its_centre_weights(residual):
    torch.manual_seed(0)
    level = nn.Topology([nn.voxelise(np.random.default_rng(0).random((300, 3)), 0.15)], 1)[0]
    usual, pointwise = (
        nn.EntropyBlock(8, 3, 4, nn.EntropySettings(residual=residual, pointwise=own)) for own in (False, True)
    )
    centred = {name: torch.nn.functional.pad(own, (0, 0, 0, 0, 13, 13)) for name, own in pointwise.state_dict().items()}
    usual.load_state_dict(centred)
    x = torch.randn(len(level), 8)
    assert torch.allclose(pointwise(x, level), usual(x, level), atol=1e-5)
