"""One person's online training of the encoder."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, MovingEncoder
from pf_lightning.encoders.hardware import chunk_size, without_tf32
from pf_lightning.encoders.moving import ADDED
from pf_lightning.ssl.base import SSLMethod
from pf_lightning.ssl.replay import Replay
from pf_lightning.ssl.sampling import History, Sampler
from pf_lightning.ssl.views import Views

_LAZY_REFRESH_EVERY = 25
_COLLAPSED_SHARE = 0.02
_PHOTOS_TO_JUDGE_COLLAPSE = 8
Backward = Callable[[Tensor], object]


@dataclass(frozen=True)
class Schedule:
    """What is trained, and when.

    Args:
        batch_size: Pairs an update.
        train_from: The first layer to train, such as `layer4`, or `last` for the last block; null trains all.
            `added` trains only a new linear layer after the encoder.
        update_from: The first labelled photo that brings an update, counting from 1.
        refresh_every: Updates between re-embeddings of the memory.
        refresh_lazily: Where that is 1 and every classifier goes by the nearest photos, re-embed for each answer
            only those that could be nearest, and the rest every 25 updates.
        stored_views: Fix this many augmented views a photo, so that frozen layers see each once; 0 trains on the
            plain photos, and null draws new views for every update.
        average_views: Classifiers get the mean of the features of a photo and its stored views.
    """

    batch_size: int = 32
    train_from: str | None = None
    update_from: int = 2
    refresh_every: int = 1
    refresh_lazily: bool = False
    stored_views: int | None = None
    average_views: bool = False

    def __post_init__(self) -> None:
        for name, least in (("batch_size", 2), ("update_from", 1), ("refresh_every", 1), ("stored_views", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"`model.{name}` must be at least {least}, not {value}")
        if self.average_views and not self.stored_views:
            raise InputError("`model.average_views` needs some `model.stored_views` to average")

    @property
    def updates_a_refresh(self) -> int:
        return _LAZY_REFRESH_EVERY if self.refresh_lazily else self.refresh_every


class Stepper(Protocol):
    """An optimiser, or Lightning's wrapper of one."""

    def zero_grad(self) -> None: ...
    def step(self) -> object: ...


