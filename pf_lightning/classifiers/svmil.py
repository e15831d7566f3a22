"""An incrementally learnt SVM, reconstructed from the paper's description."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.core.memory import Memory


class SVMIL(Classifier):
    """One-vs-rest linear SVMs that take one hinge-loss step a photo, and gain a class with each new food.

    Args:
        lr: Step size.
        decay: L2 penalty.
        centre: Subtract the person's mean feature so far, which stands in for an intercept.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "lr": (0.1, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0),
        "decay": (0.0, 1e-4, 1e-3, 1e-2),
        "centre": (True, False),
    }
    planes: Tensor

    def __init__(self, lr: float = 2.0, decay: float = 0.0, centre: bool = True) -> None:
        super().__init__()
        self.lr = lr
        self.decay = decay
        self.centre = centre

    def prepare(self, context: Context) -> None:
        self.register_buffer("planes", torch.empty(0, context.embedder.encoder.dim))

    def predict(self, query: Query, memory: Memory) -> Scores:
        return Scores(tuple(memory.labels), self.planes @ self._input(query.feature, memory))

    def learn(self, memory: Memory) -> None:
        if len(self.planes) < len(memory.labels):
            self.planes = F.pad(self.planes, (0, 0, 0, 1))
        feature = self._input(memory.features[-1], memory)
        signs = torch.full((len(self.planes),), -1.0)
        signs[memory.foods[-1]] = 1
        inside_margin = signs * (self.planes @ feature) < 1
        self.planes.addr_(signs * inside_margin, feature, beta=1 - self.lr * self.decay, alpha=self.lr)

    def _input(self, feature: Tensor, memory: Memory) -> Tensor:
        return feature - memory.sums.sum(0) / len(memory) if self.centre and len(memory) > 1 else feature
