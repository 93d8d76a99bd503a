"""The rows of the paper's tables as sets of recipe switches, each with its published mIoU."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

VALIDATION, TEST, AREA_5, SIX_FOLD = "ScanNet val", "ScanNet test", "S3DIS Area 5", "S3DIS 6-fold"
_BLOCKS, _HEAD, _ENTROPY = "network.unet.entropy_blocks", "network.head", "network.unet.entropy"
_Figures = dict[tuple[str, str], float]


@dataclass(frozen=True)
class Variant:
    """`published` is by protocol and budget."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    published: _Figures = field(default_factory=dict)


def _on(protocol: str, one_point: float | None, one_percent: float) -> _Figures:
    return {(protocol, "1%"): one_percent} | ({} if one_point is None else {(protocol, "1/class"): one_point})


def _parts(siamese: float = 1, blocks: str = "encoder", head: str = "arcpoint") -> dict[str, Any]:
    return {"siamese": siamese, _BLOCKS: blocks, f"{_HEAD}.kind": head}


def _quantile(quantile: float, side: str, published: _Figures) -> Variant:
    switches = {f"{_HEAD}.quantile": quantile, f"{_HEAD}.side": side}
    return Variant(f"margin {side} {quantile:g}", _parts() | switches, published)


def _without(name: str, switches: list[str], published: float) -> Variant:
    return Variant(name, _parts() | {f"{_ENTROPY}.{own}": False for own in switches}, _on(VALIDATION, None, published))


GAIA = Variant(
    "GaIA",
    _parts(),
    _on(VALIDATION, 41.9, 54.9)
    | _on(TEST, 52.1, 65.2)
    | {(TEST, "20/scan"): 63.8}
    | _on(AREA_5, 53.7, 66.5)
    | _on(SIX_FOLD, None, 70.8),
)

ABLATIONS = {
    "table3": (
        Variant("base", _parts(0, "none", "softmax"), _on(VALIDATION, 33.2, 42.7) | _on(TEST, 43.6, 53.9)),
        Variant("Siamese", _parts(1, "none", "softmax"), _on(VALIDATION, 37.4, 49.5)),
        Variant("Siamese, ArcPoint", _parts(1, "none"), _on(VALIDATION, 39.1, 51.7)),
        Variant("Siamese, entropy block", _parts(head="softmax"), _on(VALIDATION, 40.8, 52.4)),
        Variant("Siamese, entropy block, ArcFace", _parts(head="arcface"), _on(VALIDATION, 41.1, 52.8)),
        GAIA,
    ),
    "table4": (
        _quantile(0, "above", _on(VALIDATION, 39.2, 52.1)),
        _quantile(0.1, "below", _on(VALIDATION, 37.1, 49.3) | _on(TEST, 47.4, 59.5)),
        _quantile(0.3, "below", _on(VALIDATION, 37.7, 49.5)),
        _quantile(0.5, "below", _on(VALIDATION, 38.1, 49.8)),
        _quantile(0.5, "above", _on(VALIDATION, 40.6, 53.0)),
        _quantile(0.7, "above", _on(VALIDATION, 41.1, 53.8)),
        GAIA,
    ),
    "table5": (
        _without("no distance weighting", ["distance_weighting"], 52.7),
        _without("neighbour term only, as a sum", ["gain_term", "neighbour_mean"], 52.1),
        _without("gain term only", ["neighbour_term"], 52.8),
        _without("neighbour term only", ["gain_term"], 53.6),
        GAIA,
    ),
    "table6": (
        GAIA,
        Variant("decoder blocks too", _parts(blocks="both"), _on(VALIDATION, None, 55.3) | _on(AREA_5, None, 66.8)),
    ),
    # Other ways to read what the paper leaves open.
    "readings": (
        GAIA,
        Variant("3x3x3 blocks", _parts() | {f"{_ENTROPY}.pointwise": False}),
        Variant("residual blocks", _parts() | {f"{_ENTROPY}.residual": True}),
        Variant("gain of reliable points only", _parts() | {f"{_ENTROPY}.gain": "reliable"}),
        Variant("cross-entropy on uncertain points", _parts() | {"guided_weight": 1}),
    ),
}
