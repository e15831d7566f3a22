"""Figures from one method's rows of `predictions.csv`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pf_lightning.core.accuracy import cumulative_share

_CALIBRATION_BINS = 15


def report_steps(length: int) -> list[int]:
    """The quarters of the longest pattern: 75, 150, 225 and 300 for the paper's."""
    return sorted({max(1, round(length * quarter / 4)) for quarter in (1, 2, 3, 4)})


def curves(rows: pd.DataFrame, hits: "pd.Series[Any] | None" = None) -> pd.DataFrame:
    """C(t) with a row for each step and a column for each person, NaN after a person's last record."""
    table = rows.assign(hit=rows["hit"] if hits is None else hits).pivot(index="step", columns="person", values="hit")
    return table.astype(float).apply(cumulative_share)


def by_person(rows: pd.DataFrame, hits: "pd.Series[Any] | None" = None) -> "pd.Series[float]":
    """Each person's share of hits in these rows."""
    return (rows["hit"] if hits is None else hits).astype(float).groupby(rows["person"], sort=False).mean()


def margin(std: ArrayLike, people: ArrayLike) -> NDArray[np.float64]:
    """Half the width of the 95% t-interval of a mean; NaN for one person."""
    from scipy.special import stdtrit  # Slow to import.

    count = np.asarray(people, float)
    return np.asarray(stdtrit(count - 1, 0.975) * np.asarray(std, float) / np.sqrt(count))


def calibration_error(confidence: ArrayLike, hits: ArrayLike) -> float:
    """Expected calibration error of the top prediction, over 15 bins of equal width."""
    confidence = np.asarray(confidence, float)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(hits, float))).sum() / len(bins))


def auroc(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """The chance that a positive outscores a negative; None without both."""
    from sklearn.metrics import roc_auc_score  # Slow to import, and only calibrated methods need it.

    return float(roc_auc_score(positives, scores)) if len(np.unique(positives)) == 2 else None
