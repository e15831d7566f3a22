"""Finding a table's header in a file, and its columns in each row."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.data.columns import column_key
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import MAX_CELLS, NOT_UTF8, Line, Sheet

_SHOWN_CHARACTERS = 200
_PHOTO_NAME = re.compile(r"\.(jpe?g|hei[cf]|avif|webp|png|tiff?|bmp|gif)\s*$", re.IGNORECASE)
# Each language has its own error values, in capitals. A column that is too narrow is copied as ####.
_ERROR = re.compile(r"#[¡¿]?[^\W\d](?:[^\W\d]|[/. ]|(?<=/)0)+[!?]?")
_OTHER_ERROR = re.compile(r"#{3,}|(Err|Fehler) ?:\d{3}")
_DITTO = re.compile("-? ?([\"“”„〃]|'') ?-?")


@dataclass(frozen=True)
class Header:
    """The file's own names: for each of our columns that it has, and for its other columns."""

    number: int
    used: dict[str, str]
    unused: list[str]


@dataclass(frozen=True, slots=True)
class Row:
    """One row's `cells`, under our names for the columns, and its `others`, in the order of `header.unused`."""

    file: Path
    header: Header
    number: int
    cells: dict[str, str]
    others: list[str]


@contextmanager
def about_file(path: Path, problems: Problems) -> Iterator[None]:
    """An error in the block is a problem of the whole file."""
    try:
        yield
    except InputError as error:
        problems.add(path, 0, str(error))


def find_header(sheets: Sequence[Sheet], sought: Collection[str]) -> tuple[Sheet, Line] | None:
    """The sheet, or the way of splitting a text, that shows these column names, and the row that has them."""
    found = [(sheet, line) for sheet in sheets if (line := _header(sheet, sought))]
    if len(found) > 1 and found[0][0].name:
        names = ", ".join(sheet.name for sheet, _ in found)
        raise InputError(f"several sheets have these columns ({names}). Keep one, or save each as a file of its own")
    # A single column has no delimiter, so its commas are text.
    return found[-1 if len(found[0][1].cells) == 1 else 0] if found else None


def no_header(sheets: Sequence[Sheet], sought: Collection[str], cure: str) -> InputError:
    lines = [line for sheet in sheets for line in sheet.top]
    if undecoded := [line.number for line in lines if line.fault == NOT_UTF8]:
        return InputError(f"from row {undecoded[0]}, {NOT_UTF8}")
    if not lines:
        return InputError("the file is empty")
    best = min(lines, key=lambda line: (len(_missing(line, sought)), len(line.cells) < 2, line.number))
    missing = " or ".join(map(repr, _missing(best, sought)))
    return InputError(
        f"no column {missing}; row {best.number} has: {', '.join(best.cells)[:_SHOWN_CHARACTERS]}. {cure}"
    )


def read_rows(path: Path, sheet: Sheet, top: Line, names: Mapping[str, str], problems: Problems) -> list[Row]:
    """The rows below the header `top`. Those that cannot be split into columns go to `problems` instead.

    `names` gives the file's name for each of our columns.
    """
    keys = [column_key(cell) for cell in top.cells]
    if doubled := [name for name in names.values() if keys.count(column_key(name)) > 1]:
        problems.add(path, top.number, f"more than one column is named {' or '.join(map(repr, doubled))}")
        return []
    places = {ours: keys.index(column_key(name)) for ours, name in names.items() if column_key(name) in keys}
    others = [place for place in range(len(keys)) if place not in places.values()]
    used = {ours: top.cells[place] for ours, place in places.items()}
    header = Header(top.number, used, [top.cells[place] for place in others])
    lines = sheet.lines()
    for line in lines:
        if line.number <= top.number and line.fault == NOT_UTF8:
            problems.add(path, line.number, line.fault)
    # Files that were joined end to end repeat their header.
    body = [line for line in lines if line.number > top.number and not _repeats(line, keys)]
    # Some programs end every row but the header with a delimiter.
    usual = max(len(keys), min((len(line.cells) for line in body if line.cells), default=0))
    if places.get("label") == len(keys) - 1:  # no spare column can hide a cell too many
        usual = MAX_CELLS
    rows = []
    for line in body:
        if fault := line.fault or (sheet.delimiter and _misshapen(line, len(keys), usual, places.get("image"))):
            problems.add(path, line.number, fault)
            continue
        own = {ours: line.cells[place] if place < len(line.cells) else "" for ours, place in places.items()}
        rest = [line.cells[place] for place in others[: len(line.cells)] if place < len(line.cells)]
        rest = ["" if _is_error(cell) else cell for cell in rest]
        if not any(rest) and all(not cell or (ours == "label" and _is_error(cell)) for ours, cell in own.items()):
            continue  # formulas that were filled down past the last row
        if faults := [f"{used[ours]} {fault}" for ours, cell in own.items() if (fault := _stand_in(cell))]:
            problems.add(path, line.number, faults[0])
        else:
            rows.append(Row(path, header, line.number, own, rest))
    return rows


def _is_error(cell: str) -> bool:
    return bool((cell.isupper() and _ERROR.fullmatch(cell)) or _OTHER_ERROR.fullmatch(cell))


def _stand_in(cell: str) -> str:
    """Why a cell that only stands in for a value cannot be read, if it is one."""
    if _is_error(cell):
        return f"{cell!r} is a spreadsheet's error value. Mend its formula, or write the value in"
    return f"{cell!r} is a ditto mark. Write the value in" if _DITTO.fullmatch(cell) else ""


def _header(sheet: Sheet, sought: Collection[str]) -> Line | None:
    return next((line for line in sheet.top if not _missing(line, sought)), None)


def _missing(line: Line, sought: Collection[str]) -> list[str]:
    keys = {column_key(cell) for cell in line.cells if len(cell) < _SHOWN_CHARACTERS or cell in sought}
    return [name for name in sought if column_key(name) not in keys]


def _repeats(line: Line, keys: list[str]) -> bool:
    return len(line.cells) == len(keys) and all(column_key(a) == b for a, b in zip(line.cells, keys, strict=True))


def _misshapen(line: Line, width: int, usual: int, image: int | None) -> str:
    """An unquoted comma makes a cell too many. Two stray quotation marks make one cell of the rows between them."""
    if any(line.cells[width:]) or len(line.cells) > usual:
        return f"{len(line.cells)} cells under a header of {width}. Put text that holds the delimiter in double quotes"
    photos = sum(len(piece) > 1 and any(map(_PHOTO_NAME.search, piece)) for piece in line.pieces)
    if (photos if image is not None and photos else sum(len(piece) == width for piece in line.pieces)) > 1:
        return 'a quotation mark joins this row to the next. Remove it, or write a lone one as """"'
    return ""
