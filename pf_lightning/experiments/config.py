"""The options of `fit`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import yaml
from jsonargparse import Namespace
from pytorch_lightning import Trainer

from pf_lightning.data.datamodule import PatternDataModule
from pf_lightning.errors import InputError, underlying
from pf_lightning.module import PersonalFoodModule
from pf_lightning.parsing import Parser, command_parser

_DESCRIPTION = "Predict each photo of a diary before learning it, for every person, and report cumulative accuracy."


def fit_parser() -> Parser:
    parser = command_parser("fit", _DESCRIPTION)
    option = parser.add_argument
    option("--out", type=str | None, help="The folder for results; by default a new one under runs/.")
    option("--resume", action="store_true", help="Go on with the run in --out. Its config and diary must be the same.")
    option("--seed_everything", "--seed", type=int, default=0, help="With the person and step, decides all randomness.")
    option("--save_encoders", type=bool, default=False, help="Keep each person's adapted encoder in people/.")
    option("--checkpoint_seconds", type=float, default=60.0, help="Time between checkpoints within a pattern.")
    option("--processes", type=int, default=1, help="People run side by side on this machine, spread over its GPUs.")
    option("--ray_address", type=str | None, help="Run people on this Ray cluster.")
    option("--threads", type=int | None, help="Torch threads a person; by default the cores, shared among processes.")
    option("--log_photos", type=int, default=0, help="Upload this many of the diary's photos to a W&B logger.")
    parser.add_class_arguments(PatternDataModule, "data", instantiate=False)
    parser.add_class_arguments(PersonalFoodModule, "model", skip={"seed"}, instantiate=False)
    parser.add_class_arguments(Trainer, "trainer", fail_untyped=False, instantiate=False)
    parser.set_defaults(
        {
            "trainer.devices": 1,
            "trainer.max_epochs": 1,
            "trainer.logger": False,
            "trainer.enable_checkpointing": False,
            "trainer.enable_progress_bar": True,
            "trainer.enable_model_summary": False,
        }
    )
    return parser


_shared_parser = cache(fit_parser)


def parse_fit(arguments: Sequence[str]) -> Namespace:
    # TimmEncoder is not the parser's default, or its arguments would carry over to any class that replaced it.
    config = None
    with suppress(InputError):
        config = _shared_parser().parse(arguments)
    if config is None or config.model.encoder is None:
        config = _shared_parser().parse(["--model.encoder=pf_lightning.encoders.TimmEncoder", *arguments])
    for name in ("processes", "threads"):
        if config[name] is not None and config[name] < 1:
            raise InputError(f"--{name} must be at least 1, not {config[name]}")
    if config.resume and config.out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    return config


def dump_config(config: Namespace) -> str:
    """The resolved config as YAML. It leaves out `out` and `resume`, so that it can start a new run."""
    resolved = yaml.safe_load(_shared_parser().dump(config, skip_unset=False))
    kept = {key: value for key, value in resolved.items() if key not in ("out", "resume")}
    return yaml.safe_dump(kept, sort_keys=False, allow_unicode=True)


def load_config(text: str) -> Namespace:
    return _shared_parser().parse_string(text)


def instantiate(config: Namespace, key: str) -> Any:
    """Build the objects under one key and no other: the logger for `trainer.logger`, the arguments for `model`."""
    part = Namespace()
    part[key] = config.clone()[key]
    try:
        return _shared_parser().instantiate(part, instantiate_groups=False)[key]
    except ValueError as error:
        raise underlying(error, key) from None
