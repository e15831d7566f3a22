"""Stand-in inputs, and ways of looking into a plug-in."""

import io
import random
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.seeding import seeded
from pf_lightning.data.records import Record
from pf_lightning.encoders.base import Encoder, Preprocessing
from pf_lightning.simulation.plates import FOODS, STYLES, draw_plate

_START, _GAP = datetime(2024, 1, 1), timedelta(hours=7)


class StandInEncoder(Encoder):
    """Two convolutions with fixed random weights."""

    def __init__(self) -> None:
        super().__init__("stand-in", 32, Preprocessing(size=32), "fp32")
        with seeded("stand-in"):
            self.stem = nn.Conv2d(3, 8, 4, stride=4)
            self.block = nn.Conv2d(8, self.dim, 3, stride=2)

    def forward(self, images: Tensor) -> Tensor:
        return self.block(self.stem(images).relu()).mean((2, 3))


def meals(count: int) -> list[str]:
    """Labels with a repeat at the start, favourites, and new foods that come late."""
    rng, foods = random.Random(0), list(FOODS)
    return [rng.choice(foods[: 1 + position // 2]) for position in range(count)]


def records(labels: Sequence[str], folder: Path = Path()) -> list[Record]:
    """Every fifth has no time. Their photos are `STEP.png` in `folder`, if the caller draws them."""
    return [
        Record(
            PhotoFile(path=folder / f"{step}.png"),
            (label,),
            None if step % 5 == 1 else _START + step * _GAP,
            "",
            step,
            step,
            False,
        )
        for step, label in enumerate(labels, 1)
    ]


def plates(labels: Iterable[str]) -> list[Image.Image]:
    rng = random.Random(0)
    return [draw_plate(label, rng.randrange(STYLES), rng) for label in labels]


def saved_and_loaded(state: Any) -> Any:
    """`state` after a trip through a checkpoint, which may hold only tensors and plain values."""
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def same(first: Any, second: Any) -> bool:
    """Whether two nests of tensors and plain values are equal, NaN included."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())
    if isinstance(first, dict) and isinstance(second, dict):
        return same(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second, strict=True))
    return type(first) is type(second) and first == second


def weights_behind(output: Tensor) -> set[Tensor]:
    """The trainable tensors that `output` was computed from, whether or not a module lists them."""
    waiting, visited, weights = [output.grad_fn], set(), set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in visited:
            visited.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                weights.add(node.variable)
    return weights


def has_gradient(parameters: Iterable[Tensor]) -> bool:
    return any(parameter.grad is not None and parameter.grad.any() for parameter in parameters)