class Adapter(nn.Module):
    """Trains a copy of the encoder on the labelled photos so far. Randomness depends only on `seed` and the step.

    Attributes:
        history: The labelled photos, in the order in which they were told.
        positions: For each of those, its position among all the photos seen.
    """

    updates: Tensor

    def __init__(
        self, embedder: Embedder, method: SSLMethod, sampler: Sampler, schedule: Schedule, seed: object
    ) -> None:
        super().__init__()
        pretrained, device = embedder.encoder, embedder.device
        self.encoder = MovingEncoder(pretrained, schedule.train_from, device)
        self.method = copy.deepcopy(method)
        with seeded(seed, "heads", device=device):
            self.method.build(self.encoder)
        self.method.to(device).train()
        self.sampler = sampler
        self.schedule = schedule
        self.seed = seed
        self.history = History()
        self.positions: list[int] = []
        self._foods_at: dict[int, list[int]] = {}
        self._food_numbers: dict[str, int] = {}
        views, count = self.method.views, schedule.stored_views
        # Only features are small enough to keep on disk, and only our own views are decided by their settings.
        cached = schedule.train_from == ADDED and type(views) is Views
        cache = embedder.cache_of(pretrained.power, vars(views), count) if cached else None
        self.replay = Replay(self.encoder, views.transform(pretrained.preprocessing.size), count, seed, cache)
        self.register_buffer("updates", torch.tensor(0))
        self._start_norm = float(nn.utils.get_total_norm(self.encoder.starting_weights))

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        return self.method.make_optimizer([parameter for parameter in self.parameters() if parameter.requires_grad])

    def see(self, photo: PhotoFile) -> None:
        """Take the next photo, before its label is known."""
        self.replay.photos.append(photo)

    def tell(self, position: int, foods: Sequence[str]) -> None:
        self.positions.append(position)
        self.history.add(*foods)
        numbers = self._food_numbers
        self._foods_at[position] = [numbers.setdefault(food_key(food), len(numbers)) for food in foods]

    def loss(self, sides: Sequence[Sequence[int]], views: Callable[[Sequence[int]], Tensor]) -> Tensor:
        """The method's loss on the `views` of labelled photos, given each side's positions among the photos seen."""
        foods = torch.zeros(2, len(sides[0]), len(self._food_numbers))
        for side, positions in enumerate(sides):
            for pair, position in enumerate(positions):
                foods[side, pair, self._foods_at[position]] = 1
        offered, wanted = {"foods": foods, "positions": torch.tensor(sides)}, inspect.signature(self.method.loss)
        asked = {name: value.to(self.encoder.device) for name, value in offered.items() if name in wanted.parameters}
        first, second = map(views, sides)
        with self.encoder.holding_weights():
            return self.method.loss(self.encoder, first, second, **asked)

    @torch.no_grad()
    def embed(self, positions: Sequence[int]) -> Tensor:
        """The features of photos seen, under the current weights."""
        size, averaged = chunk_size(self.encoder.device), self.schedule.average_views
        inputs = self.replay.stored if averaged else self.replay.plain
        with self.encoder.holding_weights():
            chunks = [self.encoder(inputs(positions[i : i + size])) for i in range(0, len(positions), size)]
        features = self.encoder.encoder.finish(torch.cat(chunks)).cpu()
        if averaged:
            features = F.normalize(features.view(len(positions), -1, self.encoder.dim).mean(1))
        if not features.isfinite().all():
            raise TrainingError(f"the encoder's features are not finite at step {len(self.history)}; lower the rate")
        return features

    @without_tf32
    @torch.enable_grad()
    def update(self, optimizer: Stepper | None = None, backward: Backward = Tensor.backward) -> float | None:
        """One optimiser step and its loss; None before `update_from`, or with fewer than two pairs."""
        step, optimizer = len(self.history), optimizer or self.optimizer
        if step < self.schedule.update_from:
            return None
        with seeded(self.seed, step, device=self.encoder.device):
            pairs = self.sampler.pairs(self.history, self.schedule.batch_size)
            if len(pairs) < 2:
                return None
            sides = [[self.positions[i] for i in side] for side in zip(*pairs, strict=True)]
            loss = self.loss(sides, self.replay.augmented)
            if not math.isfinite(value := loss.item()):
                raise TrainingError(f"the loss is {value} at step {step}; lower the learning rate")
            optimizer.zero_grad()
            backward(loss)
            optimizer.step()
            with torch.no_grad():
                self.method.after_step(self.encoder)
        self.updates += 1
        return value

    @property
    def as_pretrained(self) -> bool:
        """Whether `embed` would still give the pretrained features."""
        return not (self.updates or self.schedule.average_views)

    @property
    def refresh_due(self) -> bool:
        """Whether the latest update is one after which the memory is re-embedded."""
        return int(self.updates) % self.schedule.updates_a_refresh == 0

    @torch.no_grad()
    def drift(self) -> float:
        """‖w − w₀‖ / ‖w₀‖ over the encoder's trained weights."""
        pairs = zip(self.encoder.trained_parameters(), self.encoder.starting_weights, strict=True)
        moves = [torch.dist(now, start) for now, start in pairs]
        return float(torch.stack(moves).norm()) / self._start_norm


def spread(features: Tensor) -> float:
    """Root mean square distance of unit-length features from their mean: 0 if they are all the same, at most 1."""
    return float(features.var(0, correction=0).sum().sqrt())


def refuse_collapse(features: Tensor, pretrained: Tensor, step: int) -> None:
    """Stop if photos that the pretrained encoder tells apart now have all but the same feature."""
    now, before = spread(features), spread(pretrained)
    if len(features) >= _PHOTOS_TO_JUDGE_COLLAPSE and before > 1e-3 and now < _COLLAPSED_SHARE * before:
        raise TrainingError(
            f"the encoder collapsed at step {step}: the spread of its features fell from {before:.3f} to {now:.4f}; "
            "lower the learning rate"
        )
