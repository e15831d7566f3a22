"""One pretraining run and its folder."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.hardware import without_tf32
from pf_lightning.encoders.weights import read_checkpoint
from pf_lightning.files.atomic import write_file
from pf_lightning.files.digests import require_same
from pf_lightning.files.folders import claim, require_outside
from pf_lightning.files.formats import Format
from pf_lightning.files.spreadsheet import write_csv
from pf_lightning.files.terminal import console, say
from pf_lightning.lightning.trainer import build_trainer, interruptible, quiet_lightning, resumable
from pf_lightning.pretraining.datamodule import CollectionDataModule, DataSettings
from pf_lightning.pretraining.module import ModelSettings, PretrainingModule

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


@dataclass(frozen=True)
class _Progress:
    """What a checkpoint holds beside Lightning's own entries. A resumed run must not change the `recipe`."""

    recipe: dict[str, Any]
    resized_copies: bool
    history: list[dict[str, Any]]


# A run of version 1 goes on with its own split, which did not know resized copies.
_PROGRESS = Format(
    "checkpoint of pretrain", _Progress, [lambda content: content.update(resized_copies=False)], first_unnumbered=True
)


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
    require_outside(out, Path(data.path))
    saver = ModelCheckpoint(out, Path(CHECKPOINT).stem, save_on_train_epoch_end=True, enable_version_counter=False)
    lightning = build_trainer(
        **asdict(trainer),
        callbacks=[*callbacks, saver],
        default_root_dir=out,  # Under SLURM, Lightning resumes from any hpc_ckpt_N.ckpt in this folder.
        logger=False,
        num_sanity_val_steps=0,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        enable_model_summary=False,
        enable_progress_bar=console().is_terminal,
    )
    with claim(out, "pretraining run", CONFIG, resume) if lightning.is_global_zero else nullcontext():
        if (launcher := lightning.strategy.launcher) and not launcher.is_interactive_compatible:
            with quiet_lightning():  # The other processes start now, so that all can share the reading of the photos.
                launcher.launch(lightning.strategy.setup_environment, trainer=lightning)
        checkpoint = out / CHECKPOINT if resume and (out / CHECKPOINT).exists() else None
        return _train(lightning, out, model, data, trainer, seed, checkpoint)


def _train(
    lightning: Trainer,
    out: Path,
    model: ModelSettings,
    data: DataSettings,
    trainer: TrainerSettings,
    seed: int,
    checkpoint: Path | None,
) -> PretrainingModule:
    before = _PROGRESS.read(read_checkpoint(checkpoint), checkpoint) if checkpoint else _Progress({}, True, [])
    datamodule = CollectionDataModule(data, model.image_size, seed, before.resized_copies)
    recipe = {f"model.{name}": value for name, value in asdict(model).items() if name != "precision"}
    recipe |= {"seed_everything": seed, "data.val_share": data.val_share, "the photos": datamodule.fingerprint()}
    require_same(before.recipe, recipe, f"{checkpoint} cannot be resumed")
    if (done := len(before.history)) > trainer.max_epochs:
        raise InputError(f"{checkpoint}: has had {done} epochs, more than `trainer.max_epochs` ({trainer.max_epochs})")
    module = PretrainingModule(model, datamodule.labels, seed, resuming=checkpoint is not None)
    module.history = before.history
    lightning.callbacks.insert(0, _Journal(out, replace(before, recipe=recipe)))  # type: ignore[attr-defined]
    datamodule.require_photos_for(lightning.world_size)
    if lightning.is_global_zero:
        sections = {"model": asdict(model), "data": asdict(data), "trainer": asdict(trainer)}
        write_file(out / CONFIG, yaml.safe_dump({"seed_everything": seed, **sections}, sort_keys=False))
        photos = f"{len(datamodule.training)} photos to train on, {len(datamodule.held_out)} held out"
        say(f"{len(datamodule.labels)} classes, {photos}")
    with resumable("Add `resume` to continue from the last finished epoch."), interruptible(lightning), without_tf32:
        lightning.fit(module, datamodule=datamodule, ckpt_path=checkpoint, weights_only=True)
    if lightning.is_global_zero:
        accuracy = module.history[-1]["val_accuracy"]
        say(f"held-out accuracy {accuracy:.1%}. To use it: fit --model.encoder.weights {out / CHECKPOINT}")
    return module


class _Journal(Callback):
    """Reports each epoch, and puts the run's progress in the checkpoint."""

    def __init__(self, out: Path, start: _Progress) -> None:
        self.out, self.start = out, start

    def on_save_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        history = pl_module.history
        checkpoint |= _PROGRESS.dump(replace(self.start, history=history))
        if trainer.is_global_zero:
            write_csv(self.out / METRICS, pd.DataFrame(history))
            say("epoch {epoch}: loss {train_loss:.3f}, held-out accuracy {val_accuracy:.1%}".format(**history[-1]))
