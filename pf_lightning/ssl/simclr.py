"""SimCLR (Chen et al., 2020)."""

from lightly.loss import NTXentLoss
from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, mlp_head
from pf_lightning.ssl.views import Views


class SimCLR(SSLMethod):
    """Each view must pick out its partner in the batch. Other pairs count as negatives, even those of the same food.

    Args:
        lr: SGD's learning rate.
        weight_decay: L2 penalty.
        momentum: SGD's momentum.
        temperature: Divides the cosines before the softmax.
        width: Hidden width of the projection head.
        projection: Length of a projection.
        views: How a photo is augmented.
    """

    def __init__(
        self,
        lr: float = 1e-2,
        weight_decay: float = 1e-4,
        momentum: float = 0.9,
        temperature: float = 0.2,
        width: int = 2048,
        projection: int = 128,
        views: Views | None = None,
    ) -> None:
        super().__init__(lr, weight_decay, momentum, views)
        self.width = width
        self.projection = projection
        self.criterion = NTXentLoss(temperature)

    def build(self, encoder: MovingEncoder) -> None:
        self.projector = mlp_head(encoder.dim, self.width, self.projection)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        return self.criterion(*self.projector(encoder(cat([first, second]))).chunk(2))
