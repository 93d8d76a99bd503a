"""GaIA's classifier, ArcPoint (Algorithm 2), and the two heads that the paper compares it with."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from fewclick.nn.entropy import entropy

_SIMILARITIES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class HeadSettings:
    """The defaults are the published head."""

    kind: Literal["softmax", "arcface", "arcpoint"] = "arcpoint"
    """The paper's Table 3. `arcface` gives the margin to anchors only; `softmax` is a plain linear layer."""
    scale: float = 16.0
    margin: float = 0.1
    """In radians."""
    quantile: float = 0.9
    side: Literal["above", "below"] = "above"
    """The paper's Table 4: unlabelled points on this side of this quantile of entropy get the margin."""
    bank: int = 0
    """Recent anchors to remember of each class, for batches of crops that lack some classes."""

    def __post_init__(self) -> None:
        if not (0 <= self.quantile <= 1 and self.scale > 0 and self.margin >= 0 and self.bank >= 0):
            raise ValueError("quantile must be from 0 to 1, scale above 0, and margin and bank at least 0")


class Margined(NamedTuple):
    """Training logits (N × classes), the unlabelled rows that got a margin, and their nearest anchors' classes."""

    logits: Tensor
    guided_rows: Tensor
    guided_classes: Tensor


class ArcPoint(nn.Module):
    """Logits s·cos θ to class weights. Call it to predict, and `with_margins` to train."""

    bank: Tensor
    bank_counts: Tensor

    def __init__(self, channels: int, classes: int, settings: HeadSettings | None = None) -> None:
        super().__init__()
        self.settings = settings or HeadSettings()
        self.classifier = nn.Linear(channels, classes, bias=self.settings.kind == "softmax")
        self.register_buffer("bank", torch.zeros(classes, self.settings.bank, channels))
        self.register_buffer("bank_counts", torch.zeros(classes, dtype=torch.int64))

    def forward(self, features: Tensor) -> Tensor:
        """N × channels to N × classes, with no margin."""
        if self.settings.kind == "softmax":
            return linear(features, self.classifier.weight, self.classifier.bias)
        projected = linear(features, normalize(self.classifier.weight))
        lengths: Tensor = features.norm(dim=1, keepdim=True)
        return projected * (self.settings.scale / lengths.clamp(min=1e-12))

    def with_margins(self, features: Tensor, anchor_rows: Tensor, anchor_classes: Tensor) -> Margined:
        """Row `anchor_rows[i]` of `features` is labelled `anchor_classes[i]`. A row may have several labels."""
        logits, guided_rows, guided_classes = self(features), anchor_rows[:0], anchor_classes[:0]
        if self.settings.kind == "softmax":
            return Margined(logits, guided_rows, guided_classes)
        if self.settings.kind == "arcpoint":
            with torch.no_grad():
                anchors, classes = self._with_bank(normalize(features[anchor_rows]), anchor_classes)
                if len(anchors):
                    guided_rows = self._uncertain_rows(logits, anchor_rows)
                    guided_classes = classes[_most_similar(features[guided_rows], anchors)]
        rows, classes = torch.cat([anchor_rows, guided_rows]), torch.cat([anchor_classes, guided_classes])
        return Margined(self._add_margin(logits, rows, classes), guided_rows, guided_classes)

    def _uncertain_rows(self, logits: Tensor, anchor_rows: Tensor) -> Tensor:
        unlabelled = torch.ones_like(logits[:, 0], dtype=torch.bool).index_fill_(0, anchor_rows, False).nonzero()[:, 0]
        if not len(unlabelled):
            return unlabelled
        doubt = entropy(logits.T.contiguous(), dim=0)[unlabelled]
        # The interpolated quantile lies between two values; the one on its far side selects the same points.
        rank = self.settings.quantile * (len(doubt) - 1)
        if self.settings.side == "above":  # not by kthvalue, which a GPU runs in one block of threads
            return unlabelled[doubt > doubt.topk(len(doubt) - math.floor(rank), sorted=False).values.min()]
        return unlabelled[doubt < doubt.topk(math.ceil(rank) + 1, largest=False, sorted=False).values.max()]

    def _add_margin(self, logits: Tensor, rows: Tensor, classes: Tensor) -> Tensor:
        scale, margin = self.settings.scale, self.settings.margin
        places, flat = torch.unique(rows * logits.shape[1] + classes), logits.flatten()
        cosine = flat.index_select(0, places) / scale
        at_pole = cosine.abs() > 1 - 1e-6  # where arccos has no slope
        turned = torch.cos(torch.acos(cosine.masked_fill(at_pole, 0)) + margin)
        return flat.index_copy(0, places, scale * torch.where(at_pole, cosine, turned)).view_as(logits)

    def _with_bank(self, anchors: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """These anchors and the remembered ones, with their classes. In training, these are then remembered."""
        size = self.settings.bank
        if not size:
            return anchors, classes
        owners, slots = (torch.arange(size, device=anchors.device) < self.bank_counts[:, None]).nonzero().T
        joined = torch.cat([anchors, self.bank[owners, slots]]), torch.cat([classes, owners])
        if self.training and len(anchors):
            self._remember(anchors, classes)
        return joined

    def _remember(self, anchors: Tensor, classes: Tensor) -> None:
        """Each class's last anchors go to the front of its bank. All at once, so that a GPU is not waited for."""
        owners, slots = (torch.arange(count, device=anchors.device) for count in self.bank.shape[:2])
        seen = (classes == owners[:, None]).cumsum(dim=1)
        taken = seen[:, -1:].clamp(max=len(slots))
        recent = anchors[torch.searchsorted(seen, seen[:, -1:] - taken + slots + 1).clamp(max=len(anchors) - 1)]
        older = self.bank[owners[:, None], (slots - taken).clamp(min=0)]
        self.bank.copy_(torch.where((slots < taken)[:, :, None], recent, older))
        self.bank_counts += taken[:, 0]


def _most_similar(features: Tensor, unit_anchors: Tensor) -> Tensor:
    pieces = torch.split(features, max(1, _SIMILARITIES_AT_ONCE // len(unit_anchors)))
    return torch.cat([(piece @ unit_anchors.T).argmax(dim=1) for piece in pieces])
