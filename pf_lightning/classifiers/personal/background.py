"""Photos read against many food names, under an encoder that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.personal.photos import cosines_among, neighbours, regression, tightness
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.labels import food_key
from pf_lightning.encoders import Embedder

# The shipped weights were fitted at this scale, under a model of this temperature.
_SCALE, _TEMPERATURE = 100.0, 0.0088756
# A photo's profile is its softmax over the names: a broad one at this temperature, and a sharp one at half of it.
_BROAD = 6
_LOWEST_SCORE = -40  # Keeps every power of a profile clear of denormal numbers, which are slow.
_RIDGE, _LEAST_OVERLAP = 0.3, 0.003


def embed_names(embedder: Embedder, names: Sequence[str]) -> Tensor:
    # A bare name tells dishes apart better than one inside a sentence.
    return embedder.embed_names([food_key(name) for name in names])


@dataclass(frozen=True)
class Reading:
    """A support's photos read against the background.

    Attributes:
        feature: The query's, in the space of the names.
        contrasts: (2, dim): how the whole photo, and its windows, differ from its food. Without regions, 0.
        levels: For each photo, the query last, the log-sum-exp of its scores: what a fitting name would score.
        clarity: How far the query's level is above its average score.
        columns: How alike the query and each food's photos read. This needs no label, so it helps codes too.
    """

    feature: Tensor
    contrasts: Tensor
    levels: np.ndarray
    clarity: float
    columns: Columns


class Background:
    """Common food names, as a yardstick for photos and for other names.

    Attributes:
        scale: Cosine to log odds, in proportion to what the encoder learnt.
    """

    def __init__(self, embedder: Embedder, names: Sequence[str]) -> None:
        self.names = names
        self.scale = round(_SCALE * _TEMPERATURE / (embedder.encoder.temperature or _TEMPERATURE), 2)
        self.vectors = embed_names(embedder, names)
        self.centre = self.vectors.mean(0)

    def read(self, support: Support, pretrained_feature: Tensor, contrasts: Tensor) -> Reading:
        scores = (support.points @ self.vectors.T).mul_(self.scale)
        highest = scores.amax(1, keepdim=True)
        soft = scores.sub_(highest).clamp_(min=_LOWEST_SCORE).div_(_BROAD).exp_()
        sharp = soft.square()
        levels = highest[:, 0] + sharp.pow(_BROAD // 2).sum(1).log()
        of_query = self.scale * (self.vectors @ pretrained_feature)
        levels[-1] = of_query.logsumexp(0)
        clarity = float(levels[-1] - of_query.mean())
        if not len(support.foods):
            return Reading(pretrained_feature, contrasts, levels.numpy(), clarity, {})
        sharp, soft = F.normalize(sharp), F.normalize(soft)
        gram = cosines_among(sharp - sharp.mean(0))
        overlap = (sharp[:-1] @ sharp[-1]).numpy()
        columns = (
            neighbours("profile", gram[-1, :-1].numpy(), support)
            | neighbours("profile.broad", (soft[:-1] @ soft[-1]).numpy(), support)
            | tightness("profile", gram, support)
            | regression("profile", gram, support, _RIDGE)
            | {
                "profile.overlap": np.log(support.average(overlap) + _LEAST_OVERLAP),
                "profile.best_overlap": support.highest(overlap),
                "profile.peak": float(sharp[-1].max()),
            }
        )
        return Reading(pretrained_feature, contrasts, levels.numpy(), clarity, columns)
