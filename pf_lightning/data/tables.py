"""Finding a diary's header in a file, and its columns in each row."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.data.columns import DIARY_COLUMNS, column_key, column_names, overlooked
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import NOT_UTF8, Sheet, csv_readings, workbook_sheets

_WORKBOOKS = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOKS)
_HEADER_WITHIN = 100  # rows
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Row:
    """One row's cells, under our names for the columns that the file has."""

    file: Path
    number: int
    cells: dict[str, str]


def read_table(
    path: Path,
    columns: Mapping[str, str],
    problems: Problems,
    required: Collection[str] = DIARY_COLUMNS,
    implied: Collection[str] = (),
) -> list[Row]:
    """The rows below the header. Those that cannot be split into columns go to `problems` instead.

    The file must have the `required` columns. The caller knows the `implied` ones without it.
    """
    names = column_names(columns, required)
    sought = [names[ours] for ours in names if ours in required or ours in columns]
    is_workbook = path.suffix.lower() in _WORKBOOKS
    try:
        sheet, header_row = (_find_in_workbook if is_workbook else _find_in_csv)(path, sought)
    except (InputError, OSError) as error:
        problems.add(path, 0, f"cannot be read ({error.strerror})" if isinstance(error, OSError) else str(error))
        return []
    header = [column_key(cell) for cell in sheet.rows[header_row]]
    if doubled := [name for name in names.values() if header.count(column_key(name)) > 1]:
        problems.add(path, header_row, f"more than one column is named {' or '.join(map(repr, doubled))}")
        return []
    places = {ours: header.index(column_key(name)) for ours, name in names.items() if column_key(name) in header}
    unused = [name for place, name in enumerate(sheet.rows[header_row]) if place not in places.values()]
    if advice := overlooked(unused, {*places, *columns, *implied}, columns):
        problems.add(path, header_row, advice)
        return []
    # Files that were joined end to end repeat their header.
    body = {n: cells for n, cells in sheet.rows.items() if n > header_row and cells != sheet.rows[header_row]}
    faults = sheet.faults if is_workbook else _overflowing(body, len(header)) | sheet.faults
    for number, cause in faults.items():
        if number > header_row or cause == NOT_UTF8:
            problems.add(path, number, cause)
    if not body and not faults:
        problems.add(path, 0, "no records below the header")
    return [
        Row(path, number, {ours: cells[place] if place < len(cells) else "" for ours, place in places.items()})
        for number, cells in body.items()
        if number not in faults
    ]


def _missing(cells: list[str], required: list[str]) -> list[str]:
    keys = {column_key(cell) for cell in cells}
    return [name for name in required if column_key(name) not in keys]


def _top(sheet: Sheet) -> list[tuple[int, list[str]]]:
    return list(sheet.rows.items())[:_HEADER_WITHIN]


def _header_row(sheet: Sheet, required: list[str]) -> int | None:
    return next((number for number, cells in _top(sheet) if not _missing(cells, required)), None)


def _find_in_csv(path: Path, required: list[str]) -> tuple[Sheet, int]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.suffix} files cannot be read. Save it as .xlsx or CSV")
    tried = []
    for sheet in csv_readings(path):
        if number := _header_row(sheet, required):
            return sheet, number
        tried.append(sheet)
    if undecoded := [number for number, cause in tried[0].faults.items() if cause == NOT_UTF8]:
        raise InputError(f"from row {undecoded[0]}, {NOT_UTF8}")
    raise _no_header(tried, required)


def _find_in_workbook(path: Path, required: list[str]) -> tuple[Sheet, int]:
    sheets = workbook_sheets(path)
    found = [(sheet, number) for sheet in sheets if (number := _header_row(sheet, required))]
    if len(found) > 1:
        names = ", ".join(sheet.name for sheet, _ in found)
        raise InputError(f"several sheets hold a diary ({names}). Keep one, or save each as a file of its own")
    if not found:
        raise _no_header(sheets, required)
    return found[0]


def _no_header(sheets: list[Sheet], required: list[str]) -> InputError:
    rows = [row for sheet in sheets for row in _top(sheet)]
    if not rows:
        return InputError("the file is empty")
    number, cells = min(rows, key=lambda row: (len(_missing(row[1], required)), len(row[1]) < 2, row[0]))
    missing = " or ".join(map(repr, _missing(cells, required)))
    example = "{person: user, label: food}" if "person" in required else "{image: file, label: food}"
    return InputError(
        f"no column {missing}; row {number} has: {', '.join(cells)[:_SHOWN_CHARACTERS]}. "
        f"Rename the column, or give its name as in `data.columns` '{example}'"
    )


def _overflowing(body: dict[int, list[str]], width: int) -> dict[int, str]:
    """Rows with more cells than the header, which is what an unquoted comma in a label makes."""
    # Some programs end every row but the header with a delimiter.
    usual = max(width, min(map(len, body.values()), default=0))
    return {
        number: f"{len(cells)} cells under a header of {width}. Put text that holds the delimiter in double quotes"
        for number, cells in body.items()
        if any(cells[width:]) or len(cells) > usual
    }
