"""Finding the rows of a food list or an alias file, which need not have a header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.columns import column_key
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import TABLE_SUFFIXES, Line, Sheet, read_sheets
from pf_lightning.data.tables import Row, find_header, no_header, read_rows
from pf_lightning.data.words import stems, word_list, words_of
from pf_lightning.files.terminal import note_once

_ALIAS_HEADING = re.compile(r"\b(name|label|alias|synonym)(e?s)?$|^(from|old|original)$")
_TITLE = re.compile(r"#+ .*|.*:")
_BULLET = re.compile(r"^([-*•–]( \[[ x]\])?|\d+[.)])\s+")
_SORTED_START = 6  # names, too many to be in order by chance
_UNNAMED_COLUMN = re.compile(r"(col\w*|spalte|field) ?\d+", re.IGNORECASE)


def food_rows(path: Path, problems: Problems) -> list[Row]:
    if not (sheets := [sheet for sheet in read_sheets(path) if sheet.top]):
        return []
    tables = [sheet for sheet in sheets if _has_columns(sheet, sheets[-1], path)]
    for name in ("name", *_food_columns(sheets, tables)):
        if found := find_header(sheets, [name]):
            code = "foodcode" if "foodcode" in map(column_key, found[1].cells) else "code"
            rows = read_rows(path, *found, {"name": name, "code": code}, problems)
            return rows if _filled(found[1]) > 1 else _as_typed(rows)
    if tables or "code" in {column_key(cell) for sheet in sheets for cell in sheet.top[0].cells}:
        raise no_header(sheets, ["name"], "Head the column of food names `name`")
    rows = _headless(path, sheets if sheets[0].name else sheets[-1:], ["name"], problems)
    rows = _as_typed(rows[1:] if _is_set_off(sheets[-1]) else rows)
    names = [row.cells["name"] for row in rows]
    if rows and rows[0].number == sheets[-1].top[0].number and not _plainly_food(names):
        # A table usually has a heading, and a text file none.
        if path.suffix.lower() in TABLE_SUFFIXES and _stands_out(names):
            cure = "If so, change it to `name`; if it is a food, put `name` above it"
            problems.add(path, rows[0].number, f"{names[0]!r} may be a heading. {cure}")
        else:
            note_once(f"{path}: {names[0]!r} is read as a food. If it is a heading, change it to `name`")
    return rows


def alias_rows(path: Path, problems: Problems) -> list[Row]:
    columns = ["name", "label"]
    if not (sheets := [sheet for sheet in read_sheets(path) if sheet.top]):
        return []
    if found := find_header(sheets, columns):
        return read_rows(path, *found, {name: name for name in columns}, problems)
    # Under any other header, the columns could be either way round.
    first = [cell for sheet in sheets for cell in sheet.top[0].cells]
    headed = any(_ALIAS_HEADING.search(food_key(cell)) for cell in first) or any(map(_is_set_off, sheets))
    headed |= any(map(_heading_rank, first)) and not any(map(_has_food_word, first))
    if headed or any(find_header([sheet], [name]) for sheet in sheets for name in columns):
        raise no_header(sheets, columns, "Head the columns `name` and `label`")

    def fit(sheet: Sheet) -> tuple[int, int]:
        return sum(_filled(line) == 2 for line in sheet.top), -_as_punctuation(sheet, sheets[-1])

    rows = _headless(path, sheets if sheets[0].name else [max(sheets, key=fit)], columns, problems)
    if rows and not _plainly_food([row.cells["name"] for row in rows]):
        name, label = rows[0].cells.values()
        note_once(f"{path}: {name!r} is read as a name for {label!r}. Headings must be `name` and `label`")
    return rows


def _food_columns(sheets: Sequence[Sheet], tables: Sequence[Sheet]) -> list[str]:
    """The headings that could stand above foods, the likeliest first. Further down, they could be foods."""
    ranked = []
    for sheet in tables or sheets:
        lines = [line for line in sheet.top if _filled(line) > 1] if tables else sheet.top
        # In a plain list, `dish, baked` is a food and not two headings.
        if tables or sheet.delimiter not in (",", ";") or 2 * _as_punctuation(sheet, sheets[-1]) < len(lines):
            numbered = {at for line in lines[1:2] for at, cell in enumerate(line.cells) if cell.isdecimal()}
            ranked += [(at in numbered, _heading_rank(cell), cell) for at, cell in enumerate(lines[0].cells)]
    return [cell for _, rank, cell in sorted(ranked) if rank]


def _heading_rank(text: str) -> int:
    """0 unless all the words are general ones, as in `Food item name`. A food's name has a word of its own."""
    known = word_list("food_headings.txt")
    if re.search(r"\d", text):
        return len(known) if _UNNAMED_COLUMN.fullmatch(text) else 0
    words = words_of(re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)$", " ", text))
    places = [next((1 + known[stem] for stem in stems(word) if stem in known), 0) for word in words]
    return max(places) if places and all(places) else 0


