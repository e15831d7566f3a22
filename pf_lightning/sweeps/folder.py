"""A sweep's folder: its fits, and a record for each finished trial."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from pf_lightning.experiments.results import SUMMARY_FILE, Run, load_run
from pf_lightning.experiments.tracking import final_metrics
from pf_lightning.files.atomic import make_folder, write_file
from pf_lightning.files.formats import Format
from pf_lightning.files.terminal import say
from pf_lightning.sweeps.trials import Trial


@dataclass(frozen=True)
class TrialRecord:
    """A finished trial. `fit` is its run folder, within the sweep's."""

    fit: str
    metrics: dict[str, float]
    logged: bool
    config: dict[str, Any]


_TRIAL = Format("record of a trial", TrialRecord)
MARKER = "trials"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._load = lru_cache(maxsize=1)(load_run)
        make_folder(path / MARKER)

    def record(self, trial: Trial) -> TrialRecord | None:
        """None unless the trial is finished and its fit is still there."""
        if trial.failure or not self._file(trial).exists():
            return None
        record = _TRIAL.load(self._file(trial))
        return record if (self.path / record.fit / SUMMARY_FILE).exists() else None

    def finish(self, trial: Trial, fit: Run) -> None:
        place = fit.folder.relative_to(self.path).as_posix()
        _TRIAL.save(self._file(trial), TrialRecord(place, final_metrics(own_part(trial, fit)), False, trial.settings))

    def mark_logged(self, trial: Trial, record: TrialRecord) -> None:
        _TRIAL.save(self._file(trial), replace(record, logged=True))

    def results(self, trial: Trial, record: TrialRecord) -> Run:
        return own_part(trial, self._load(self.path / record.fit))

    def save_ranking(self, text: str) -> Path:
        path = self.path / "ranking.csv"
        if path.exists() and path.read_bytes() != text.encode():
            kept = next(name for n in count(1) if not (name := path.with_stem(f"ranking-{n}")).exists())
            path.rename(kept)
            say(f"The earlier ranking is now {kept}.")
        write_file(path, text)
        return path

    def _file(self, trial: Trial) -> Path:
        return self.path / MARKER / f"{trial.key}.json"


def own_part(trial: Trial, fit: Run) -> Run:
    """The trial's predictions within a shared fit, under its classifiers' own names."""
    rows = fit.predictions[fit.predictions["method"].isin(list(trial.methods))]
    summary = replace(
        fit.summary, methods={name: fit.summary.methods[shared] for shared, name in trial.methods.items()}
    )
    return Run(fit.folder, summary, rows.assign(method=rows["method"].map(trial.methods)))
