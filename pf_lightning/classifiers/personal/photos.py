"""What the person's photos say. Everything is measured about their own mean, so it suits any encoder's scale."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.personal.support import Columns, Support

_TINY = 1e-4


def photo_evidence(support: Support) -> Columns:
    if not len(support.foods):
        return {}
    centre = support.points.mean(0)
    gram = centred_cosines(support.points)
    to_means = F.normalize(support.means - centre, eps=_TINY) @ F.normalize(
        support.points[-1] - centre, dim=0, eps=_TINY
    )
    return (
        {"photos.mean": to_means.numpy() + 1 / (len(gram) - 1)}
        | neighbours("photos", gram, support)
        | regression("photos.wide", gram, support, sharpness=0.5, ridge=0.3)
        | regression("photos.narrow", gram, support, sharpness=2.0, ridge=0.1)
    )


def centred_cosines(points: Tensor) -> Tensor:
    """Cosines about the points' mean, less the bias of taking that mean from the points themselves."""
    directions = F.normalize(points - points.mean(0), eps=_TINY)
    return (directions @ directions.T).add_(1 / (len(points) - 1))


def neighbours(prefix: str, gram: Tensor, support: Support) -> Columns:
    """The nearest photo of each food, the average one, and a soft blend of the two."""
    cosines = gram[-1, :-1].numpy()
    return {
        f"{prefix}.nearest": support.highest(cosines),
        f"{prefix}.average": support.average(cosines),
        f"{prefix}.soft": np.log(support.average(np.exp(10 * cosines))) / 10,
    }


def regression(prefix: str, gram: Tensor, support: Support, sharpness: float, ridge: float) -> Columns:
    """Kernel ridge regression on one-hot foods, and the cosine to each food's mean in the space that it whitens."""
    kernel = gram.mul(sharpness).expm1_().div_(np.expm1(sharpness))
    targets = F.one_hot(torch.from_numpy(support.owners), len(support.foods) + 1).float()
    targets[:, -1] = kernel[-1, :-1]
    kernel.diagonal().add_(ridge)
    whitened = torch.linalg.solve_triangular(torch.linalg.cholesky(kernel[:-1, :-1]), targets, upper=False)
    fitted = (whitened[:, -1] @ whitened).numpy()
    lengths = whitened.square().sum(0).sqrt().numpy()
    cosines = fitted[:-1] / lengths[:-1]
    return {
        f"{prefix}.fit": fitted[:-1],
        f"{prefix}.cosine": cosines,
        f"{prefix}.standing": cosines / np.sqrt(np.mean(cosines**2) + _TINY),
        f"{prefix}.explained": float(fitted[-1]),
    }
