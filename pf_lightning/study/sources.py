"""Reading a folder of photos or a diary. Unlike a diary that is scored, these need no order and no labels."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import cast, get_args

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.collections import list_other_files, list_photos
from pf_lightning.data.columns import column_key
from pf_lightning.data.diary import RowPhotos
from pf_lightning.data.entries import Entry
from pf_lightning.data.exif import taken_at
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.meals import check_separators, foods_of, group_meals
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import choose_people, natural_order, person_name, wanted_people
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import TABLE_SUFFIXES, read_sheets
from pf_lightning.data.tables import Row, find_header
from pf_lightning.files.terminal import counted, listed
from pf_lightning.study.meals import Origin, StudyMeal

_NEVER_MEALS = (*TABLE_SUFFIXES, ".txt", ".yaml", ".json", ".db", ".ini", ".aae", ".xmp")


@dataclass(frozen=True)
class Arrival:
    """A meal as a folder, a table or a state gives it.

    Attributes:
        meal: Its labels are still as they were written, and its photo has no hashes if it could not be read.
        source: The file and the row, or 0.
        name: Its photo's file name.
        fault: Why its photo could not be read.
    """

    meal: StudyMeal
    source: tuple[Path, int]
    name: str = ""
    fault: str = ""


def holds_tables(folder: Path) -> bool:
    """Whether it is a diary with one table a person, as opposed to photos with a sheet or a food list beside them."""
    for file in folder.iterdir():
        with suppress(InputError):
            sheets = read_sheets(file) if file.suffix.lower() in TABLE_SUFFIXES else []
            if find_header(sheets, ["image"]) and not find_header(sheets, ["person"]):
                return not any(part.is_dir() and part.name == file.stem for part in folder.iterdir())
    return False


def read_folder(folder: Path, person: str | None, options: DataOptions) -> list[Arrival]:
    """Each subfolder is a person's, unless there is none or `person` says whose the whole folder is."""
    if not (paths := list_photos(folder)):
        raise InputError(f"{folder}: no photos in this folder")
    owners = {path: path.relative_to(folder).parts[0] if path.parent != folder else "" for path in paths}
    loose = [path.name for path, owner in owners.items() if not owner]
    if person is None and 0 < len(loose) < len(paths):
        raise InputError(
            f"{folder} has folders of photos, and also photos that are in none ({listed(loose)}). Move each into "
            "its person's folder or, if they are all one person's, give their name as `person`"
        )
    owners = {path: person or _text(owner or folder.resolve().name) for path, owner in owners.items()}
    chosen = choose_people(set(owners.values()), ["*"] if options.people is None else wanted_people(options.people))
    if not chosen:
        raise InputError(f"{folder}: `data.people` names nobody here. The people are: {listed(owners.values())}")
    paths = sorted((path for path in paths if owners[path] in chosen), key=lambda path: natural_order(str(path)))
    photos = inspect_photos(paths)
    return [_arrival(owners[path], photos[path], (path, 0), path.name) for path in paths]


def passed_over(folder: Path) -> list[str]:
    """A line on the files that may show a meal but have no photo's name, such as films and raw files."""
    others = (path for path in list_other_files(folder) if path.suffix.lower() not in _NEVER_MEALS)
    names = [_text(str(path.relative_to(folder))) for path in others]
    return [f"{counted(len(names), 'file')} not in a photo format that can be read: {listed(names)}"] if names else []


def read_meals(people: Mapping[str, Sequence[Entry]], options: DataOptions, problems: Problems) -> Iterator[Arrival]:
    """Rows with one photo, and one step or time if they have any, are one meal wherever they stand."""
    rows = [entry.row for entries in people.values() for entry in entries]
    for row in rows:
        row.cells.setdefault("label", "")
        if not row.cells["image"]:
            problems.add(row.file, row.number, "the image is empty")
    if options.food_separator is None:
        check_separators(rows, problems)
    problems.raise_any()
    photos = RowPhotos(None if options.root is None else Path(options.root).expanduser(), skipping=True)
    photos.inspect(rows)
    for person, entries in people.items():
        together = sorted(entries, key=lambda entry: (entry.step or 0, str(entry.moment), entry.row.cells["image"]))
        meals = group_meals(together, lambda row: row.cells["image"])
        for meal in sorted(meals, key=lambda meal: (meal[0].step or 0, meal[0].row.number)):
            row, foods = meal[0].row, foods_of([entry.row for entry in meal], options.food_separator)
            origin = cell_of(row, "origin")
            said = (foods, cast(Origin, origin) if origin in get_args(Origin) else "typed" if foods else None)
            name = file_name(row.cells["image"])
            yield _arrival(person, photos.of(row), (row.file, row.number), name, meal[0].eaten_at, *said)


def cell_of(row: Row, column: str) -> str:
    """In a column that is not a diary's."""
    cells = zip(row.header.unused, row.others, strict=False)
    return next((cell for name, cell in cells if column_key(name) == column_key(column)), "")


def file_name(path: str | Path) -> str:
    return _text(str(path).replace("\\", "/").rpartition("/")[2])


def _text(name: str) -> str:
    return person_name(os.fsencode(name).decode(errors="replace"))


def _arrival(
    person: str,
    photo: PhotoFile | InputError,
    source: tuple[Path, int],
    name: str,
    eaten_at: datetime | None = None,
    foods: tuple[str, ...] = (),
    origin: Origin | None = None,
) -> Arrival:
    if isinstance(photo, InputError):
        return Arrival(StudyMeal(PhotoFile(path=Path()), foods, eaten_at, person, (), origin), source, name, str(photo))
    time, path = eaten_at or taken_at(photo.path), photo.path.parent.resolve() / photo.path.name
    return Arrival(StudyMeal(photo, foods, time, person, (path,), origin, time is not eaten_at), source, name)
