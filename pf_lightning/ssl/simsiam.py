"""SimSiam (Chen and He, 2021)."""

from typing import Any

from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, lightly, mlp_head


class SimSiam(SSLMethod):
    """Each view predicts the other's projection, through one shared encoder and a stop-gradient.

    Args:
        lr: SGD's learning rate.
        width: Width of the projection head.
        bottleneck: Hidden width of the predictor.
    """

    def __init__(self, lr: float = 1e-3, *, width: int = 2048, bottleneck: int = 512, **options: Any) -> None:
        super().__init__(lr, **options)
        self.width = width
        self.bottleneck = bottleneck
        self.criterion = lightly().loss.NegativeCosineSimilarity()

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.width, self.width, final_norm=True)
        self.predictor = mlp_head(self.width, self.bottleneck, self.width)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        projections = self.projector(cat([encoder(first), encoder(second)]))
        partners = projections.detach().roll(len(first), 0)
        return self.criterion(self.predictor(projections), partners)
