"""The bounded part of a memory that a photo is compared with in depth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.core.memory import Memory

MAX_FOODS = 48
MAX_PHOTOS = 320
# Older photos count only through their food's mean: reading them all would cost more than the rest of a step.
_SEARCHED = 10_000

Columns = dict[str, np.ndarray | float]
"""Evidence by name: a value for each candidate, or one for them all."""


@dataclass(frozen=True)
class Support:
    """A shortlist of foods and some photos of each: all of them in a short history.

    Attributes:
        foods: The shortlisted foods' numbers in the memory.
        others: The remaining foods' numbers, likeliest first.
        records: The rows of the memory that `points` come from.
        points: (photos + 1, dim) features, grouped by food, with the query's last.
        sizes: Each shortlisted food's number of photos in `points`.
        means: (foods, dim) mean features, over the whole history.
    """

    foods: np.ndarray
    others: np.ndarray
    records: np.ndarray
    points: Tensor
    sizes: np.ndarray
    means: Tensor

    @classmethod
    def of(cls, feature: Tensor, memory: Memory) -> Support:
        if not len(memory):
            nothing = np.empty(0, dtype=np.int64)
            return cls(nothing, nothing, nothing, feature[None], nothing, feature[None][:0])
        ranking, chosen = np.arange(len(memory.labels)), memory.records_of
        if len(memory) > MAX_PHOTOS or len(ranking) > MAX_FOODS:
            cosines = torch.full((len(memory),), -1.0)
            cosines[-_SEARCHED:] = memory.cosines(feature, -_SEARCHED)
            ranking = _ranking(feature, cosines, memory)
            chosen = _thin([memory.records_of[food] for food in ranking[:MAX_FOODS]], cosines.numpy())
        foods = ranking[:MAX_FOODS]
        records = torch.tensor([record for records in chosen for record in records])
        points = torch.cat([memory.features.index_select(0, records), feature[None]])
        numbers = torch.from_numpy(foods)
        means = memory.sums[numbers] / memory.counts[numbers, None]
        return cls(
            foods, ranking[MAX_FOODS:], records.numpy(), points, np.array([len(records) for records in chosen]), means
        )

    @cached_property
    def owners(self) -> np.ndarray:
        """Each photo's food, as a position in the shortlist."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def members(self) -> Tensor:
        """(photos, foods) one-hot."""
        return torch.eye(len(self.sizes)).index_select(0, torch.from_numpy(self.owners))

    def highest(self, values: np.ndarray) -> np.ndarray:
        """Each food's highest value, given one for each photo along the first axis."""
        return np.maximum.reduceat(values, self.sizes.cumsum() - self.sizes)

    def average(self, values: np.ndarray) -> np.ndarray:
        """Each food's mean value, given one for each photo along the first axis."""
        return (np.add.reduceat(values, self.sizes.cumsum() - self.sizes).T / self.sizes.astype(np.float32)).T


def _ranking(feature: Tensor, cosines: Tensor, memory: Memory) -> np.ndarray:
    """Foods by their best place under any of three cheap rules."""
    centre = memory.sums.sum(0) / len(memory)
    centred = torch.addr(memory.sums, memory.counts, centre, alpha=-1)
    by_mean = centred @ F.normalize(feature - centre, dim=0) / centred.norm(dim=1).clamp(min=1e-6)
    by_habit = torch.bincount(memory.foods[-MAX_PHOTOS:], minlength=len(memory.labels))
    nearest, mean, habit = (
        np.argsort(np.argsort(-scores.numpy(), kind="stable"))
        for scores in (memory.best_per_food(cosines), by_mean, by_habit)
    )
    return np.argsort(np.minimum(np.minimum(nearest, mean), 3 * habit + 2), kind="stable")


def _thin(records_of: list[list[int]], cosines: np.ndarray) -> list[list[int]]:
    """Cut the commonest foods to their nearest and latest photos, until all fit in `MAX_PHOTOS`."""
    sizes = np.array([len(records) for records in records_of])
    limit = int((np.minimum(sizes, np.arange(1, MAX_PHOTOS + 1)[:, None]).sum(1) <= MAX_PHOTOS).sum())
    thinned = []
    for records in records_of:
        if len(records) > limit:
            latest = limit // 2
            earlier = np.array(records[-_SEARCHED:-latest])
            nearest = earlier[np.argsort(-cosines[earlier], kind="stable")[: limit - latest]]
            records = nearest.tolist() + records[-latest:]
        thinned.append(records)
    return thinned
