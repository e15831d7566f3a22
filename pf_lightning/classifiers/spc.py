"""The sequential personalized classifier, reconstructed from the paper's description."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context, KnownFoods
from pf_lightning.core.meal import Meal
from pf_lightning.core.memory import Memory

_WEIGHTS = (0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0, 1.05)
_NO_MATCH = -2.0


class SPC(Classifier):
    """Per food, the higher of the best cosine to the person's photos and `weight` × the cosine to its base class mean.

    Args:
        weight: How far the base set is trusted beside the person's own photos.
    """

    candidates = "known"
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {"weight": _WEIGHTS}

    def __init__(self, weight: float = 0.9) -> None:
        super().__init__()
        self.weight = weight

    @property
    def goes_by_nearest(self) -> bool:
        return type(self) is SPC  # A subclass may read more.

    def prepare(self, context: Context) -> None:
        base = context.require_base(type(self).__name__)
        self.known = KnownFoods(base.labels)
        self.means = F.normalize(base.sums, dim=1)
        self.weights = torch.full((len(self.means),), float(self.weight))

    def foods_known_beforehand(self) -> Sequence[str]:
        return self.known.labels

    def predict(self, query: Query, memory: Memory) -> Scores:
        labels, positions, own = self._own_cosines(query, memory)
        generic = self.weights * (self.means @ query.pretrained_feature)
        return Scores(labels, own.scatter_reduce_(0, positions, generic, "amax"))

    def _own_cosines(self, query: Query, memory: Memory) -> tuple[list[str], Tensor, Tensor]:
        labels, positions = self.known.beside(memory)
        own = torch.full((len(labels),), _NO_MATCH)
        if len(memory):
            own.scatter_reduce_(0, memory.foods, memory.cosines(query.feature), "amax")
        return labels, positions, own


class SPCPlusPlus(SPC):
    """SPC with a weight for each base class, times the food's smoothed recent frequency to the power `gamma`.

    Args:
        weight: The weight of a base class that `class_weights` does not list.
        gamma: How far frequency counts.
        recent: The number of latest records in which foods are counted.
        smoothing: Added to each food's count.
        class_weights: A weight for each base class, by name; fitted where there is a tuning diary.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "gamma": (0.0, 0.01, 0.02, 0.03, 0.05, 0.1),
        "weight": _WEIGHTS,
        "smoothing": (0.001, 0.01, 0.1, 1.0),
        "recent": (25, 50, 100, 300),
    }

    def __init__(
        self,
        weight: float = 0.95,
        gamma: float = 0.02,
        recent: int = 300,
        smoothing: float = 0.01,
        class_weights: dict[str, float] | None = None,
    ) -> None:
        super().__init__(weight)
        self.gamma = gamma
        self.recent = recent
        self.smoothing = smoothing
        self.class_weights = class_weights

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.weights = torch.tensor([(self.class_weights or {}).get(name, self.weight) for name in self.known.labels])

    def predict(self, query: Query, memory: Memory) -> Scores:
        scores = super().predict(query, memory)
        return Scores(scores.labels, scores.values * self._prior(memory, len(scores.labels)))

    def _prior(self, memory: Memory, candidates: int) -> Tensor:
        counts = torch.bincount(memory.foods[-self.recent :], minlength=candidates) + self.smoothing
        return (counts / counts.sum()) ** self.gamma

    def fit_settings(self, steps: Iterable[tuple[Query, Memory, Meal]]) -> dict[str, Any]:
        """Fit the class weights by cross-entropy, held near `weight`."""
        rows = []
        for query, memory, meal in steps:
            labels, positions, own = self._own_cosines(query, memory)
            if (truth := Scores(labels, own).position(meal.label)) is not None:
                cosines = self.means @ query.pretrained_feature
                rows.append((own, self._prior(memory, len(labels)), positions, cosines, torch.tensor([truth])))
        if not rows:
            return {}
        own, prior, positions, cosines, truths = (pad_sequence(list(part), True) for part in zip(*rows, strict=True))
        weights = self.weights.clone().requires_grad_()
        log_sharpness = torch.tensor(3.0, requires_grad=True)
        optimizer = torch.optim.Adam([{"params": [weights], "lr": 0.005}, {"params": [log_sharpness], "lr": 0.05}])
        with torch.enable_grad():
            for _ in range(100):
                scores = own.scatter_reduce(1, positions, weights * cosines, "amax") * prior
                logits = (scores * log_sharpness.exp()).masked_fill(prior == 0, -torch.inf)
                loss = F.cross_entropy(logits, truths[:, 0]) + (weights - self.weight).square().mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        return {
            "class_weights": {name: round(w, 3) for name, w in zip(self.known.labels, weights.tolist(), strict=True)}
        }
