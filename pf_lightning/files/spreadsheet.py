"""CSV output in which users' text stays text when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

from pf_lightning.files.atomic import write_file

# Leading apostrophes are part of the pattern, so that guarding can always be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guard_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_text(table: pd.DataFrame) -> str:
    """`table` as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    guarded = table.rename(columns=lambda name: guard_cell(str(name)))
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = guarded[column].map(lambda cell: guard_cell(cell) if isinstance(cell, str) else cell)
    return str(guarded.to_csv(index=False, lineterminator="\n", float_format="%.6g"))


def write_csv(path: str | Path, table: pd.DataFrame) -> None:
    write_file(path, csv_text(table))
