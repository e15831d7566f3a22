"""The paper's sliding window."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.neighbours import NearestNeighbour
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory

_ALPHA_OF_A_TIE_BREAKER = 0.0025


class SlidingWindow(Classifier):
    """softmax(b) · softmax(w)^α, computed as b + α·w, which ranks foods alike.

    Args:
        alpha: Weight of the window's score w.
        k: Photos a window.
        start: The first time step at which the window counts.
        base: The single-photo rule that gives b; by default 1-NN.
    """

    def __init__(self, alpha: float = 0.0025, k: int = 5, start: int = 50, base: Classifier | None = None) -> None:
        super().__init__()
        if k < 1:
            raise InputError(f"the window's k must be at least 1, not {k}")
        self.alpha = alpha
        self.k = k
        self.start = start
        self.base = base or NearestNeighbour()

    @property
    def goes_by_nearest(self) -> bool:
        return type(self) is SlidingWindow and abs(self.alpha) <= _ALPHA_OF_A_TIE_BREAKER and self.base.goes_by_nearest

    def prepare(self, context: Context) -> None:
        self.base.prepare(context)
        self.candidates = self.base.candidates

    def foods_known_beforehand(self) -> Sequence[str]:
        return self.base.foods_known_beforehand()

    def predict(self, query: Query, memory: Memory) -> Scores:
        single = self.base.predict(query, memory)
        records, k = len(memory), self.k
        if records + 1 < self.start or records < k:
            return replace(single, unknown=None)
        current = torch.cat([memory.features[records - k + 1 :], query.feature[None]])
        cosines = current @ memory.features.T
        # The cosine of two windows of unit vectors is the mean along a diagonal of the photos' cosines.
        windows = cosines.as_strided((k, records - k + 1), (records + 1, 1)).mean(0)
        best = memory.best_per_food(windows, first=k - 1).tolist()
        lowest = min(value for value in best if value > -torch.inf)
        foods = (memory.index.get(food_key(label)) for label in single.labels)
        window = torch.tensor([lowest if food is None else max(best[food], lowest) for food in foods])
        return replace(single, values=single.values + self.alpha * window, unknown=None)

    def learn(self, memory: Memory) -> None:
        self.base.learn(memory)
