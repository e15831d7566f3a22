"""What one person has eaten."""

import copy
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.core.labels import food_key

_ROWS_WORTH_SPLITTING = 512


class GrowingRows:
    """A tensor that gains a row in amortised constant time. It is written through NumPy, whose calls cost less."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._storage, self.used = torch.empty(0, dtype=dtype), 0

    @property
    def rows(self) -> Tensor:
        return self._storage[: self.used]

    def append(self, row: np.ndarray | float) -> None:
        if self.used == self._storage.shape[0]:
            more = self._storage.new_empty((max(64, self.used), *np.shape(row)))
            self._storage = torch.cat([self._storage, more])
        self._storage.numpy()[self.used] = row
        self.used += 1

    def add_to(self, position: int, row: np.ndarray | float) -> None:
        """The position after the last starts a new row."""
        if position == self.used:
            self.append(row)
        else:
            self._storage.numpy()[position] += row


def _values(feature: Tensor) -> np.ndarray:
    return feature.float().numpy(force=True)


def clock(eaten_at: datetime | None) -> tuple[float, float]:
    """A meal's instant, in hours since 1970, and its local hour of the day. Both are NaN without a time."""
    if eaten_at is None:
        return math.nan, math.nan
    instant = eaten_at if eaten_at.tzinfo else eaten_at.replace(tzinfo=UTC)
    return instant.timestamp() / 3600, eaten_at.hour + eaten_at.minute / 60


