"""What food names say, under an encoder that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit
from torch import Tensor

from pf_lightning.classifiers.context import Context, KnownFoods
from pf_lightning.classifiers.personal.background import SCALE, Background, Reading, embed_names
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.labels import food_key
from pf_lightning.core.uncopied import Uncopied

_OFFERED = 16
# A match is a name's log odds on a photo, less what a fitting name would score. The fitted weights depend on these.
_FLOOR, _CEILING, _USUAL_MATCH, _FAR_BEHIND = -25.0, 10, -8, -15
_HALF_FITS, _FIT_SOFTNESS = -5, 1.5
_PRIOR_TRUST, _PRIOR_COVERAGE, _COVERAGE_FOODS = 0.7, 0.8, 64
_VOCABULARY_SIZES = (30, 3000)
_REST_TEMPERATURE = 2
_UNRELATED_NAMES = 0.8  # Their cosine.


@dataclass(frozen=True)
class Offers:
    """Vocabulary foods that the person has not logged: the best few by name, then one candidate for all the rest.

    Attributes:
        foods: Positions in the vocabulary, best first.
        rest: How the last candidate's probability is shared among the foods that it stands for.
    """

    foods: np.ndarray
    rest: np.ndarray
    columns: Columns

    @property
    def size(self) -> int:
        return len(self.foods) - len(self.rest) + bool(len(self.rest))

    def spread(self, probabilities: np.ndarray) -> np.ndarray:
        """The candidates' probabilities as one for each of `foods`."""
        return np.append(probabilities[:_OFFERED], probabilities[-1:] * self.rest)


class Lexicon(Uncopied):
    """A vocabulary under the diary's labels. Names that share a label are one food, with their mean vector.

    An alias whose name is outside the vocabulary says how to read its label, and adds no candidate.
    """

    def __init__(self, context: Context, names: Sequence[str], background: Background) -> None:
        self.embedder = context.embedder
        self.background = background
        labels: dict[str, str] = {}
        keys = [food_key(context.label_for(name)) for name in names]
        for key, name in zip(keys, names, strict=True):
            labels.setdefault(key, context.label_for(name))
        self.known = KnownFoods(list(labels.values()))
        self.index = {key: position for position, key in enumerate(labels)}
        outside = sorted(context.aliases.keys() - set(map(food_key, names)))
        keys += [food_key(context.label_for(name)) for name in outside]
        self._places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        vectors = embed_names(self.embedder, [*names, *outside])
        owners = torch.tensor([self._places[key] for key in keys])
        sums = vectors.new_zeros(len(self._places), vectors.shape[1]).index_add_(0, owners, vectors)
        self._readings = F.normalize(sums)
        self.vectors = self._readings[: len(labels)]

    def weigh(self, support: Support, reading: Reading, labels: Sequence[str]) -> tuple[Columns, Offers, Columns]:
        """Evidence on the shortlisted foods, on unlogged ones, and on the photo and person as a whole."""
        listed = np.array([self.index.get(food_key(label), -1) for label in labels], dtype=np.int64)
        matches = SCALE * (self.vectors @ reading.feature).numpy() - reading.levels[-1]
        unlogged = np.delete(np.arange(len(matches)), listed[listed >= 0])
        unlogged = unlogged[np.argsort(-matches[unlogged], kind="stable")]
        vectors = self._vectors_of([labels[food] for food in support.foods])
        offered = self.vectors[unlogged[: _OFFERED + 1]]
        on_photos = SCALE * (support.points[:-1] @ torch.cat([vectors, offered]).T).numpy() - reading.levels[:-1, None]
        on_photos = on_photos.clip(min=_FLOOR)

        match = (SCALE * (vectors @ reading.feature).numpy() - reading.levels[-1]).clip(_FLOOR, _CEILING)
        logged, trust = _on_logged(match, on_photos[:, : len(vectors)], support)
        best_logged, best_unlogged = match.max(initial=_FLOOR), matches[unlogged[:1]].max(initial=_FLOOR)
        covered = listed[-_COVERAGE_FOODS:] >= 0
        shared: Columns = {
            "names.trust": trust,
            "names.coverage": np.log((covered.sum() + _PRIOR_COVERAGE) / ((~covered).sum() + 1 - _PRIOR_COVERAGE)),
            "names.clarity": reading.clarity,
            "names.best_unlogged": best_unlogged,
            "names.best_logged": best_logged,
            "names.best": max(best_unlogged, best_logged),
            "names.vocabulary": np.log(np.clip(len(matches), *_VOCABULARY_SIZES)),
        }
        offers = self._offers(unlogged, matches[unlogged], on_photos[:, len(vectors) :], support, vectors, trust)
        return logged, offers, shared

    def _vectors_of(self, labels: Sequence[str]) -> Tensor:
        places = np.array([self._places.get(food_key(label), -1) for label in labels], dtype=np.int64)
        vectors = self._readings[places]
        if len(own := np.flatnonzero(places < 0)):
            vectors[own] = embed_names(self.embedder, [labels[position] for position in own.tolist()])
        return vectors

    def _offers(
        self,
        foods: np.ndarray,
        matches: np.ndarray,
        on_photos: np.ndarray,
        support: Support,
        logged: Tensor,
        trust: float,
    ) -> Offers:
        if not len(foods):
            return Offers(foods, matches, {})
        vectors = self.vectors[foods[: _OFFERED + 1]]
        match = matches[: _OFFERED + 1].copy()
        rest = np.exp((matches[_OFFERED:] - match[-1]) / _REST_TEMPERATURE)
        is_rest = np.arange(len(match)) == _OFFERED
        match[is_rest] += _REST_TEMPERATURE * np.log(max(rest.sum(), 1))
        share = (match - np.logaddexp.reduce(match)).clip(min=_FLOOR)
        columns: Columns = {
            "names.match": match.clip(_FLOOR, _CEILING),
            "names.share": share,
            "names.share_by_person": share * trust,
            "names.rest": is_rest,
            "names.generic": (vectors @ self.background.centre).numpy() * ~is_rest,
            "names.usual": _usual(on_photos, support) * ~is_rest,
            # A name that fits the photos of a logged food is probably that food under another label.
            "names.taken": support.average(_fits(on_photos)).max(0, initial=0) * ~is_rest,
            "names.synonym": (vectors @ logged.T).numpy().max(1, initial=_UNRELATED_NAMES) * ~is_rest,
        }
        return Offers(foods, rest / max(rest.sum(), 1), columns)


