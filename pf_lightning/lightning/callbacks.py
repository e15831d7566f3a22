"""The memory, logging and checkpoints of one person's run."""

import math
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint

from pf_lightning.data.records import Record
from pf_lightning.files.atomic import replacing


class SlidingWindowMemory(Callback):
    """Adds each record to the learner's memory once its label is due, which re-embeds it as the encoder moves.

    A window is k consecutive rows of the memory, so no concatenated vector is stored.
    """

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Record, batch_idx: int) -> None:
        if outputs["lesson"]:
            pl_module.learner.remember(*outputs["lesson"])


class StepLogger(Callback):
    """Logs `accuracy/METHOD` and `ssl/…` at every time step.

    It writes to the loggers itself: through `log_every_n_steps`, t = 75 and t = 225 would never be logged.
    """

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Record, batch_idx: int) -> None:
        if not (trainer.loggers or trainer.progress_bar_callback or trainer.is_last_batch):
            return
        metrics = {f"accuracy/{name}": float(metric.compute()) for name, metric in pl_module.accuracy.items()}
        metrics = {name: value for name, value in metrics.items() if not math.isnan(value)}  # Nothing is scored yet.
        if outputs["ssl_loss"] is not None:
            metrics |= {f"ssl/{name}": value for name, value in pl_module.diagnostics[-1].items() if name != "step"}
        pl_module.log_dict(metrics, logger=False, prog_bar=trainer.progress_bar_callback is not None, batch_size=1)
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=batch.step)


class PatternCheckpoint(Checkpoint):
    """Saves by the clock, as `ModelCheckpoint` counts optimiser steps and a frozen method takes none.

    Being a `Checkpoint` makes Lightning run it last, after the memory has taken the record.

    Args:
        path: The one file that it keeps replacing.
        seconds: The least time between saves.
    """

    def __init__(self, path: str | Path, seconds: float = 60) -> None:
        self.path = path
        self.seconds = seconds
        self._saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        due = time.monotonic() - self._saved_at >= self.seconds or trainer.received_sigterm
        if due and not trainer.is_last_batch:
            with replacing(self.path) as scratch:
                trainer.save_checkpoint(scratch, weights_only=False)
            self._saved_at = time.monotonic()
