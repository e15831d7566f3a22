"""What food names say, under an encoder that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pf_lightning.classifiers.personal.background import Background, Reading
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.odds import expit
from pf_lightning.classifiers.personal.support import Columns, Support

_OFFERED, _FOODS_SAMPLED = 16, 16
# A match is a name's log odds on a photo, less what a fitting name would score. The fitted weights depend on these.
_FLOOR, _CEILING, _USUAL_MATCH, _FAR_BEHIND = -25.0, 10, -8, -15
_HALF_FITS, _FIT_SOFTNESS = -5, 1.5
_PRIOR_TRUST, _PRIOR_COVERAGE, _COVERAGE_FOODS = 0.7, 0.8, 64
_VOCABULARY_SIZES = (30, 3000)
_REST_TEMPERATURE = 2
_FITTING_COSINE = 0.13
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


def weigh_names(
    lexicon: Lexicon, support: Support, reading: Reading, labels: Sequence[str]
) -> tuple[Columns, Offers, Columns]:
    """Evidence on the shortlisted foods, on unlogged ones, and on the photo and person as a whole."""
    listed, scale = lexicon.positions(labels), lexicon.background.scale
    matches = scale * (lexicon.vectors @ reading.feature).numpy() - reading.levels[-1]
    unlogged = np.delete(np.arange(len(matches)), listed[listed >= 0])
    unlogged = unlogged[np.argsort(-matches[unlogged], kind="stable")]
    vectors = lexicon.vectors_of([labels[food] for food in support.foods])
    offered = lexicon.vectors[unlogged[: _OFFERED + 1]]
    on_photos = scale * (support.points[:-1] @ torch.cat([vectors, offered]).T).numpy() - reading.levels[:-1, None]
    on_photos = on_photos.clip(min=_FLOOR)

    match = (scale * (vectors @ reading.feature).numpy() - reading.levels[-1]).clip(_FLOOR, _CEILING)
    logged, trust = _on_logged(match, on_photos[:, : len(vectors)], support)
    logged |= {
        name: values * logged["names.label_trust"]
        for name, values in _contrasts(vectors, lexicon.background, reading).items()
    }
    best_logged, best_unlogged = match.max(initial=_FLOOR), matches[unlogged[:1]].max(initial=_FLOOR)
    covered = listed[-_COVERAGE_FOODS:] >= 0
    shared: Columns = {
        "names.trust": trust,
        "names.coverage": np.log((covered.sum() + _PRIOR_COVERAGE) / ((~covered).sum() + 1 - _PRIOR_COVERAGE)),
        **_covered(lexicon, support, reading),
        "names.clarity": reading.clarity,
        "names.best_unlogged": best_unlogged,
        "names.best_logged": best_logged,
        "names.best": max(best_unlogged, best_logged),
        "names.vocabulary": np.log(np.clip(len(matches), *_VOCABULARY_SIZES)),
    }
    offers = _offers(
        lexicon, unlogged, matches[unlogged], on_photos[:, len(vectors) :], support, reading, vectors, trust
    )
    return logged, offers, shared


def _offers(
    lexicon: Lexicon,
    foods: np.ndarray,
    matches: np.ndarray,
    on_photos: np.ndarray,
    support: Support,
    reading: Reading,
    logged: Tensor,
    trust: float,
) -> Offers:
    if not len(foods):
        return Offers(foods, matches, {})
    vectors = lexicon.vectors[foods[: _OFFERED + 1]]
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
        "names.lead": (match - match[min(1, len(match) - 1)]).clip(_FAR_BEHIND, _CEILING),
        "names.common": lexicon.common[foods[: _OFFERED + 1]] * ~is_rest,
        "names.fame": lexicon.fame[foods[: _OFFERED + 1]] * ~is_rest,
        **{name: values * ~is_rest for name, values in _contrasts(vectors, lexicon.background, reading).items()},
        "names.generic": (vectors @ lexicon.background.centre).numpy() * ~is_rest,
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


def _contrasts(names: Tensor, background: Background, reading: Reading) -> dict[str, np.ndarray]:
    """A dish's name fits all of it better than its parts, and an ingredient's does not."""
    in_whole, in_windows = background.scale * (reading.contrasts @ (names - background.centre).T).numpy()
    return {"names.in_whole": in_whole, "names.in_windows": in_windows}


def _covered(lexicon: Lexicon, support: Support, reading: Reading) -> Columns:
    """Whether the list has the person's foods, judged by their photos, and so whatever the person calls them."""
    latest = (support.sizes.cumsum() - 1)[:: 1 + len(support.sizes) // _FOODS_SAMPLED]
    cosines = (support.points[latest] @ lexicon.vectors.T).amax(1).numpy()
    matches = (lexicon.background.scale * cosines - reading.levels[latest]).clip(_FLOOR, _CEILING)
    return {
        "names.covered": (_fits(matches).sum() + _PRIOR_COVERAGE) / (len(latest) + 1),
        "names.covered_match": matches.sum() / (len(latest) + 1),
        "names.covered_cosine": (cosines.sum() + _FITTING_COSINE) / (len(latest) + 1),
        "names.best_cosine": float((lexicon.vectors @ reading.feature).max()),
    }


def _fits(matches: np.ndarray) -> np.ndarray:
    """Near 1 for a name that scores among a photo's best, and near 0 for any other."""
    return expit((matches - _HALF_FITS) / _FIT_SOFTNESS)


def _usual(on_photos: np.ndarray, support: Support) -> np.ndarray:
    """How far above other names each scores on the person's foods at large; such a name matches too easily."""
    usual = support.average(on_photos).sum(0) / (len(support.foods) + 3)
    return usual - usual.sum() / max(len(usual), 1)
