"""Saving a pattern part of the way through."""

import time
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint

from pf_lightning.files import replacing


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
