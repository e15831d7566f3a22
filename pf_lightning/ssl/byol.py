"""BYOL (Grill et al., 2020)."""

import copy
from typing import Any

from torch import Tensor, cat

from pf_lightning.encoders import MovingEncoder
from pf_lightning.ssl.base import SSLMethod, lightly


class BYOL(SSLMethod):
    """Each view predicts the other's projection under a teacher, a moving average of the encoder and projector.

    Args:
        lr: SGD's learning rate.
        teacher_momentum: The share of its own weights that the teacher keeps at each step.
        width: Hidden width of the projector and the predictor.
        projection: Length of a projection.
    """

    def __init__(
        self,
        lr: float = 1e-2,
        *,
        teacher_momentum: float = 0.99,
        width: int = 2048,
        projection: int = 256,
        **options: Any,
    ) -> None:
        super().__init__(lr, **options)
        self.teacher_momentum = teacher_momentum
        self.width = width
        self.projection = projection
        self.criterion = lightly().loss.NegativeCosineSimilarity()

    def build(self, encoder: MovingEncoder) -> None:
        # These heads have BatchNorm. With GroupNorm, the projections of different photos draw together.
        self.projector = lightly().models.modules.BYOLProjectionHead(encoder.dim, self.width, self.projection)
        self.predictor = lightly().models.modules.BYOLPredictionHead(self.projection, self.width, self.projection)
        self.teacher = copy.deepcopy(encoder).requires_grad_(False)
        self.teacher_projector = copy.deepcopy(self.projector).requires_grad_(False)

    def loss(self, encoder: MovingEncoder, first: Tensor, second: Tensor) -> Tensor:
        predictions = self.predictor(self.projector(encoder(cat([first, second]))))
        return self.criterion(predictions, self.teacher_projector(self.teacher(cat([second, first]))))

    def after_step(self, encoder: MovingEncoder) -> None:
        for student, teacher in ((encoder, self.teacher), (self.projector, self.teacher_projector)):
            for learnt, average in zip(student.parameters(), teacher.parameters(), strict=True):
                if learnt.requires_grad:
                    average.lerp_(learnt, 1 - self.teacher_momentum)
