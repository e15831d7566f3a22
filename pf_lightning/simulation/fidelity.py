"""How close grown patterns stay to the short ones."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from pf_lightning.simulation.chain import Growth, plain_chain
from pf_lightning.simulation.settings import Settings

MEASURES = ("kl", "kl_foods", "dtw")
_UNSEEN_COUNT = 0.5


def measure_fidelity(growth: Growth, settings: Settings) -> dict[str, dict[str, float]]:
    """Each way of growing, by each of `MEASURES`, as a mean over people. Lower is closer.

    Only the added records count: the short pattern at the start would match itself.
    """
    scores: dict[str, list[tuple[float, ...]]] = {}
    for person, short in growth.short.items():
        added, rng = growth.patterns[person][len(short) :], settings.generator("fidelity", person)
        if len(added) < 2:
            continue
        rivals = {
            "modified chain": added,
            "plain chain": plain_chain(short, len(added), rng),
            "random order": rng.permutation(added).tolist(),
            "random foods": rng.choice(sorted(set(growth.patterns[person])), len(added)).tolist(),
        }
        for name, grown in rivals.items():
            pairs = kl_divergence(list(pairwise(short)), list(pairwise(grown)))
            scores.setdefault(name, []).append((pairs, kl_divergence(short, grown), warping_distance(short, grown)))
    return {
        name: dict(zip(MEASURES, np.mean(rows, axis=0).round(4).tolist(), strict=True)) for name, rows in scores.items()
    }


def kl_divergence(short: Sequence[Hashable], grown: Sequence[Hashable]) -> float:
    """KL(short ‖ grown) of the items' frequencies, in nats. An item that `grown` lacks counts half, to stay finite."""
    wanted, found = Counter(short), Counter(grown)
    total = len(grown) + _UNSEEN_COUNT * len(wanted.keys() - found.keys())
    return sum(
        count / len(short) * math.log(count / len(short) * total / (found[item] or _UNSEEN_COUNT))
        for item, count in wanted.items()
    )


def warping_distance(short: Sequence[str], grown: Sequence[str]) -> float:
    """Mismatches a record under dynamic time warping, averaged over every stretch of `grown` as long as `short`."""
    width = min(len(short), len(grown))
    # cost[j, s]: the cheapest alignment of the short pattern so far with the first j foods of the stretch from s.
    stretches = np.lib.stride_tricks.sliding_window_view(np.array(grown), width).T
    cost = np.full((width + 1, stretches.shape[1]), np.inf)
    cost[0] = 0
    for food in short:
        mismatch = stretches != food
        from_above = np.minimum(cost[1:], cost[:-1])
        cost[0] = np.inf
        for column in range(width):
            cost[column + 1] = mismatch[column] + np.minimum(from_above[column], cost[column])
    return float(cost[-1].mean() / len(short))
