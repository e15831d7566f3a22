"""Which photos make up an update's pairs."""

from abc import ABC, abstractmethod

import torch

from pf_lightning.core.labels import food_key

Pairs = list[tuple[int, int]]


class History:
    """The photos labelled so far, the current one included. A photo of several foods is a record of each.

    Attributes:
        records_of: Each food's record positions, oldest first; the foods are ordered by their latest record.
    """

    def __init__(self) -> None:
        self.records_of: dict[str, list[int]] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, *foods: str) -> None:
        for key in map(food_key, foods):
            self.records_of[key] = self.records_of.pop(key, [])
            self.records_of[key].append(self._length)
        self._length += 1


class Sampler(ABC):
    """Chooses pairs of records. It keeps no state, and draws from torch's global generator, which is seeded."""

    @abstractmethod
    def pairs(self, history: History, count: int) -> Pairs:
        """At most `count` pairs of positions in the history. Each side is then augmented on its own."""


class Consecutive(Sampler):
    """The latest photos, each paired with itself."""

    def pairs(self, history: History, count: int) -> Pairs:
        return [(position, position) for position in range(max(0, len(history) - count), len(history))]


class RandomSampling(Sampler):
    """RS: photos drawn uniformly without replacement, each paired with itself."""

    def pairs(self, history: History, count: int) -> Pairs:
        return [(position, position) for position in torch.randperm(len(history))[:count].tolist()]


class DualInstance(Sampler):
    """DIL: the latest two photos of each of the latest foods."""

    def pairs(self, history: History, count: int) -> Pairs:
        return [(records[-1], records[-2:][0]) for records in list(history.records_of.values())[-count:]]


class RandomDualInstance(Sampler):
    """RS+DIL: foods drawn uniformly, with replacement only if there are too few, then two photos of each."""

    def pairs(self, history: History, count: int) -> Pairs:
        foods = list(history.records_of.values())
        count = min(count, len(history))
        chosen = torch.randperm(len(foods))[:count] if len(foods) >= count else torch.randint(len(foods), (count,))
        drawn = [[foods[food][i] for i in torch.randperm(len(foods[food]))[:2].tolist()] for food in chosen.tolist()]
        return [(records[0], records[-1]) for records in drawn]
