"""Rules that compare a photo with the person's earlier ones, and the rule that ignores it."""

import torch.nn.functional as F

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.core.memory import Memory


class NearestNeighbour(Classifier):
    """1-NN: the food of the most similar earlier photo, by cosine."""

    @property
    def goes_by_nearest(self) -> bool:
        return type(self) is NearestNeighbour  # A subclass may read more.

    def predict(self, query: Query, memory: Memory) -> Scores:
        if not len(memory):
            return Scores.nothing()
        return Scores(tuple(memory.labels), memory.best_per_food(memory.cosines(query.feature)))


class NearestClassMean(Classifier):
    """The food whose mean photo is the most similar, by cosine."""

    def predict(self, query: Query, memory: Memory) -> Scores:
        if not len(memory):
            return Scores.nothing()
        return Scores(tuple(memory.labels), F.normalize(memory.sums, dim=1) @ query.feature)


class MostFrequent(Classifier):
    """The food logged most often so far."""

    def predict(self, query: Query, memory: Memory) -> Scores:
        return Scores(tuple(memory.labels), memory.counts.clone())
