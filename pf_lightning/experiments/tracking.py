"""Giving a run to the user's Lightning loggers, as one logged run for all its people."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jsonargparse import Namespace
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.data.photos import load_photo
from pf_lightning.experiments.config import instantiate, plain_config
from pf_lightning.experiments.results import Run
from pf_lightning.experiments.scores import curves, food_lists
from pf_lightning.files.spreadsheet import write_csv

FINAL = "accuracy/final"
_PHOTO_SIDE = 256
# Even offline, wandb would ask cloud and Kubernetes metadata services about the machine, and report its own errors.
_NO_CONTACT = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "WANDB_DOCKER": "",
}


class LoggingError(OSError):
    """A logger failed after the results were written."""


def keep_wandb_offline() -> None:
    """Call this before wandb's first run in the process, which is when it reads the environment."""
    os.environ["WANDB_MODE"] = "offline"
    for name, value in _NO_CONTACT.items():
        os.environ.setdefault(name, value)


def wandb_folder(default: str | Path) -> Path:
    """Absolute, since wandb's service process would resolve a relative one from wherever it was first started."""
    return Path(os.environ.get("WANDB_DIR") or default).expanduser().resolve()


def build_loggers(config: Namespace) -> list[Logger]:
    """The loggers of `trainer.logger`, not yet started."""
    try:
        given = instantiate(config, "trainer.logger")
    except (ImportError, TypeError) as error:
        raise InputError(f"trainer.logger: {first_line(error)}") from error
    if given is True:
        given = _default_logger(config.trainer.default_root_dir or ".")
    loggers = list(given) if isinstance(given, Iterable) else [given] if given else []
    if config.log_photos < 0:
        raise InputError(f"`log_photos` cannot be negative, and is {config.log_photos}")
    if config.log_photos and not any(isinstance(logger, WandbLogger) for logger in loggers):
        raise InputError("`log_photos` needs a Weights & Biases logger: add `config` wandb")
    if loggers and "final" in (config.model.classifiers or {}):
        raise InputError(f"a classifier named 'final' would be logged as {FINAL}: give it another name")
    return loggers


class Tracker:
    """Starts the loggers at once, so that a wrong setting or a missing login shows before the long work."""

    def __init__(self, config: Namespace) -> None:
        self._photos = config.log_photos
        self._loggers: list[Logger] = []
        self._succeeded = False
        self._people: set[str] = set()
        self._problems: list[str] = []
        loggers = build_loggers(config)
        if not loggers:
            return
        settings = plain_config(config)
        del settings["trainer"]["logger"]  # It may hold an API key.
        for logger in loggers:
            try:
                if isinstance(logger, WandbLogger):
                    _prepare_wandb(logger)
                logger.log_hyperparams(settings)
            except Exception as error:
                self._close([])
                raise InputError(f"{type(logger).__name__} could not start: {first_line(error)}") from error
            self._loggers.append(logger)

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close([])

    def log_people(self, predictions: pd.DataFrame, diagnostics: pd.DataFrame) -> None:
        """Give W&B the curves of each person whom it has not had yet. A failure is raised later, by `log`."""
        loggers = [logger for logger in self._loggers if isinstance(logger, WandbLogger)]
        for person, rows in predictions.groupby("person", sort=False) if loggers else ():
            if person not in self._people:
                self._people.add(str(person))
                history = step_metrics(rows, diagnostics[diagnostics["person"] == person])
                for logger in loggers:
                    with _noting(logger, self._problems):
                        _log_history(logger, history.add_prefix(f"person/{person}/"))

    def log(self, run: Run) -> None:
        """Log `run` and close the loggers. One that fails does not stop the others."""
        if not self._loggers:
            return
        history, people = step_metrics(run.predictions, run.diagnostics), person_table(run)
        problems = list(dict.fromkeys(self._problems))
        last = int(max(history.index, default=0))
        for logger in self._loggers:
            with _noting(logger, problems):
                _log_history(logger, history)
                logger.log_metrics(final_metrics(run), last)
                if isinstance(logger, WandbLogger):
                    logger.log_table("people", list(people), people.replace({np.nan: None}).values.tolist(), step=last)
                    _log_photos(logger, run, self._photos, last)
                elif logger.log_dir:
                    write_csv(Path(logger.log_dir, "people.csv"), people)
        self._succeeded = not problems and not run.summary.failed
        self._close(problems)
        if problems:
            raise LoggingError("\n".join([*problems, f"The results are safe in {run.folder}."]))

    def _close(self, problems: list[str]) -> None:
        while self._loggers:
            logger = self._loggers.pop()
            with _noting(logger, problems):
                logger.finalize("success" if self._succeeded else "failed")
                if isinstance(logger, WandbLogger):
                    # Lightning leaves the run open, and the next WandbLogger would write into it.
                    logger.experiment.finish(exit_code=0 if self._succeeded else 1)


