"""Synthetic features for the personal classifier's tests."""

import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers import Context, Personal
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.records import Record
from pf_lightning.data.vocabulary import FoodList
from pf_lightning.learning import streams

DIM = 256
FOODS = ["pho", "dal", "tacos", "injera", "ramen", "paella", "borscht", "laksa"]


def direction(text):
    return F.normalize(torch.randn(DIM, generator=torch.Generator().manual_seed(zlib.crc32(text.encode()))), dim=0)


class NameReader:
    """Stands in for an image-text embedder: a photo lies a little towards its food's name."""

    def __init__(self, reads_names=True):
        self.encoder = SimpleNamespace(name="stand-in", reads_names=reads_names, dim=DIM, temperature=None)
        self.vectors = {}

    def embed_names(self, texts):
        # Names crowd about one direction, as a text tower's do.
        for text in set(texts) - set(self.vectors):
            self.vectors[text] = F.normalize(0.5 * direction(text) + direction("a name"), dim=0)
        return torch.stack([self.vectors[text] for text in texts])


def photo(food, seed, noise=0.5):
    food = food_key(food)
    parts = 0.4 * direction(food) + 0.3 * direction(f"look of {food}") + direction("a photo")
    return F.normalize(parts + noise * direction(f"noise {seed}"), dim=0)


class Stream(streams.Stream):
    """Of made-up records."""

    def __init__(self, features, labels, times):
        meals = enumerate(zip(labels, times, strict=True), 1)
        records = [Record(PhotoFile(path=Path()), (label,), time, "", t, t, False) for t, (label, time) in meals]
        super().__init__(records, features)
        self.labels, self.times = labels, times


def stream(foods, labels=None, times=None, noise=0.5, seed=0):
    features = torch.stack([photo(food, (seed, step), noise) for step, food in enumerate(foods)])
    return Stream(features, list(labels or foods), times or [None] * len(foods))


def random_foods(count, foods=FOODS, seed=0):
    return [foods[food] for food in np.random.default_rng(seed).integers(len(foods), size=count)]


def prepared(candidates="seen", reads_names=True, weights=None, vocabulary=None, **context):
    classifier = Personal(candidates, weights and str(weights))
    classifier.prepare(Context(NameReader(reads_names), vocabulary=vocabulary and FoodList.of(vocabulary), **context))
    return classifier


def accuracy(classifier, pattern, first=0):
    steps = enumerate(pattern.steps())
    return np.mean(
        [classifier.predict(query, memory).best == record.label for t, (query, memory, record) in steps if t >= first]
    )
