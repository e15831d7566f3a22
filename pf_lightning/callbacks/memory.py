"""Keeping the memory that the classifiers read."""

from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from pf_lightning.data.records import Record
from pf_lightning.memory import Memory
from pf_lightning.ssl.learner import refuse_collapse, spread

_RECORDS_WATCHED = 32


class SlidingWindowMemory(Callback):
    """Adds each record once it has been scored, and re-embeds the memory as the encoder moves.

    A window is k consecutive rows of the memory, so no concatenated vector is stored.
    """

    def __init__(self) -> None:
        self.memory = Memory()
        self.diagnostics: list[dict[str, float]] = []
        self.in_step = False
        """From a record's prediction until it is wholly learnt."""

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        self.memory = Memory()
        self.diagnostics = []
        self.in_step = False

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.learner is not None:
            labels = [record.label for record in pl_module.pattern[: len(self.memory)]]
            self.memory.pretrained = Memory.of(pl_module.pretrained_features[: len(labels)], labels, self.memory.times)

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Record, batch_idx: int) -> None:
        self.memory.add(outputs["feature"], batch.label, batch.eaten_at)
        if self.memory.pretrained is not None:
            self.memory.pretrained.add(pl_module.pretrained_features[batch.step - 1], batch.label, batch.eaten_at)
        if outputs["ssl_loss"] is not None:
            learner = pl_module.learner
            if learner.refresh_due:
                self.memory.replace_features(learner.embed(range(batch.step)))
            latest = slice(max(0, batch.step - _RECORDS_WATCHED), batch.step)
            features = self.memory.features[latest]
            refuse_collapse(features, pl_module.pretrained_features[latest], batch.step)
            self.diagnostics.append(
                {"step": batch.step, "loss": outputs["ssl_loss"], "spread": spread(features), "drift": learner.drift()}
            )
        for classifier in pl_module.classifiers.values():
            classifier.learn(self.memory)
        self.in_step = False

    def state_dict(self) -> dict[str, Any]:
        return {"memory": self.memory.state_dict(), "diagnostics": self.diagnostics}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.memory = Memory.from_state_dict(state_dict["memory"])
        self.diagnostics = state_dict["diagnostics"]
