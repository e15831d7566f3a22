"""SigLIP's two halves, run straight from its weight files."""

import json
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from safetensors import safe_open
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.encoders.hardware import autocast
from pf_lightning.encoders.hub import loading
from pf_lightning.encoders.pieces import read_pieces
from pf_lightning.encoders.siglip_layers import Block, ImageTower, Shape
from pf_lightning.encoders.towers import TEXT_LENGTH, Towers
from pf_lightning.encoders.weights import read_checkpoint

_IMAGES, _TEXTS = "vision_model.", "text_model."


class _NoRandomStart(TorchFunctionMode):
    """Drawing weights, even on the meta device, imports parts of torch's compiler, which takes up to a second."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        return None if function.__name__.endswith(("uniform_", "normal_")) else function(*arguments, **options or {})


class SiglipTowers(Towers):
    """SigLIP, and SigLIP 2 of fixed resolution. The text tower is read a layer at a time, and is never held."""

    def image_tower(self) -> tuple[Any, Preprocessing, int]:
        shape, half = self._shape("vision_config"), (0.5, 0.5, 0.5)
        with torch.device("meta"), _NoRandomStart():
            network = ImageTower(shape)
        self._logit_scale = self._tensors("logit_scale").get("")
        preprocessing = Preprocessing(shape.image_size, None, half, half, Image.Resampling.BILINEAR)
        return self._filled(network, _IMAGES).eval(), preprocessing, shape.hidden_size

    def release(self, network: Any) -> None:
        self._filled(network, _IMAGES)  # A file's pages take no memory until they are read.

    def embed_images(self, network: Any, images: Tensor) -> Tensor:
        return network(images)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        """SigLIP was trained with no attention mask. Texts go one by one, as kernels round differently in a batch."""
        with loading(self.files.name, self.files.folder):
            shape, pieces = self._shape("text_config"), read_pieces(self.files.folder, self.identity)
        ids = pieces([text.lower() for text in texts], TEXT_LENGTH) if pieces else self._tokens(texts).input_ids
        words, places = (self._tensor(f"{_TEXTS}embeddings.{kind}_embedding.weight") for kind in ("token", "position"))
        rows = list((words[torch.as_tensor(ids)].float() + places[:TEXT_LENGTH]).to(device).split(1))
        with torch.device("meta"), _NoRandomStart():
            block, norm = Block(shape), shape.norm()
            head = nn.Linear(shape.hidden_size, len(self._tensor(f"{_TEXTS}head.bias")))
        for number in range(shape.num_hidden_layers):
            self._filled(block, f"{_TEXTS}encoder.layers.{number}.").to(device)
            with autocast(device, dtype):
                rows = list(map(block, rows))
        ending = nn.Sequential(self._filled(norm, f"{_TEXTS}final_layer_norm."), self._filled(head, f"{_TEXTS}head."))
        return torch.cat([ending.to(device)(row[:, -1]) for row in rows])

    def _shape(self, section: str) -> Shape:
        given = json.loads((self.files.folder / "config.json").read_bytes()).get(section) or {}
        return Shape(**{field.name: given[field.name] for field in fields(Shape) if field.name in given})

    def _filled(self, network: nn.Module, prefix: str) -> nn.Module:
        # The hub's files never change, but a user's own might while they are mapped.
        tensors = {
            name: tensor.to(torch.float32, copy=not self.files.revision)
            for name, tensor in self._tensors(prefix).items()
        }
        with loading(self.files.name, self.files.folder):
            missing = network.load_state_dict(tensors, strict=False, assign=True).missing_keys
        if missing:
            raise InputError(f"{self.files.name}: not a whole image-text model: {len(missing)} weights are missing")
        return network

    def _tensor(self, name: str) -> Tensor:
        with loading(self.files.name, self.files.folder):
            return self._tensors(name)[""]

    def _tensors(self, prefix: str) -> dict[str, Tensor]:
        """By the rest of their names."""
        found: dict[str, Tensor] = {}
        with loading(self.files.name, self.files.folder):
            for path in self.files.weights:
                if path.suffix != ".safetensors":
                    found |= {name: tensor for name, tensor in self._pickled.items() if name.startswith(prefix)}
                    continue
                with safe_open(path, "pt") as file:
                    found |= {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118
        return {name.removeprefix(prefix): tensor for name, tensor in found.items()}

    @cached_property
    def _pickled(self) -> dict[str, Tensor]:
        return dict(read_checkpoint(self.files.weights[0]))
