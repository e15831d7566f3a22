"""Other people's foods, in a space in which they are easy to tell apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from pf_lightning.core.tally import UNIT, FoodTally, Tally

_PEOPLE_TO_SHARE_A_LABEL = 2
# The fitted weights depend on these. The ridge is in units of the features' mean variance.
_RIDGE, _RIDGE_PHOTOS, _LEAST_VARIANCE = 0.5, 100, 1e-3
_MOST_PHOTOS, _MOST_FOODS, _MOST_OF_A_FOOD, _LEAST_SHARE = 3000, 100, 64, 1e-3


@dataclass(frozen=True)
class Naming:
    """How a classifier treats other people's labels.

    Attributes:
        same_food: Gives equal keys to labels that are one food.
        listed: A label's position on the food list, or -1.
        closed: Only listed foods may be suggested.
    """

    same_food: Callable[[str], str]
    listed: Callable[[str], int]
    closed: bool = False


class Others:
    """Linear discriminants of the foods in a tally, which must hold some.

    Attributes:
        index: Each food's position, by `Naming.same_food`.
        labels: Each food's commonest spelling.
        listed: Each food's position on the food list, or -1.
        shareable: Whether each may be suggested to someone who has not logged it.
        means: (foods, dim), whitened.
        lengths: Their squared lengths.
        counts, shares: The number and the share of photos that show each food.
        unheard_of: The chance that a newcomer's food is none of these, going by how many only one person eats.
        mean_size: Foods a photo.
        facts: Evidence on each food that is the same for every photo.
        overall: Likewise, on the community as a whole.
    """

    def __init__(self, tally: Tally, naming: Naming) -> None:
        self.naming = naming
        groups = defaultdict(list)
        for key, food in tally.foods.items():
            groups[naming.same_food(key)].append(food)
        self.index = {key: place for place, key in enumerate(sorted(groups))}
        foods = [reduce(FoodTally.plus, groups[key]) for key in self.index]
        self.labels = np.array([max(sorted(one.spellings), key=one.spellings.__getitem__) for one in foods], object)
        self.listed = np.array([naming.listed(key) for key in self.index])
        people, public, counts = np.array([(len(one.users), one.public, one.spellings.total()) for one in foods]).T
        common = (people >= _PEOPLE_TO_SHARE_A_LABEL) | (public > 0)
        self.shareable = (self.listed >= 0) | (common & (not naming.closed))

        photos = tally.photos.total()
        centre = tally.total / photos
        covariance = torch.addr(tally.scatter, centre, centre, alpha=-photos).float() / (photos * UNIT**2)
        variance = max(float(covariance.trace()), _LEAST_VARIANCE)
        covariance.diagonal().add_(variance / len(centre) * (_RIDGE + _RIDGE_PHOTOS / photos))
        self._centre, self._root = centre.float() / UNIT, torch.linalg.cholesky(covariance)
        means = torch.from_numpy(np.array([one.total for one in foods], np.float32))
        means /= torch.from_numpy(counts * UNIT).float()[:, None]
        self.means = self.whiten(means)
        self.lengths = self.means.square().sum(1).numpy() + 1e-3
        self.counts, self.unheard_of = counts, ((people == 1).sum() + 0.5) / (people.sum() + 2)
        self.shares, self.mean_size = counts / photos, counts.sum() / photos

        # Under labels given at random, a food's mean is no further from the centre than chance puts it.
        apart = (means - self._centre).square().sum(1).numpy() / variance - 1 / counts + 1 / photos
        self.facts = {
            "others.count": np.log(np.minimum(counts, _MOST_OF_A_FOOD)),
            "others.rarity": 1 / counts,
            "others.share": np.log(np.maximum(self.shares, _LEAST_SHARE)),
            "others.people": np.where(public > 0, 0.5, people / (len(tally.photos) + 1)),
            "others.apart": apart.clip(-0.5, 1.5),
            "others.variety": ((1 - means.square().sum(1).numpy()) / variance).clip(0, 1.5),
        }
        self.overall = {
            "others.photos": np.log(min(photos, _MOST_PHOTOS)),
            "others.foods": np.log(min(len(foods), _MOST_FOODS)),
            "others.coherence": np.sqrt(np.clip(apart @ counts / counts.sum(), 0, 1)),
        }

    def whiten(self, features: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self._root.T, features - self._centre, upper=True, left=False)

    def positions(self, labels: Sequence[str]) -> np.ndarray:
        """Each label's food, or -1."""
        return np.array([self.index.get(self.naming.same_food(label), -1) for label in labels], dtype=np.int64)
