"""The fixed classifier that never learns."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.core.memory import Memory
from pf_lightning.encoders.base import Head


class FixedCNN(Classifier):
    """The head of a `pretrain` checkpoint; without one, a logistic regression on the base set's features.

    Args:
        decay: L2 penalty of the logistic regression.
    """

    candidates = "known"
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {"decay": (1e-6, 1e-5, 1e-4, 1e-3)}

    def __init__(self, decay: float = 1e-4) -> None:
        super().__init__()
        self.decay = decay

    def prepare(self, context: Context) -> None:
        pretrained = context.embedder.encoder.head
        self.head = pretrained or _fit_head(context.require_base("CNN"), self.decay)
        labels = list(map(context.label_for, pretrained.labels)) if pretrained else self.head.labels
        # Aliases may join several of a pretrained head's classes into one food.
        self.classes = Memory.of(self.head.bias[:, None], labels)

    def foods_known_beforehand(self) -> Sequence[str]:
        return self.classes.labels

    def predict(self, query: Query, memory: Memory) -> Scores:
        logits = torch.addmv(self.head.bias, self.head.weight, query.pretrained_feature)
        return Scores(self.classes.labels, self.classes.best_per_food(logits))


def _fit_head(base: Memory, decay: float) -> Head:
    weight = torch.zeros_like(base.sums, requires_grad=True)
    bias = torch.zeros(len(weight), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(F.linear(base.features, weight, bias), base.foods) + decay * weight.square().sum() / 2
        loss.backward()
        return loss.detach()

    optimizer.step(objective)
    return Head(base.labels, weight.detach(), bias.detach())
