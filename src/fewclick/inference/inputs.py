"""What a network is shown of a scan."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.geometry.heights import describe_heights
from fewclick.geometry.patches import Patches
from fewclick.geometry.scene import Scene


@dataclass(frozen=True)
class Inputs:
    """Positions, in the scan's voxels, and features that do not change when the scan is turned about the vertical."""

    xyz: Floats
    features: Floats

    def __len__(self) -> int:
        return len(self.xyz)

    @classmethod
    def of_sites(cls, scene: Scene) -> "Inputs":
        return cls(scene.xyz, np.hstack([scene.signals, *describe_heights(scene.xyz)]))

    @classmethod
    def of_patches(cls, patches: Patches) -> "Inputs":
        return cls(patches.xyz, patches.features)
