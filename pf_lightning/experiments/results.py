"""The files of a finished run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.formats import Content, Format
from pf_lightning.files.spreadsheet import unguard_cell

PREDICTION_COLUMNS = {
    "method": "str",
    "person": "str",
    "step": "int64",
    "label": "str",
    "prediction": "str",  # Empty where there was nothing to predict.
    "hit": "int64",
    "rank": "Int64",  # Of the right food; empty where it was no candidate.
    "first_time": "int64",
    "repeated_photo": "int64",
    "probability": "float64",
    "unknown": "float64",
    "image": "str",  # Relative to the diary's folder.
}
DIAGNOSTIC_COLUMNS = {"person": "str", "step": "int64", "loss": "float64", "spread": "float64", "drift": "float64"}


@dataclass(frozen=True)
class AtStep:
    """C(t) over the `people` who reached t. Shares run from 0 to 1, and `std` is the sample one."""

    mean: float
    std: float | None
    ceiling: float
    people: int


@dataclass(frozen=True)
class MethodFigures:
    """One classifier's results.

    Attributes:
        final: Accuracy at each person's last record, as a mean over everyone in the diary. One who failed counts as 0.
        top5: The same for the right food being among the first five.
        labels_matched: How many of the diary's foods it knew beforehand, if it knew any foods.
        tuned: The settings chosen on the tuning diary.
    """

    candidates: str
    accuracy: dict[int, AtStep] = field(default_factory=dict)
    final: float = 0.0
    top5: float = 0.0
    calibration_error: float | None = None
    unknown_auroc: float | None = None
    labels_matched: int | None = None
    tuned: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DiaryFacts:
    """`patterns` has a digest of each person's records."""

    path: str
    patterns: dict[str, str]
    synthetic: bool
    records: int
    repeated_photos: int
    skipped_records: int
    skipped: list[str] = field(default_factory=list)
    foods: int = 0


@dataclass(frozen=True)
class Summary:
    """`summary.json`.

    Attributes:
        failed: Why each person whose training broke has no results.
        published_weights: The encoder's `name@commit`, unless its weights are local.
        feature_space: A digest of the encoder's feature space. Runs of format 1 have `encoder_fingerprint` instead.
        seconds: For each person.
    """

    methods: dict[str, MethodFigures]
    failed: dict[str, str]
    diary: DiaryFacts
    encoder: str
    update: str
    published_weights: str | None = None
    feature_space: str | None = None
    encoder_fingerprint: str | None = None
    seed: int = 0
    device: str = ""
    precision: str = ""
    threads: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)


def _count_failed_people(content: Content) -> None:
    """Version 1 left them out of `final` and `top5`."""
    finished = 1 - len(content["failed"]) / max(1, len(content["diary"]["patterns"]))
    for figures in content["methods"].values():
        figures |= {name: figures[name] * finished for name in ("final", "top5") if name in figures}


SUMMARY = Format("run summary", Summary, [_count_failed_people])


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder's `summary.json` and `predictions.csv`."""

    folder: Path
    summary: Summary
    predictions: pd.DataFrame

    @property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each SSL update; none for a frozen encoder."""
        return read_table(self.folder / "diagnostics.csv", DIAGNOSTIC_COLUMNS)


def load_run(folder: str | Path) -> Run:
    """Read a run's results. Its config is not touched, so nothing in the folder is executed."""
    folder = Path(folder)
    if not (folder / "summary.json").is_file():
        unfinished = (folder / "run.json").is_file()
        raise InputError(f"{folder}: {'an unfinished run, which fit can resume' if unfinished else 'not a run folder'}")
    run = Run(folder, SUMMARY.load(folder / "summary.json"), read_table(folder / "predictions.csv", PREDICTION_COLUMNS))
    if problem := _mismatch(run):
        raise InputError(f"{folder / 'predictions.csv'}: damaged ({problem})")
    return run


def read_table(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    blank_numbers = {name: [""] for name, kind in columns.items() if kind != "str"}
    try:
        table = pd.read_csv(path, usecols=list(columns), dtype=columns, keep_default_na=False, na_values=blank_numbers)
    except ValueError as error:
        raise InputError(f"{path}: damaged ({first_line(error)})") from error
    for name in columns.keys() - blank_numbers.keys():
        table[name] = table[name].map({text: unguard_cell(text) for text in table[name].unique()})
    return table


def _mismatch(run: Run) -> str | None:
    """A file that lost or gained rows would still give a plausible accuracy."""
    table, summary = run.predictions.sort_values("step", kind="stable"), run.summary
    if set(table["method"].unique()) != summary.methods.keys():
        return "its methods are not those of summary.json"
    if set(table["person"].unique()) != summary.diary.patterns.keys() - summary.failed.keys():
        return "its people are not those of summary.json"
    streams = table.groupby(["method", "person"])
    if (streams.cumcount() + 1 != table["step"]).any():
        return "a step is missing or repeated"
    if (streams.size().unstack(fill_value=0).nunique() > 1).any():
        return "the methods have different numbers of records"
    if not table["hit"].isin((0, 1)).all():
        return "a hit is neither 0 nor 1"
    return None
