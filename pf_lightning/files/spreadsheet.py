"""Tables that open in a spreadsheet with their accents, and in which users' text stays text."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from pf_lightning.core.errors import InputError
from pf_lightning.files.atomic import replacing, write_file

if TYPE_CHECKING:  # Reading a table needs only the guards, and should not wait for pandas.
    import pandas as pd

# Leading apostrophes are part of the pattern, so that guarding can always be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# What a workbook spells as _x000D_: the characters that XML refuses or alters, and text that looks so spelt.
_UNFIT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
# Only those are read back, as openpyxl has already dropped the mark that protects a name such as a_x1080_.jpg.
_ESCAPED = re.compile("_x(?!0000)(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_WIDEST_COLUMN = 40  # characters
_OTHER_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")


def guard_cell(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def unescape_workbook_cell(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def csv_text(table: pd.DataFrame, delimiter: str = ",") -> str:
    """`table` as CSV with a byte order mark, and an apostrophe before text that a spreadsheet would run."""
    guarded = table.rename(columns=lambda name: guard_cell(str(name)))
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = guarded[column].map(lambda cell: guard_cell(cell) if isinstance(cell, str) else cell)
    # The writer quotes a cell with a carriage return only if that is part of the line ending.
    return "\ufeff" + str(guarded.to_csv(sep=delimiter, index=False, lineterminator="\r\n", float_format="%.6g"))


def write_csv(path: str | Path, table: pd.DataFrame) -> None:
    write_file(path, csv_text(table))


def require_table_name(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: {path.suffix} files cannot be written. Name a .csv, .tsv or .xlsx file as `out`")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """As a workbook, as tab-separated text or else as CSV, by the file's name."""
    require_table_name(path)
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, table)
    else:
        write_file(path, csv_text(table, "\t" if path.suffix.lower() == ".tsv" else ","))


def _write_workbook(path: Path, table: pd.DataFrame) -> None:
    import openpyxl
    import pandas as pd

    workbook = openpyxl.Workbook()
    workbook.active.freeze_panes = "A2"
    for column, (name, cells) in enumerate(table.items(), 1):
        layout = workbook.active.column_dimensions[openpyxl.utils.get_column_letter(column)]
        layout.width = min(_WIDEST_COLUMN, 3 + max(len(str(cell)) for cell in [name, *cells]))
        if all(isinstance(cell, str) for cell in cells):
            layout.number_format = "@"  # so that 007 stays 007 in a new row too
    for row, values in enumerate([table.columns, *table.itertuples(index=False)], 1):
        for column, value in enumerate(values, 1):
            cell = workbook.active.cell(row, column)
            if isinstance(value, str):
                cell.value = _UNFIT_FOR_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
                cell.data_type, cell.number_format = "s", "@"  # or =1+1 would be a formula, and #N/A an error
            elif not pd.isna(value):
                cell.value = value
    with replacing(path) as scratch:
        workbook.save(scratch)
