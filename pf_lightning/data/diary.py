"""Reading a diary: each person's photos and labels, in the order of eating."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key, visible
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.copies import repeats
from pf_lightning.data.entries import Entry, put_in_order
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.meals import check_separators, check_steps, foods_of, group_meals
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import read_people
from pf_lightning.data.problems import Problems, diary_problems
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.tables import Row
from pf_lightning.data.vocabulary import ListAndAliases

_Meal = tuple[PhotoFile, list[Entry]]


def read_diary(options: DataOptions, borrowed_root: bool = False, lists: ListAndAliases | None = None) -> Diary:
    """Read a diary and check its photos. Its problems are the lines of one `InputError`.

    A `borrowed_root` is another diary's, so a photo that lies beside this one comes first. `lists` are those of
    the options, if they have been read.
    """
    if options.path is None:
        raise InputError("no diary: give one as `data.path`, or try the config named demo")
    path, skip_bad_photos, max_records = Path(options.path).expanduser(), options.skip_bad_photos, options.max_records
    folder = None if options.root is None else Path(options.root).expanduser()
    if folder and not folder.is_dir():
        raise InputError(f"`data.root` {options.root}: no such folder")
    problems = diary_problems(options.all_problems)
    entries = read_people(path, options, problems)
    ordered_by = {}
    for person in entries:
        entries[person], ordered_by[person] = put_in_order(entries[person], problems)

    rows = sorted((entry.row for pattern in entries.values() for entry in pattern), key=lambda row: row.number)
    if options.food_separator is None:
        check_separators(rows, problems)
    if options.closed_list:
        _check_listed(rows, lists or ListAndAliases.read(options), options.food_separator, problems)

    bad_photos = Problems() if skip_bad_photos else problems
    photos = RowPhotos(folder, skip_bad_photos, borrowed_root)
    by_name = (group_meals(pattern, lambda row: row.cells["image"]) for pattern in entries.values())
    photos.inspect(meal[0].row for meals in by_name for meal in islice(meals, max_records))
    patterns = {}
    for person, pattern in entries.items():
        if meals := list(_meals(pattern, photos, max_records, bad_photos)):
            check_steps((meal[0] for _, meal in meals), problems)
            patterns[person] = tuple(_records(person, meals, options.food_separator))
        elif skip_bad_photos:
            cause = f"none of the photos of {person!r} can be read. Check `data.root`, or choose other `data.people`"
            problems.add(pattern[0].row.file, pattern[0].row.number, f"{photos.of(pattern[0].row)}; {cause}")
    problems.raise_any()
    used, unused = rows[0].header.used, tuple(filter(None, rows[0].header.unused))
    return Diary(path, patterns, bad_photos.lines(), ordered_by, used.get("person", ""), unused)


def _check_listed(rows: list[Row], lists: ListAndAliases, separator: str | None, problems: Problems) -> None:
    """Each label outside the food list is named once, at its first row."""
    foods, aliases = lists
    if foods is None:
        raise InputError("`data.closed_list` needs the list: give it as `data.vocabulary`")
    settled = set()
    for row in rows:
        for label in foods_of([row], separator):
            if food_key(label) not in settled and (refusal := foods.refusal(label, aliases)):
                problems.add(row.file, row.number, refusal)
            settled.add(food_key(label))


class RowPhotos:
    """Finds and inspects the photos that rows name, each file once."""

    def __init__(self, root: Path | None, skipping: bool, borrowed_root: bool = False) -> None:
        self._root, self.skipping, self._borrowed_root = root, skipping, borrowed_root
        self._found: dict[Path, PhotoFile | InputError] = {}
        self._paths: dict[tuple[Path, str], Path] = {}

    def inspect(self, rows: Iterable[Row]) -> None:
        self._found |= inspect_photos(self._locate(row) for row in rows if row.cells["image"])

    def of(self, row: Row) -> PhotoFile | InputError:
        if not row.cells["image"]:
            return InputError("the image is empty")
        if (path := self._locate(row)) not in self._found:
            self.inspect([row])
        photo = self._found[path]
        if self._root and isinstance(photo, InputError) and not path.is_relative_to(self._root.absolute()):
            return InputError(f"{photo}. `data.root` applies only to relative paths, and this one is absolute")
        return photo

    def identity(self, row: Row) -> str:
        photo = self.of(row)
        return photo.picture if isinstance(photo, PhotoFile) else row.cells["image"]

    def _locate(self, row: Row) -> Path:
        if (written := (row.file, row.cells["image"])) not in self._paths:
            self._paths[written] = self._search(row)
        return self._paths[written]

    def _search(self, row: Row) -> Path:
        folder = (self._root or row.file.parent).absolute()
        text = visible(row.cells["image"]).replace("\\", "/")
        # macOS and other systems store accented file names in different Unicode forms.
        spellings = (row.cells["image"], text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        folders = (row.file.parent.absolute(), folder) if self._borrowed_root else (folder,)
        return next(filter(os.path.isfile, (one / name for one in folders for name in spellings)), folder / text)


def _meals(entries: list[Entry], photos: RowPhotos, limit: int | None, bad_photos: Problems) -> Iterator[_Meal]:
    """The first `limit` meals with a usable photo."""
    taken = 0
    for meal in group_meals(entries, photos.identity):
        row = meal[0].row
        if isinstance(photo := photos.of(row), InputError):
            bad_photos.add(row.file, row.number, str(photo))
            taken += not photos.skipping
        else:
            taken += 1
            yield photo, meal
        if taken == limit:
            break


def _records(person: str, meals: list[_Meal], separator: str | None) -> Iterator[Record]:
    repeated = repeats([photo for photo, _ in meals])
    for step, ((photo, entries), again) in enumerate(zip(meals, repeated, strict=True), 1):
        rows = sorted((entry.row for entry in entries), key=lambda row: row.number)
        eaten_at = next((entry.eaten_at for entry in entries if entry.eaten_at), None)
        yield Record(photo, foods_of(rows, separator), eaten_at, person, step, rows[0].number, again)
