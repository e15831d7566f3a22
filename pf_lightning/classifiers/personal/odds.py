"""Between probabilities and log-odds. SciPy has these too, but importing it would slow every start by a tenth."""

import numpy as np
import torch
from numpy.typing import ArrayLike


def expit(odds: ArrayLike) -> np.ndarray:
    return torch.tensor(np.asarray(odds)).sigmoid().numpy()


def logit(chances: ArrayLike) -> np.ndarray:
    return torch.tensor(np.asarray(chances)).logit().numpy()


def softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return torch.tensor(logits).softmax(-1).numpy()
