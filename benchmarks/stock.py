"""The stock recipe: the same job, written the way the Lightning and lightly tutorials teach. It uses none of our code.

python -m benchmarks.stock PRECISION nearest DIARY      prints the accuracy
python -m benchmarks.stock PRECISION step DIARY FIRST STEPS      prints the seconds a SimSiam step
"""

import os
import random
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pytorch_lightning as pl
import timm
import torch
import torch.nn.functional as F
from lightly.loss import NegativeCosineSimilarity
from lightly.models.modules import SimSiamPredictionHead, SimSiamProjectionHead
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from benchmarks.step_clock import StepClock

TO_INPUT = [
    v2.ToImage(),
    v2.ToDtype(torch.float32, scale=True),
    v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
]
PLAIN = v2.Compose([v2.Resize(256, v2.InterpolationMode.BICUBIC), v2.CenterCrop(224), *TO_INPUT])
AUGMENTED = v2.Compose([v2.RandomResizedCrop(224, scale=(0.2, 1.0)), v2.RandomHorizontalFlip(), *TO_INPUT])
# On a CPU, workers would only take cores from the network.
WORKERS = min(8, os.cpu_count() or 1) if torch.cuda.is_available() else 0


class Photos(Dataset[Tensor]):
    def __init__(self, paths: list[Path], transform: v2.Compose) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


class Nearest(pl.LightningModule):
    def __init__(self, backbone: torch.nn.Module, labels: list[str]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.backbone, self.labels = backbone.eval(), labels
        self.memory: list[Tensor] = []
        self.hits = 0

    def configure_optimizers(self) -> Any:
        return None

    @torch.no_grad()
    def embed(self, images: Tensor) -> Tensor:
        return F.normalize(self.backbone(images.to(self.device)).float(), dim=1)

    def training_step(self, image: Tensor, step: int) -> None:
        feature = self.embed(image)[0]
        if self.memory:
            self.hits += self.labels[int((torch.stack(self.memory) @ feature).argmax())] == self.labels[step]
        self.memory.append(feature)


class OnlineSimSiam(Nearest):
    """From step `first` on: 32 RS+DIL pairs, one SGD step with BatchNorm frozen, and the whole memory re-embedded."""

    def __init__(self, backbone: torch.nn.Module, labels: list[str], paths: list[Path], first: int) -> None:
        super().__init__(backbone, labels)
        self.first = first
        self.projector = SimSiamProjectionHead(2048, 2048, 2048)
        self.predictor = SimSiamPredictionHead(2048, 512, 2048)
        self.criterion = NegativeCosineSimilarity()
        # The loaders read these lists of batches afresh at each pass, so their workers can stay alive.
        self.pair_batches: list[list[int]] = []
        self.memory_batches: list[list[int]] = []
        options: dict[str, Any] = {"num_workers": WORKERS, "persistent_workers": WORKERS > 0, "pin_memory": WORKERS > 0}
        self.pairs = DataLoader(Photos(paths, AUGMENTED), batch_sampler=self.pair_batches, **options)
        self.history = DataLoader(Photos(paths, PLAIN), batch_sampler=self.memory_batches, **options)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-4)

    def training_step(self, image: Tensor, step: int) -> None:
        if step + 1 < self.first:
            return
        super().training_step(image, step)
        by_food: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels[: step + 1]):
            by_food.setdefault(label, []).append(index)
        pairs = [random.sample(food, min(2, len(food))) for food in random.choices(list(by_food.values()), k=32)]
        self.pair_batches[:] = [[pair[0] for pair in pairs], [pair[-1] for pair in pairs]]
        a, b = (self.projector(self.backbone(view.to(self.device))) for view in self.pairs)
        loss = (self.criterion(self.predictor(a), b.detach()) + self.criterion(self.predictor(b), a.detach())) / 2
        optimizer: Any = self.optimizers()
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()
        self.memory_batches[:] = [batch.tolist() for batch in torch.arange(step + 1).split(32)]
        self.memory = list(torch.cat([self.embed(images) for images in self.history]))


def main(precision: Any, work: str, diary: str, first: str = "0", steps: str = "0") -> None:
    backbone = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0)
    accuracies = []
    for _, rows in pd.read_csv(diary).groupby("person"):
        rows = rows[: int(first) + int(steps)] if work == "step" else rows
        paths, labels, clock = [Path(diary).parent / image for image in rows["image"]], list(rows["label"]), StepClock()
        model = OnlineSimSiam(backbone, labels, paths, int(first)) if work == "step" else Nearest(backbone, labels)
        trainer = pl.Trainer(
            max_epochs=1, devices=1, precision=precision, logger=False, enable_checkpointing=False, callbacks=[clock]
        )
        trainer.fit(model, DataLoader(Photos(paths, PLAIN), num_workers=WORKERS))
        if work == "step":
            print(f"\n{clock.mean_of_last(int(steps))}")
            return
        accuracies.append(model.hits / len(rows))
    print(f"\n{sum(accuracies) / len(accuracies)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
