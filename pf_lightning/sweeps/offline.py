"""Logging a trial as an offline W&B run."""

import uuid
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from pytorch_lightning.loggers import WandbLogger

from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.results import Run
from pf_lightning.experiments.tracking import Tracker, build_loggers, wandb_folder
from pf_lightning.sweeps.definition import Sweep
from pf_lightning.sweeps.ranking import describe_trial
from pf_lightning.sweeps.space import nested
from pf_lightning.sweeps.trials import Trial


def log_trial(sweep: Sweep, trial: Trial, run: Run, out: Path) -> None:
    """Whatever the trial's config says, its W&B run is offline, new, and stored in `out` or `WANDB_DIR`."""
    config = parse_fit([trial.settings])
    given = config.trainer.logger
    entries: list[Any] = given if isinstance(given, list) else [given]
    for entry, logger in zip(entries, build_loggers(config), strict=False):
        if isinstance(logger, WandbLogger):
            place = str(wandb_folder(out))
            own = Namespace(name=describe_trial(trial), save_dir=place, version=uuid.uuid4().hex[:12], offline=True)
            entry.init_args.update(own)
            entry.dict_kwargs = {
                "group": sweep.name,
                "settings": {"silent": True, "console": "off"},
                **entry.get("dict_kwargs", {}),
                "mode": "offline",
                "resume": None,
                # Under the names that an agent would give them, so that the same charts serve both.
                "config": {name: value for name, value in nested(trial.point).items() if "." in name},
            }
            if "project" in sweep.destination:
                entry.init_args.project = sweep.destination["project"]
            if "entity" in sweep.destination:
                entry.dict_kwargs["entity"] = sweep.destination["entity"]
    with Tracker(config) as tracker:
        tracker.log(run)
