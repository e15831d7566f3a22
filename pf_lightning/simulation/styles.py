"""Giving each person favourite styles of each food."""

from collections.abc import Mapping

import numpy as np
from scipy import special
from scipy.cluster import hierarchy

from pf_lightning.core.accuracy import margin
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns

Picks = dict[str, dict[str, list[int]]]
"""For each food and person, the rows of that food's features that the person eats, in order."""


def cluster_styles(features: np.ndarray, styles: int) -> np.ndarray:
    """Each photo's style, from 0. Ward's method has no random start, so the same features give the same styles."""
    if len(features) <= styles:
        return np.arange(len(features))
    return hierarchy.fcluster(hierarchy.ward(features), styles, "maxclust") - 1


def pick_photos(patterns: Patterns, features: Mapping[str, np.ndarray], settings: Settings) -> Picks:
    """A photo for every record, none twice for a person."""
    picks: Picks = {}
    for food, vectors in features.items():
        styles = cluster_styles(vectors, settings.styles)
        picks[food] = {
            person: _pick(styles, count, settings.style_spread, settings.generator("styles", person, food))
            for person, pattern in patterns.items()
            if (count := pattern.count(food))
        }
    return picks


def measure_likeness(picks: Picks, features: Mapping[str, np.ndarray]) -> dict[str, float] | None:
    """Mean cosine of a person's photos of a food to each other (`own`) and to other people's photos of it (`others`).

    A photo that two people share is not compared with itself. `margin` is half the 95% interval, over people, of
    the difference. None if fewer than two people repeat a food that someone else eats.
    """
    by_person: dict[str, list[tuple[float, float]]] = {}
    for food, eaters in picks.items():
        cosines = features[food] @ features[food].T
        np.fill_diagonal(cosines, 0)
        uses = np.bincount(np.concatenate(list(eaters.values())), minlength=len(cosines))
        for person, rows in eaters.items():
            own = np.bincount(rows, minlength=len(cosines))
            others = uses - own
            if len(rows) > 1 and others.any():
                own_mean = own @ cosines @ own / (len(rows) * (len(rows) - 1))
                others_mean = own @ cosines @ others / (len(rows) * others.sum() - own @ others)
                by_person.setdefault(person, []).append((own_mean, others_mean))
    if len(by_person) < 2:
        return None
    within, between = np.array([np.mean(foods, axis=0) for foods in by_person.values()]).T
    half = margin(np.std(within - between, ddof=1), len(within))
    figures = {"own": within.mean(), "others": between.mean(), "difference": (within - between).mean(), "margin": half}
    return {name: round(float(value), 4) for name, value in figures.items()}


def _pick(styles: np.ndarray, count: int, spread: float, rng: np.random.Generator) -> list[int]:
    ranked = [rng.permutation(np.flatnonzero(styles == style)).tolist() for style in rng.permutation(styles.max() + 1)]
    rows = []
    for _ in range(count):
        ranks = np.flatnonzero([len(photos) for photos in ranked])
        rows.append(ranked[rng.choice(ranks, p=special.softmax(-(ranks**2) / (2 * spread**2)))].pop())
    return rows
