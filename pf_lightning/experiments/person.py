"""Running one person at a time."""

import gc
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from jsonargparse import Namespace
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, LambdaCallback
from pytorch_lightning.plugins.environments import LightningEnvironment

from pf_lightning.classifiers import Context
from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.core.labels import food_key
from pf_lightning.core.seeding import seeded
from pf_lightning.data.records import Record
from pf_lightning.data.sources import Prior
from pf_lightning.data.vocabulary import Food
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.weights import read_checkpoint, write_weights
from pf_lightning.experiments.config import instantiate
from pf_lightning.experiments.tables import (
    DIAGNOSTIC_COLUMNS,
    LISTED_COLUMNS,
    PREDICTION_COLUMNS,
    food_list,
    with_times,
    without_scores,
)
from pf_lightning.files.folders import relative_path
from pf_lightning.files.terminal import say
from pf_lightning.learning.method import Method, PreparedMethod
from pf_lightning.learning.outcomes import Outcome
from pf_lightning.lightning.callbacks import PatternCheckpoint
from pf_lightning.lightning.datamodule import PatternDataModule
from pf_lightning.lightning.module import PersonalFoodModule
from pf_lightning.lightning.protocol import enforce_protocol
from pf_lightning.lightning.trainer import build_trainer, interruptible

# Under SLURM, Lightning would load any hpc_ckpt_N.ckpt that it finds. This job name is its switch for that.
_NO_SLURM = {"SLURM_JOB_NAME": "interactive"}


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
    """The data and the prepared method of a config, built once and used for any number of people.

    A worker is given the `prior` and the `precision` that its caller has, and so reads no diary.
    """

    def __init__(self, config: Namespace, prior: Prior | None = None, precision: Precision | None = None) -> None:
        self.config = config
        enforce_protocol(trainer := self._trainer([]))
        self.data = PatternDataModule(**config.data.as_dict() | ({"demo": False} if prior else {}))
        prior = prior or self.data.sources.prior
        with seeded(config.seed_everything):
            method = Method(**instantiate(config, "model"))
            method.encoder.precision = precision or method.encoder.precision
            self.prepared = PreparedMethod(method, Embedder(method.encoder, trainer.strategy.root_device), prior)

    def run(self, task: Task, reached: Callable[[int], object] = lambda step: None) -> Finished | Failed:
        if self.prepared.method.ssl is not None or self.prepared.community:
            gc.collect()  # The last Trainer's reference cycles hold its weights, optimiser and view of the community.
        started = time.monotonic()
        module = PersonalFoodModule.of(self.prepared, self.data.sources, self.config.seed_everything)
        resume_from = _sound_checkpoint(task)
        progress = LambdaCallback(on_train_batch_end=lambda *_: reached(module.learner.shown))
        trainer = self._trainer([progress, PatternCheckpoint(task.checkpoint, self.config.checkpoint_seconds)])
        with interruptible(trainer), patch.dict(os.environ, _NO_SLURM if "SLURM_NTASKS" in os.environ else {}):
            try:
                trainer.fit(module, self.data.for_pattern(task.pattern), ckpt_path=resume_from, weights_only=True)
            except TrainingError as error:
                return Failed(task.person, str(error))
        if module.learner.shown < min(trainer.num_training_batches, len(task.pattern)):
            return Failed(task.person, f"a callback stopped the Trainer at step {module.learner.shown}")
        if task.encoder_file and module.adapter is not None:
            write_weights(task.encoder_file, module.encoder, getattr(module.encoder, "description", {}))
        diagnostics = pd.DataFrame(module.diagnostics, columns=list(DIAGNOSTIC_COLUMNS)).assign(person=task.person)
        predictions = prediction_table(module.outcomes, task.diary_folder, self.prepared.context)
        return Finished(task.person, predictions, diagnostics, time.monotonic() - started)

    def _trainer(self, own: list[Callback]) -> Trainer:
        # Loggers get the whole run at its end; given each person's steps, the people would overwrite each other.
        quiet = self.config.clone()
        quiet["trainer.logger"] = False
        options: dict[str, Any] = {**instantiate(quiet, "trainer"), "enable_progress_bar": False}
        given = options["callbacks"] or []
        options["callbacks"] = [*(given if isinstance(given, list) else [given]), *own]
        options["enable_checkpointing"] = any(isinstance(callback, Checkpoint) for callback in options["callbacks"])
        # Under a scheduler, Lightning would requeue the job with one person's checkpoint, and give that to everyone.
        options["plugins"] = options["plugins"] or [LightningEnvironment()]
        return build_trainer(**options)


def _sound_checkpoint(task: Task) -> Path | None:
    if not task.checkpoint.exists():
        return None
    try:
        read_checkpoint(task.checkpoint)
    except InputError as error:
        say(f"{task.person} starts again: {error}", stderr=True)
        return None
    return task.checkpoint


def prediction_table(outcomes: Sequence[Outcome], diary_folder: Path, context: Context) -> pd.DataFrame:
    """One person's rows of `predictions.csv`."""
    # A base class or vocabulary name takes the spelling that the person gives it.
    spelling = {food_key(food): food for outcome in reversed(outcomes) for food in outcome.record.foods}
    images = {path: relative_path(path, diary_folder) for path in {outcome.record.photo.path for outcome in outcomes}}
    rows, listed = [], cache(context.listed)
    for outcome in outcomes:
        record = outcome.record
        right = {food_key(food): food for food in record.foods}
        meal = [right.get(food_key(food)) or spelling.get(food_key(food), food) for food in outcome.meal]
        own = {"label": record.label, "prediction": meal[0] if meal else "", "image": images[record.photo.path]}
        own |= {"foods": food_list(record.foods), "predicted_foods": food_list(meal)}
        for foods, columns in ((record.foods, LISTED_COLUMNS[:2]), (meal, LISTED_COLUMNS[2:])):
            own |= dict(zip(columns, _codes_and_names([listed(food) for food in foods]), strict=True))
        scores = {"hit": outcome.rank == 1, "f1": outcome.f1, "ceiling": outcome.ceiling}
        rows.append(vars(record) | vars(outcome) | own | scores)
    table = pd.DataFrame(rows, columns=list(PREDICTION_COLUMNS)).astype(PREDICTION_COLUMNS)
    table = with_times(table, (outcome.record for outcome in outcomes))
    # A checkpoint of format 1 has answers for the resized copies, which it did not know as repeats.
    return without_scores(table, table["repeated_photo"] == 1)


def _codes_and_names(foods: Sequence[Food | None]) -> tuple[str, str]:
    """Each joined as a label is, with a dash where only some of the foods have one."""
    cells = [food and food.code for food in foods], [food and food.name for food in foods]
    codes, names = (" + ".join(cell or "–" for cell in own) if any(own) else "" for own in cells)
    return codes, names
