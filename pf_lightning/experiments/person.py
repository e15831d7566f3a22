"""Running one person at a time."""

import gc
import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from jsonargparse import Namespace
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from pf_lightning.callbacks import PatternCheckpoint, StepProgress
from pf_lightning.data.datamodule import PatternDataModule
from pf_lightning.data.records import Record
from pf_lightning.encoders.weights import read_checkpoint, write_weights
from pf_lightning.errors import InputError, TrainingError, first_line
from pf_lightning.experiments.config import instantiate
from pf_lightning.experiments.results import DIAGNOSTIC_COLUMNS, PREDICTION_COLUMNS
from pf_lightning.labels import food_key
from pf_lightning.module import PersonalFoodModule
from pf_lightning.outcomes import Outcome
from pf_lightning.protocol import enforce_protocol
from pf_lightning.seeding import seeded


@dataclass(frozen=True)
class Task:
    """One person's work, with everything that depends on the rest of the diary or on the run folder."""

    pattern: Sequence[Record]
    diary_folder: Path
    checkpoint: Path
    encoder_file: Path | None

    @property
    def person(self) -> str:
        return self.pattern[0].person


@dataclass(frozen=True)
class Finished:
    person: str
    predictions: pd.DataFrame
    diagnostics: pd.DataFrame
    seconds: float


@dataclass(frozen=True)
class Failed:
    person: str
    reason: str


class PersonRunner:
    """The data, module and device of a config, built once and used for any number of people."""

    def __init__(self, config: Namespace) -> None:
        self.config = config
        with _quiet_lightning():
            trainer = self._trainer([])
        enforce_protocol(trainer)
        self.device = trainer.strategy.root_device
        self.data = PatternDataModule(**instantiate(config, "data"))

    def build_module(self) -> PersonalFoodModule:
        with seeded(self.config.seed_everything):
            self.module = PersonalFoodModule(**instantiate(self.config, "model"), seed=self.config.seed_everything)
            self.module.prepare(self.data, self.device)
        return self.module

    def run(self, task: Task, reached: Callable[[int], object] = lambda step: None) -> Finished | Failed:
        if self.module.ssl is not None:
            gc.collect()  # The last Trainer's reference cycles hold a copy of the weights and of the optimiser's state.
        started = time.monotonic()
        callbacks = [StepProgress(reached), PatternCheckpoint(task.checkpoint, self.config.checkpoint_seconds)]
        resume_from = task.checkpoint if task.checkpoint.exists() else None
        if resume_from:
            read_checkpoint(resume_from)  # Refuses a damaged or unsafe file by name.
        with _quiet_lightning(), _interruptible():
            trainer = self._trainer(callbacks)
            try:
                trainer.fit(self.module, self.data.for_pattern(task.pattern), ckpt_path=resume_from, weights_only=True)
            except TrainingError as error:
                return Failed(task.person, str(error))
        if trainer.received_sigterm:
            raise KeyboardInterrupt
        if len(self.module.memory) < min(trainer.num_training_batches, len(task.pattern)):
            return Failed(task.person, f"a callback stopped the Trainer at step {len(self.module.memory)}")
        if task.encoder_file and self.module.learner is not None:
            write_weights(task.encoder_file, self.module.encoder, getattr(self.module.encoder, "description", {}))
        diagnostics = pd.DataFrame(self.module.diagnostics, columns=list(DIAGNOSTIC_COLUMNS)).assign(person=task.person)
        return Finished(
            task.person, _prediction_table(self.module.outcomes, task), diagnostics, time.monotonic() - started
        )

    def _trainer(self, own: list[Callback]) -> Trainer:
        # Loggers get the whole run at its end; given each person's steps, the people would overwrite each other.
        quiet = self.config.clone()
        quiet["trainer.logger"] = False
        options: dict[str, Any] = {**instantiate(quiet, "trainer"), "enable_progress_bar": False}
        given = options["callbacks"] or []
        options["callbacks"] = [*(given if isinstance(given, list) else [given]), *own]
        options["enable_checkpointing"] = any(isinstance(callback, Checkpoint) for callback in options["callbacks"])
        # Under SLURM, Lightning would requeue the job with one person's checkpoint, and give that to everyone.
        options["plugins"] = options["plugins"] or [LightningEnvironment()]
        try:
            return Trainer(**options)
        except (MisconfigurationException, ValueError) as error:
            raise InputError(f"trainer: {first_line(error)}") from error


def _prediction_table(outcomes: Sequence[Outcome], task: Task) -> pd.DataFrame:
    table = pd.DataFrame(outcomes, columns=Outcome._fields)
    # A base class or vocabulary name takes the spelling that the person gives it.
    spelling = {food_key(record.label): record.label for record in reversed(task.pattern)}
    images = [Path(os.path.relpath(record.photo.path, task.diary_folder)).as_posix() for record in task.pattern]
    table["prediction"] = [
        outcome.label
        if outcome.rank == 1
        else spelling.get(food_key(outcome.prediction or ""), outcome.prediction or "")
        for outcome in outcomes
    ]
    table = table.assign(person=task.person, hit=table["rank"] == 1, image=[images[o.step - 1] for o in outcomes])
    return table[list(PREDICTION_COLUMNS)].astype(PREDICTION_COLUMNS)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's start-up notes would be repeated for every person."""
    logs = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [log.level for log in logs]
    with warnings.catch_warnings():
        for message in (
            ".*will run with no optimizer",
            ".*in eval mode",
            ".*resuming from a checkpoint",
            ".*LeafSpec",
        ):
            warnings.filterwarnings("ignore", message)
        try:
            for log in logs:
                log.setLevel(logging.WARNING)
            yield
        finally:
            for log, level in zip(logs, levels, strict=True):
                log.setLevel(level)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Lightning answers SIGTERM by exiting with status 0, and Ctrl-C by ignoring all later ones."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None
