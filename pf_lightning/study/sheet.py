"""The exported sheet. Each row's stamp says what the study held then, so that edits can be told from what is stale."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from pf_lightning.core.errors import InputError
from pf_lightning.data.entries import Entry, read_entries
from pf_lightning.data.meals import check_separators, foods_of
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import choose_people, natural_order, person_name, wanted_people
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import read_sheets
from pf_lightning.data.tables import Row, about_file, find_header, read_rows
from pf_lightning.data.times import parse_time, settle_day_first
from pf_lightning.files.digests import digest
from pf_lightning.files.folders import relative_path
from pf_lightning.personalizer.suggestions import Suggestions
from pf_lightning.study.meals import Meals, StudyMeal
from pf_lightning.study.names import Names, as_saved
from pf_lightning.study.sources import cell_of, file_name

COLUMNS = [
    *("person", "eaten_at", "image", "label", "suggestion", "probability", "food_name"),
    *("needs_review", "origin", "stamp"),
]
_STAMP = re.compile(r"m(\d{1,18})-([0-9a-f]{6})-([0-9a-f]{8})-([0-9a-f]{6})")


@dataclass(frozen=True)
class Edit:
    """A meal's rows.

    Attributes:
        named: Each row's label or else its suggestion, with its `food_name`.
        exported: `foods_mark` of the labels that they had when they were exported.
        sheet: Stands for this file of that export.
        eaten_at: A time that was edited.
    """

    meal: int
    source: tuple[Path, int]
    labels: tuple[str, ...]
    suggestions: tuple[str, ...]
    named: tuple[tuple[str, str], ...]
    exported: str
    sheet: str
    eaten_at: datetime | None


def foods_mark(labels: Iterable[str]) -> str:
    return digest(sorted(set(map(as_saved, labels))), 8)


def table_of(
    meals: Iterable[StudyMeal], guesses: Mapping[int, Suggestions], names: Names, folder: Path
) -> pd.DataFrame:
    rows = []
    for meal in sorted(meals, key=lambda meal: (natural_order(meal.person), meal.place)):
        image = relative_path(path, folder).encode(errors="replace").decode() if (path := meal.path) else ""
        marks = (_photo_mark(meal), foods_mark(map(names.written, meal.foods)), _time_mark(meal.eaten_at))
        before = (meal.person, meal.eaten_at.isoformat(" ") if meal.eaten_at else "", image)
        after = (meal.origin is None, meal.origin or "", f"m{meal.id}-{'-'.join(marks)}")
        foods: list[tuple[object, ...]] = [(names.written(food), "", None, food) for food in meal.foods]
        if meal.origin is None and meal.id in guesses:
            guess = names.suggested(guesses[meal.id])
            likely = [(one.label, one.probability and round(one.probability, 3)) for one in guess]
            foods = [("", names.written(food), chance, food) for food, chance in likely if food in guess.meal]
        rows += [(*before, *food, *after) for food in foods or [("", "", None, "")]]
    return pd.DataFrame(rows, columns=COLUMNS)


def read_sheet(
    path: Path, meals: Meals, options: DataOptions, problems: Problems
) -> tuple[list[Edit], dict[str, list[Entry]]] | None:
    """The rows that the study exported, and each person's other rows. None for a table that has no stamps."""
    rows: list[Row] = []
    with about_file(path, problems):
        if found := find_header(read_sheets(path), ["stamp", "image"]):
            rows = read_rows(path, *found, {name: name for name in COLUMNS[:4]}, problems)
    problems.raise_any()
    if not any(_STAMP.fullmatch(cell_of(row, "stamp").lower()) for row in rows):
        return None
    if missing := [name for name in ("person", "label") if name not in rows[0].cells]:
        raise InputError(f"{path}: the column {missing[0]!r} is missing. Give it the heading that it was exported with")
    if options.people is not None:
        chosen = choose_people({row.cells["person"] for row in rows}, wanted_people(options.people))
        rows = [row for row in rows if row.cells["person"] in chosen]
    if options.food_separator is None:
        check_separators(rows, problems)
    settled = settle_day_first(row.cells.get("eaten_at", "") for row in rows)
    reading = (settled if options.day_first is None else options.day_first, options.time_format, problems)
    stamped, others = _by_meal(rows, meals, problems)
    edits = []
    for number, own in stamped.items():
        stamps = {stamp for row in own if (stamp := cell_of(row, "stamp").lower())}
        if len(stamps) > 1:
            problems.add(path, own[-1].number, f"row {own[0].number} has this photo too, from another export")
        *_, foods, time = (stamp := min(stamps)).split("-")
        retimed = read_entries([row for row in own if time not in _time_marks(row.cells.get("eaten_at", ""))], *reading)
        labels, suggestions = foods_of(own, options.food_separator), tuple(cell_of(row, "suggestion") for row in own)
        eaten_at = next((entry.eaten_at for entry in retimed if entry.eaten_at), None)
        named = tuple((row.cells["label"] or cell_of(row, "suggestion"), cell_of(row, "food_name")) for row in own)
        source, sheet = (path, own[0].number), digest((path.name, stamp))
        edits.append(Edit(number, source, labels, suggestions, named, foods, sheet, eaten_at))
    people = defaultdict(list)
    for entry in read_entries(others, *reading):
        if not (person := person_name(entry.row.cells["person"])):
            problems.add(path, entry.row.number, "the person is empty")
        people[person].append(entry)
    return edits, people


