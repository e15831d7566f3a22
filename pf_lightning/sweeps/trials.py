"""A sweep's trials: their configs, and what tells one from another."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from pf_lightning import __version__
from pf_lightning.classifiers import Classifier
from pf_lightning.core.errors import InputError, TrainingError, first_line
from pf_lightning.experiments.config import instantiate, parse_fit, plain_config
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.experiments.recipe import run_recipe
from pf_lightning.experiments.tracking import FINAL, build_loggers
from pf_lightning.files.digests import digest
from pf_lightning.learning.config import Option, flatten
from pf_lightning.learning.outcomes import scored_foods
from pf_lightning.sweeps.command import trial_arguments
from pf_lightning.sweeps.definition import Sweep
from pf_lightning.sweeps.space import Point, nested

SEED = ("seed_everything",)


@dataclass
class Trial:
    """One parameter set with one seed.

    Attributes:
        settings: The resolved config.
        key: A hash of the settings and of the content of the diary, the other data and the weights.
        failure: Why it has no result.
    """

    point: Point
    settings: dict[str, Any] = field(default_factory=dict)
    key: str = ""
    failure: str | None = None

    @property
    def classifiers(self) -> dict[str, Any]:
        return self.settings["model"]["classifiers"]

    @property
    def methods(self) -> dict[str, str]:
        """Each classifier's own name, by the name that it has in a fit shared with other trials."""
        return {f"{self.key}-{name}": name for name in self.classifiers}

    def with_classifiers(self, classifiers: dict[str, Any] | None) -> dict[str, Any]:
        return self.settings | {"model": self.settings["model"] | {"classifiers": classifiers}}


def plan_trials(sweep: Sweep, overrides: Sequence[Option], seeds: Sequence[int]) -> list[Trial]:
    """Every trial, checked before any runs. One that cannot run has its `failure`."""
    if seeds and (SEED in sweep.points[0] or any(option.name in ("--seed", f"--{SEED[0]}") for option in overrides)):
        raise InputError("`seeds` cannot be combined with another choice of seed_everything")
    sources = lru_cache(maxsize=1)(_read_sources)
    trials = []
    with tempfile.TemporaryDirectory() as scratch:
        for point in sweep.points:
            arguments = ["--config", "wandb", *trial_arguments(sweep.words, point, overrides, Path(scratch))]
            try:
                trials += _seeded_trials(point, arguments, seeds, sweep.metric, sources)
            except Exception as error:
                trials += [Trial(point, failure=describe_error(error)) for _ in seeds or [0]]
    if all(trial.failure for trial in trials):
        raise InputError("\n".join(dict.fromkeys(str(trial.failure) for trial in trials)))
    return trials


def describe_error(error: Exception) -> str:
    if isinstance(error, InputError | TrainingError | OSError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"


def key_of(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True, default=str), 12)


def _seeded_trials(
    point: Point, arguments: list[str], seeds: Sequence[int], metric: str, sources: Callable[[str], PersonRunner]
) -> list[Trial]:
    config = parse_fit(arguments)
    build_loggers(config)
    settings = plain_config(config)
    trials = [Trial(point, settings | {SEED[0]: seed}) for seed in seeds or [config.seed_everything]]
    if metric not in (known := [FINAL, *(f"final/{name}" for name in trials[0].classifiers)]):
        raise InputError(f"trials cannot be ranked by {metric}; the choices are {', '.join(known)}")
    classifiers = instantiate(config, "model.classifiers")
    if settings["data"]["tuning"]:
        _refuse_tunable(point, classifiers)
    shared = {"data": settings["data"], "trainer": settings["trainer"] | {"logger": False}}
    runner = sources(json.dumps(shared | {"model": {"encoder": settings["model"]["encoder"]}}))
    if not any(map(scored_foods, runner.data.diary.records())):
        raise InputError("`data.path` has nothing to rank trials by: each record has no label, or repeats a photo")
    space = astuple(runner.prepared.embedder.space)
    for trial in trials:
        trial.key = key_of([__version__, run_recipe(runner, trial.settings), space])
    return trials


def _refuse_tunable(point: Point, classifiers: dict[str, Classifier]) -> None:
    """Tuning replaces a value that equals the default, and the result would be ranked under the swept value."""
    swept = dict(flatten(nested(point)))
    for method, classifier in classifiers.items():
        for path, part in classifier.named_modules(prefix=f"model.classifiers.{method}"):
            for setting in getattr(part, "search_space", ()):
                if (name := f"{path}.{setting}") in swept:
                    raise InputError(f"{name} is swept, and `data.tuning` would choose it too: leave out one of them")


def _read_sources(config: str) -> PersonRunner:
    """The data and the encoder alone, which most trials have in common."""
    return PersonRunner(parse_fit([json.loads(config)]))
