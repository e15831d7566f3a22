"""Run `wandb agent` so that its trials use this Python environment. On its own it runs whichever `python` it finds."""

import os
import subprocess
import sys
from pathlib import Path

from pf_lightning.learning.parser import Parser


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        usage = "%(prog)s ENTITY/PROJECT/SWEEP_ID [options of wandb agent]"
        Parser(prog="python -m pf_lightning agent", usage=usage, description=__doc__).parse_args(["--help"])
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return subprocess.call([sys.executable, "-m", "wandb", "agent", *arguments], env=os.environ | {"PATH": path})
