"""The LightningModule: predict, score, update."""

import copy
from collections.abc import Sequence
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule

from pf_lightning.callbacks import SlidingWindowMemory, StepLogger
from pf_lightning.classifiers import Classifier, Context, NearestNeighbour, Query, Scores, Stream
from pf_lightning.classifiers.tuning import tune
from pf_lightning.data.datamodule import PatternDataModule
from pf_lightning.data.records import Record, pattern_digest
from pf_lightning.encoders import Embedder, Encoder, TimmEncoder
from pf_lightning.encoders.moving import find_layer
from pf_lightning.errors import InputError
from pf_lightning.labels import food_key
from pf_lightning.memory import Memory
from pf_lightning.metrics import CumulativeAccuracy
from pf_lightning.outcomes import Outcome, judge
from pf_lightning.protocol import enforce_protocol
from pf_lightning.ssl import RandomDualInstance, Sampler, SSLMethod
from pf_lightning.ssl.learner import Learner, Schedule, Stepper

CHECKPOINT_FORMAT = 1


class PersonalFoodModule(LightningModule):
    """Names each photo of one person's pattern, is scored, and only then learns from its label.

    Every `Trainer.fit` starts from the pretrained weights and an empty memory, so one module can run many people.

    Args:
        encoder: Photo to feature; by default timm's ResNet-50. The object given is never changed.
        classifiers: The methods to score, by name, all on the same features; by default 1-NN.
        ssl: The self-supervised update after each photo; null keeps the encoder frozen.
        sampler: Which photos make an update's pairs; by default RS+DIL.
        batch_size: Pairs an update.
        train_from: The first layer to train, such as `layer4`, or `last` for the last block; null trains all.
        update_from: The first step with an update.
        refresh_every: Updates between re-embeddings of the memory.
        stored_views: Fix this many augmented views a photo, so that frozen layers see each once; 0 trains on the
            plain photos, and null draws new views for every update.
        seed: With the person and the step, decides everything random.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        classifiers: dict[str, Classifier] | None = None,
        ssl: SSLMethod | None = None,
        sampler: Sampler | None = None,
        batch_size: int = 32,
        train_from: str | None = None,
        update_from: int = 2,
        refresh_every: int = 1,
        stored_views: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        if classifiers == {}:
            raise InputError("model.classifiers is empty, so there is nothing to score")
        # Kept in plain containers, which Lightning neither moves to a device nor saves: these parts never change.
        self._given = (encoder or TimmEncoder(), classifiers or {"1nn": NearestNeighbour()}, ssl)
        self.sampler = sampler or RandomDualInstance()
        self.schedule = Schedule(batch_size, train_from, update_from, refresh_every, stored_views)
        self.seed = seed
        self.learner: Learner | None = None
        self._keeper = SlidingWindowMemory()
        self._prepared_for: object = None

    @property
    def encoder(self) -> Encoder:
        """The current person's encoder: adapted if there is an SSL method, else the pretrained one."""
        return self._given[0] if self.learner is None else self.learner.encoder.encoder

    @property
    def ssl(self) -> SSLMethod | None:
        return self._given[2]

    @property
    def memory(self) -> Memory:
        return self._keeper.memory

    def prepare(self, data: PatternDataModule, device: torch.device) -> None:
        """Do the work that is the same for everyone in `data`, unless it has been done."""
        if self._prepared_for == (data.sources, device):
            return
        encoder, classifiers, _ = self._given
        if self.ssl is not None and self.schedule.train_from is not None:
            find_layer(encoder, self.schedule.train_from)  # A wrong name should not wait for the embedding.
        self.context = Context.build(Embedder(encoder, device), data.base, data.vocabulary, data.aliases)
        self.prepared = copy.deepcopy(classifiers)
        for classifier in self.prepared.values():
            classifier.prepare(self.context)
        self.tuned: dict[str, dict[str, Any]] = {}
        self._prepared_for = (data.sources, device)

    def tune(self, data: PatternDataModule) -> None:
        """Choose the prepared classifiers' settings on the tuning diary, if there is one and that has not been done."""
        if data.tuning is not None and not self.tuned:
            streams = [Stream.of(pattern, self.context.embedder) for pattern in data.tuning.patterns.values()]
            self.tuned = {name: tune(classifier, self.context, streams) for name, classifier in self.prepared.items()}

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit" or not isinstance(data, PatternDataModule):
            raise InputError("run this module with Trainer.fit(module, datamodule=PatternDataModule(...))")
        enforce_protocol(self.trainer)
        device = self.trainer.strategy.root_device
        self.pattern: Sequence[Record] = data.pattern
        self.prepare(data, device)
        self.tune(data)
        self.learner = None
        if self.ssl is not None:
            seed = (self.seed, self.pattern[0].person)
            self.learner = Learner(self._given[0], self.ssl, self.sampler, self.schedule, seed, device)
        photos = [record.photo for record in self.pattern]
        self.pretrained_features = self.context.embedder.embed_photos(photos, data.num_workers)
        self.classifiers = copy.deepcopy(self.prepared)
        self.accuracy = {name: CumulativeAccuracy() for name in self.classifiers}
        self.outcomes: list[Outcome] = []

    def configure_callbacks(self) -> list[Callback]:
        # Attached here, because a user's `trainer.callbacks` replaces any default list.
        return [self._keeper, StepLogger()]

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        return None if self.learner is None else self.learner.make_optimizer()

    @property
    def diagnostics(self) -> list[dict[str, float]]:
        """The step, loss, embedding spread and weight drift of each update."""
        return self._keeper.diagnostics

    def training_step(self, record: Record, batch_idx: int) -> dict[str, Any]:
        if record.step != len(self.memory) + 1:
            raise InputError(
                f"record {record.step} came after {len(self.memory)} records; each must come once, in order"
            )
        self._keeper.in_step = True
        with torch.no_grad():
            query = self._look_at(record)
            first_time = food_key(record.label) not in self.memory.index
            for name, classifier in self.classifiers.items():
                # A photo logged before would find itself, in the memory or in the weights, so it goes unanswered.
                scores = Scores.nothing() if record.repeated_photo else classifier.predict(query, self.memory)
                self._score(judge(name, scores, record, first_time))
        loss = None
        if self.learner is not None:
            self.learner.tell(record.label)
            loss = self.learner.update(cast(Stepper, self.optimizers()), self.manual_backward)
        return {"feature": query.feature, "ssl_loss": loss}

    def _look_at(self, record: Record) -> Query:
        feature = pretrained = self.pretrained_features[record.step - 1]
        if self.learner is not None:
            self.learner.see(record.photo.path)
            if self.learner.updates:
                feature = self.learner.embed([record.step - 1])[0]
        return Query(feature, pretrained, record.eaten_at)

    def _score(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self.accuracy[outcome.method].update(outcome.prediction, outcome.label)

    def _identity(self, records: int) -> dict[str, Any]:
        return {
            "format": CHECKPOINT_FORMAT,
            "diary": pattern_digest(self.pattern[:records]),
            "encoder": self.context.embedder.fingerprint,
            "list of classifiers": list(self.classifiers),
            "seed": self.seed,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["pattern"] = {
            "identity": self._identity(len(self.memory)),
            "records": len(self.memory),
            "in_step": self._keeper.in_step,
            "outcomes": [list(outcome) for outcome in self.outcomes],
            "classifiers": {name: classifier.state_dict() for name, classifier in self.classifiers.items()},
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["pattern"]
        if saved.get("in_step"):
            raise InputError("the checkpoint was saved in the middle of a step, so it would meet a record twice")
        for part, value in self._identity(saved["records"]).items():
            if saved["identity"][part] != value:
                raise InputError(f"the checkpoint was made with another {part}")
        for name, classifier in self.classifiers.items():
            classifier.load_state_dict(saved["classifiers"][name])
        for outcome in saved["outcomes"]:
            self._score(Outcome(*outcome))
        if self.learner is not None:
            for record in self.pattern[: saved["records"]]:
                self.learner.see(record.photo.path)
                self.learner.tell(record.label)
