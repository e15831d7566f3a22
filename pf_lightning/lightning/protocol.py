"""Trainer settings that would corrupt the predict-then-update protocol."""

from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Timer

from pf_lightning.core.errors import InputError


def enforce_protocol(trainer: Trainer) -> None:
    """Correct the number of passes to one, and refuse what cannot be corrected."""
    given: Any = trainer  # Its connectors set these attributes, so type checkers do not know them.
    refusals = {
        "devices: one person's stream cannot be split; use devices=1; `processes` runs people side by side": (
            trainer.world_size > 1
        ),
        "precision: scores and trained weights must stay fp32; set the encoder's `precision`, which is bf16 by default "
        "where the hardware has it": trainer.precision != "32-true",
        "overfit_batches: it would replay records with their labels known": bool(given.overfit_batches),
        "max_steps: it counts optimiser steps, not records; use `data.max_records`": (
            trainer.max_steps != -1 and not given.fast_dev_run
        ),
        "max_time: results would depend on the machine's speed; use `data.max_records`": any(
            isinstance(callback, Timer) and callback.time_remaining() is not None for callback in given.callbacks
        ),
        "accumulate_grad_batches: the method takes one step a photo": trainer.accumulate_grad_batches != 1,
        "gradient_clip_val: clip in the SSL method's own optimiser": bool(trainer.gradient_clip_val),
        "limit_train_batches: 0 would score nothing": trainer.limit_train_batches == 0,
    }
    if trainer.current_epoch > 0:
        raise InputError("this Trainer has already run a pattern; make a new one for each person")
    if refused := [f"trainer.{reason}" for reason, applies in refusals.items() if applies]:
        raise InputError("\n".join(refused))
    # A second pass would meet every photo with its label known.
    trainer.fit_loop.max_epochs = 1
    trainer.fit_loop.min_epochs = 0
    trainer.fit_loop.epoch_loop.min_steps = None
