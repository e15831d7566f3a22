"""The arithmetic of cumulative accuracy, which the metric and the reports share."""

from collections.abc import Set

import numpy as np
from numpy.typing import ArrayLike, NDArray


def f1_score(predicted: Set[object], eaten: Set[object]) -> float:
    """For one meal. With one food on each side it is 1 or 0, and with nothing eaten it is NaN: no score."""
    return 2 * len(predicted & eaten) / (len(predicted) + len(eaten)) if eaten else np.nan


def best_f1(reachable: int, eaten: int) -> float:
    """That of predicting just the `reachable` ones of the foods eaten; NaN likewise."""
    return 2 * reachable / (reachable + eaten) if eaten else np.nan


def cumulative_share(scores: ArrayLike) -> NDArray[np.float64]:
    """C(1), C(2), …: the mean of the scores so far. A step whose score is NaN does not count."""
    values = np.asarray(scores, float)
    counts = (~np.isnan(values)).cumsum()
    return np.nancumsum(values) / np.where(counts, counts, np.nan)


def margin(std: ArrayLike, people: ArrayLike) -> NDArray[np.float64]:
    """Half the width of the 95% t-interval of a mean; NaN for one person."""
    from scipy.special import stdtrit  # Slow to import.

    count = np.asarray(people, float)
    return np.asarray(stdtrit(count - 1, 0.975) * np.asarray(std, float) / np.sqrt(count))
