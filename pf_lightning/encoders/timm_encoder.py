"""Any timm model as an encoder."""

import math
from pathlib import Path
from typing import Any, Literal

import timm
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn

from pf_lightning.encoders.base import Encoder, Head, Preprocessing
from pf_lightning.encoders.weights import fetching, load_network, read_weights
from pf_lightning.errors import InputError
from pf_lightning.hardware import Precision

Norm = Literal["original", "group"]


class TimmEncoder(Encoder):
    """A timm model's pooled features.

    Args:
        name: A timm model, with or without `timm/`.
        weights: A local file instead of the published weights: safetensors, a state dict, or a checkpoint of
            `pretrain` or of lightning-bolts' SimSiam. A file written by this package brings its own `name` and `norm`.
        norm: `group` for `weights` that were trained with GroupNorm in place of the model's BatchNorm.
        image_size: Side of the input; by default the one that `weights` was trained at, else 224.
        crop: Share of the short side that the centre crop keeps; null squeezes in the whole photo.
        power: Each coordinate's magnitude is raised to this before features are compared.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    def __init__(
        self,
        name: str = "timm/resnet50.a1_in1k",
        weights: str | None = None,
        norm: Norm = "original",
        image_size: int | None = None,
        crop: float | None = 0.875,
        power: float = 1.0,
        precision: Precision = "auto",
    ) -> None:
        if weights is None and norm == "group":
            raise InputError(
                "GroupNorm destroys a network trained with BatchNorm: `pretrain` with it, and give weights"
            )
        if crop is not None and not 0 < crop <= 1:
            raise InputError(f"the encoder's crop must be above 0 and at most 1, not {crop}")
        tensors, described = read_weights(weights) if weights else ({}, {})
        name, norm = described.get("name", name), described.get("norm", norm)
        size = image_size or described.get("image_size", 224)
        network = build_network(name, size, norm, pretrained=weights is None)
        if weights:
            load_network(network, tensors, weights, name)
        settings: Any = network.pretrained_cfg
        super().__init__(
            f"{name} ({Path(weights).name})" if weights else name,
            getattr(network, "head_hidden_size", network.num_features),  # type: ignore[arg-type]
            Preprocessing(size, crop, tuple(settings["mean"]), tuple(settings["std"])),
            precision,
            power,
        )
        self.network = network
        self.description = {"name": name, "norm": norm, "image_size": size}
        if "labels" in described and power == 1:
            self.head = Head(described["labels"], tensors["head.weight"].float(), tensors["head.bias"].float())

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    def last_block(self) -> str:
        stages = [(name, part) for name, part in self.network.named_children() if isinstance(part, nn.Sequential)]
        if not stages:
            raise InputError(f"train_from: cannot tell the last block of {self.name}; name a layer")
        name, stage = [(name, part) for name, part in stages if len(part)][-1]
        return f"network.{name}.{list(stage.named_children())[-1][0]}"


def build_network(name: str, image_size: int, norm: Norm, pretrained: bool) -> nn.Module:
    """The timm model without its classifier. With `group`, GroupNorm layers replace its BatchNorm ones."""
    model = name.removeprefix("timm/")
    with fetching(name):
        if not timm.is_model(model):
            raise InputError(f"{name}: timm has no model of that name")
        options: dict[str, Any] = {}
        if (published := timm.models.get_pretrained_cfg(model)) is not None:
            if published.fixed_input_size:
                options["img_size"] = image_size
            # A downloaded model opens without asking the hub again.
            cached = published.hf_hub_id and try_to_load_from_cache(published.hf_hub_id, "model.safetensors")
            if pretrained and isinstance(cached, str):
                options["pretrained_cfg_overlay"] = {"file": cached, "custom_load": False}
        network: nn.Module = timm.create_model(model, pretrained=pretrained, num_classes=0, **options)
    if norm == "group":
        _swap_in_group_norm(network)
    return network


def _swap_in_group_norm(network: nn.Module) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            group_norm = nn.GroupNorm(math.gcd(32, layer.num_features), layer.num_features)
            # Keeps timm's zero start for the last norm of each residual branch.
            group_norm.load_state_dict({"weight": layer.weight, "bias": layer.bias})
            activation = getattr(layer, "act", None)
            network.set_submodule(name, group_norm if activation is None else nn.Sequential(group_norm, activation))
