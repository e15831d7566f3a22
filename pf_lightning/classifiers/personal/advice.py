"""What other people's records say of a photo, and how far they have agreed with this person's."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.base import Query
from pf_lightning.classifiers.personal.odds import expit, logit, softmax
from pf_lightning.classifiers.personal.others import Others
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.memory import Memory

# The fitted weights depend on these.
_SHARPNESS, _CHANCE_MARGIN, _LEAST_VOTE = 1.5, 0.5, 1e-4
_PRIOR_SQUARE, _PRIOR_FOODS = 0.01, 3
_PRIOR_TRUST, _PRIOR_ODDS, _STRAYS, _NEAR_MISSES = 0.7, 1.0, 0.3, 0.3
_IN_COMMON, _BY_CHANCE = 0.45, 0.15  # The share of a person's labels that their own cuisine has, and that another does.
_ENOUGH_PHOTOS, _LONG_HISTORY = 9, 300
_WEIGHED_BY_TRUST = ("others.standing", "others.vote", "others.log_vote", "others.fit", "others.along")


class Verdicts:
    """Features read by the others' discriminants. Each array has a row for each feature and a column for each food."""

    def __init__(self, others: Others, features: Tensor) -> None:
        self.points = others.whiten(features)
        self.products = (self.points @ others.means.T).numpy()
        self.cosines = self.products / (self.points.norm(dim=1, keepdim=True).numpy() + 1e-3) / np.sqrt(others.lengths)
        self.standing = _standing(self.cosines)
        # "None of them" stands a little above the best that chance would give.
        none = np.full((len(features), 1), np.sqrt(2 * np.log(len(others.labels) + 1)) + _CHANCE_MARGIN, np.float32)
        self.votes = softmax(_SHARPNESS * np.hstack([self.standing, none]))[:, :-1]


class Agreement:
    """How the others read the mean photo of each shortlisted food. They never saw those photos, so it is a fair test.

    Attributes:
        credence: Falls from 1 to 0 as the labels that both use come to look unrelated, or to be very few.
        meant: For each food, the probability that the others mean the same by its label; 0 if they do not use it.
        label_trust: For each food, how well they recognise it under that label.
        same_words: The share of the foods that they recognise for which they have the person's label.
    """

    def __init__(self, means: Verdicts, same: np.ndarray, sizes: np.ndarray) -> None:
        shared, of_label = same >= 0, means.cosines[np.arange(len(same)), same]
        ranks = (means.cosines >= of_label[:, None]).sum(1)
        odds = shared * _odds_of_one_meaning(ranks, sizes, means.cosines.shape[1])
        self.meant = shared * expit(logit(_shrunk(expit(odds), shared)) + odds)
        one_cuisine = np.log(np.where(shared, _IN_COMMON / _BY_CHANCE, (1 - _IN_COMMON) / (1 - _BY_CHANCE))).sum()
        self.credence = min(1.0, 2 * float(expit(_PRIOR_ODDS + min(odds.sum(), one_cuisine))))
        fits = shared * (of_label / means.cosines.max(1).clip(min=1e-3)).clip(0, 1) ** 2
        self.trust = _shrunk(fits, shared)
        self.label_trust = shared * (fits * sizes + self.trust) / (sizes + 1)
        self.same_words = _shrunk(fits, np.maximum(means.votes.max(1), fits))


