"""An incrementally learnt SVM, reconstructed from the paper's description."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.memory import Memory


class SVMIL(Classifier):
    """One-vs-rest linear SVMs that take one hinge-loss step a photo, and gain a class with each new food.

    Args:
        lr: Step size.
        decay: L2 penalty.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "lr": (0.1, 0.3, 0.6, 1.0, 1.5, 2.0, 3.0),
        "decay": (0.0, 1e-4, 1e-3, 1e-2),
    }
    planes: Tensor

    def __init__(self, lr: float = 1.0, decay: float = 1e-4) -> None:
        super().__init__()
        self.lr = lr
        self.decay = decay

    def prepare(self, context: Context) -> None:
        self.register_buffer("planes", torch.empty(0, context.embedder.encoder.dim))

    def predict(self, query: Query, memory: Memory) -> Scores:
        return Scores(tuple(memory.labels), self.planes @ query.feature)

    def learn(self, memory: Memory) -> None:
        if len(self.planes) < len(memory.labels):
            self.planes = F.pad(self.planes, (0, 0, 0, 1))
        feature = memory.features[-1]
        signs = torch.full((len(self.planes),), -1.0)
        signs[memory.foods[-1]] = 1
        inside_margin = signs * (self.planes @ feature) < 1
        self.planes.addr_(signs * inside_margin, feature, beta=1 - self.lr * self.decay, alpha=self.lr)