def final_metrics(run: Run) -> dict[str, float]:
    """`accuracy/final` is the mean over classifiers, so it rises with whichever of them a sweep improves."""
    methods = run.summary.methods
    finals = {f"final/{name}": figures.final for name, figures in methods.items() if figures.final is not None}
    if methods and not finals:  # No record was scored.
        return {"failed_people": len(run.summary.failed)}
    return {FINAL: sum(finals.values()) / max(1, len(finals)), **finals, "failed_people": len(run.summary.failed)}


def step_metrics(predictions: pd.DataFrame, diagnostics: pd.DataFrame) -> pd.DataFrame:
    """A row for each time step: the means over the people who reached it."""
    accuracy = pd.DataFrame({f"accuracy/{name}": curves(rows).mean(axis=1) for name, rows in _methods(predictions)})
    return accuracy.join(diagnostics.drop(columns="person").groupby("step").mean().add_prefix("ssl/"))


def person_table(run: Run) -> pd.DataFrame:
    table = run.predictions.groupby(["person", "method"], sort=False)["f1"].agg(["count", "mean"])
    rows = [(*names, records, accuracy, None) for names, records, accuracy in table.itertuples()]
    rows += [(person, None, 0, None, reason) for person, reason in run.summary.failed.items()]
    return pd.DataFrame(rows, columns=["person", "method", "records", "accuracy", "failure"])


def _methods(predictions: pd.DataFrame) -> Sequence[tuple[Any, pd.DataFrame]]:
    return list(predictions.groupby("method", sort=False))


def _log_history(logger: Logger, history: pd.DataFrame) -> None:
    for step, metrics in zip(history.index, history.to_dict("records"), strict=True):
        logger.log_metrics({str(name): value for name, value in metrics.items() if pd.notna(value)}, int(step))


def _log_photos(logger: WandbLogger, run: Run, count: int, step: int) -> None:
    """Evenly spaced records, with the first classifier's answers."""
    if not count or run.predictions.empty:
        return
    rows = _methods(run.predictions)[0][1]
    rows = rows.iloc[np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=int)]
    folder = Path(run.summary.diary.path).parent
    photos = []
    for image in rows["image"]:
        photo = load_photo(folder / image, _PHOTO_SIDE)
        photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
        photo.info.clear()  # EXIF may say where the photo was taken.
        photos.append(photo)
    captions = [
        f"{row.person}, t={row.step}: {row.label or 'no label'}; predicted {' + '.join(meal) or 'nothing'}"
        for row, meal in zip(rows.itertuples(), food_lists(rows["predicted_foods"]), strict=True)
    ]
    logger.log_image("photos", photos, step, caption=captions)


def _default_logger(folder: str) -> Logger:
    """What `Trainer(logger=True)` chooses."""
    try:
        return TensorBoardLogger(folder)
    except ModuleNotFoundError:
        return CSVLogger(folder)


def _prepare_wandb(logger: WandbLogger) -> None:
    options = logger._wandb_init
    # Lightning's default folder would win over WANDB_DIR.
    options["dir"] = str(wandb_folder(".") if options["dir"] in (None, ".") else Path(options["dir"]).resolve())
    if logger._offline or (options.get("mode") or os.environ.get("WANDB_MODE")) in ("offline", "dryrun"):
        keep_wandb_offline()


@contextmanager
def _noting(logger: Logger, problems: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problems.append(f"{type(logger).__name__} failed: {first_line(error)}")
