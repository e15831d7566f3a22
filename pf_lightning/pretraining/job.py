"""One pretraining run and its folder."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.utilities import rank_zero_only

from pf_lightning.encoders.weights import read_checkpoint
from pf_lightning.errors import InputError, first_line
from pf_lightning.files import write_file
from pf_lightning.pretraining.datamodule import CollectionDataModule, DataSettings
from pf_lightning.pretraining.module import ModelSettings, PretrainingModule
from pf_lightning.spreadsheet import write_csv
from pf_lightning.terminal import console, say

CHECKPOINT, CONFIG, METRICS = "last.ckpt", "pretrain.yaml", "metrics.csv"


@dataclass(frozen=True)
class TrainerSettings:
    """Passed to Lightning's Trainer.

    Attributes:
        max_epochs: Passes over the collection.
        accelerator: `auto`, `cpu` or `gpu`.
        devices: A number, a list of GPU indices, or `auto` for all. Several train by DDP.
        num_nodes: Machines, under a launcher such as SLURM or torchrun.
        accumulate_grad_batches: Batches an optimiser step.
    """

    max_epochs: int = 30
    accelerator: str = "auto"
    devices: int | list[int] | str = "auto"
    num_nodes: int = 1
    accumulate_grad_batches: int = 1

    def __post_init__(self) -> None:
        if min(self.max_epochs, self.num_nodes, self.accumulate_grad_batches) < 1:
            raise InputError("trainer: max_epochs, num_nodes and accumulate_grad_batches must be at least 1")


def pretrain(
    out: Path,
    model: ModelSettings,
    data: DataSettings,
    trainer: TrainerSettings,
    seed: int = 0,
    resume: bool = False,
    callbacks: Sequence[Callback] = (),
) -> PretrainingModule:
    """Train into `out`, which must be new or empty unless `resume` continues the run in it from its last epoch."""
    _require_own_folder(out, Path(data.path), resume)
    checkpoint = out / CHECKPOINT if resume and (out / CHECKPOINT).exists() else None
    datamodule = CollectionDataModule(data, model.image_size, seed)
    recipe = {f"model.{name}": value for name, value in asdict(model).items() if name != "precision"}
    recipe |= {"seed_everything": seed, "data.val_share": data.val_share, "the photos": datamodule.fingerprint()}
    if checkpoint:
        _require_same_run(checkpoint, recipe, trainer.max_epochs)
    module = PretrainingModule(model, datamodule.labels, seed, resuming=checkpoint is not None)
    saver = ModelCheckpoint(out, Path(CHECKPOINT).stem, save_on_train_epoch_end=True, enable_version_counter=False)
    lightning = _build_trainer(trainer, [_Journal(out, module, recipe), saver, *callbacks])
    datamodule.require_photos_for(lightning.world_size)
    if lightning.is_global_zero:
        sections = {"model": asdict(model), "data": asdict(data), "trainer": asdict(trainer)}
        write_file(out / CONFIG, yaml.safe_dump({"seed_everything": seed, **sections}, sort_keys=False))
        photos = f"{len(datamodule.training)} photos to train on, {len(datamodule.held_out)} held out"
        say(f"{len(datamodule.labels)} classes, {photos}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Checkpoint directory|The dirpath has changed|.*many workers|.*LeafSpec")
        try:
            lightning.fit(module, datamodule=datamodule, ckpt_path=checkpoint, weights_only=True)
        except SystemExit:
            if lightning.interrupted and not lightning.received_sigterm:  # Lightning turns Ctrl-C into an exit.
                raise KeyboardInterrupt("Add --resume to continue from the last finished epoch.") from None
            raise
    if lightning.is_global_zero:
        accuracy = module.history[-1]["val_accuracy"]
        say(f"held-out accuracy {accuracy:.1%}. To use it: fit --model.encoder.weights {out / CHECKPOINT}")
    return module


class _Journal(Callback):
    """Reports each epoch, and puts in the checkpoint what a resumed run must not change."""

    def __init__(self, out: Path, module: PretrainingModule, recipe: dict[str, Any]) -> None:
        self.out, self.module, self.recipe = out, module, recipe

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["recipe"] = self.recipe
        if trainer.is_global_zero:
            write_csv(self.out / METRICS, pd.DataFrame(self.module.history))
            line = "epoch {epoch}: loss {train_loss:.3f}, held-out accuracy {val_accuracy:.1%}"
            say(line.format(**self.module.history[-1]))


def _build_trainer(settings: TrainerSettings, callbacks: list[Callback]) -> Trainer:
    logging.getLogger("pytorch_lightning.utilities.rank_zero").setLevel(logging.WARNING)
    try:
        return Trainer(
            **asdict(settings),
            callbacks=callbacks,
            logger=False,
            num_sanity_val_steps=0,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
            enable_model_summary=False,
            enable_progress_bar=console().is_terminal,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"trainer: {first_line(error)}") from error


@rank_zero_only  # The other processes start after the first has written to the folder.
def _require_own_folder(out: Path, photos: Path, resume: bool) -> None:
    if out.resolve().is_relative_to(photos.resolve()):
        raise InputError(f"{out} is inside the collection {photos}; choose another --out")
    if not out.exists() or not any(out.iterdir()):
        return
    if not (out / CONFIG).exists():
        raise InputError(f"{out} is not empty, and holds no pretraining run; choose another --out")
    if not resume:
        raise InputError(f"{out} holds an earlier run: add --resume to continue it, or choose another --out")


def _require_same_run(checkpoint: Path, recipe: dict[str, Any], max_epochs: int) -> None:
    content = read_checkpoint(checkpoint)
    if not isinstance(content, dict) or "recipe" not in content:
        raise InputError(f"{checkpoint}: not a checkpoint of pretrain")
    if changed := [name for name, value in recipe.items() if content["recipe"].get(name) != value]:
        raise InputError(
            f"{checkpoint}: cannot resume with a change to {', '.join(changed)}. "
            f"The run's settings are in {checkpoint.with_name(CONFIG)}"
        )
    if (done := len(content["history"])) > max_epochs:
        raise InputError(f"{checkpoint}: has had {done} epochs, more than trainer.max_epochs ({max_epochs})")