def _is_set_off(sheet: Sheet) -> bool:
    """Whether the first row alone is bold, or the like, and names no food."""
    first, *others = sheet.top
    plain = others and all(line.style != first.style for line in others)
    return bool(plain) and any(first.style) and not any(map(_has_food_word, first.cells))


def _as_typed(rows: list[Row]) -> list[Row]:
    """A single column without its bullets and its titles, such as `Drinks:` or a row that alone has no bullet."""
    rows = [row for row in rows if not _TITLE.fullmatch(row.cells["name"])]
    rows = list(dropwhile(lambda row: _heading_rank(row.cells["name"]), rows))
    bulleted = [row for row in rows if _BULLET.match(row.cells["name"])]
    if 2 * len(bulleted) <= len(rows):
        return rows
    return [replace(row, cells={"name": _BULLET.sub("", row.cells["name"])}) for row in bulleted]


def _filled(line: Line) -> int:
    return sum(map(bool, line.cells))


def _stands_out(names: list[str]) -> bool:
    """Whether the first names no known food, though most of the others do, or it alone has capitals."""
    first, *others = names
    cased = any(test(first) and not any(map(test, others)) for test in (str.isupper, lambda name: name[:1].isupper()))
    return bool(others) and not _has_food_word(first) and (cased or 2 * sum(map(_has_food_word, others)) > len(others))


def _plainly_food(names: list[str]) -> bool:
    """Whether the first has the words of known foods, a number as the second has, or its place in a sorted list."""
    known, start = _food_words(names[0]), [food_key(name) for name in names[:_SORTED_START]]
    in_place = len(start) == _SORTED_START and start == sorted(start)
    return in_place or (bool(known) and all(known)) or all(re.search(r"\d", name) for name in names[:2])


def _has_food_word(text: str) -> bool:
    return any(_food_words(text))


def _food_words(text: str) -> list[bool]:
    """For each word, whether the shipped food list has it."""
    words = (word for word in words_of(text) if len(word) > 2 or not word.isascii())
    return [word in word_list("../foods.csv") and not _heading_rank(word) for word in words]


def _has_columns(sheet: Sheet, unsplit: Sheet, path: Path) -> bool:
    """Whether most rows have several cells. In a plain list, commas and the like are part of the names."""
    split = sum(_filled(line) > 1 for line in sheet.top)
    if sheet.name:
        return split > 0
    if sheet.delimiter == "," and path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    return 2 * (split - _as_punctuation(sheet, unsplit)) > len(sheet.top) > 1


def _as_punctuation(sheet: Sheet, unsplit: Sheet) -> int:
    """In how many lines a space follows every delimiter, as in `rice, fried`."""
    texts = [text for line in unsplit.top for text in line.cells]
    return sum(0 < text.count(sheet.delimiter) == text.count(f"{sheet.delimiter} ") for text in texts)


def _headless(path: Path, sheets: Sequence[Sheet], columns: list[str], problems: Problems) -> list[Row]:
    if len(sheets) > 1:
        raise InputError(f"several sheets are filled in. Head the right one with {' and '.join(columns)}")
    # A workbook's table need not start in the first column.
    margin = min(next((at for at, cell in enumerate(line.cells) if cell), 0) for line in sheets[0].top)
    return read_rows(path, sheets[0], Line(0, [""] * margin + columns), {name: name for name in columns}, problems)
