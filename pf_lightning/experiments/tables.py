"""A run's two tables: `predictions.csv` and `diagnostics.csv`."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.data.records import Record
from pf_lightning.files.spreadsheet import unguard_cell

LISTED_COLUMNS = ("food_code", "food_name", "predicted_code", "predicted_name")
PREDICTION_COLUMNS = {
    "method": "str",
    "person": "str",
    "step": "int64",
    "label": "str",
    "prediction": "str",  # The best food; empty where there was nothing to predict.
    "hit": "int64",
    "rank": "Int64",  # The best place of a right food; empty where none was a candidate.
    "first_time": "int64",
    "repeated_photo": "int64",
    "probability": "float64",
    "unknown": "float64",
    "image": "str",  # Relative to the diary's folder.
    "foods": "str",
    "predicted_foods": "str",
    "f1": "float64",  # Empty where the record is not scored, and so is the ceiling.
    "ceiling": "float64",
    **dict.fromkeys(LISTED_COLUMNS, "str"),
    "eaten_at": "str",  # Empty where the diary gives no time, and in older runs.
}
_SINCE_FORMAT_2 = {"foods", "predicted_foods", "f1", "ceiling", *LISTED_COLUMNS}
DIAGNOSTIC_COLUMNS = {"person": "str", "step": "int64", "loss": "float64", "spread": "float64", "drift": "float64"}
TABLES = {"predictions.csv": PREDICTION_COLUMNS, "diagnostics.csv": DIAGNOSTIC_COLUMNS}


def food_list(foods: Iterable[str]) -> str:
    """A cell of `foods` or `predicted_foods`."""
    return json.dumps(list(foods), ensure_ascii=False)


def read_table(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    """A table of any format, with today's columns."""
    blanks = {name: [""] for name, kind in columns.items() if kind != "str"}
    try:
        table = pd.read_csv(path, usecols=columns.__contains__, dtype=columns, keep_default_na=False, na_values=blanks)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{path}: damaged ({first_line(error)})") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: missing") from error
    if "eaten_at" in columns.keys() - set(table):
        table["eaten_at"] = ""
    if (missing := columns.keys() - set(table)) and missing != _SINCE_FORMAT_2:
        raise InputError(f"{path}: damaged (it has no column {min(missing)})")
    for name in set(table) - blanks.keys():
        table[name] = table[name].map({text: unguard_cell(text) for text in table[name].unique()})
    return (_from_format_1(table) if missing else table)[list(columns)].astype(columns)


def with_times(table: pd.DataFrame, pattern: Iterable[Record]) -> pd.DataFrame:
    """One person's rows with their `eaten_at`."""
    times = {record.step: record.eaten_at.isoformat() if record.eaten_at else "" for record in pattern}
    return table.assign(eaten_at=table["step"].map(times).astype("str"))


def without_scores(table: pd.DataFrame, repeated: ArrayLike) -> pd.DataFrame:
    """`table` with these rows as those of a repeated photo."""
    table = table.copy()
    blank = {"prediction": "", "predicted_foods": food_list([]), "hit": 0, "repeated_photo": 1, "rank": pd.NA}
    blank |= {"predicted_code": "", "predicted_name": ""}
    for name, value in (blank | dict.fromkeys(("probability", "unknown", "f1", "ceiling"), np.nan)).items():
        table[name] = table[name].mask(repeated, value)
    return table


def _from_format_1(table: pd.DataFrame) -> pd.DataFrame:
    """It had one food a photo, and scored a repeated photo as a miss."""
    lists = {text: food_list([text] if text else []) for text in {*table["label"], *table["prediction"]}}
    table = table.assign(foods=table["label"].map(lists), predicted_foods=table["prediction"].map(lists))
    table = table.assign(f1=table["hit"].astype(float), ceiling=table["rank"].notna().astype(float))
    return without_scores(table.assign(**dict.fromkeys(LISTED_COLUMNS, "")), table["repeated_photo"] == 1)


def flaw_in(predictions: pd.DataFrame) -> str | None:
    """A table that lost or gained rows would still give a plausible accuracy."""
    table = predictions.sort_values("step", kind="stable")
    streams = table.groupby(["method", "person"])
    if (streams.cumcount() + 1 != table["step"]).any():
        return "a step is missing or repeated"
    if (streams.size().unstack(fill_value=0).nunique() > 1).any():
        return "the methods have different numbers of records"
    if (table["hit"] != table["rank"].eq(1).fillna(False).astype(int)).any():
        return "a hit does not agree with its rank"
    scored = (table["repeated_photo"] == 0) & (table["foods"] != food_list([]))
    if (scored != (table["f1"].between(0, 1) & table["ceiling"].between(0, 1))).any():
        return "a score is missing or out of range"
    if not all(map(_is_food_list, {*table["foods"].unique(), *table["predicted_foods"].unique()})):
        return "a list of foods cannot be read"
    return None


def _is_food_list(text: str) -> bool:
    try:
        return isinstance(foods := json.loads(text), list) and all(isinstance(food, str) for food in foods)
    except ValueError:
        return False
