"""Learning to ignore what differs between views of one photo."""

from typing import Any

from torch import Tensor

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod


class Invariance(SSLMethod):
    """Draws a pair's features together, with no head, while the weights are held near their start.

    Under `train_from: added`, the layer comes to shrink each direction by how much views vary along it.

    Args:
        lr: SGD's learning rate.
        pull: The share of the way back to the starting weights that is gone after each step. It prevents collapse.
    """

    def __init__(self, lr: float = 0.2, *, pull: float = 0.01, weight_decay: float = 0.0, **options: Any) -> None:
        super().__init__(lr, weight_decay, **options)
        self.pull = pull

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        return (encoder(first) - encoder(second)).square().sum(1).mean()

    def after_step(self, encoder: MovingEncoder) -> None:
        for weight, start in zip(encoder.trained_parameters(), encoder.starting_weights, strict=True):
            weight.lerp_(start, self.pull)
