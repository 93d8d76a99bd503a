"""Every choice that shapes training, the paper's ablation switches among them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fewclick.core.errors import InputError
from fewclick.nn.arcpoint import HeadSettings
from fewclick.nn.entropy import EntropySettings
from fewclick.nn.network import NetworkSettings
from fewclick.nn.unet import UNetSettings
from fewclick.training.augment import Augmentation


@dataclass(frozen=True)
class Recipe:
    """The defaults are GaIA as published."""

    network: NetworkSettings = NetworkSettings(
        unet=UNetSettings(entropy=EntropySettings(pointwise=True)), head=HeadSettings(bank=16)
    )
    steps: int | None = 600
    """None lets them follow the number of classes."""
    crops: int = 8
    """In a batch. Half are centred on clicks."""
    crop_points: int = 5000
    learning_rate: float = 0.01
    weight_decay: float = 1e-4

    augmentation: Augmentation = Augmentation()
    augment_first_view: bool = False
    siamese: float = 1.0
    """The weight of the distance between the two views. At 0 there is no second view (the paper's Table 3)."""
    siamese_after: float = 0.2
    """The share of the schedule that passes before the second view starts."""
    click_weight: float = 1.0
    guided_weight: float = 0.0
    """Of cross-entropy on the uncertain points that ArcPoint gives a class."""

    teacher_weight: float = 0.0
    """Of cross-entropy on the quick model's labels. Above 0, that model also joins in prediction."""
    teacher_updates: tuple[float, ...] = ()
    """Shares of the schedule at which those labels are made again, with the network's help."""

    def __post_init__(self) -> None:
        if min(1 if self.steps is None else self.steps, self.crops, self.crop_points) < 1:
            raise ValueError("steps, crops and crop_points must be at least 1")
        weights = self.learning_rate, self.weight_decay, self.siamese, self.click_weight, self.guided_weight
        if not all(0 <= weight < float("inf") for weight in (*weights, self.teacher_weight)):
            raise ValueError("weights and rates must be finite and at least 0")
        if self.teacher_weight and self.network.points != "patches":
            raise ValueError("the teacher labels patches, so network.points must be 'patches'")

    def steps_for(self, classes: int) -> int:
        """Many classes take longer to learn; with few, a long run only learns the teacher's mistakes by heart."""
        return self.steps or min(max(125 * classes, 500), 2500)

    def changed(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with settings such as `{"network.head.kind": "arcface"}`. Values may be text, as typed."""
        tree = asdict(self)
        for name, value in settings.items():
            *path, last = name.split(".")
            branch = tree
            for key in path:
                branch = branch[key] if isinstance(branch.get(key), dict) else {}
            if last not in branch:
                raise InputError(f"there is no setting '{name}'; the settings are {', '.join(_names(tree))}")
            listed = isinstance(branch[last], tuple) and isinstance(value, str)
            branch[last] = value.replace(",", " ").split() if listed else value
        try:
            return TypeAdapter(Recipe).validate_python(tree)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "recipe"
            raise InputError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


def _names(tree: Mapping[str, Any]) -> list[str]:
    return [
        name
        for key, value in tree.items()
        for name in ([f"{key}.{inner}" for inner in _names(value)] if isinstance(value, dict) else [key])
    ]


RECIPES = {
    "paper": Recipe(),
    "default": Recipe(
        network=NetworkSettings(
            points="patches",
            voxel=4,
            point_branch=True,
            unet=UNetSettings(
                (32, 48, 64, 64), 1, "encoder", (8, 8, 4), EntropySettings(residual=True, pointwise=True)
            ),
            head=HeadSettings("softmax", bank=16),
        ),
        steps=None,
        crop_points=1000,
        learning_rate=4e-3,
        augmentation=Augmentation(noise=0, elastic=0, scale=0.15, feature_shift=0.3, feature_dropout=0.6),
        augment_first_view=True,
        siamese=0,
        click_weight=0.3,
        teacher_weight=1,
        teacher_updates=(0.2, 0.35, 0.5, 0.65, 0.8),
    ),
}
