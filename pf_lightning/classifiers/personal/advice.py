"""What other people's records say of a photo, and how far they have agreed with this person's."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit, softmax

from pf_lightning.classifiers.base import Query
from pf_lightning.classifiers.personal.others import Others
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.memory import Memory

# The fitted weights depend on these.
_SHARPNESS, _CHANCE_MARGIN = 1.5, 0.5
_PRIOR_SQUARE, _PRIOR_FOODS = 0.01, 3
_PRIOR_TRUST, _LEAST_VOTE, _LONG_HISTORY = 0.7, 1e-4, 300
_PRIOR_ODDS, _STRAYS, _NEAR_MISSES, _ENOUGH_PHOTOS = 1.0, 0.3, 0.3, 9
_WEIGHED_BY_TRUST = ("others.standing", "others.vote", "others.log_vote", "others.fit", "others.along")


class Advice:
    """A photo, and the mean photo of each of the person's shortlisted foods, read by the others' discriminants.

    The others never saw this person's photos, so how they read the means is a fair test of them.

    Attributes:
        votes: The probability of each of the others' foods, by their records alone. The rest is that of none of them.
        logged: Evidence on each shortlisted food.
        overall: Evidence on the photo and the person as a whole.
        credence: 1 until the labels that both use have come to look unrelated, and then falling to 0.
        new: Whether each of the others' foods may be suggested, and is one that the person has not logged.
    """

    def __init__(self, others: Others, query: Query, memory: Memory, support: Support, labels: Sequence[str]) -> None:
        self.others, sizes = others, memory.counts[support.foods].numpy()
        own = support.means if memory.pretrained is None else _means(memory.pretrained, support)
        parts = query.pretrained_feature[None] if query.regions is None else query.regions
        points = others.whiten(torch.cat([own.view(len(sizes), parts.shape[1]), parts]))
        products, norms = (points @ others.means.T).numpy(), points.norm(dim=1).numpy() + 1e-3
        cosines = products / norms[:, None] / np.sqrt(others.lengths)
        standing = cosines / _spread(cosines)
        votes = _votes(standing)
        photo = self.shortlisted = len(sizes)  # The photo's row follows those of the foods.
        self.votes, self._taken = votes[photo], votes[:photo].max(0, initial=0)
        fits = (products[photo:] + 1) * others.shares
        self._foods = others.facts | {
            "others.cosine": cosines[photo],
            "others.lead": cosines[photo] - np.sort(np.append(cosines[photo], 0))[-2],
            "others.standing": np.arcsinh(standing[photo] / 2),
            "others.vote": self.votes,
            "others.log_vote": np.log1p(self.votes / _LEAST_VOTE),
            "others.along": (products[photo] / others.lengths).clip(-1, 2),
            "others.fit": fits[0].clip(-1, 2),
            "others.best_region": fits.max(0).clip(-1, 2),
            "others.regions_fit": fits.mean(0).clip(-1, 2),
        }
        positions = others.positions(labels)
        self.new = others.shareable.copy()
        self.new[positions[positions >= 0]] = False

        same = positions[support.foods]
        shared = same >= 0
        agrees = shared * (cosines[np.arange(photo), same] / cosines[:photo].max(1).clip(min=1e-3)).clip(0, 1) ** 2
        ranks = (cosines[:photo] >= cosines[np.arange(photo), same, None]).sum(1)
        evidence = shared * _agreement(ranks, sizes, len(others.labels))
        self.credence = min(1.0, 2 * float(expit(_PRIOR_ODDS + evidence.sum())))
        recognised = votes[:photo].max(1)
        trust = (agrees.sum() + _PRIOR_TRUST) / (shared.sum() + 1)
        label_trust = shared * (agrees * sizes + trust) / (sizes + 1)
        self._same_words = (np.maximum(recognised, agrees) @ agrees + _PRIOR_TRUST) / (
            np.maximum(recognised, agrees).sum() + 1
        )
        # These need no label, so they also help where the person has words of their own.
        to_own = (points[:photo] @ points[photo]).numpy() / norms[:photo] / norms[photo]
        overlap, nearest = votes[:photo] @ self.votes, cosines[:photo].argmax(1)
        self.logged: Columns = self._on(same, label_trust) | {
            "others.label_trust": label_trust,
            "others.own_rarity": 1 / sizes,
            "others.own_cosine": to_own,
            "others.own_standing": np.arcsinh(to_own / _spread(to_own[None])[0] / 2),
            "others.overlap": overlap,
            "others.log_overlap": np.log1p(overlap / _LEAST_VOTE),
            "others.recognised": recognised,
            "others.lookalike": self._foods["others.standing"][nearest] * recognised,
        }
        self.overall: Columns = others.overall | {
            "others.trust": trust,
            "others.same_words": self._same_words,
            "others.tested": 1 / (1 + shared.sum()),
            "others.coverage": (shared.sum() + _PRIOR_TRUST) / (photo + 1),
            "others.history": np.log1p(min(len(memory), _LONG_HISTORY)),
            "others.best_cosine": cosines[photo].max(),
            "others.best_vote": self.votes.max(),
            "others.best_overlap": overlap.max(initial=0),
            "others.best_own_cosine": to_own.max(initial=0),
            "others.best_new": (self.votes * self.new * (1 - self._taken)).max() * self._same_words,
            "others.best_unlisted": (self.votes * self.new * (others.listed < 0)).max() * self._same_words,
            "others.best_new_fit": (self._foods["others.fit"] * self.new).max(),
        }

    def on_new(self, foods: np.ndarray) -> Columns:
        """Evidence on foods that the person has not logged, each given as a position among the others' or as -1."""
        taken = self._taken[foods] * (foods >= 0)
        return self._on(foods, self._same_words * (1 - taken)) | {
            "others.taken": taken,  # It fits the photos of a logged food, so it may be that food under another label.
            "others.unlisted": (self.others.listed[foods] < 0) * (foods >= 0),
        }

    def _on(self, foods: np.ndarray, trust: np.ndarray) -> Columns:
        columns = {name: values[foods] * (foods >= 0) for name, values in self._foods.items()}
        trusted = {f"{name}.trusted": columns[name] * trust for name in _WEIGHED_BY_TRUST}
        return {"others.known": foods >= 0, **columns, **trusted}


