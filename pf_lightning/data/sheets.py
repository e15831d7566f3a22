"""CSV and Excel files as rows of text, numbered as a spreadsheet numbers them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime, time
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.spreadsheet import unescape_workbook_cell, unguard_cell

WORKBOOKS = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOKS)
NOT_UTF8 = 'the text is not UTF-8. Save the file as "CSV UTF-8"'
MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 400_000_000
MAX_ROWS = 1 << 20  # as in Excel
MAX_CELLS = 10_000_000
_HEADER_WITHIN = 100  # rows
_DELIMITERS = ",;\t|"
_DELIMITER_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_MARKUP = re.compile(r"```+ ?\w*|[:| ]*[-=]{3}[-=:| ]*")  # fences and rules come along from a chat or a README
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+):[A-Z]+(\d+)"')
_NO_RESULT = re.compile(rb'<c r="([A-Z]+\d+)"(?:(?!t="str")[^>])*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_UNCALCULATED = "#NOT CALCULATED!"  # refused as an error value is
_UNDECODED = re.compile("[\x00\udc80-\udcff]")
_STRAY_QUOTE = "a quotation mark is unclosed or out of place"
_TOO_LARGE = "Leave out the columns that are not needed, or split a diary into one file a person"


class Line(NamedTuple):
    """A row's cells and what is wrong with it. If it spans lines, `pieces` has the cells of each taken alone.

    In a workbook, `style` says whether its first filled cell is bold, underlined and shaded.
    """

    number: int
    cells: list[str]
    fault: str = ""
    pieces: Sequence[list[str]] = ()
    style: tuple[bool, ...] = ()


class Sheet:
    """A workbook's sheet, or a text split at one delimiter. Only the `top` is read until `lines` is called, once."""

    def __init__(self, lines: Iterable[Line], name: str = "", delimiter: str = "") -> None:
        self.name, self.delimiter = name, delimiter
        self._rest = _filled(lines)
        self.top = list(islice(self._rest, _HEADER_WITHIN))

    def lines(self) -> list[Line]:
        return [*self.top, *self._rest]


def read_sheets(path: Path) -> list[Sheet]:
    """A workbook's visible sheets. Or a text split at each usual delimiter in turn, and last at none."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.suffix} files cannot be read. Save it as .xlsx or CSV")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"a table may have up to {MAX_BYTES // 10**6} MB. {_TOO_LARGE}")
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_sheets(content)
    delimiters = _DELIMITERS
    if declared := _DELIMITER_LINE.match(content):
        content, delimiters = content[declared.end() :], declared[1].decode()
    csv.field_size_limit(max(MAX_BYTES, csv.field_size_limit()))
    split = [Sheet(_split(content, delimiter), delimiter=delimiter) for delimiter in delimiters]
    return [*split, Sheet(_unsplit(content))]


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    cells = 0
    for line in lines:
        cells += len(line.cells)
        if line.number > MAX_ROWS or cells > MAX_CELLS:
            raise InputError(f"a table may have up to {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. {_TOO_LARGE}")
        if line.fault or any(cell and not _MARKUP.fullmatch(cell) for cell in line.cells):
            yield line


def _text(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape", newline="")  # bad bytes keep their row


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _split(content: bytes, delimiter: str) -> Iterator[Line]:
    reader = _reader(_text(content), delimiter)
    for number in count(1):
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Line(number, [], f"{_STRAY_QUOTE} ({error})")
        else:
            yield _line(number, cells, delimiter) if len(cells) <= MAX_CELLS else Line(number, cells)


def _unsplit(content: bytes) -> Iterator[Line]:
    """One cell a line, with or without the quotation marks and empty cells that a spreadsheet adds."""
    for number, line in enumerate(_text(content), 1):
        text = line.strip().rstrip(_DELIMITERS)
        if text.startswith('"') and text.count('"') % 2:
            yield Line(number, [], _STRAY_QUOTE)
            continue
        with suppress(csv.Error, ValueError):  # as in: "special" rice
            (text,) = next(_reader([text], "\t"))
        yield _line(number, [text], "")


def _line(number: int, cells: list[str], delimiter: str) -> Line:
    text = delimiter.join(cells)
    pieces = [line.split(delimiter) for line in re.split("\r\n?|\n", text)] if "\n" in text or "\r" in text else ()
    fault = NOT_UTF8 if _UNDECODED.search(text) else ""
    return Line(number, [unguard_cell(cell.strip()).strip() for cell in cells], fault, pieces)


def _workbook_sheets(content: bytes) -> list[Sheet]:
    """Formulas give their saved results, and a merged cell counts in each of its rows."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"a workbook may unpack to {MAX_UNPACKED_BYTES // 10**6} MB at most. {_TOO_LARGE}")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as workbook,
        ):
            shown = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return [Sheet(list(_filled(_worksheet(sheet))), sheet.title) for sheet in shown]
    except InputError:
        raise
    except Exception as error:  # the zip, XML and workbook layers each raise their own
        raise InputError(f"not a readable .xlsx workbook ({first_line(error)})") from error


def _worksheet(worksheet: Any) -> Iterator[Line]:
    from openpyxl.utils import coordinate_to_tuple

    with worksheet._get_source() as source:  # in read-only mode, openpyxl tells neither of these
        xml = source.read()
    last_rows = {coordinate_to_tuple(corner.decode()): int(last) for corner, last in _MERGED.findall(xml)}
    no_result = {coordinate_to_tuple(place.decode()) for place in _NO_RESULT.findall(xml)}
    merged: dict[int, tuple[str, int]] = {}
    worksheet.reset_dimensions()  # some programs state too small a range, which would drop rows
    for number, row in enumerate(worksheet.iter_rows(), start=1):
        cells = [_UNCALCULATED if (number, at) in no_result else _cell_text(cell) for at, cell in enumerate(row, 1)]
        if not (first := next((cell for cell, text in zip(row, cells, strict=True) if text), None)):
            yield Line(number, [])
            continue
        merged = {at: (text, last) for at, (text, last) in merged.items() if last >= number}
        cells += [""] * (max(merged, default=0) - len(cells))
        for at, (text, _) in merged.items():
            cells[at - 1] = text
        merged |= {at: (text, last_rows[number, at]) for at, text in enumerate(cells, 1) if (number, at) in last_rows}
        yield Line(number, cells, style=_style(first))


def _style(cell: Any) -> tuple[bool, ...]:
    try:
        return bool(cell.font.b), bool(cell.font.u), bool(getattr(cell.fill, "patternType", None))
    except IndexError:  # some programs write no styles
        return ()


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and float(value).is_integer():
        shown_digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(shown_digits)
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date().isoformat()
    return unescape_workbook_cell(str(value)).strip()
