"""VICReg (Bardes, Ponce and LeCun, 2022)."""

from typing import Any

from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, lightly, mlp_head


class VICReg(SSLMethod):
    """Pulls the two views' projections together, while keeping their coordinates spread out and uncorrelated.

    Args:
        lr: SGD's learning rate.
        invariance: Weight of the distance between the views.
        variance: Weight of each coordinate's shortfall in spread.
        covariance: Weight of the covariance between coordinates.
        width: Width of the projection head.
    """

    def __init__(
        self,
        lr: float = 1e-2,
        *,
        invariance: float = 25.0,
        variance: float = 25.0,
        covariance: float = 1.0,
        width: int = 512,
        **options: Any,
    ) -> None:
        super().__init__(lr, **options)
        self.width = width
        self.criterion = lightly().loss.VICRegLoss(invariance, variance, covariance)

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.width, self.width)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        return self.criterion(*self.projector(encoder(cat([first, second]))).chunk(2))
