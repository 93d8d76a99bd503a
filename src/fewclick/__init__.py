"""Click a few points in a 3D scan, get every point labelled."""
