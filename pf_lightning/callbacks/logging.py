"""Reporting each step."""

from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, Trainer

from pf_lightning.data.records import Record


class StepLogger(Callback):
    """Logs `accuracy/METHOD` and `ssl/…` at every time step.

    It writes to the loggers itself: through `log_every_n_steps`, t = 75 and t = 225 would never be logged.
    """

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Record, batch_idx: int) -> None:
        if not (trainer.loggers or trainer.progress_bar_callback or trainer.is_last_batch):
            return
        metrics = {f"accuracy/{name}": float(metric.compute()) for name, metric in pl_module.accuracy.items()}
        if outputs["ssl_loss"] is not None:
            metrics |= {f"ssl/{name}": value for name, value in pl_module.diagnostics[-1].items() if name != "step"}
        pl_module.log_dict(metrics, logger=False, prog_bar=trainer.progress_bar_callback is not None, batch_size=1)
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=batch.step)


class StepProgress(Callback):
    """Tells `reached` each time step, for a progress bar that spans many people."""

    def __init__(self, reached: Callable[[int], object]) -> None:
        self.reached = reached

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Record, batch_idx: int) -> None:
        self.reached(batch.step)
