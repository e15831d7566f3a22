"""The files of a finished run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.errors import InputError, first_line
from pf_lightning.spreadsheet import unguard_cell

RUN_FORMAT = 1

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
class Run:
    """A run folder's `summary.json` and `predictions.csv`."""

    folder: Path
    summary: dict[str, Any]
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
        raise InputError(
            f"{folder}: {'an unfinished run; fit --resume goes on with it' if unfinished else 'not a run folder'}"
        )
    return Run(folder, read_record(folder / "summary.json"), read_table(folder / "predictions.csv", PREDICTION_COLUMNS))


def read_record(path: Path) -> dict[str, Any]:
    """One of the folder's JSON files, refused if a later release wrote it."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged ({first_line(error)})") from error
    if version != RUN_FORMAT:
        raise InputError(f"{path}: format {version!r} is not one that this release reads; upgrade pf_lightning")
    return record


def read_table(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    blank_numbers = {name: [""] for name, kind in columns.items() if kind != "str"}
    try:
        table = pd.read_csv(path, usecols=list(columns), dtype=columns, keep_default_na=False, na_values=blank_numbers)
    except ValueError as error:
        raise InputError(f"{path}: damaged ({first_line(error)})") from error
    for name in columns.keys() - blank_numbers.keys():
        table[name] = table[name].map({text: unguard_cell(text) for text in table[name].unique()})
    return table
