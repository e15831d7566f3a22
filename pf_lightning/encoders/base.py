"""The base class of encoders."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.weights import weights_digest

_SAMPLES = 64


def pixels_of(photo: Image.Image) -> Tensor:
    """(3, height, width) uint8. Importing torchvision for this would take a second."""
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1)


@dataclass(frozen=True)
class Preprocessing:
    """How a photo becomes the network's input.

    Attributes:
        size: Side of the square input, in pixels.
        crop: Share of the short side that the centre crop keeps; None squeezes in the whole photo.
    """

    size: int = 224
    crop: float | None = 0.875
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    resample: Image.Resampling = Image.Resampling.BICUBIC

    @property
    def short_side(self) -> int:
        """The least short side at which a photo can be decoded without being enlarged afterwards."""
        return round(self.size / (self.crop or 1))

    def pixels(self, photo: Image.Image) -> Tensor:
        """(3, size, size) uint8."""
        box = None
        if self.crop is not None:
            side = min(photo.size) * self.crop
            left, top = (photo.width - side) / 2, (photo.height - side) / 2
            box = (left, top, left + side, top + side)
        return pixels_of(photo.resize((self.size, self.size), self.resample, box))

    def normalise(self, pixels: Tensor) -> Tensor:
        """A uint8 batch as channels-last floats."""
        mean, std = (255 * torch.tensor(values, device=pixels.device).view(3, 1, 1) for values in (self.mean, self.std))
        return pixels.to(torch.float32, memory_format=torch.channels_last, copy=True).sub_(mean).div_(std)


@dataclass(frozen=True)
class Head:
    """A linear classifier over unit-length features."""

    labels: Sequence[str]
    weight: Tensor
    bias: Tensor


class Encoder(nn.Module, ABC):
    """A network from a batch of images to one vector each.

    A subclass builds its layers and writes `forward`. Batching, precision, caching and freezing are done for it.

    Args:
        name: Shown in results.
        dim: Length of a feature.
        preprocessing: How a photo becomes the input.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
        power: Each coordinate's magnitude is raised to this before features are compared.
    """

    head: Head | None = None
    """The classifier that the encoder was pretrained with, if it has one over foods."""

    reads_names = False
    """Whether `embed_names` puts food names in the space of the photos."""

    regions = 0
    """How many regions of a photo `look` gives beside the whole."""

    commit: str | None = None
    """The revision on the hub that its files came from."""

    _declared: tuple[str, str] | None = None

    def __init__(
        self,
        name: str,
        dim: int,
        preprocessing: Preprocessing | None = None,
        precision: Precision = "auto",
        power: float = 1.0,
    ) -> None:
        super().__init__()
        if power <= 0:
            raise InputError(f"the encoder's power must be above 0, not {power}")
        self.name = name
        self.dim = dim
        self.preprocessing = preprocessing or Preprocessing()
        self.precision = precision
        self.power = power

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """(batch, 3, size, size) normalised floats to (batch, dim)."""

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For an encoder that sets `regions`: what it makes of the images, and where to look again.

        Returns:
            (batch, 1 + regions, dim): what `forward` gives, then all of the food, then parts of it.
            (batch, 4): left, top, right and bottom of a close-up, as shares of the image; (0, 0, 1, 1) for none.
        """
        raise NotImplementedError

    def embed_names(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        """(texts, dim), for an encoder that sets `reads_names`. A row must not depend on the other texts."""
        raise NotImplementedError

    def declare_published(self, model: str | None) -> None:
        """Say that the weights are now exactly those of `name@commit`, so that they need never be hashed whole."""
        self._declared = (model, weights_digest(self, samples=_SAMPLES)) if model else None

    @property
    def published(self) -> str | None:
        """What was declared, unless a sample of the weights shows that they have been trained or replaced since."""
        if self._declared is None or self._declared[1] != weights_digest(self, samples=_SAMPLES):
            return None
        return self._declared[0]

    @property
    def resolved(self) -> dict[str, Any]:
        """Arguments whose meaning came from the hub or from a library, and so could change."""
        return {"name": f"{self.name}@{self.commit}"} if self.commit else {}

    @property
    def text_model(self) -> str:
        """Stands for the weights and tokenizer behind `embed_names`."""
        return weights_digest(self, self.name)

    @property
    def temperature(self) -> float | None:
        """What its cosines between photos and names were divided by in training, if that is known."""
        return None

    @property
    def suits_int8(self) -> bool:
        """Whether its linear layers may run in int8, as they then do by default on a CPU without bf16."""
        return False

    def release_weights(self) -> None:
        """Give back their memory, if they can be read again. Only for published weights that nobody else holds."""

    @property
    def plain_settings(self) -> str:
        """A plug-in's attributes that are plain values, which may change its vectors where a probe does not show it."""
        own = {name: value for name, value in vars(self).items() if name not in ("power", "precision")}
        return json.dumps(own, default=lambda value: None, skipkeys=True) if self.is_plug_in else ""

    @property
    def is_plug_in(self) -> bool:
        return not type(self).__module__.startswith(f"{__package__}.")

    def last_block(self) -> str:
        """The name of the layer from which `train_from: last` trains."""
        return [name for name, layer in self.named_children() if any(True for _ in layer.parameters())][-1]

    def finish(self, outputs: Tensor) -> Tensor:
        """The network's outputs as the unit-length fp32 features that classifiers compare."""
        features = outputs.float()
        if self.power != 1:
            features = features.sign() * features.abs() ** self.power
        return F.normalize(features, dim=-1)
