"""The encoder and a linear head, trained by cross-entropy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from timm.optim import param_groups_weight_decay
from torch import Tensor, nn
from torchmetrics import MeanMetric

from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.encoders.hardware import Precision, autocast, compute_dtype
from pf_lightning.encoders.timm_encoder import Norm, build_network
from pf_lightning.encoders.weights import DESCRIPTION_KEY

# Unit-length features give logits too small for a confident softmax.
LOGIT_SCALE = 16.0
_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class ModelSettings:
    """The network and its optimiser.

    Attributes:
        start: From the model's published weights, or from random ones.
        name: A timm model.
        norm: `group` replaces BatchNorm with GroupNorm before training; `batch` keeps the model's own layers.
        image_size: Side of the input.
        lr: AdamW's peak rate, reached after 5% of the steps and then decayed along a cosine.
        weight_decay: On everything but biases and norms.
        label_smoothing: Of the cross-entropy.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    start: Literal["published", "random"]
    name: str = "timm/resnet50.a1_in1k"
    norm: Literal["batch", "group"] = "batch"
    image_size: int = 224
    lr: float = 1e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.1
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        if not (self.image_size > 0 and self.lr > 0 and self.weight_decay >= 0 and 0 <= self.label_smoothing < 1):
            raise InputError("model: image_size and lr must be above 0, weight_decay from 0, label_smoothing in [0, 1)")


class PretrainingModule(LightningModule):
    """Classifies uint8 images. Its checkpoint is `weights` for `TimmEncoder`, head included.

    Args:
        settings: The network and its optimiser.
        labels: The classes, in the order of the targets.
        seed: Of the starting weights and of dropout.
        resuming: A checkpoint will supply the weights, so none are downloaded.
    """

    def __init__(self, settings: ModelSettings, labels: Sequence[str], seed: int = 0, resuming: bool = False) -> None:
        super().__init__()
        self.settings, self.seed = settings, seed
        norm: Norm = "group" if settings.norm == "group" else "original"
        self.description = {"name": settings.name, "norm": norm, "image_size": settings.image_size, "labels": [*labels]}
        with seeded(seed, "weights"):
            published = settings.start == "published" and not resuming
            network: Any = build_network(settings.name, settings.image_size, norm, published)[0]
            self.head = nn.Linear(getattr(network, "head_hidden_size", network.num_features), len(labels))
        if norm == "group" and not any(isinstance(layer, nn.GroupNorm) for layer in network.modules()):
            raise InputError(f"model.norm: {settings.name} has no BatchNorm for GroupNorm to replace")
        self.network = network.to(memory_format=torch.channels_last)
        colours = network.pretrained_cfg
        self.preprocessing = Preprocessing(settings.image_size, mean=tuple(colours["mean"]), std=tuple(colours["std"]))
        self.train_loss = MeanMetric(nan_strategy="disable")
        self.val_accuracy = MeanMetric()
        self.history: list[dict[str, float]] = []

    def forward(self, pixels: Tensor) -> Tensor:
        with autocast(self.device, compute_dtype(self.settings.precision, self.device)):
            features = self.network(self.preprocessing.normalise(pixels))
        return LOGIT_SCALE * self.head(F.normalize(features.float(), dim=1))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        pixels, targets = batch
        with seeded(self.seed, self.global_step, self.global_rank, device=self.device):
            loss = F.cross_entropy(self(pixels), targets, label_smoothing=self.settings.label_smoothing)
        self.train_loss.update(loss.detach())
        return loss

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        pixels, targets = batch
        self.val_accuracy.update((self(pixels).argmax(dim=1) == targets).float())

    def on_train_epoch_end(self) -> None:
        """Runs after validation and before the checkpoint, so a diverged epoch never replaces a sound one."""
        figures = {}
        for name, metric in (("train_loss", self.train_loss), ("val_accuracy", self.val_accuracy)):
            figures[name] = float(metric.compute())
            metric.reset()
        if not (math.isfinite(figures["train_loss"]) and all(part.isfinite().all() for part in self.parameters())):
            raise TrainingError(f"training diverged in epoch {self.current_epoch + 1}: lower model.lr")
        self.log_dict(figures, sync_dist=True)
        self.history.append({"epoch": self.current_epoch + 1, **figures})

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimiser = torch.optim.AdamW(param_groups_weight_decay(self, self.settings.weight_decay), self.settings.lr)
        steps = self.trainer.estimated_stepping_batches

        def share_of_peak(step: int) -> float:
            return min(1, (step + 1) / (_WARM_UP_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share_of_peak)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[DESCRIPTION_KEY] = self.description