def _means(memory: Memory, support: Support) -> torch.Tensor:
    return memory.sums[support.foods] / memory.counts[support.foods, None]


def _agreement(ranks: np.ndarray, sizes: np.ndarray, foods: int) -> np.ndarray:
    """Log odds that a label means the same to both, from its rank among the others' foods on `sizes` photos."""
    strays = _STRAYS / (1 + np.minimum(sizes, _ENOUGH_PHOTOS))
    near = _NEAR_MISSES / np.sqrt(np.minimum(sizes, _ENOUGH_PHOTOS))
    by_rank = (1 - strays - near) * (ranks == 1) + near / (ranks * (ranks + 1))
    return np.log(strays + foods * by_rank)


def _spread(cosines: np.ndarray) -> np.ndarray:
    """Of each row, its best value aside. It differs between encoders, so values are measured in units of it."""
    squares = np.square(cosines).sum(1) - np.square(cosines.max(1, initial=0))
    return np.sqrt((squares + _PRIOR_FOODS * _PRIOR_SQUARE) / (cosines.shape[1] + _PRIOR_FOODS - 1))[:, None]


def _votes(standing: np.ndarray) -> np.ndarray:
    """A softmax in which "none of them" stands a little above the best that chance would give."""
    none = np.full((len(standing), 1), np.sqrt(2 * np.log(standing.shape[1] + 1)) + _CHANCE_MARGIN, np.float32)
    return softmax(_SHARPNESS * np.hstack([standing, none]), axis=1)[:, :-1]
