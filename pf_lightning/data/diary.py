"""Reading a diary: each person's photos and labels, in the order of eating."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pf_lightning.data.entries import Entry, put_in_order
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.people import read_people
from pf_lightning.data.problems import Problems
from pf_lightning.data.records import Diary, Photo, Record
from pf_lightning.data.tables import Row
from pf_lightning.data.times import parse_time
from pf_lightning.errors import InputError

__all__ = ["OrderedDiary", "parse_time", "read_diary"]


@dataclass(frozen=True)
class OrderedDiary(Diary):
    """A diary that also says what ordered each person's records: `step`, `eaten_at` or `row`."""

    ordered_by: dict[str, str] = field(default_factory=dict)


def read_diary(
    path: str | Path,
    *,
    root: str | Path | None = None,
    people: Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    skip_bad_photos: bool = False,
    max_records: int | None = None,
) -> OrderedDiary:
    """Read a diary and check its photos. Every problem found is one line of one `InputError`.

    Args:
        path: A CSV, TSV or .xlsx file, or a folder with one such file a person.
        root: The folder that relative image paths start from. By default, the diary's.
        people: Read only these people.
        columns: The file's names for our columns, as in `{"image": "file"}`.
        day_first: Whether 01/02/2024 is in February. Needed only if no date in the file settles it.
        skip_bad_photos: Leave out records whose photo is missing or unreadable, and list them in `skipped`.
        max_records: Keep only each person's first records.
    """
    path = Path(path).expanduser()
    folder = None if root is None else Path(root).expanduser()
    if folder and not folder.is_dir():
        raise InputError(f"--data.root {root}: no such folder")
    if max_records is not None and max_records < 1:
        raise InputError(f"--data.max_records must be at least 1, not {max_records}")
    problems = Problems()
    entries = read_people(path, people, columns or {}, day_first, problems)
    ordered_by = {}
    for person in entries:
        entries[person], ordered_by[person] = put_in_order(entries[person], problems)

    bad_photos = Problems() if skip_bad_photos else problems
    photos = _Photos(folder)
    photos.inspect(entry.row for pattern in entries.values() for entry in pattern[:max_records])
    patterns = {}
    for person, pattern in entries.items():
        wanted = pattern if skip_bad_photos else pattern[:max_records]
        if records := _records(person, wanted, photos, max_records, bad_photos):
            patterns[person] = records
        elif skip_bad_photos:
            cause = f"none of the photos of {person!r} can be read. Check --data.root, or choose other --data.people"
            problems.add(pattern[0].row.file, pattern[0].row.number, f"{photos.of(pattern[0].row)}; {cause}")
    problems.raise_any()
    return OrderedDiary(path, patterns, bad_photos.lines(), ordered_by)


class _Photos:
    """Finds and inspects the photos that rows name, each file once."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._found: dict[Path, Photo | InputError] = {}

    def inspect(self, rows: Iterable[Row]) -> None:
        self._found |= inspect_photos(self._locate(row) for row in rows if row.cells["image"])

    def of(self, row: Row) -> Photo | InputError:
        if not row.cells["image"]:
            return InputError("the image is empty")
        if (path := self._locate(row)) not in self._found:
            self.inspect([row])
        return self._found[path]

    def _locate(self, row: Row) -> Path:
        folder = (self._root or row.file.parent).absolute()
        text = row.cells["image"].replace("\\", "/")
        # macOS and other systems store accented file names in different Unicode forms.
        spellings = (row.cells["image"], text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        return next(filter(os.path.isfile, (folder / spelling for spelling in spellings)), folder / text)


def _records(
    person: str, entries: list[Entry], photos: _Photos, limit: int | None, bad_photos: Problems
) -> tuple[Record, ...]:
    records: list[Record] = []
    seen: set[str] = set()
    for entry in entries:
        if len(records) == limit:
            break
        row, photo = entry.row, photos.of(entry.row)
        if isinstance(photo, InputError):
            bad_photos.add(row.file, row.number, str(photo))
            continue
        step, repeated = len(records) + 1, photo.picture in seen
        records.append(Record(person, step, photo, row.cells["label"], entry.eaten_at, row.number, repeated))
        seen.add(photo.picture)
    return tuple(records)
