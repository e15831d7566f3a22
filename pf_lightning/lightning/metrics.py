"""The benchmark's metric."""

from collections.abc import Collection, Set
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from pf_lightning.core.accuracy import cumulative_share, f1_score
from pf_lightning.core.labels import food_key

Meal = str | None | Collection[str]
Foods = Meal | Collection[Meal] | Tensor


class CumulativeAccuracy(Metric):
    """C(t): the mean F1 of the first t predictions. With one food a photo, that is the share that were right.

    A step is a label or a set of labels. It takes one step, a list of steps, or tensors of class numbers. Having no
    prediction (None) is a miss, and a step whose labels are an empty set is not scored. Unlike other metrics, calling
    it returns the figure so far and not that of the batch, and its state is part of a state dict.
    """

    higher_is_better = True
    is_differentiable = False
    hits: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("hits", [], dist_reduce_fx="cat", persistent=True)

    def update(self, predictions: Foods, labels: Foods) -> None:
        pairs = zip(_steps(predictions), _steps(labels), strict=True)
        self.hits.append(torch.tensor([f1_score(guess - {None}, eaten) for guess, eaten in pairs]))

    def forward(self, predictions: Foods, labels: Foods) -> Tensor:
        self.update(predictions, labels)
        return self.compute()

    def compute(self) -> Tensor:
        curve = self.curve()
        return curve[-1] if len(curve) else torch.tensor(torch.nan)

    def curve(self) -> Tensor:
        """C(1), C(2), … up to the latest step."""
        if not len(self.hits):
            return torch.empty(0)
        hits = dim_zero_cat(self.hits)
        if isinstance(self.hits, list):
            self.hits = [hits]  # Joined once, however often the curve is read.
        return torch.from_numpy(cumulative_share(hits.cpu().numpy())).to(hits.device, torch.float32)


def _steps(foods: Foods) -> list[set[Any]]:
    if isinstance(foods, Tensor):
        return [{number} for number in foods.flatten().tolist()]
    steps: Any = [foods] if isinstance(foods, str | Set | None) else foods
    meals = ([step] if isinstance(step, str | None) else step for step in steps)
    return [{food and food_key(food) for food in meal} for meal in meals]
