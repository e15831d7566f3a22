"""The contract of an encoder."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.conformance import probes
from pf_lightning.conformance.findings import Findings
from pf_lightning.core.seeding import seeded
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders import Embedder, Encoder, MovingEncoder
from pf_lightning.encoders.hardware import CPU

_FOODS = ("peas", "tofu", "beetroot")
_ROUNDING = 1e-3


def check_encoder(encoder: Encoder, trainable: bool = True) -> None:
    """Raise a `ConformanceError` that lists everything wrong with `encoder`, which is left as it is.

    Args:
        encoder: With its weights loaded.
        trainable: False for one that is never used with an SSL method.
    """
    found = Findings(encoder, Encoder)
    with found.trying("on batches of 1 and 3 photos"), seeded("conformance"), torch.enable_grad():
        encoder = copy.deepcopy(encoder).eval().to(CPU).requires_grad_()
        encoder.precision = "fp32"
        photos = [load_photo(plate, encoder.preprocessing.short_side) for plate in probes.plates(_FOODS)]
        pixels = torch.stack([encoder.preprocessing.pixels(photo) for photo in photos])
        outputs = _check_forward(found, encoder, pixels)
        if not found.problems:
            with found.trying("when it is run frozen"):
                found.require(
                    _alike(Embedder(encoder, CPU).embed(photos[0]), encoder.finish(outputs[0])),
                    "its features change when torch.fx traces it: let `forward` depend only on images and weights",
                )
            if trainable:
                with found.trying("when its last block is trained (if it never will be, pass trainable=False)"):
                    _check_training(found, encoder, pixels[:1], outputs[:1])
        if encoder.reads_names:
            with found.trying("when it embeds food names"):
                _check_names(found, encoder)
    found.conclude()


def _alike(first: Tensor, second: Tensor) -> bool:
    return bool(torch.dist(F.normalize(first, dim=-1), F.normalize(second, dim=-1)) <= _ROUNDING)


def _check_forward(found: Findings, encoder: Encoder, pixels: Tensor) -> Tensor:
    def run(count: int) -> Tensor:
        return encoder(encoder.preprocessing.normalise(pixels[:count]))

    with torch.no_grad():
        outputs = run(len(pixels))
    if not (
        found.require(
            outputs.shape == (len(pixels), encoder.dim),
            f"`forward` gives {tuple(outputs.shape)} for {len(pixels)} photos: it must give (photos, dim), and dim is "
            f"{encoder.dim}",
        )
        and found.require(outputs.isfinite().all(), "its features are not finite")
    ):
        return outputs
    alone = run(1)
    found.require(alone.shape == (1, encoder.dim), "one photo must give (1, dim): use `flatten(1)`, not `squeeze()`")
    found.require(not _alike(outputs[:1], outputs[1:2]), "different photos get the same feature")
    found.require(
        probes.weights_behind(alone) <= set(encoder.parameters()),
        "some weights are missing from its state dict, so they are lost on saving and the feature cache cannot tell "
        "when they change: keep layers as attributes or in an nn.ModuleList",
    )
    if found.require(
        _alike(alone, run(1)), "one photo gets different features in evaluation mode: turn off dropout and other noise"
    ):
        found.require(
            _alike(alone, outputs[:1]),
            "a photo's feature depends on its batch mates, which lets later photos into a prediction: use no "
            "statistics of the batch, such as those of a BatchNorm without running ones",
        )
    return outputs


def _check_training(found: Findings, encoder: Encoder, pixels: Tensor, expected: Tensor) -> None:
    moving = MovingEncoder(encoder, "last", CPU)
    outputs = moving(moving.trunk(pixels))
    found.require(_alike(outputs, expected), "its features change when it is split at `last_block` for training")
    if outputs.requires_grad:
        outputs.backward(torch.randn_like(outputs))
    found.require(
        probes.has_gradient(moving.trained_parameters()),
        "no gradient reaches its last block: take `no_grad` and `detach` out of `forward`, let `last_block` name a "
        "layer that it uses, or pass trainable=False",
    )


@torch.no_grad()
def _check_names(found: Findings, encoder: Encoder) -> None:
    together, alone = (encoder.embed_names(names, CPU, torch.float32) for names in (_FOODS, _FOODS[:1]))
    if found.require(together.shape == (len(_FOODS), encoder.dim), "`embed_names` must give (texts, dim)"):
        found.require(
            _alike(together[:1], alone), "a name's vector depends on the other names: pad all to one fixed length"
        )
