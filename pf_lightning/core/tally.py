"""What many people have taught, as sums that can be added to and taken from exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pf_lightning.core.labels import food_key
from pf_lightning.core.uncopied import Uncopied

UNIT = 2**14
"""Features are whole multiples of 1 / UNIT. Sums of up to 2**25 of their products are then exact in float64."""
_PHOTOS_TOGETHER = 4096


def point_of(features: Tensor) -> np.ndarray:
    """Of what `Embedder.look` gives, the feature of the food, or failing that of the whole photo."""
    return (features[min(1, len(features) - 1)] * UNIT).round().short().numpy()


@dataclass(frozen=True, eq=False)
class Contribution:
    """One contributor's labelled photos.

    Attributes:
        points: (photos, dim), from `point_of`.
        foods: Each photo's.
        public: They are a collection's, whose labels anyone may be shown.
    """

    points: np.ndarray
    foods: Sequence[tuple[str, ...]]
    public: bool = False

    def part(self, photos: Sequence[int]) -> Contribution:
        return Contribution(self.points[list(photos)], [self.foods[photo] for photo in photos], self.public)


class FoodTally(NamedTuple):
    """The sum of a food's points, and its number of records: by contributor, by spelling, and in collections."""

    total: np.ndarray
    users: Counter[str]
    spellings: Counter[str]
    public: int

    def plus(self, other: FoodTally) -> FoodTally:
        counts = _sum(self.users, other.users), _sum(self.spellings, other.spellings)
        return FoodTally(self.total + other.total, *counts, self.public + other.public)


@dataclass(frozen=True, eq=False)
class Tally(Uncopied):
    """It never changes, and it is the same to the last bit whatever was added and taken away to reach it.

    Attributes:
        total: (dim,): the sum of all points.
        scatter: (dim, dim): the sum of their outer products.
        photos: Each contributor's number.
        foods: By `food_key`.
    """

    total: Tensor
    scatter: Tensor
    photos: Counter[str]
    foods: Mapping[str, FoodTally]

    @classmethod
    def of(cls, dim: int, contributions: Mapping[str, Contribution] | None = None) -> Tally:
        nothing = torch.zeros(dim, dim, dtype=torch.float64)
        return cls(nothing[0], nothing, Counter(), {}).plus(contributions or {})

    def plus(self, contributions: Mapping[str, Contribution], sign: int = 1) -> Tally:
        """By contributor, who may have given other photos before."""
        contributions = {name: own for name, own in contributions.items() if own.foods}
        total, scatter = self.total, self.scatter
        for points in _batches(own.points for own in contributions.values()):
            total, scatter = total + sign * points.sum(0), scatter.addmm(points.T, points, alpha=sign)
        photos = Counter({name: sign * len(own.foods) for name, own in contributions.items()})
        foods = dict(self.foods)
        for key, change in _by_food(contributions, sign).items():
            before = foods.pop(key, None)
            after = before.plus(change) if before else change
            if after.users:
                foods[key] = after
        return replace(self, total=total, scatter=scatter, photos=_sum(self.photos, photos), foods=foods)

    def minus(self, contributions: Mapping[str, Contribution]) -> Tally:
        """Without photos that were added under the same contributors and foods."""
        return self.plus(contributions, -1)


def _sum(many: Counter[str], change: Counter[str]) -> Counter[str]:
    """`many + change`, without a step of Python for each of `many`."""
    counts = many.copy()
    counts.update(change)
    for key in change:
        if counts[key] <= 0:
            del counts[key]
    return counts


def _batches(arrays: Iterable[np.ndarray]) -> Iterable[Tensor]:
    waiting: list[np.ndarray] = []
    for array in arrays:
        waiting.append(array)
        if sum(map(len, waiting)) >= _PHOTOS_TOGETHER:
            yield from (part.double() for part in torch.from_numpy(np.concatenate(waiting)).split(2 * _PHOTOS_TOGETHER))
            waiting = []
    if waiting:
        yield torch.from_numpy(np.concatenate(waiting)).double()


def _by_food(contributions: Mapping[str, Contribution], sign: int) -> dict[str, FoodTally]:
    changes: dict[str, FoodTally] = {}
    for name, own in contributions.items():
        photos_of = defaultdict(list)
        for photo, foods in enumerate(own.foods):
            for food in foods:
                photos_of[food].append(photo)
        for food, photos in photos_of.items():
            count = sign * len(photos)
            total, users, spellings, public = changes.get(food_key(food)) or (0, Counter(), Counter(), 0)
            users[name] += count
            spellings[food] += count
            total = total + sign * own.points[photos].sum(0, dtype=np.int64)
            changes[food_key(food)] = FoodTally(total, users, spellings, public + count * own.public)
    return changes
