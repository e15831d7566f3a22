"""Barlow Twins (Zbontar et al., 2021)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, lightly, mlp_head


class BarlowTwins(SSLMethod):
    """Pulls the cross-correlation of the two views' projections toward the identity.

    Args:
        lr: LARS's learning rate on weights.
        bias_lr: The rate on biases and norms, which LARS neither scales nor decays.
        weight_decay: L2 penalty on weights; above 0, or LARS would not scale them either.
        trust: LARS's trust coefficient.
        redundancy: Weight λ of the off-diagonal terms.
        width: Width of the projection head.
    """

    def __init__(
        self,
        lr: float = 1e-5,
        *,
        bias_lr: float = 1e-6,
        weight_decay: float = 1e-6,
        trust: float = 0.001,
        redundancy: float = 0.0051,
        width: int = 2048,
        **options: Any,
    ) -> None:
        super().__init__(lr, weight_decay, **options)
        self.bias_lr = bias_lr
        self.trust = trust
        self.redundancy = redundancy
        self.width = width

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.width, self.width)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        projections = self.projector(torch.cat([encoder(first), encoder(second)]))
        a, b = (F.batch_norm(half, None, None, training=True) for half in projections.chunk(2))
        diagonal = (a * b).mean(0)
        # ‖aᵀb‖² = Σ (aaᵀ ∘ bbᵀ): two pairs × pairs matrices in place of one of width × width.
        all_squares = ((a @ a.T) * (b @ b.T)).sum() / len(a) ** 2
        return (diagonal - 1).square().sum() + self.redundancy * (all_squares - diagonal.square().sum())

    def make_optimizer(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0, "lr": self.bias_lr},
        ]
        return lightly().utils.lars.LARS(groups, lr=self.lr, momentum=self.momentum, trust_coefficient=self.trust)
