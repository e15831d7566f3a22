"""Short patterns for people who answered no survey."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from pf_lightning.simulation.settings import Settings

Patterns = dict[str, list[str]]
"""Each person's foods in the order eaten."""


def generate_short_patterns(prefix: str, people: int, supply: Mapping[str, int], settings: Settings) -> Patterns:
    """A few favourites and a tail of occasional foods each, from the classes that `supply` counts the photos of."""
    names = [f"{prefix}{number:02}" for number in range(1, people + 1)]
    return {person: _generate(supply, settings, settings.generator("short", person)) for person in names}


def _generate(supply: Mapping[str, int], settings: Settings, rng: np.random.Generator) -> list[str]:
    foods, photos = list(supply), np.array(list(supply.values()), dtype=float)
    length = min(int(rng.integers(settings.short_records, settings.short_records * 4 // 3 + 1)), settings.records)
    zipf = 1 / (2 + np.arange(min(max(round(settings.mean_foods * 0.6), 1), len(foods))))
    ranks = rng.choice(len(zipf), length, p=zipf / zipf.sum()).tolist()
    chosen = {}
    for rank, count in Counter(ranks).most_common():
        # Classes with twice the photos that the grown pattern will need are equally likely, and smaller ones rare.
        weights = np.minimum(1, photos / (2 * settings.records * count / length)) ** 4
        index = rng.choice(len(foods), p=weights / weights.sum())
        chosen[rank], photos[index] = foods[index], 0
    pattern, left = [], Counter(supply)
    for rank in ranks:
        pattern.append(chosen[rank] if left[chosen[rank]] > 0 else max(left, key=left.__getitem__))
        left[pattern[-1]] -= 1
    return pattern
