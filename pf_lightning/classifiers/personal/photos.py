"""What the person's photos say. Everything is measured about their own mean, so it suits any encoder's scale."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers.personal.support import Columns, Support

_TINY = 1e-4
# The fitted weights depend on these.
_LEAST_EMPHASIS, _EMPHASIS_POWER = 0.1, 0.25
_KERNEL_RIDGE, _SCATTER_RIDGE = 0.2, 1.0
_SOFT_SHARPNESS = 10
_PRIOR_TIGHTNESS, _PRIOR_PAIRS = 0.1, 2
_CROWD = 5
_LEAST_SQUARES, _STANDING_UNIT = 0.01, 4


def photo_evidence(support: Support) -> Columns:
    if not len(support.foods):
        return {}
    centre = support.points.mean(0)
    points, means = support.points - centre, support.means - centre
    # Coordinates in which the foods differ count for more, and those that hold only noise for less.
    spread = means.square().mean(0)
    emphasis = (spread / spread.mean().clamp(min=1e-12) + _LEAST_EMPHASIS) ** _EMPHASIS_POWER
    gram = cosines_among(points * emphasis)
    to_means = _directions(means * emphasis) @ _directions(points[-1] * emphasis)
    evened = _directions(points / emphasis)
    bias = 1 / (len(gram) - 1)
    return (
        {"photos.mean": to_means.numpy() + bias, "photos.standing": _standing(to_means.numpy() + bias)}
        | neighbours("photos", gram[-1, :-1].numpy(), support)
        | neighbours("photos.evened", (evened[:-1] @ evened[-1]).numpy() + bias, support)
        | tightness("photos", gram, support)
        | _crowding(gram, support)
        | regression("kernel", gram, support, _KERNEL_RIDGE)
        | _discriminant(gram, support)
    )


def cosines_among(centred: Tensor) -> Tensor:
    """Cosines between points less their own mean, without the bias that taking it from so few gives."""
    directions = _directions(centred)
    return (directions @ directions.T).add_(1 / (len(centred) - 1))


def neighbours(prefix: str, cosines: np.ndarray, support: Support) -> Columns:
    """The nearest photo of each food, the average one, and a soft blend of the two."""
    return {
        f"{prefix}.nearest": support.highest(cosines),
        f"{prefix}.average": support.average(cosines),
        f"{prefix}.soft": np.log(support.average(np.exp(_SOFT_SHARPNESS * cosines))) / _SOFT_SHARPNESS,
    }


def tightness(prefix: str, gram: Tensor, support: Support) -> Columns:
    """The mean cosine between photos of one food: for each food, and for the person. Varied foods match less well."""
    within = ((support.members.T @ gram[:-1, :-1]) * support.members.T).sum(1) - gram.diagonal()[:-1] @ support.members
    pairs = support.sizes * (support.sizes - 1)
    usual = (float(within.sum()) + _PRIOR_PAIRS * _PRIOR_TIGHTNESS) / (int(pairs.sum()) + _PRIOR_PAIRS)
    each = (within.numpy() + _PRIOR_PAIRS * usual) / (pairs + _PRIOR_PAIRS)
    return {f"{prefix}.tightness": each, f"{prefix}.usual_tightness": usual}


def regression(prefix: str, gram: Tensor, support: Support, ridge: float) -> Columns:
    """Kernel ridge regression on one-hot foods, and the cosine to each food's mean in the space that it whitens."""
    kernel = gram.expm1().div_(np.expm1(1))
    targets = torch.cat([support.members, kernel[-1, :-1, None]], 1)
    whitened = _whiten(kernel[:-1, :-1], ridge, targets)
    fitted = (whitened[:, -1] @ whitened).numpy()
    cosines = fitted[:-1] / whitened[:, :-1].square().sum(0).sqrt().numpy()
    return {
        f"{prefix}.fit": fitted[:-1],
        f"{prefix}.cosine": cosines,
        f"{prefix}.standing": _standing(cosines),
        f"{prefix}.explained": float(fitted[-1]),
    }


def _discriminant(gram: Tensor, support: Support) -> Columns:
    """Shrinkage LDA, from inner products alone: the ways in which photos of one food differ are discounted."""
    owners, sizes = torch.from_numpy(support.owners), support.members.sum(0)
    averaging = support.members.T / sizes[:, None]
    to_means = averaging @ gram[:-1]
    residuals = gram[:-1] - to_means.index_select(0, owners)
    to_targets = torch.cat([residuals[:, :-1] @ averaging.T, residuals[:, -1:]], 1)
    scatter = residuals[:, :-1] - to_targets.index_select(1, owners)
    explained = _whiten(scatter, _SCATTER_RIDGE, to_targets)
    products = torch.cat([to_means[:, -1], gram[-1:, -1]]) - explained[:, -1] @ explained
    lengths = ((to_means[:, :-1] * averaging).sum(1) - explained[:, :-1].square().sum(0)).clamp(min=_TINY)
    return {
        "whitened.cosine": (products[:-1] / (lengths * products[-1].clamp(min=_TINY)).sqrt()).numpy(),
        "whitened.product": products[:-1].numpy(),
        "whitened.length": lengths.numpy(),
    }


def _crowding(gram: Tensor, support: Support) -> Columns:
    """A photo that is near everything is weak evidence."""
    # The highest of each row is the photo's cosine to itself.
    crowding = np.sort(gram[:-1, :-1].numpy())[:, -1 - _CROWD : -1].sum(1) / _CROWD
    return {
        "photos.uncrowded": support.highest(gram[-1, :-1].numpy() - crowding / 2),
        "photos.crowding": support.average(crowding),
    }


def _standing(values: np.ndarray) -> np.ndarray:
    """Each food's value in units of the other foods' spread, which tells as much where all cosines are small."""
    squares = np.square(values)
    others = np.maximum(squares.sum() - squares, 0)
    return np.arcsinh(values / np.sqrt((others + _LEAST_SQUARES) / len(values)) / _STANDING_UNIT)


def _directions(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1, eps=_TINY)


def _whiten(matrix: Tensor, ridge: float, columns: Tensor) -> Tensor:
    """Columns whose inner products are those under the inverse of `matrix + ridge`. Overwrites `matrix`."""
    matrix.diagonal().add_(ridge)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(matrix), columns, upper=False)
