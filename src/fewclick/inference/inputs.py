"""What a network is shown of a scan."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.heights import describe_heights
from fewclick.geometry.patches import Patches, build_patches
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


@dataclass(frozen=True)
class Units:
    """What a model judges as one: a scene's `patches`, or else its sites. Each has a row of `inputs`."""

    inputs: Inputs
    patches: Patches | None
    of_point: Ints

    @classmethod
    def of(cls, scene: Scene, with_patches: bool) -> "Units":
        if not with_patches:
            return cls(Inputs.of_sites(scene), None, scene.site_of_point)
        patches = build_patches(scene)
        return cls(Inputs.of_patches(patches), patches, patches.patch_of_site[scene.site_of_point])
