"""The base class of self-supervised methods."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pf_lightning.core.growing import GrowingModule
from pf_lightning.encoders import MovingEncoder
from pf_lightning.encoders.imports import without_wandb
from pf_lightning.ssl.views import Views


class SSLMethod(GrowingModule, ABC):
    """Heads, a loss and an optimiser. Each person gets a fresh copy; use torch's global generator, which is seeded.

    Args:
        lr: Learning rate.
        weight_decay: L2 penalty.
        momentum: The optimiser's momentum.
        views: How a photo is augmented; by default a random resized crop and a flip.
    """

    def __init__(
        self, lr: float = 1e-3, weight_decay: float = 1e-4, momentum: float = 0.9, views: Views | None = None
    ) -> None:
        super().__init__()
        self.lr = lr
        self.weight_decay = weight_decay
        self.momentum = momentum
        self.views = views or Views()

    def build(self, encoder: MovingEncoder) -> None:
        """Create the heads, for features of length `encoder.dim`."""

    @abstractmethod
    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        """The loss of two or more pairs. `encoder(first)` and `encoder(second)` give their (pairs, dim) features.

        A subclass is also given whichever of these arguments it names. Row 0 is for `first`, and row 1 for `second`.

        - `foods`: (2, pairs, foods so far), 1.0 where the photo has the food. A food keeps its column.
        - `positions`: (2, pairs), each photo's place in the person's pattern, from 0.
        """

    def make_optimizer(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        """An optimiser for the encoder's and the heads' trainable parameters."""
        return torch.optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay, fused=True)

    def after_step(self, encoder: MovingEncoder) -> None:
        """Called without gradients after each optimiser step."""


def lightly() -> Any:
    """The lightly package. It takes a second to import, which a frozen method should not wait for."""
    with without_wandb():
        import lightly.loss
        import lightly.models.modules
        import lightly.utils.lars

    return lightly


def mlp_head(*widths: int, final_norm: bool = False) -> nn.Module:
    """Linear layers of these widths, with GroupNorm and ReLU between them, so that any batch size works."""
    *hidden, last = pairwise(widths)
    blocks = [(inputs, outputs, _group_norm(outputs), nn.ReLU()) for inputs, outputs in hidden]
    return lightly().models.modules.heads.ProjectionHead(
        [*blocks, (*last, _group_norm(last[1]) if final_norm else None, None)]
    )


def _group_norm(width: int) -> nn.GroupNorm:
    # A group of very few values would be normalised to little more than their signs.
    groups = max(count for count in (1, 2, 4, 8, 16, 32) if count == 1 or width / count >= 16)
    return nn.GroupNorm(math.gcd(groups, width), width)
