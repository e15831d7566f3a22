"""The command line. Each command is a module here with `main(arguments) -> exit status`."""

import gc
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from pf_lightning import __version__
from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.files.terminal import say

COMMANDS = {
    "fit": "predict, score and learn each photo of a diary",
    "check": "describe a diary and list its problems, without running anything",
    "report": "merge runs into a table, a figure and an HTML page",
    "learn": "teach a diary to one person's saved state",
    "predict": "label new photos from a saved state",
    "study": "code a study's photos: folders in, a checked spreadsheet out",
    "cache": "show or clear the cache of features",
    "calibrate": "fit the personal classifier's weights on your diaries",
    "table1": "run every row of the paper's Table I",
    "sweep": "run a Weights & Biases sweep file with no server",
    "agent": "run a Weights & Biases sweep agent in this Python environment",
    "simulate": "build a benchmark of eating patterns from a photo collection",
    "pretrain": "train an encoder on a generic food collection",
}
INTERRUPTED = 130
_PLAIN_SETTINGS = (
    "config|out|resume|overwrite|processes|threads|ray_address|log_photos|seeds|count|short_records|"
    "baseline|names|rows|columns|method|person|classifier|weights|community|port"
)
_SETTING = re.compile(rf"`((?:data|model|trainer)\.[\w.]+|{_PLAIN_SETTINGS})`")


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if command in COMMANDS:
            return int(import_module(f"{__name__}.{command}").main(rest))
        if command not in ("-h", "--help", "--version"):
            raise InputError(f"no command {command!r}. The commands are: {', '.join(COMMANDS)}")
    except (InputError, TrainingError, OSError) as error:
        say(f"error: {_with_flags(error)}", stderr=True)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interruption:
        say(f"interrupted. {_with_flags(interruption)}".strip(), stderr=True)
        return INTERRUPTED
    say(__version__ if command == "--version" else _usage())
    return 0


def run() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # broken EXIF
    # Importing torch makes a million objects. The collector would go through them again and again, and once at exit.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def _with_flags(error: BaseException) -> str:
    return _SETTING.sub(r"--\1", str(error))


def _usage() -> str:
    commands = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    return (
        "usage: python -m pf_lightning COMMAND [options]\n\n"
        f"Personalized food image classification.\n\n{commands}\n\n"
        "COMMAND --help lists a command's options. To start: python -m pf_lightning fit --config demo"
    )
