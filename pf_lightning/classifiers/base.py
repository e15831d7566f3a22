"""The base class of classifiers, and what they are given and give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from pf_lightning.classifiers.context import Context
from pf_lightning.core.growing import GrowingModule
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Meal
from pf_lightning.core.memory import Memory
from pf_lightning.core.tally import Tally

Candidates = Literal["seen", "known"]


@dataclass(frozen=True)
class Query:
    """A photo to be named. It has no label.

    Attributes:
        feature: Unit length, under the encoder's current weights.
        pretrained_feature: The same under the pretrained weights, which the base set and names were embedded with.
        regions: Under a frozen encoder that has them: the feature of all the food in the photo, then of parts of it.
        community: What other people have taught, under the pretrained weights.
    """

    feature: Tensor
    pretrained_feature: Tensor
    eaten_at: datetime | None = None
    regions: Tensor | None = None
    community: Tally | None = None

    @classmethod
    def of(cls, features: Tensor, eaten_at: datetime | None = None, community: Tally | None = None) -> Query:
        """Under a frozen encoder, from one feature or from all that `Embedder.look` gives."""
        whole, regions = (features, features[:0]) if features.ndim == 1 else (features[0], features[1:])
        return cls(whole, whole, eaten_at, regions if len(regions) else None, community)

    @property
    def look(self) -> Tensor:
        """The feature of the food, or failing that of the whole photo."""
        return self.feature if self.regions is None else self.regions[0]


@dataclass(frozen=True)
class Scores:
    """One value for each candidate food; the highest is the prediction, and the first wins a tie.

    Attributes:
        unknown: For a calibrated classifier, the probability of a food that is no candidate. The values are then
            probabilities too. With one food a photo they sum to 1 with it.
        size: How many of the best foods are predicted to be in the photo. Where a classifier leaves that open, the
            learner puts the person's usual number.
        same_food: Gives equal keys to labels that are one food, such as a listed food's synonyms.
    """

    labels: Sequence[str]
    values: Tensor
    unknown: float | None = None
    size: int | None = None
    same_food: Callable[[str], str] = food_key

    @classmethod
    def nothing(cls, unknown: float | None = None) -> Scores:
        return cls((), torch.empty(0), unknown)

    @property
    def best(self) -> str | None:
        return self.labels[int(self.values.numpy().argmax())] if self.labels else None

    @property
    def meal(self) -> tuple[str, ...]:
        """The predicted set of foods, the best first."""
        if (self.size or 1) == 1:
            return () if self.best is None else (self.best,)
        return tuple(
            self.labels[place] for place in self.values.argsort(descending=True, stable=True)[: self.size].tolist()
        )

    def position(self, label: str) -> int | None:
        """The food's index in `labels`, or None if it is no candidate."""
        key = self.same_food(label)
        same = [place for place, other in enumerate(map(self.same_food, self.labels)) if other == key]
        return max(same, key=self.values.numpy().__getitem__, default=None)

    def rank(self, label: str) -> int | None:
        """The food's place from 1, or None if it is no candidate."""
        if (position := self.position(label)) is None:
            return None
        values = self.values.numpy()
        return 1 + int((values > values[position]).sum() + (values[:position] == values[position]).sum())


class Classifier(GrowingModule, ABC):
    """A rule from a person's memory and a new photo to scores. Each person gets a copy of the prepared classifier.

    A subclass writes `predict`. State of its own belongs in buffers, which may change shape as foods arrive.
    """

    candidates: Candidates = "seen"
    """`seen` if it names only foods the person has logged; `known` if also those of a base set or vocabulary."""

    reads_community: ClassVar[bool] = False
    """Whether it uses `Query.community`, and so can name other people's foods."""

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The values to try for each setting, given tuning diaries. Settings are attributes named as in `__init__`."""

    @property
    def goes_by_nearest(self) -> bool:
        """Whether the person's photos that are nearest to the query are all that can decide its prediction."""
        return False

    def prepare(self, context: Context) -> None:
        """Take what is the same for everyone, once, before any person starts."""

    def foods_known_beforehand(self) -> Sequence[str]:
        """The foods that it can name before a person has logged them, once it is prepared."""
        return ()

    def fit_settings(self, steps: Iterable[tuple[Query, Memory, Meal]]) -> dict[str, Any]:
        """Values, fitted on other people's meals, for settings that a grid cannot cover. Kept if better."""
        return {}

    @abstractmethod
    def predict(self, query: Query, memory: Memory) -> Scores:
        """Score the candidates, changing nothing. The memory may be empty."""

    def learn(self, memory: Memory) -> None:
        """Update own state from the memory's newest record."""


def reads_community(classifier: Classifier) -> bool:
    """Whether it does, or a rule inside it."""
    return any(isinstance(part, Classifier) and part.reads_community for part in classifier.modules())
