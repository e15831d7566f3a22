"""What classifiers may know before a person starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import torch
from torch import Tensor

from pf_lightning.classifiers.base import Query
from pf_lightning.data.records import Photo, Record
from pf_lightning.encoders import Embedder
from pf_lightning.errors import InputError
from pf_lightning.labels import food_key
from pf_lightning.memory import Memory


@dataclass(frozen=True)
class Context:
    """Shared by everyone. It holds nothing from the diary being scored.

    Attributes:
        embedder: The pretrained encoder.
        base: The base set, as a memory of its photos, with aliases applied.
        vocabulary: The user's food names, or None where they gave none.
        aliases: The diary's label for a base class or vocabulary name, by the name's `food_key`.
    """

    embedder: Embedder
    base: Memory | None = None
    vocabulary: Sequence[str] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @classmethod
    def build(
        cls,
        embedder: Embedder,
        base: Mapping[str, Sequence[Photo]] | None = None,
        vocabulary: Sequence[str] | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> "Context":
        """Embed the base set's photos, given by class."""
        context = cls(embedder, None, vocabulary, aliases or {})
        if base is None:
            return context
        labels = [context.label_for(name) for name, photos in base.items() for _ in photos]
        features = embedder.embed_photos([photo for photos in base.values() for photo in photos])
        return cls(embedder, Memory.of(features, labels, [None] * len(labels)), vocabulary, context.aliases)

    def label_for(self, name: str) -> str:
        return self.aliases.get(food_key(name), name)

    def require_base(self, method: str) -> Memory:
        if self.base is None:
            raise InputError(f"{method} needs a base set: give --data.base DIR, with one folder of photos a class")
        return self.base


class KnownFoods:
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


@dataclass(frozen=True)
class Stream:
    """One person's pattern under a frozen encoder, for tuning and calibration."""

    features: Tensor
    labels: Sequence[str]
    times: Sequence[datetime | None]

    @classmethod
    def of(cls, pattern: Sequence[Record], embedder: Embedder) -> "Stream":
        """Repeated photos are left out, as they would find themselves."""
        records = [record for record in pattern if not record.repeated_photo]
        features = embedder.embed_photos([record.photo for record in records])
        return cls(features, [record.label for record in records], [record.eaten_at for record in records])

    def replay(self) -> Iterator[tuple[Query, Memory, str]]:
        """Each photo, the memory of those before it, and its label. The memory is one object, which grows."""
        memory = Memory()
        for feature, label, time in zip(self.features, self.labels, self.times, strict=True):
            yield Query(feature, feature, time), memory, label
            memory.add(feature, label, time)
