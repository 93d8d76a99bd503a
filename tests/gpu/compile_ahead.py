"""Compiles the kernels for a GPU that need not be here, through Triton's own launch path, and prints them as JSON.

    python tests/gpu/compile_ahead.py 90 [RECIPE...]

With recipes, it compiles every variant that their networks use.
"""

import json
import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from fewclick.nn import Topology, voxelise
from fewclick.nn.unet import UNet
from fewclick.sparse import ops
from fewclick.sparse.gpu import convolution, gather, knn, pyramid
from fewclick.sparse.gpu.launch import Kernel
from fewclick.training.recipe import RECIPES


class Driver:
    def get_current_target(self):
        return GPUTarget("cuda", int(sys.argv[1]), 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def run_without_launching(self, *arguments, run=triton.JITFunction.run, **named):
    return run(self, *arguments, **named | {"warmup": True})


def compiled():
    kernels = [own for module in (convolution, gather, knn, pyramid) for own in vars(module).values()]
    return [
        own for kernel in kernels if isinstance(kernel, Kernel) for own in kernel.jitted.device_caches[0][0].values()
    ]


def work(voxels):
    """Nothing is launched, so the tables are made on the host, and the results are noise."""
    grid = voxelise(np.argwhere(np.ones((12, 12, 12)))[:voxels] + 0.5, 1)
    topology = Topology([grid], 7, "triton")
    x, level = torch.zeros(voxels, 32, requires_grad=True), topology[0]
    weight, nearest = torch.zeros(27, 32, 48, requires_grad=True), level.nearest(12)
    ops.gather_sum(ops.convolve(x, weight, level.same), nearest, nearest.equal).sum().backward()
    with torch.no_grad():
        ops.convolve(x, weight, level.same)
    # At an odd place in their storage, as a level's rows may be.
    cells, numbers = (torch.zeros(voxels % 2 + voxels, *shape).long()[voxels % 2 :] for shape in ((3,), ()))
    knn.nearest_neighbours(cells, 12, numbers)
    pyramid._link(numbers, cells, numbers, numbers, voxels % 18)
    pyramid._encode((1,), cells.clone(), numbers.clone(), numbers.clone(), voxels, 18, block=pyramid._POINTS)
    for name in sys.argv[2:]:
        network, features = UNet(35, 20, RECIPES[name].network.unet), torch.zeros(voxels, 35)
        network(features, topology).sum().backward()
        with torch.no_grad():
            network(features, topology)
        for k in network.settings.neighbours:
            knn.nearest_neighbours(cells, k, numbers)


triton.runtime.driver.set_active(Driver())
triton.JITFunction.run = run_without_launching
ops.uses_triton = lambda backend, device: True
work(37)
first = compiled()
for count in (1, 16, 1024, 1501):
    work(count)
facts = [
    {
        "name": own.name,
        "bytes": len(own.asm["cubin"]),
        "shared": own.metadata.shared,
        "tensor_cores": ".f32.bf16.bf16" in own.asm["ptx"],
        "atomics": "atomic" in own.asm["ttir"],
    }
    for own in first
]
print(json.dumps({"kernels": facts, "recompiled": len(compiled()) - len(first)}))
