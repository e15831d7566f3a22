"""SimCLR (Chen et al., 2020)."""

from typing import Any

from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, lightly, mlp_head


class SimCLR(SSLMethod):
    """Each view must pick out its partner in the batch. Other pairs count as negatives, even those of the same food.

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
        self.width = width
        self.projection = projection
        self.criterion = lightly().loss.NTXentLoss(temperature)

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.projection)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        return self.criterion(*self.projector(encoder(cat([first, second]))).chunk(2))