class Memory:
    """One person's records, oldest first, on the CPU. Foods are numbered in order of first appearance.

    Attributes:
        labels: Each food's label, as first spelt.
        index: Each food's number, by `food_key`.
        records_of: Each food's record positions, oldest first.
        times: Each record's time, if it has one.
        photos: Each record's photo, numbered from 0. A photo of several foods has a record for each.
        regions: Each record's photo's regions, as in `Query`, or None.
        pretrained: Where the encoder moves, the same records under its pretrained weights.
    """

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.index: dict[str, int] = {}
        self.records_of: list[list[int]] = []
        self.times: list[datetime | None] = []
        self.photos: list[int] = []
        self.regions: list[Tensor | None] = []
        self.pretrained: Memory | None = None
        self._features = GrowingRows(torch.float32)
        self._foods = GrowingRows(torch.long)
        self._instants = GrowingRows(torch.float64)
        self._hours = GrowingRows(torch.float32)
        self._sums = GrowingRows(torch.float32)
        self._counts = GrowingRows(torch.float32)
        self._looks, self._look_sums = GrowingRows(torch.float32), GrowingRows(torch.float32)
        self._with_regions = 0

    def __len__(self) -> int:
        return len(self.times)

    @property
    def features(self) -> Tensor:
        """(records, dim), each row of unit length."""
        return self._features.rows

    @property
    def foods(self) -> Tensor:
        """(records,) food numbers."""
        return self._foods.rows

    @property
    def instants(self) -> Tensor:
        """(records,) hours since 1970, or NaN."""
        return self._instants.rows

    @property
    def hours(self) -> Tensor:
        """(records,) local hours of the day, or NaN."""
        return self._hours.rows

    @property
    def sums(self) -> Tensor:
        """(foods, dim) sums of each food's features."""
        return self._sums.rows

    @property
    def counts(self) -> Tensor:
        """(foods,) numbers of records."""
        return self._counts.rows

    @property
    def mean_size(self) -> float:
        """The person's mean number of foods a photo."""
        return len(self) / (self.photos[-1] + 1) if self.photos else 1.0

    def add(
        self,
        feature: Tensor,
        label: str,
        eaten_at: datetime | None = None,
        same_photo: bool = False,
        regions: Tensor | None = None,
    ) -> None:
        """With `same_photo`, this is a further food of the photo before."""
        self.photos.append(self.photos[-1] + (not same_photo) if self.photos else 0)
        food = self.index.setdefault(food_key(label), len(self.labels))
        if food == len(self.labels):
            self.labels.append(label)
            self.records_of.append([])
        self.records_of[food].append(len(self))
        row, (instant, hour) = _values(feature), clock(eaten_at)
        self._sums.add_to(food, row)
        self._counts.add_to(food, 1)
        self._features.append(row)
        self._foods.append(food)
        self._instants.append(instant)
        self._hours.append(hour)
        self.times.append(eaten_at)
        self.regions.append(regions)
        self._with_regions += regions is not None
        if self._with_regions:
            self._keep_looks()

    def _keep_looks(self) -> None:
        for row, food in enumerate(self.foods[self._looks.used :].tolist(), self._looks.used):
            look = _values(self.features[row] if (own := self.regions[row]) is None else own[0])
            self._looks.append(look)
            self._look_sums.add_to(food, look)

    def looks(self, feature: Tensor, look: Tensor) -> Memory:
        """This memory with the food in each photo in place of the whole photo, for a new photo's `feature` and `look`.

        A record with no regions is moved by the usual difference between the two, so that it is not at a disadvantage.
        """
        if not self._with_regions:
            unmoved = torch.equal(feature, look) or not len(self)
            return self if unmoved else self.with_features(self.features + look - feature)
        view = copy.copy(self)
        view._features, view._sums = self._looks, self._look_sums
        if self._with_regions == len(self):
            return view
        difference = (view.sums.sum(0) - self.sums.sum(0) + look - feature) / (self._with_regions + 1)
        without_regions = torch.tensor([own is None for own in self.regions])
        return self.with_features(view.features + without_regions[:, None] * difference)

    def with_features(self, features: Tensor) -> Memory:
        """The same records under other features, for reading only."""
        view = copy.copy(self)
        view._features, view._sums = copy.deepcopy((self._features, self._sums))
        view.replace_features(F.normalize(features))
        return view

    def replace_features(self, features: Tensor) -> None:
        """Take every record's feature anew, after the encoder has moved."""
        self.features.copy_(features)
        self.sums.zero_().index_add_(0, self.foods, self.features)

    def cosines(self, feature: Tensor, first: int = 0) -> Tensor:
        """A unit-length feature's cosine to each record from position `first` on."""
        rows = self.features[first:] if first else self.features
        count, dim = rows.shape
        if count < _ROWS_WORTH_SPLITTING:
            return rows @ feature
        # torch's matrix-vector product uses one core on some processors; a batch of two halves uses two.
        half = (count + 1) // 2
        halves = rows.as_strided((2, dim, half), ((count - half) * dim, 1, dim))
        early, late = torch.bmm(feature.expand(2, 1, dim), halves)[:, 0]
        return torch.cat([early[: count - half], late])

    def best_per_food(self, values: Tensor, first: int = 0) -> Tensor:
        """Each food's highest value, given one for each record from position `first` on; -inf where it has none."""
        lowest = torch.full((len(self.labels),), -math.inf)
        return lowest.scatter_reduce_(0, self.foods[first:] if first else self.foods, values, "amax")

    @classmethod
    def of(
        cls,
        features: Tensor | Sequence[Tensor],
        labels: Sequence[str],
        times: Sequence[datetime | None] = (),
        photos: Sequence[int] = (),
        regions: Sequence[Tensor | None] = (),
    ) -> Memory:
        memory = cls()
        for row, record in enumerate(zip(features, labels, times or [None] * len(labels), strict=True)):
            memory.add(
                *record, 0 < row < len(photos) and photos[row] == photos[row - 1], regions[row] if regions else None
            )
        return memory

    def state_dict(self) -> dict[str, Any]:
        return {
            "features": self.features.clone(),
            "labels": [self.labels[food] for food in self.foods.tolist()],
            "photos": self.photos,
            "times": [time and time.isoformat() for time in self.times],
        }

    @classmethod
    def from_state_dict(cls, state: dict[str, Any], regions: Sequence[Tensor | None] = ()) -> Memory:
        times = [time and datetime.fromisoformat(time) for time in state["times"]]
        return cls.of(state["features"].cpu(), state["labels"], times, state["photos"], regions)
