"""The arithmetic of cumulative accuracy, which the metric and the reports share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def cumulative_share(hits: ArrayLike) -> NDArray[np.float64]:
    """C(1), C(2), …: the share of hits in the steps so far."""
    values = np.asarray(hits, float)
    return values.cumsum() / np.arange(1, len(values) + 1)
