"""Timing a Trainer's steps."""

from typing import Any

from pytorch_lightning import Callback

from benchmarks.measuring import now


class StepClock(Callback):
    """The mean time of a Trainer's last steps, from the start of one to the start of the next."""

    def __init__(self) -> None:
        self.marks: list[float] = []

    def on_train_batch_start(self, *hook_arguments: Any) -> None:
        self.marks.append(now())

    def on_train_epoch_end(self, *hook_arguments: Any) -> None:
        self.marks.append(now())

    def mean_of_last(self, steps: int) -> float:
        return (self.marks[-1] - self.marks[-1 - steps]) / steps
