"""How far a classifier's probabilities can be trusted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_BINS = 15
PRECISIONS = (95, 98)


@dataclass(frozen=True)
class Bin:
    """A point of a reliability diagram: the mean probability of some photos' best foods, and the share of hits."""

    probability: float
    hits: float
    photos: int


@dataclass(frozen=True)
class Acceptance:
    """The `share` of the scored photos whose probability is at least `threshold`, which is None if none will do."""

    share: float
    threshold: float | None


def reliability(probability: ArrayLike, hits: ArrayLike) -> list[Bin]:
    """Those of 15 bins of equal width that hold any photos."""
    table = pd.DataFrame({"probability": np.asarray(probability, float), "hits": np.asarray(hits, float)})
    bins = table.groupby((table["probability"] * _BINS).clip(upper=_BINS - 1).astype(int))
    return [Bin(float(own["probability"].mean()), float(own["hits"].mean()), len(own)) for _, own in bins]


def calibration_error(probability: ArrayLike, hits: ArrayLike) -> float:
    """Expected calibration error of the top prediction."""
    bins = reliability(probability, hits)
    return float(np.average([abs(one.probability - one.hits) for one in bins], weights=[one.photos for one in bins]))


def acceptance(rows: pd.DataFrame) -> dict[int, Acceptance]:
    """For each of `PRECISIONS`, the lowest threshold at which so many % of the accepted photos' best foods are right.

    It is empty for a classifier that gives no probabilities.
    """
    scored = rows.dropna(subset="f1")
    above = scored.groupby("probability")["hit"].agg(["sum", "count"])[::-1].cumsum()
    accepted = {}
    for precision in PRECISIONS if len(above) else ():
        sure = above.loc[100 * above["sum"] >= precision * above["count"], "count"]
        found = (float(sure.iloc[-1] / len(scored)), float(sure.index[-1])) if len(sure) else (0.0, None)
        accepted[precision] = Acceptance(*found)
    return accepted


def auroc(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """The chance that a positive outscores a negative; None without both."""
    from sklearn.metrics import roc_auc_score  # Slow to import, and only calibrated methods need it.

    return float(roc_auc_score(positives, scores)) if len(np.unique(positives)) == 2 else None
