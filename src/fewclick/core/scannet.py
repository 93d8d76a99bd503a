"""The 20 classes of ScanNet's benchmark, under their NYU40 ids."""

from fewclick.core.classes import Classes

SCANNET_CLASSES = Classes(
    (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39),
    (
        "wall", "floor", "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture",
        "counter", "desk", "curtain", "refrigerator", "shower curtain", "toilet", "sink", "bathtub", "other furniture",
    ),
)  # fmt: skip
