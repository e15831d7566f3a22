"""From evidence to probabilities: by the person's own records, and then revised by other people's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pf_lightning.classifiers.personal.advice import Advice
from pf_lightning.classifiers.personal.evidence import Comparison, Evidence, Table
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.odds import expit, logit, softmax
from pf_lightning.classifiers.personal.scoring import PRIOR, REVISED_KINDS, REVISED_MEAL_KINDS, Weights
from pf_lightning.classifiers.personal.support import Columns

_NEW_FOODS_WEIGHED = 12
_LEAST, _MOST = 1e-5, 1 - 1e-3


@dataclass(frozen=True)
class Chances:
    """Probabilities. Those of a photo's only food sum to 1; those of a meal's foods need not.

    Attributes:
        logged: Of the support's shortlist, and then of the person's other foods.
        new: Of the food list's foods in its order, and once revised also of the others'. It is 0 for a logged one.
        unknown: Of any other food.
    """

    logged: np.ndarray
    new: np.ndarray
    unknown: float

    def towards(self, other: Chances, share: float) -> Chances:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Chances(*((1 - share) * own + share * theirs for own, theirs in pairs))


def as_only_food(weights: Weights, comparison: Comparison, labels: Sequence[str], lexicon: Lexicon | None) -> Chances:
    evidence = comparison.evidence(comparison.query.eaten_at, labels, lexicon)
    logged, *unlogged = weights.logits(evidence).values()
    logged = _with_the_rest(logged, len(comparison.support.others))
    chances, new = softmax(np.concatenate([logged, *unlogged])), np.zeros(len(lexicon.labels) if lexicon else 0)
    if evidence.offers:
        new[evidence.offers.foods] = evidence.offers.spread(chances[len(logged) : -1])
    return Chances(chances[: len(logged)], new, float(chances[-1]))


def as_a_meal(
    weights: Weights, comparison: Comparison, labels: Sequence[str], lexicon: Lexicon | None, alone: Chances
) -> Chances:
    """Given the chances of each food as the only one."""
    if not labels:
        return alone
    support = comparison.support
    present, new = weights.logits(
        comparison.meal_evidence(alone.logged[: len(support.foods)], labels, lexicon)
    ).values()
    scale = float(expit(new[0])) / max(alone.new.sum() + alone.unknown, 1e-300)
    return Chances(expit(_with_the_rest(present, len(support.others))), scale * alone.new, scale * alone.unknown)


class Revision:
    """Chances by the person's own records, beside the others' advice. Scorers that know no better leave them be.

    Attributes:
        weighed: The few new foods that are scored one by one, as positions in the revised `Chances.new`.
        evidence: On the logged foods, on those, and on all the rest together.
    """

    def __init__(self, own: Chances, advice: Advice, meal: bool) -> None:
        self._meal, self._credence, listed = meal, advice.agreement.credence, len(own.new)
        unlogged, places = own.new.sum() + own.unknown, advice.others.listed
        # A listed food that the others know becomes one candidate, among theirs.
        both = np.flatnonzero(advice.new & (places >= 0) & (places < listed))
        by_name = np.append(own.new, np.zeros(len(places)))
        synonyms = np.bincount(places[both])[places[both]]  # They share its chance, where they count as several foods.
        by_name[listed + both], by_name[places[both]] = own.new[places[both]] / synonyms, 0
        self._own = replace(own, new=by_name)
        self._new = by_name + np.append(np.zeros(listed), unlogged * advice.votes * advice.new)
        best = np.argsort(-self._new, kind="stable")[:_NEW_FOODS_WEIGHED]
        self.weighed = best[self._new[best] > 0]
        self._rest = own.unknown + np.delete(self._new, self.weighed).sum()

        overall = advice.overall | {
            "own.best": max(own.logged.max(initial=0), own.new.max(initial=0)),
            "own.best_name": own.new.max(initial=0) / max(unlogged, 1e-300),
            "own.unlogged": np.log(unlogged + _LEAST),
        }
        shortlist, name = own.logged[: len(advice.agreement.meant)], by_name[self.weighed]
        new = advice.on_new(np.maximum(self.weighed - listed, -1)) | {
            "own.name": name / max(unlogged, 1e-300),
            "own.log_name": np.log1p(name / _LEAST),
        }
        parts: tuple[tuple[np.ndarray, Columns], ...] = (
            (shortlist, advice.logged),
            (self._new[self.weighed], new),
            (np.array([self._rest]), {}),
        )
        self.evidence = Evidence(
            {
                kind: Table(len(prior), {PRIOR: self._odds(prior), "own.chance": prior, **columns, **overall})
                for kind, (prior, columns) in zip(REVISED_MEAL_KINDS if meal else REVISED_KINDS, parts, strict=True)
            },
            None,
        )

    def chances(self, weights: Weights) -> Chances:
        logged, weighed, rest = weights.logits(self.evidence).values()
        # The foods off the shortlist move with the least likely one on it.
        off = self._own.logged[len(logged) :]
        logits = np.concatenate([_with_the_rest(logged, len(off)), weighed, rest])
        revised = expit(logits) if self._meal else softmax(logits)
        scale = revised[-1] / max(self._rest, 1e-300)
        new = self._new * scale
        new[self.weighed] = revised[len(self._own.logged) : -1]
        advised = Chances(revised[: len(self._own.logged)], new, float(self._own.unknown * scale))
        return self._own.towards(advised, self._credence)

    def _odds(self, chances: np.ndarray) -> np.ndarray:
        return logit(chances.clip(_LEAST, _MOST)) if self._meal else np.log(chances + _LEAST)


def _with_the_rest(logits: np.ndarray, rest: int) -> np.ndarray:
    """Together, the foods off the shortlist are as likely as the least likely one on it."""
    shares = 1 / (len(logits) + np.arange(rest))
    return np.append(logits, logits.min() + np.log(shares / shares.sum())) if rest else logits
