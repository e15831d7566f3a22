"""Uncertainty over people."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def margin(std: ArrayLike, people: ArrayLike) -> NDArray[np.float64]:
    """Half the width of the 95% t-interval of a mean; NaN for one person."""
    from scipy.special import stdtrit  # Slow to import.

    count = np.asarray(people, float)
    return np.asarray(stdtrit(count - 1, 0.975) * np.asarray(std, float) / np.sqrt(count))
