"""What classifiers may know before a person starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.data.sources import Prior
from pf_lightning.data.vocabulary import Food, FoodList
from pf_lightning.encoders import Embedder


@dataclass(frozen=True)
class Context(Uncopied):
    """Shared by everyone. It holds nothing from the diary being scored.

    Attributes:
        embedder: The pretrained encoder.
        base: The base set, as a memory of its photos, with aliases applied. Of their regions it has the first.
        vocabulary: The user's food list, or None where they gave none.
        aliases: The diary's label for a base class or vocabulary name, by the name's `food_key`.
        closed_list: A label outside the vocabulary is refused.
    """

    embedder: Embedder
    base: Memory | None = None
    vocabulary: FoodList | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    closed_list: bool = False

    @classmethod
    def build(cls, embedder: Embedder, prior: Prior) -> Context:
        context = cls(embedder, None, prior.vocabulary, prior.aliases, prior.closed_list)
        if prior.base is None:
            return context
        labels = [context.label_for(name) for name, photos in prior.base.items() for _ in photos]
        photos = [photo for photos in prior.base.values() for photo in photos]
        looks = {digest: features[:2].clone() for digest, features in embedder.looks(photos)}
        wholes, foods = zip(*(looks[photo.digest].tensor_split([1]) for photo in photos), strict=True)
        regions = foods if embedder.encoder.regions else ()
        return replace(context, base=Memory.of(torch.cat(wholes), labels, regions=regions))

    def same_food(self, label: str) -> str:
        """Like `food_key`, and the same for all the names and the code of a food on the user's list."""
        return self.vocabulary.key(label) if self.vocabulary else food_key(label)

    def listed(self, label: str) -> Food | None:
        """The label's food on the user's list."""
        return self.vocabulary.find(label, self.aliases) if self.vocabulary else None

    def label_for(self, name: str) -> str:
        return self.aliases.get(food_key(name), name)

    def require_base(self, method: str) -> Memory:
        if self.base is None:
            raise InputError(f"{method} needs a base set: give `data.base`, with one folder of photos a class")
        return self.base


class KnownFoods(Uncopied):
    """Foods that can be named before the person has logged them. The labels must be distinct foods."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.keys = [food_key(label) for label in labels]

    def beside(self, memory: Memory) -> tuple[list[str], Tensor]:
        """The person's foods followed by the other known ones, and each known food's position in that list."""
        labels, positions = list(memory.labels), []
        for label, key in zip(self.labels, self.keys, strict=True):
            position = memory.index.get(key)
            if position is None:
                position = len(labels)
                labels.append(label)
            positions.append(position)
        return labels, torch.tensor(positions, dtype=torch.long)
