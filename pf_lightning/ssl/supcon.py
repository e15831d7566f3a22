"""Supervised contrastive learning (Khosla et al., 2020)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, mlp_head


class SupCon(SSLMethod):
    """Each view must pick out every other view in the batch that shares a food with it.

    Args:
        lr: SGD's learning rate.
        temperature: Divides the cosines before the softmax.
        width: Hidden width of the projection head.
        projection: Length of a projection.
    """

    def __init__(
        self, lr: float = 1e-2, *, temperature: float = 0.2, width: int = 2048, projection: int = 128, **options: Any
    ) -> None:
        super().__init__(lr, **options)
        self.temperature = temperature
        self.width = width
        self.projection = projection

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.projection)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor, foods: Tensor) -> Tensor:  # type: ignore[override]
        projections, foods = F.normalize(self.projector(encoder(torch.cat([first, second])))), foods.flatten(0, 1)
        itself = torch.eye(len(foods), dtype=torch.bool, device=foods.device)
        log_chances = (projections @ projections.T / self.temperature).masked_fill(itself, -torch.inf).log_softmax(1)
        alike = (foods @ foods.T > 0) & ~itself
        return -(log_chances.masked_fill(~alike, 0).sum(1) / alike.sum(1).clamp(min=1)).mean()
