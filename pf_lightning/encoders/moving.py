"""An encoder that is being trained."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor, nn

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.folded import FoldedConv, folded_convs, split
from pf_lightning.encoders.frozen import frozen_copy
from pf_lightning.encoders.hardware import autocast, chunk_size, compute_dtype, floats_beside

ADDED = "added"
"""The `train_from` that trains a new layer after the encoder, and none of the encoder's own."""


class MovingEncoder(nn.Module):
    """A trainable fp32 copy of an encoder, split into a frozen trunk and the tail that learns.

    `trunk(pixels)` can be computed once and kept. Calling the module on its result runs the tail.

    Args:
        pretrained: Left as it is.
        train_from: The first layer to train, `last` for the last block, `added`, or None for all.
        device: Where it runs.

    Attributes:
        starting_weights: What each of `trained_parameters` was before any training.
    """

    def __init__(self, pretrained: Encoder, train_from: str | None, device: torch.device) -> None:
        super().__init__()
        own = copy.deepcopy(pretrained)
        self.encoder = (_Extended(own) if train_from == ADDED else own).eval().to(device)
        self.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.encoder.declare_published(None)
        self.dim = pretrained.dim
        self.device = device
        self.dtype = floats_beside(compute_dtype(pretrained.precision, device, pretrained.suits_int8))
        layer = None if train_from is None else find_layer(self.encoder, train_from)
        training = layer is None
        for name, parameter in self.encoder.named_parameters():
            training = training or f"{name}.".startswith(f"{layer}.")
            parameter.requires_grad_(training)
        trunk, tail = self.encoder.children() if train_from == ADDED else split(self.encoder, layer)
        # Parameters are listed in order of definition, which need not be the order of use.
        trunk.requires_grad_(False)
        self._stages = _Stages(None if isinstance(trunk, nn.Identity) else frozen_copy(trunk, device, self.dtype), tail)
        self.starting_weights = [parameter.detach().clone() for parameter in self.trained_parameters()]

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode: BatchNorm keeps its statistics, so no photo affects another's feature."""
        return super().train(False)

    @property
    def has_trunk(self) -> bool:
        return self._stages.trunk is not None

    def trained_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    @torch.no_grad()
    def trunk(self, pixels: Tensor) -> Tensor:
        """The frozen layers' activations for a uint8 batch; the pixels themselves where every layer trains."""
        pixels, trunk = pixels.to(self.device), self._stages.trunk
        if trunk is None:
            return pixels
        with autocast(self.device, self.dtype):
            chunks = pixels.split(chunk_size(self.device))
            return torch.cat([trunk(self.encoder.preprocessing.normalise(chunk)) for chunk in chunks])

    def forward(self, activations: Tensor) -> Tensor:
        """(batch, dim) fp32 outputs. The chunks share one graph, so a batch-wide loss gets its exact gradient."""
        outputs = []
        with self.holding_weights(), autocast(self.device, self.dtype):
            for chunk in activations.split(chunk_size(self.device)):
                outputs.append(
                    self._stages.tail(chunk if self.has_trunk else self.encoder.preprocessing.normalise(chunk))
                )
        return torch.cat(outputs).float()

    @contextmanager
    def holding_weights(self) -> Iterator[None]:
        """Fold and cast the weights once for all the calls in the block, in which they must not change."""
        convs = [conv for conv in self._stages.convs if conv.folded is None]
        try:
            for conv in convs:
                conv.fold(self.dtype)
            yield
        finally:
            for conv in convs:
                conv.folded = None


class _Extended(Encoder):
    """An encoder's features, put through a linear layer that starts as the identity."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.name, encoder.dim, encoder.preprocessing, encoder.precision)
        self.features = _Finished(encoder)
        self.added = nn.utils.skip_init(nn.Linear, encoder.dim, encoder.dim, bias=False)
        nn.init.eye_(self.added.weight)

    def forward(self, images: Tensor) -> Tensor:
        return self.added(self.features(images))


class _Finished(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, images: Tensor) -> Tensor:
        return self.encoder.finish(self.encoder(images))


class _Stages:
    """Not a Module, so that the state dict holds each weight once, under the encoder's own names."""

    def __init__(self, trunk: nn.Module | None, tail: nn.Module) -> None:
        self.trunk = trunk
        self.tail = tail
        self.convs: list[FoldedConv] = folded_convs(tail)


def find_layer(encoder: Encoder, wanted: str) -> str:
    """The full name of the layer, which users give without the attribute that holds the network."""
    if wanted == "last":
        return encoder.last_block()
    if wanted == ADDED:
        return ADDED
    layers = [name for name, layer in encoder.named_modules() if name and any(True for _ in layer.parameters())]
    for name in layers:
        if wanted in (name, name.removeprefix("network.")):
            return name
    shallow = [
        short for name in layers if (short := name.removeprefix("network.")).count(".") < 2 and name != "network"
    ]
    choices = ", ".join(["last", ADDED, *shallow])
    raise InputError(f"`model.train_from`: {encoder.name} has no layer {wanted!r}. It has: {choices}")