class Advice:
    """Evidence from the others on one photo.

    Attributes:
        votes: The probability of each of the others' foods, by their records alone. The rest is that of none of them.
        new: Whether each of the others' foods may be suggested, and is one that the person has not logged.
        logged: On each shortlisted food.
        overall: On the photo and the person as a whole.
    """

    def __init__(self, others: Others, query: Query, memory: Memory, support: Support, labels: Sequence[str]) -> None:
        self.others, sizes = others, memory.counts[support.foods].numpy()
        parts = query.pretrained_feature[None] if query.regions is None else query.regions
        own = support.means if memory.pretrained is None else memory.pretrained.sums[support.foods] / _column(sizes)
        photo, means = Verdicts(others, parts), Verdicts(others, own.view(len(sizes), parts.shape[1]))
        positions = others.positions(labels)
        same = positions[support.foods]
        self.agreement = agreement = Agreement(means, same, sizes)
        self.votes, self._taken = photo.votes[0], means.votes.max(0, initial=0)
        self.new = others.shareable & ~np.isin(np.arange(len(others.labels)), positions)
        self._foods = others.facts | _on_foods(photo, others)
        outside = ((positions < 0).sum() + _PRIOR_FOODS * others.unheard_of) / (len(positions) + _PRIOR_FOODS)
        self._outside = float(logit(outside))

        likeness = _likeness(photo, means, sizes, others, same, agreement)
        self.logged: Columns = self._on(same, agreement.meant, agreement.label_trust) | likeness
        self.logged["others.lookalike"] = self._foods["others.standing"][means.cosines.argmax(1)] * means.votes.max(1)
        new_votes = self.votes * self.new * agreement.same_words
        self.overall: Columns = others.overall | {
            "others.trust": agreement.trust,
            "others.same_words": agreement.same_words,
            "others.tested": 1 / (1 + (same >= 0).sum()),
            "others.outside": self._outside,
            "others.history": np.log1p(min(len(memory), _LONG_HISTORY)),
            "others.best_cosine": photo.cosines[0].max(),
            "others.best_vote": self.votes.max(),
            "others.best_overlap": likeness["others.overlap"].max(initial=0),
            "others.best_own_cosine": likeness["others.own_cosine"].max(initial=0),
            "others.best_new": (new_votes * (1 - self._taken)).max(),
            "others.best_unlisted": (new_votes * (others.listed < 0)).max(),
            "others.best_new_fit": (self._foods["others.fit"] * self.new).max(),
        }

    def on_new(self, foods: np.ndarray) -> Columns:
        """On foods that the person has not logged, each given as a position among the others' or as -1."""
        known = foods >= 0
        taken = self._taken[foods] * known
        return self._on(foods, known, known * self.agreement.same_words * (1 - taken)) | {
            "others.taken": taken,  # It fits the photos of a logged food, so it may be that food under another label.
            "others.unlisted": (self.others.listed[foods] < 0) * known,
            "others.unheard_of": self._outside * ~known,
        }

    def _on(self, foods: np.ndarray, weight: np.ndarray, trust: np.ndarray) -> Columns:
        columns = {name: values[foods] * weight for name, values in self._foods.items()}
        return {"others.known": weight, **columns, **{f"{n}.trusted": columns[n] * trust for n in _WEIGHED_BY_TRUST}}


def _on_foods(photo: Verdicts, others: Others) -> dict[str, np.ndarray]:
    """Of each of the others' foods, from the feature of the photo's food and then those of its windows."""
    cosines, fits = photo.cosines[0], ((photo.products + 1) * others.shares).clip(-1, 2)  # the latter by least squares
    return {
        "others.cosine": cosines,
        "others.lead": cosines - np.sort(np.append(cosines, np.zeros(1)))[-2],
        "others.standing": np.arcsinh(photo.standing[0] / 2),
        "others.vote": photo.votes[0],
        "others.log_vote": np.log1p(photo.votes[0] / _LEAST_VOTE),
        "others.along": (photo.products[0] / others.lengths).clip(-1, 2),
        "others.fit": fits[0],
        "others.best_region": fits.max(0),
        "others.regions_fit": fits.mean(0),
    }


def _likeness(
    photo: Verdicts, means: Verdicts, sizes: np.ndarray, others: Others, same: np.ndarray, agreement: Agreement
) -> dict[str, np.ndarray]:
    """The photo beside the person's own foods, as the others see both. It also helps where they use other words."""
    theirs = agreement.meant * np.minimum(others.counts[same], _ENOUGH_PHOTOS)
    pooled = means.points * _column(sizes) + others.means[same] * _column(theirs)
    to_own, to_pooled = (F.cosine_similarity(one, photo.points[:1]).numpy() for one in (means.points, pooled))
    overlap = means.votes @ photo.votes[0]
    return {
        "others.label_trust": agreement.label_trust,
        "others.own_rarity": 1 / sizes,
        "others.own_cosine": to_own,
        "others.own_standing": np.arcsinh(_standing(to_own[None])[0] / 2),
        "others.pooled_cosine": to_pooled,
        "others.pooled_standing": np.arcsinh(_standing(to_pooled[None])[0] / 2),
        "others.overlap": overlap,
        "others.log_overlap": np.log1p(overlap / _LEAST_VOTE),
        "others.recognised": means.votes.max(1),
    }


def _odds_of_one_meaning(ranks: np.ndarray, sizes: np.ndarray, foods: int) -> np.ndarray:
    """Log odds, from a label's rank among the others' foods on the mean of `sizes` photos. By chance it is any rank."""
    photos = np.minimum(sizes, _ENOUGH_PHOTOS)
    strays, near = _STRAYS / (1 + photos), _NEAR_MISSES / np.sqrt(photos)
    return np.log(strays + foods * ((1 - strays - near) * (ranks == 1) + near / (ranks * (ranks + 1))))


def _standing(cosines: np.ndarray) -> np.ndarray:
    """In units of each row's spread, its best value aside. That differs between encoders."""
    squares = np.square(cosines).sum(1) - np.square(cosines.max(1, initial=0))
    return cosines / np.sqrt((squares + _PRIOR_FOODS * _PRIOR_SQUARE) / (cosines.shape[1] + _PRIOR_FOODS - 1))[:, None]


def _shrunk(values: np.ndarray, weights: np.ndarray) -> float:
    return float((values @ weights + _PRIOR_TRUST) / (weights.sum() + 1))


def _column(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).float()[:, None]
