"""Using an adapted encoder without giving up the pretrained one."""

from dataclasses import replace

import torch
import torch.nn.functional as F

from pf_lightning.classifiers.base import Candidates, Query, Scores
from pf_lightning.classifiers.personal import Personal
from pf_lightning.core.errors import InputError
from pf_lightning.core.memory import Memory


class BlendedPersonal(Personal):
    """The weighted geometric mean of `Personal`'s probabilities under the pretrained encoder and under the adapted one.

    Args:
        share: The adapted encoder's weight, from 0 to 1.
        candidates: `seen` names only foods that the person has logged; `known` also those of the vocabulary.
        weights: A file written by `calibrate`; by default the shipped weights that suit the encoder.
    """

    def __init__(self, share: float = 0.25, candidates: Candidates = "seen", weights: str | None = None) -> None:
        super().__init__(candidates, weights)
        if not 0 <= share <= 1:
            raise InputError(f"share must be from 0 to 1, not {share}")
        self.share = share

    def predict(self, query: Query, memory: Memory) -> Scores:
        adapted = super().predict(query, memory)
        if memory.pretrained is None:
            return adapted
        feature = query.pretrained_feature
        original = super().predict(Query.of(feature, query.eaten_at, query.community), memory.pretrained)
        before, after = (F.pad(scores.values, (0, 1), value=scores.unknown) for scores in (original, adapted))
        blend = before ** (1 - self.share) * after**self.share
        # Probabilities that sum to 1 still do. Those of a meal sum to its expected number of foods.
        blend = F.normalize(blend, p=1, dim=0) * torch.lerp(before.sum(), after.sum(), self.share)
        blend = blend.clamp(max=1)
        return replace(original, values=blend[:-1], unknown=float(blend[-1]))
