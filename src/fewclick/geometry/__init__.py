"""Voxels, neighbours and shape features."""
