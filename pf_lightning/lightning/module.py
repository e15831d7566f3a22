"""The LightningModule: predict, score, update."""

from collections.abc import Sequence
from typing import Any, Self, cast

import torch
from pytorch_lightning import Callback, LightningModule

from pf_lightning.classifiers import Classifier
from pf_lightning.core.errors import InputError
from pf_lightning.core.memory import Memory
from pf_lightning.data.records import Record, pattern_digest
from pf_lightning.data.sources import Sources
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.files.digests import Recipe, require_same
from pf_lightning.learning.method import Method, PreparedMethod
from pf_lightning.learning.outcomes import Outcome, scored_foods
from pf_lightning.learning.streams import Course, Stream
from pf_lightning.lightning.callbacks import SlidingWindowMemory, StepLogger
from pf_lightning.lightning.checkpoint import SavedPattern, store_pattern, stored_pattern
from pf_lightning.lightning.datamodule import PatternDataModule
from pf_lightning.lightning.metrics import CumulativeAccuracy
from pf_lightning.lightning.protocol import enforce_protocol
from pf_lightning.ssl import SSLMethod
from pf_lightning.ssl.update import Adapter, Stepper


class PersonalFoodModule(LightningModule):
    """Names each photo of one person's pattern, is scored, and only then learns from its label.

    Every `Trainer.fit` starts from the pretrained weights and an empty memory, so one module can run many people.
    It takes the settings of a config's `model` section, and a `seed`, which with the person and the step decides
    everything random.

    Attributes:
        learner: The current person's.
        adapter: The learner's copy of the encoder, with the SSL heads and loss; None where the encoder is frozen.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        classifiers: dict[str, Classifier] | None = None,
        ssl: SSLMethod | None = None,
        *,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.method = Method(encoder, classifiers, ssl, **settings)
        self.seed = seed
        self.adapter: Adapter | None = None
        self._prepared: PreparedMethod | None = None
        self._prepared_for: tuple[Sources, torch.device] | None = None

    @classmethod
    def of(cls, prepared: PreparedMethod, sources: Sources, seed: int) -> Self:
        """A module for a method that is prepared for these sources already."""
        module = cls(prepared.method.encoder, seed=seed)
        module.method, module._prepared = prepared.method, prepared
        module._prepared_for = (sources, prepared.embedder.device)
        return module

    @property
    def encoder(self) -> Encoder:
        """The current person's encoder: adapted if there is an SSL method, else the pretrained one."""
        return self.method.encoder if self.adapter is None else self.adapter.encoder.encoder

    @property
    def memory(self) -> Memory:
        return self.learner.memory

    @property
    def diagnostics(self) -> list[dict[str, float]]:
        return self.learner.diagnostics

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit" or not isinstance(data, PatternDataModule):
            raise InputError("run this module with Trainer.fit(module, datamodule=PatternDataModule(...))")
        enforce_protocol(self.trainer)
        self.pattern: Sequence[Record] = data.pattern
        device = self.trainer.strategy.root_device
        if self._prepared is None or self._prepared_for != (data.sources, device):
            self._prepared = PreparedMethod(self.method, Embedder(self.method.encoder, device), data.sources.prior)
            self._prepared.tune(data.sources, self.seed)
            self._prepared_for = (data.sources, device)
        self.embedder = self._prepared.embedder
        person = self.pattern[0].person
        self.learner = self._prepared.learner((self.seed, person), person)
        self.adapter = self.learner.adapter
        photos = [record.photo for record in self.pattern]
        self.pretrained_features = self.embedder.look_at(photos, data.sources.options.num_workers)
        self._feedback = data.sources.options.feedback
        self._course = Course(Stream(self.pattern, self.pretrained_features, self._feedback, self.seed), self.learner)
        self.accuracy = {name: CumulativeAccuracy() for name in self.learner.classifiers}
        self.outcomes: list[Outcome] = []

    def configure_callbacks(self) -> list[Callback]:
        # Attached here, because a user's `trainer.callbacks` replaces any default list.
        return [SlidingWindowMemory(), StepLogger()]

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        return None if self.adapter is None else self.adapter.optimizer

    def training_step(self, record: Record, batch_idx: int) -> dict[str, Any]:
        learner = self.learner
        if record.step != learner.shown + 1:
            raise InputError(f"record {record.step} came after {learner.shown} records; each must come once, in order")
        shown = self._course.show()
        self._score(self._course.judge(shown.query))
        lesson, optimizer = self._course.lesson(shown), cast(Stepper, self.optimizers())
        loss = learner.adapt(*lesson, optimizer, self.manual_backward) if lesson else None
        return {"lesson": lesson, "ssl_loss": loss}

    def _score(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes += outcomes
        for outcome in outcomes:
            self.accuracy[outcome.method].update(set(outcome.meal), set(scored_foods(outcome.record)))

    def _recipe(self, shown: int) -> Recipe:
        diary, feedback = pattern_digest(self.pattern[:shown]), self._feedback.settings
        return {"the diary": diary, "the list of classifiers": list(self.accuracy), "the seed": self.seed, **feedback}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        shown = self.learner.shown
        rows = [
            (o.step, o.method, o.prediction, o.rank, o.first_time, o.probability, o.unknown, o.meal, o.reachable)
            for o in self.outcomes
        ]
        state = self.learner.state_dict()
        store_pattern(checkpoint, SavedPattern(dict(self._recipe(shown)), self.embedder.space, shown, rows, state))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        name = f"the checkpoint {self.trainer.ckpt_path}"
        saved = stored_pattern(checkpoint, name)
        require_same(saved.recipe, self._recipe(saved.shown), f"{name} is of another run")
        if saved.learner["told"] != max(0, saved.shown - self._feedback.label_delay):
            raise InputError(f"{name} was saved in the middle of a step, so it would meet a record twice")
        self.embedder.require_space(saved.space, name)
        photos = [record.photo for record in self.pattern[: saved.shown]]
        self.learner.restore(saved.learner, photos, self.pretrained_features)
        self._score([Outcome(self.pattern[row[0] - 1], *row[1:]) for row in saved.outcomes])
