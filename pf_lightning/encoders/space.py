"""When features can be compared."""

from dataclasses import astuple, dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.hardware import without_tf32
from pf_lightning.encoders.weights import weights_digest
from pf_lightning.files.digests import digest

_PROBE_LENGTH = 8
_PROBE_TOLERANCE = 0.01


@dataclass(frozen=True)
class FeatureSpace:
    """What decides a feature, rounding aside. The device, the precision and library versions are no part of it.

    Attributes:
        model: `name@commit` of published weights; the encoder's name if it has no torch weights; else None.
        weights: A digest of weights that are local, adapted or changed.
        preprocessing: Size, crop, mean, deviation and resampling filter.
        probe: For a class from outside this package, a few numbers that sum up its feature of a fixed picture.
    """

    model: str | None
    weights: str | None
    preprocessing: tuple[float | None, ...]
    power: float
    probe: tuple[float, ...] = ()

    @classmethod
    def of(cls, encoder: Encoder) -> FeatureSpace:
        steps, published = encoder.preprocessing, encoder.published
        weights = weights_digest(encoder) if not published and encoder.state_dict() else None
        preprocessing = (steps.size, steps.crop, *steps.mean, *steps.std, steps.resample)
        return cls(
            None if weights else published or encoder.name,
            weights,
            tuple(None if value is None else float(value) for value in preprocessing),
            float(encoder.power),
            _probe(encoder) if encoder.is_plug_in else (),
        )

    @property
    def fingerprint(self) -> str:
        """For telling runs apart. Rounding can change it where there is a probe, so `matches` is the exact test."""
        return digest(astuple(replace(self, probe=tuple(round(value, 1) for value in self.probe))), 32)

    def matches(self, other: FeatureSpace) -> bool:
        same = replace(self, probe=()) == replace(other, probe=()) and len(self.probe) == len(other.probe)
        return same and np.allclose(self.probe, other.probe, rtol=0, atol=_PROBE_TOLERANCE)


StoredSpace = FeatureSpace | str
"""Files of format 1 know their feature space only by `format_1_fingerprint`."""


def format_1_fingerprint(encoder: Encoder) -> str:
    steps = encoder.preprocessing
    settings = (steps.size, steps.crop, steps.mean, steps.std, int(steps.resample), float(encoder.power))
    return weights_digest(encoder, repr(settings))


def summed_up(vector: Tensor) -> tuple[float, ...]:
    """A few random projections of a vector's direction, which change with any edit to the code that gave it."""
    directions = np.random.RandomState(0).normal(size=(_PROBE_LENGTH, len(vector)))
    return tuple((directions @ F.normalize(vector.float().cpu(), dim=0).numpy()).round(4).tolist())


@torch.no_grad()
@without_tf32
def _probe(encoder: Encoder) -> tuple[float, ...]:
    colours = np.random.RandomState(0).randint(256, size=(5, 7, 3), dtype=np.uint8)
    pixels = encoder.preprocessing.pixels(Image.fromarray(colours).resize((280, 200), Image.Resampling.NEAREST))
    device = next(iter(encoder.state_dict().values()), pixels).device
    return summed_up(encoder(encoder.preprocessing.normalise(pixels[None].to(device)))[0])
