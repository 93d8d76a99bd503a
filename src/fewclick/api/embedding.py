"""A model's embeddings of some points of a scan."""

import numpy as np

from fewclick.api.model import Model
from fewclick.core.arrays import Floats, Ints
from fewclick.core.backend import Backend
from fewclick.core.cloud import Cloud
from fewclick.inference.inputs import Units
from fewclick.inference.mosaic import Mosaic
from fewclick.io.spill import Scratch
from fewclick.io.streams import open_stream

_TILE_VOXELS = 500_000


def embed_points(model: Model, cloud: Cloud, points: Ints, backend: Backend = "auto") -> Floats:
    """A row for each of these distinct `points`, which is 0 if the point cannot be predicted."""
    from fewclick.inference.embeddings import network_embeddings

    assert model.network is not None
    network, order = model.network.build(backend), np.argsort(points)
    embeddings = np.zeros((len(points), network.head.classifier.in_features), np.float32)
    with Scratch() as scratch:
        mosaic = Mosaic(model.sampling, model.classes, len(cloud), scratch)
        mosaic.add(open_stream(cloud))
        for window in map(mosaic.window, mosaic.tiles(_TILE_VOXELS)):
            found, places = window.find(points[order])
            own, units = window.own[found], Units.of(window.scene, model.reads_patches)
            embeddings[order[places[own]]] = network_embeddings(network, units.inputs)[units.of_point[found[own]]]
    return embeddings
