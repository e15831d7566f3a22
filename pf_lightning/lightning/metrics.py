"""The benchmark's metric."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from pf_lightning.core.accuracy import cumulative_share
from pf_lightning.core.labels import food_key

Foods = str | None | Sequence[str | None] | Tensor


class CumulativeAccuracy(Metric):
    """C(t): the share of the first t predictions that were right. Having no prediction (None) is a miss.

    It takes labels, one or several at a time, or tensors of class numbers. Unlike other metrics, calling it returns
    the figure so far and not that of the batch, and its state is part of a state dict.
    """

    higher_is_better = True
    is_differentiable = False
    hits: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("hits", [], dist_reduce_fx="cat", persistent=True)

    def update(self, predictions: Foods, labels: Foods) -> None:
        pairs = zip(_keys(predictions), _keys(labels), strict=True)
        self.hits.append(torch.tensor([guess is not None and guess == label for guess, label in pairs]))

    def forward(self, predictions: Foods, labels: Foods) -> Tensor:
        self.update(predictions, labels)
        return self.compute()

    def compute(self) -> Tensor:
        curve = self.curve()
        return curve[-1] if len(curve) else torch.tensor(torch.nan)

    def curve(self, dtype: torch.dtype = torch.float32) -> Tensor:
        """C(1), C(2), … up to the latest step."""
        if not len(self.hits):
            return torch.empty(0)
        hits = dim_zero_cat(self.hits)
        if isinstance(self.hits, list):
            self.hits = [hits]  # Joined once, however often the curve is read.
        return torch.from_numpy(cumulative_share(hits.cpu().numpy())).to(hits.device, dtype)


def _keys(foods: Foods) -> list[Any]:
    if isinstance(foods, Tensor):
        return foods.flatten().tolist()
    if foods is None or isinstance(foods, str):
        foods = [foods]
    return [food and food_key(food) for food in foods]
