"""Any timm model as an encoder."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torch import Tensor, nn

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.base import Encoder, Head, Preprocessing
from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.hub import PINS, WEIGHTS, fetch, loading, split_revision
from pf_lightning.encoders.imports import without_wandb
from pf_lightning.encoders.weights import load_network, read_weights
from pf_lightning.files.formats import Format

Norm = Literal["original", "group"]
Auto = Literal["auto"]


@dataclass(frozen=True)
class _Description:
    """What a weights file says of its encoder. One from another program says nothing."""

    name: str | None = None
    norm: Norm | None = None
    image_size: int = 224
    crop: float | None = 0.875
    labels: list[str] | None = None


_DESCRIPTION = Format("description of an encoder", _Description, first_unnumbered=True)


class TimmEncoder(Encoder):
    """A timm model's pooled features.

    Args:
        name: A timm model, with or without `timm/`. `@REVISION` after it pins its files on the hub.
        weights: A local file instead of the published weights: safetensors, a state dict, or a checkpoint of
            `pretrain` or of lightning-bolts' SimSiam. A file written by this package brings its own `name` and `norm`.
        norm: `group` for `weights` that were trained with GroupNorm in place of the model's BatchNorm.
        image_size: Side of the input. `auto` is the model's published one; null is that of `weights`, else 224.
        crop: Share of the short side that the centre crop keeps; null squeezes in the whole photo. `auto` is the
            published one. For both, `weights` and the models of the shipped configs have their own: 224 and 0.875,
            unless the file says otherwise.
        power: Each coordinate's magnitude is raised to this before features are compared.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    def __init__(
        self,
        name: str = "timm/resnet50.a1_in1k",
        weights: str | None = None,
        norm: Norm = "original",
        image_size: int | Auto | None = "auto",
        crop: float | Auto | None = "auto",
        power: float = 1.0,
        precision: Precision = "auto",
    ) -> None:
        if weights is None and norm == "group":
            raise InputError(
                "GroupNorm destroys a network trained with BatchNorm: `pretrain` with it, and give weights"
            )
        if isinstance(crop, int | float) and not 0 < crop <= 1:
            raise InputError(f"the encoder's crop must be above 0 and at most 1, not {crop}")
        tensors, stored = read_weights(weights) if weights else ({}, {})
        described = _DESCRIPTION.read(stored, weights) if stored else _Description()
        name, norm = described.name or name, described.norm or norm
        own = None if weights else _published_input(name)
        size = (own or described).image_size if image_size == "auto" else image_size or described.image_size
        kept = (own or described).crop if crop == "auto" else crop
        network, published = build_network(name, size, norm, pretrained=weights is None)
        name = split_revision(name)[0]
        if weights:
            load_network(network, tensors, weights, name)
        settings: Any = network.pretrained_cfg
        super().__init__(
            f"{name} ({Path(weights).name})" if weights else name,
            getattr(network, "head_hidden_size", network.num_features),  # type: ignore[arg-type]
            Preprocessing(size, kept, tuple(settings["mean"]), tuple(settings["std"])),
            precision,
            power,
        )
        self.network = network
        self.commit = published and split_revision(published)[1]
        self.declare_published(published)
        self.description = {"name": name, "norm": norm, "image_size": size, "crop": kept}
        self._from_timm = {"image_size": size, "crop": kept} if own else {}
        if described.labels and power == 1:
            self.head = Head(described.labels, tensors["head.weight"].float(), tensors["head.bias"].float())

    @property
    def resolved(self) -> dict[str, Any]:
        return super().resolved | self._from_timm

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    def last_block(self) -> str:
        stages = [(name, part) for name, part in self.network.named_children() if isinstance(part, nn.Sequential)]
        if not stages:
            raise InputError(f"`model.train_from`: cannot tell the last block of {self.name}; name a layer")
        name, stage = [(name, part) for name, part in stages if len(part)][-1]
        return f"network.{name}.{list(stage.named_children())[-1][0]}"


def _published_input(name: str) -> _Description | None:
    """None for the models that we pin, which states and fitted weights know at our own size and crop."""
    with without_wandb():
        import timm

    with loading(name):
        about = timm.models.get_pretrained_cfg(split_revision(name.removeprefix("timm/"))[0])
    if about is None or about.hf_hub_id in PINS:
        return None
    crop = None if about.crop_mode == "squash" else min(about.crop_pct, 1.0)
    return _Description(image_size=about.input_size[-1], crop=crop)


def build_network(name: str, image_size: int, norm: Norm, pretrained: bool) -> tuple[nn.Module, str | None]:
    """The timm model without its classifier, and the `name@commit` of its weights if they come from timm's own hub.

    With `group`, GroupNorm layers replace its BatchNorm ones.
    """
    with without_wandb():
        import timm

    model, revision = split_revision(name.removeprefix("timm/"))
    options: dict[str, Any] = {}
    files = None
    with loading(name):
        if not timm.is_model(model):
            raise InputError(f"{name}: timm has no model of that name")
        about = timm.models.get_pretrained_cfg(model)
    if about and about.fixed_input_size:
        options["img_size"] = image_size
    if pretrained and about and (about.hf_hub_id or "").startswith("timm/") and not about.hf_hub_filename:
        files = fetch(f"{about.hf_hub_id}@{revision or ''}".rstrip("@"))
        options["pretrained_cfg_overlay"] = {"file": str(files.folder / WEIGHTS), "custom_load": False}
    elif pretrained and revision:
        raise InputError(f"{name}: timm fetches this model itself, so it takes no revision")
    with loading(name, files.folder if files else None):
        network: nn.Module = timm.create_model(model, pretrained=pretrained, num_classes=0, **options)
    if norm == "group":
        _swap_in_group_norm(network)
    return network, f"timm/{model.partition('.')[0]}.{about.tag}@{files.revision}" if files and files.revision else None


def _swap_in_group_norm(network: nn.Module) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            group_norm = nn.GroupNorm(math.gcd(32, layer.num_features), layer.num_features)
            # Keeps timm's zero start for the last norm of each residual branch.
            group_norm.load_state_dict({"weight": layer.weight, "bias": layer.bias})
            activation = getattr(layer, "act", None)
            network.set_submodule(name, group_norm if activation is None else nn.Sequential(group_norm, activation))