def _by_meal(rows: Sequence[Row], meals: Meals, problems: Problems) -> tuple[dict[int, list[Row]], list[Row]]:
    """A row that was inserted with no stamp belongs to the one meal that has its person and image."""
    stamped, unstamped, of_image = defaultdict(list), [], defaultdict(set)
    for row in rows:
        stamp = _STAMP.fullmatch(cell_of(row, "stamp").lower())
        meal = next(iter(meals.where("id = ?", int(stamp[1]))), None) if stamp else None
        if not (stamp and meal and stamp[2] == _photo_mark(meal)):
            unstamped.append(row)
        elif _image(row)[0] != as_saved(meal.person) or _of_another(row, meal, meals):
            cause = f"its stamp is that of {meal.person}'s photo {file_name(meal.path or '')}"
            problems.add(
                row.file, row.number, f"{cause}. Sort all the columns together, and leave a new row's stamp empty"
            )
        else:
            stamped[meal.id].append(row)
            of_image[_image(row)].add(meal.id)
    others = []
    for row in unstamped:
        if len(numbers := of_image[_image(row)]) == 1 and not cell_of(row, "stamp"):
            stamped[min(numbers)].append(row)
        else:
            others.append(row)
    return stamped, others


def _of_another(row: Row, meal: StudyMeal, meals: Meals) -> bool:
    """A name that no meal has any longer is that of a file which has since been renamed."""
    name = file_name(row.cells["image"])
    if name in map(file_name, meal.paths or [""]):
        return False
    others = meals.where("person = ?", meal.person)
    return (row.file.parent / row.cells["image"]).is_file() or any(name in map(file_name, o.paths) for o in others)


def _image(row: Row) -> tuple[str, str]:
    return as_saved(row.cells["person"]), row.cells["image"].replace("\\", "/")


def _photo_mark(meal: StudyMeal) -> str:
    """Tells this study's meal from another study's of the same number."""
    return digest((meal.person, meal.photo.picture or meal.photo.digest), 6)


def _time_mark(time: datetime | None) -> str:
    """A spreadsheet drops the seconds."""
    return digest(time and time.timetuple()[:5], 6)


def _time_marks(cell: str) -> Iterator[str]:
    """Of each time that the cell could mean, as a spreadsheet writes dates in its own way."""
    for day_first in (True, False):
        with suppress(InputError):
            yield _time_mark(parse_time(cell, day_first))
