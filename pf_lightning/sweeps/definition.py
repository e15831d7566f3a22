"""Reading a Weights & Biases sweep file."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.tracking import FINAL
from pf_lightning.files.shipped import find_config
from pf_lightning.learning.config import read_yaml
from pf_lightning.sweeps.command import fit_words
from pf_lightning.sweeps.space import Point, grid_points, random_points, read_space


@dataclass(frozen=True)
class Sweep:
    """What a sweep file asks for.

    Attributes:
        words: The part of its `command` that follows `fit`.
        points: The parameter sets to try.
        destination: The W&B `project` and `entity`, where the file names them.
    """

    path: Path
    name: str
    words: list[str]
    points: list[Point]
    metric: str
    maximise: bool
    destination: dict[str, str]


def read_sweep(name: str | Path, count: int | None = None) -> Sweep:
    """`count` takes the place of the file's `run_cap`."""
    path = find_config(name)
    file = read_yaml(path)
    try:
        return _sweep(path, file, count)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _sweep(path: Path, file: dict[str, Any], count: int | None) -> Sweep:
    if "method" not in file:
        raise InputError("not a sweep file, which has `method`, `parameters` and `command`")
    if file["method"] not in ("grid", "random"):
        raise InputError(
            f"method {file['method']!r} cannot run without a server: use grid or random, or `wandb sweep` for bayes"
        )
    count = file.get("run_cap") if count is None else count
    if count is not None and (not isinstance(count, int) or count < 1):
        raise InputError(f"`count` or run_cap must be a whole number of at least 1, not {count!r}")
    space = read_space(file.get("parameters"))
    if file["method"] == "grid":
        points = islice(grid_points(space), count)
    elif count is None:
        raise InputError("a random sweep never ends by itself: give `count`, or run_cap in the file")
    else:
        points = islice(random_points(space, count), count)
    metric = file.get("metric") or {"name": FINAL, "goal": "maximize"}
    if not isinstance(metric, dict) or "name" not in metric or metric.get("goal") not in ("maximize", "minimize"):
        raise InputError("`metric` needs a `name`, and a `goal` of maximize or minimize")
    return Sweep(
        path,
        str(file.get("name") or path.stem),
        fit_words(file.get("command")),
        list({repr(point): point for point in points}.values()),
        str(metric["name"]),
        metric["goal"] == "maximize",
        {key: str(file[key]) for key in ("project", "entity") if file.get(key)},
    )
