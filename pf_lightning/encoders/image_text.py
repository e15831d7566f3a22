"""Encoders that also read food names."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.hub import PINS, fetch, loading
from pf_lightning.encoders.siglip_towers import SiglipTowers
from pf_lightning.encoders.towers import Towers
from pf_lightning.encoders.weights import load_network, read_weights

# Without its tokenizer.json, transformers builds an all but empty tokenizer and says nothing.
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


class ImageTextEncoder(Encoder):
    """A Hugging Face image-text model, such as CLIP. Its text tower is loaded when a name first needs it.

    Args:
        name: A Hugging Face model, with `@REVISION` to pin its files, or a folder that holds one.
        weights: An adapted image tower saved by `fit`.
        precision: `auto` is bf16 where the hardware has it natively. Elsewhere it is int8 for the default model on
            an x86 CPU, and otherwise fp32.
    """

    reads_names = True

    def __init__(self, name: str, weights: str | None = None, precision: Precision = "auto") -> None:
        towers = _towers_of(name)
        network, preprocessing, dim = towers.image_tower()
        if weights:
            load_network(network, read_weights(weights)[0], weights, name)
        super().__init__(towers.files.name, dim, preprocessing, precision)
        self.network = network
        self._towers, self.commit = towers, towers.files.revision
        self.declare_published(self.text_model if self.commit and not weights else None)

    @property
    def text_model(self) -> str:
        return self._towers.identity

    @property
    def temperature(self) -> float | None:
        return self._towers.temperature

    @property
    def suits_int8(self) -> bool:
        """Only the default model has been measured in it."""
        return self.commit in PINS.values() and not self.is_plug_in

    def release_weights(self) -> None:
        if not self.is_plug_in:
            self._towers.release(self.network)

    def forward(self, images: Tensor) -> Tensor:
        return self._towers.embed_images(self.network, images)

    def embed_names(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        return self._towers.embed_texts(texts, device, dtype)

    def last_block(self) -> str:
        stacks = [f"{name}.{len(part) - 1}" for name, part in self.named_modules() if isinstance(part, nn.ModuleList)]
        return stacks[-1] if stacks else super().last_block()


def _towers_of(name: str) -> Towers:
    files = fetch(name, _FILES, or_pickled=True)
    with loading(files.name, files.folder):
        kind = json.loads((files.folder / "config.json").read_bytes()).get("model_type")
    if kind == "siglip":
        return SiglipTowers(files)
    same = f"{files.name}@{files.revision}" if files.revision else name
    return Towers(fetch(same, (*_FILES, "preprocessor_config.json"), or_pickled=True))
