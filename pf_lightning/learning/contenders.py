"""Re-embedding only the photos that could be nearest to a new one."""

import torch
from torch import Tensor

from pf_lightning.core.memory import Memory
from pf_lightning.ssl.update import Adapter

_PHOTOS_A_ROUND = 8
_MARGIN = 2
"""A cosine that was not checked is taken to have moved at most this many times as far as any that was."""


def with_contenders_renewed(memory: Memory, feature: Tensor, adapter: Adapter) -> Memory:
    """A view of a memory that lags behind its encoder, in which the foods nearest to `feature` are up to date.

    Photos are re-embedded nearest first. The more they turn out to have moved, the more of them are.
    """
    photos, features, before = torch.tensor(memory.photos), memory.features.clone(), memory.cosines(feature)
    nearest_first = torch.tensor(list(dict.fromkeys(photos[before.argsort(descending=True, stable=True)].tolist())))
    winners, lagging = min(round(memory.mean_size), len(memory.labels)), torch.ones(len(memory), dtype=torch.bool)
    for batch in nearest_first.split(_PHOTOS_A_ROUND):
        rows, places = torch.where(photos[:, None] == batch)
        features[rows] = adapter.embed([adapter.positions[photo] for photo in batch.tolist()])[places]
        lagging[rows] = False
        now = features @ feature
        to_beat = memory.best_per_food(now).topk(winners).values[-1]
        if (before[lagging] + _MARGIN * (now - before).abs().max() < to_beat).all():
            break
    return memory.with_features(features)
