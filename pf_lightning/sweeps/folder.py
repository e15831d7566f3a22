"""A sweep's folder: its fits, and a record for each finished trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from pf_lightning.errors import InputError
from pf_lightning.experiments.results import RUN_FORMAT, Run, load_run, read_record
from pf_lightning.experiments.tracking import final_metrics
from pf_lightning.files import holding, write_file, write_json
from pf_lightning.sweeps.trials import Trial
from pf_lightning.terminal import say


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded: Run | None = None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        if self.path.exists() and not (self.path / "trials").is_dir() and any(self.path.iterdir()):
            raise InputError(f"{self.path} is not empty and holds no sweep: choose another --out")
        (self.path / "trials").mkdir(parents=True, exist_ok=True)
        with holding(self.path, "sweep"):
            yield

    def record(self, trial: Trial) -> dict[str, Any] | None:
        """None unless the trial is finished and its fit is still there."""
        if trial.failure or not self._file(trial).exists():
            return None
        record = read_record(self._file(trial))
        return record if (self.path / record["fit"] / "summary.json").exists() else None

    def finish(self, trial: Trial, fit: Run) -> None:
        record = {
            "format": RUN_FORMAT,
            "fit": fit.folder.relative_to(self.path).as_posix(),
            "metrics": final_metrics(own_part(trial, fit)),
            "logged": False,
            "config": trial.settings,
        }
        write_json(self._file(trial), record)

    def mark_logged(self, trial: Trial) -> None:
        write_json(self._file(trial), read_record(self._file(trial)) | {"logged": True})

    def results(self, trial: Trial) -> Run:
        folder = self.path / read_record(self._file(trial))["fit"]
        if self._loaded is None or self._loaded.folder != folder:
            self._loaded = load_run(folder)
        return own_part(trial, self._loaded)

    def save_ranking(self, text: str) -> Path:
        path = self.path / "ranking.csv"
        if path.exists() and path.read_bytes() != text.encode():
            kept = next(name for n in count(1) if not (name := path.with_stem(f"ranking-{n}")).exists())
            path.rename(kept)
            say(f"The earlier ranking is now {kept}.")
        write_file(path, text)
        return path

    def _file(self, trial: Trial) -> Path:
        return self.path / "trials" / f"{trial.key}.json"


def own_part(trial: Trial, fit: Run) -> Run:
    """The trial's predictions within a shared fit, under its classifiers' own names."""
    rows = fit.predictions[fit.predictions["method"].isin(list(trial.methods))]
    return replace(fit, predictions=rows.assign(method=rows["method"].map(trial.methods)))
