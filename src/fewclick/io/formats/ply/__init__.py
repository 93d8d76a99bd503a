"""PLY: ASCII and binary, points and meshes. Only the vertices are read; all else is written back as its own bytes."""
