"""VICReg (Bardes, Ponce and LeCun, 2022)."""

from lightly.loss import VICRegLoss
from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, mlp_head
from pf_lightning.ssl.views import Views


class VICReg(SSLMethod):
    """Pulls the two views' projections together, while keeping their coordinates spread out and uncorrelated.

    Args:
        lr: SGD's learning rate.
        weight_decay: L2 penalty.
        momentum: SGD's momentum.
        invariance: Weight of the distance between the views.
        variance: Weight of each coordinate's shortfall in spread.
        covariance: Weight of the covariance between coordinates.
        width: Width of the projection head.
        views: How a photo is augmented.
    """

    def __init__(
        self,
        lr: float = 1e-2,
        weight_decay: float = 1e-4,
        momentum: float = 0.9,
        invariance: float = 25.0,
        variance: float = 25.0,
        covariance: float = 1.0,
        width: int = 512,
        views: Views | None = None,
    ) -> None:
        super().__init__(lr, weight_decay, momentum, views)
        self.width = width
        self.criterion = VICRegLoss(invariance, variance, covariance)

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.width, self.width)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        return self.criterion(*self.projector(encoder(cat([first, second]))).chunk(2))
