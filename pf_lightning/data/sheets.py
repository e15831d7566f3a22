"""CSV and Excel files as rows of text, numbered as a spreadsheet numbers them."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, time
from pathlib import Path
from typing import Any

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.spreadsheet import unguard_cell

NOT_UTF8 = 'the text is not UTF-8. Save the file as "CSV UTF-8"'
_DELIMITERS = ",;\t|"
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_UNDECODED = re.compile("[\x00\udc80-\udcff]")


@dataclass
class Sheet:
    """Cells as text, and what is wrong with some rows, both by row number. Empty rows are left out."""

    name: str = ""
    rows: dict[int, list[str]] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)


def csv_readings(path: Path) -> Iterator[Sheet]:
    """The file split at each usual delimiter in turn. The right one is the one that reveals the header."""
    text = path.read_bytes().decode("utf-8-sig", errors="surrogateescape")  # so that bad bytes keep their row
    if declared := _DELIMITER_LINE.match(text):
        yield _split(text[declared.end() :], declared[1])
    else:
        yield from (_split(text, delimiter) for delimiter in _DELIMITERS)


def _split(text: str, delimiter: str) -> Sheet:
    sheet = Sheet()
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    while True:
        number += 1
        try:
            cells = [unguard_cell(cell.strip()).strip() for cell in next(reader)]
        except StopIteration:
            return sheet
        except csv.Error as error:
            sheet.faults[number] = f"a quotation mark is unclosed or out of place ({error})"
            continue
        if any(cells):
            sheet.rows[number] = cells
        if _UNDECODED.search("".join(cells)):
            sheet.faults[number] = NOT_UTF8


def workbook_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of an .xlsx file, with each formula's saved result."""
    import openpyxl

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            return [_worksheet(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    except Exception as error:  # the zip, XML and workbook layers each raise their own
        raise InputError(f"not a readable .xlsx workbook ({first_line(error)})") from error


def _worksheet(worksheet: Any) -> Sheet:
    sheet = Sheet(worksheet.title)
    worksheet.reset_dimensions()  # some programs state too small a range, which would drop rows
    for number, row in enumerate(worksheet.iter_rows(), start=1):
        if any(cells := [_cell_text(cell) for cell in row]):
            sheet.rows[number] = cells
    return sheet


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # a failed formula such as #N/A is not a food
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and float(value).is_integer():
        shown_digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(shown_digits)
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date().isoformat()
    return str(value).strip()
