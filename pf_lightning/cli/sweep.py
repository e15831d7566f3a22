"""Run a Weights & Biases grid or random sweep file with no server, and rank its trials."""

from pathlib import Path

from pf_lightning.learning.config import split_options
from pf_lightning.learning.parser import Parser

_OWN = ("--out", "--seeds", "--count", "--help", "-h")
_EPILOG = "Every other option goes to each trial's fit, such as --data.path, --config reduced or --processes."


def main(arguments: list[str]) -> int:
    parser = Parser(prog="python -m pf_lightning sweep", description=__doc__, epilog=_EPILOG)
    add = parser.add_argument
    add("file", help="A sweep file, or a shipped one's name such as sweeps/window.")
    add("--out", type=str | None, help="By default runs/sweep-NAME. Trials that it holds are not run again.")
    add("--seeds", type=int | list[int], nargs="+", help="Run each trial with these seeds, as in --seeds 0 1 2.")
    add("--count", type=int | None, help="The number of parameter sets to try, in place of the file's run_cap.")
    groups = split_options(arguments)
    overrides = [option for option in groups if option.name.startswith("--") and option.name not in _OWN]
    options = parser.parse_args([word for option in groups if option not in overrides for word in option.words])
    seeds = [seed for given in options.seeds or [] for seed in (given if isinstance(given, list) else [given])]

    from pf_lightning.sweeps.definition import read_sweep
    from pf_lightning.sweeps.run import run_sweep

    sweep = read_sweep(options.file, options.count)
    out = Path(options.out or f"runs/sweep-{sweep.path.stem}").expanduser()
    return 0 if run_sweep(sweep, overrides, list(dict.fromkeys(seeds)), out) else 1
