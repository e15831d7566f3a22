"""The arithmetic of cumulative accuracy, which the metric and the reports share."""

from collections.abc import Set

import numpy as np
from numpy.typing import ArrayLike, NDArray


def f1_score(predicted: Set[object], eaten: Set[object]) -> float:
    """For one meal. With one food on each side it is 1 or 0, and with nothing eaten it is NaN: no score."""
    return 2 * len(predicted & eaten) / (len(predicted) + len(eaten)) if eaten else np.nan


def cumulative_share(scores: ArrayLike) -> NDArray[np.float64]:
    """C(1), C(2), …: the mean of the scores so far. A step whose score is NaN does not count."""
    values = np.asarray(scores, float)
    counts = (~np.isnan(values)).cumsum()
    return np.nancumsum(values) / np.where(counts, counts, np.nan)
