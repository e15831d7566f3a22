"""A food list as vectors, under the diary's labels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.context import Context
from pf_lightning.classifiers.personal.background import Background, embed_names
from pf_lightning.core.labels import food_key
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.data.vocabulary import FoodList, common_names

_KEYS_KEPT = 1 << 14


class Lexicon(Uncopied):
    """A listed food is read by its main name. Foods that aliases give one label are one, with their mean vector.

    An alias whose name is outside the list says how to read its label, and adds no candidate.

    Attributes:
        labels: What each listed food is offered as: its alias if it has one, else its main name.
        index: A listed food's position, by the `food_key` of its label, its code or any of its names.
        common: Whether each is among the common names, and so is a food that many people eat.
        fame: Log of each one's number of names, less the mean. A food with many names is widely eaten.
        key: Gives the same key to all the spellings of a listed food.
        vectors: A row for each listed food.
    """

    def __init__(self, context: Context, foods: FoodList, background: Background) -> None:
        self.embedder, self.background = context.embedder, background
        aliased = {foods.key(name): label for name, label in context.aliases.items()}
        offered_as = {name: aliased.get(foods.key(name)) or name for name in foods.main_names}
        outside = {name: label for name, label in sorted(context.aliases.items()) if foods.find(name) is None}
        labels = {food_key(label): label for label in reversed(offered_as.values())}
        names = offered_as | outside
        places = {key: place for place, key in enumerate(dict.fromkeys(map(food_key, names.values())))}
        self.labels = np.array([labels[key] for key in list(places)[: len(labels)]], dtype=object)
        owners = torch.tensor([places[food_key(label)] for label in names.values()])
        vectors = embed_names(self.embedder, list(names))
        self._readings = F.normalize(vectors.new_zeros(len(places), vectors.shape[1]).index_add_(0, owners, vectors))
        self.vectors = self._readings[: len(labels)]
        self.index = {key: places[food_key(offered_as[food.name])] for key, food in foods.by_key.items()}
        self.index |= {key: places[key] for key in labels}
        self._places = self.index | places
        self.common = np.isin(np.arange(len(labels)), self.positions(common_names()))
        log_names = np.log(np.bincount(list(self.index.values())))
        self.fame = log_names - log_names.mean()
        self.key = lru_cache(_KEYS_KEPT)(self._key)

    def _key(self, label: str) -> str:
        place = self.index.get(key := food_key(label))
        return key if place is None else food_key(self.labels[place])

    def positions(self, labels: Sequence[str]) -> np.ndarray:
        """Each label's listed food, or -1."""
        return np.array([self.index.get(food_key(label), -1) for label in labels], dtype=np.int64)

    def vectors_of(self, labels: Sequence[str]) -> Tensor:
        """A label is read as its listed food or its alias's name, and otherwise as it is written."""
        places = np.array([self._places.get(food_key(label), -1) for label in labels], dtype=np.int64)
        vectors = self._readings[torch.from_numpy(places)]
        if own := np.flatnonzero(places < 0).tolist():
            vectors[own] = embed_names(self.embedder, [labels[position] for position in own])
        return vectors