def _on_logged(match: np.ndarray, on_photos: np.ndarray, support: Support) -> tuple[Columns, float]:
    """Each label's match to the photo, weighed by how well it fitted its own photos; and that trust for the person."""
    own = on_photos[np.arange(len(on_photos)), support.owners]
    fits = support.average(_fits(own))
    trust = (fits.sum() + _PRIOR_TRUST) / (len(fits) + 1)
    label_trust = (fits * support.sizes + trust) / (support.sizes + 1)
    return {
        "names.match": match,
        "names.fits": _fits(match),
        "names.label_trust": label_trust,
        "names.match_by_label": (match - _USUAL_MATCH) * label_trust,
        "names.match_by_person": (match - _USUAL_MATCH) * trust,
        "names.fits_by_label": _fits(match) * label_trust,
        "names.shortfall": np.minimum(match - support.average(own), 0) * label_trust,
        "names.behind": np.maximum(match - match.max(initial=_FLOOR), _FAR_BEHIND) * label_trust,
        "names.usual": _usual(on_photos, support) * label_trust,
    }, trust


def _fits(matches: np.ndarray) -> np.ndarray:
    """Near 1 for a name that scores among a photo's best, and near 0 for any other."""
    return expit((matches - _HALF_FITS) / _FIT_SOFTNESS)


def _usual(on_photos: np.ndarray, support: Support) -> np.ndarray:
    """How far above other names each scores on the person's foods at large; such a name matches too easily."""
    usual = support.average(on_photos).sum(0) / (len(support.foods) + 3)
    return usual - usual.sum() / max(len(usual), 1)
