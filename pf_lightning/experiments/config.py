"""The options of `fit`."""

from functools import cache
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from pytorch_lightning import Trainer

from pf_lightning.core.errors import InputError
from pf_lightning.encoders.moving import ADDED
from pf_lightning.learning.config import split_options
from pf_lightning.learning.parser import Arguments, Parser
from pf_lightning.lightning.trainer import device_list

_DESCRIPTION = "Predict each photo of a diary before learning it, for every person, and report cumulative accuracy."
_TRAINER = {"devices": 1, "max_epochs": 1, "logger": False, "enable_progress_bar": True}
_TRAINER |= {"enable_checkpointing": False, "enable_model_summary": False}


@cache
def _parser() -> Parser:
    parser = Parser.of("fit", _DESCRIPTION)
    option = parser.add_argument
    option("--out", type=str | None, help="The folder for results; by default a new one under runs/.")
    option("--name", type=str | None, help="What reports call the run; by default the names of its configs.")
    option("--resume", action="store_true", help="Go on with the run in --out. Its config and diary must be the same.")
    option("--seed_everything", "--seed", type=int, default=0, help="With the person and step, decides all randomness.")
    option("--save_encoders", type=bool, default=False, help="Keep each person's adapted encoder in people/.")
    option("--checkpoint_seconds", type=float, default=60.0, help="Time between checkpoints within a pattern.")
    option("--processes", type=int, default=1, help="People run side by side on this machine, spread over its GPUs.")
    option("--ray_address", type=str | None, help="Run people on this Ray cluster.")
    option("--threads", type=int | None, help="Torch threads a person; by default the cores, shared among processes.")
    option("--log_photos", type=int, default=0, help="Upload this many of the diary's photos to a W&B logger.")
    parser.add_data()
    parser.add_method()
    parser.add_class_arguments(Trainer, "trainer", fail_untyped=False, instantiate=False)
    parser.set_defaults({f"trainer.{name}": value for name, value in _TRAINER.items()})
    return parser


def parse_fit(arguments: Arguments) -> Namespace:
    config = _parser().parse(arguments)
    config.trainer.devices = device_list(config.trainer.devices)
    for name in ("processes", "threads"):
        if config[name] is not None and config[name] < 1:
            raise InputError(f"`{name}` must be at least 1, not {config[name]}")
    if config.resume and config.out is None:
        raise InputError("`resume` needs `out`, the folder of the run to go on with")
    if config.save_encoders and config.model.train_from == ADDED:
        raise InputError("`save_encoders`: with `model.train_from` added, the encoder's own weights do not change")
    given = split_options([word for word in arguments if isinstance(word, str)])
    files = [Path(option.value or "") for option in given if option.name == "--config"]
    # A logger is no part of a method, every run folder has a config.yaml, and a sweep's parameters come as JSON.
    names = [file.stem for file in files if file.stem not in ("wandb", "config") and file.suffix != ".json"]
    config.name = config.name or "+".join(dict.fromkeys(names)) or None
    return config


def plain_config(config: Namespace) -> dict[str, Any]:
    """With every default spelt out. It leaves out `out` and `resume`, so that it can start a new run."""
    return {key: value for key, value in _parser().plain(config).items() if key not in ("out", "resume")}


def instantiate(config: Namespace, key: str) -> Any:
    return _parser().build(config, key)
