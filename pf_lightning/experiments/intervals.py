"""Intervals and tests for a mean over people, each of whom was run under one seed or several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
"""(..., people, seeds). A person with no score is NaN under every seed."""

_DIGITS = 12  # Beyond these, equal scores differ by rounding, which a test would take for a finding.


@dataclass(frozen=True)
class Estimate:
    """A mean, half the width of its 95% interval, and the two-sided p-value of its being 0. One person gives NaN."""

    mean: Any
    margin: Any
    p: Any


@np.errstate(divide="ignore", invalid="ignore")
def estimate(scores: Scores, baseline: Scores | None = None) -> Estimate:
    """The mean of `scores`, less that of a `baseline` on the same people. With one seed this is the paired t-test.

    The spread between people already holds the luck that a seed brings to each person alone. What it brings to
    everyone at once is added, from an analysis of variance, and the degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtr, stdtrit  # Slow to import.

    each = (scores.mean(-1) - (0 if baseline is None else baseline.mean(-1))).round(_DIGITS)
    people = np.isfinite(each).sum(-1)
    mean = (np.nansum(each, -1) / people).round(_DIGITS)
    terms = [(np.nansum((each - mean[..., None]) ** 2, -1) / (people - 1) / people, people - 1)]
    for side in (scores, baseline):
        if side is not None and side.shape[-1] > 1:
            terms += _shared_luck(side, people)
    variance = sum(term for term, _ in terms)
    freedom = variance**2 / sum(term**2 / own for term, own in terms)
    freedom = np.fmax(freedom, np.minimum(people - 1, 1))
    error = np.sqrt(variance)
    t = np.where(mean == 0, 0 * error, np.abs(mean) / error)
    return Estimate(mean, stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -t))


def _shared_luck(scores: Scores, people: Any) -> list[tuple[Any, Any]]:
    """The variance that the seeds' own effect adds to the mean, as two terms with their degrees of freedom."""
    seeds, luck = scores.shape[-1], scores - scores.mean(-1, keepdims=True)
    shared = np.nansum(luck, -2) / people[..., None]
    between, within = seeds - 1, (people - 1) * (seeds - 1)
    of_seeds = (shared**2).sum(-1) / between / seeds
    by_chance = np.nansum((luck - shared[..., None, :]) ** 2, (-2, -1)) / within / (people * seeds)
    shows = of_seeds > by_chance
    return [(of_seeds * shows, between), (-by_chance * shows, within)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Each raised so that, under a level of 5%, the chance of any false finding among them is at most 5%."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, raised[order.argsort()]))
