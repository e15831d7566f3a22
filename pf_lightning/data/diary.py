"""Reading a diary: each person's photos and labels, in the order of eating."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.copies import repeats
from pf_lightning.data.entries import Entry, put_in_order
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import read_people
from pf_lightning.data.problems import Problems
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.tables import Row


def read_diary(options: DataOptions) -> Diary:
    """Read a diary and check its photos. Every problem found is one line of one `InputError`."""
    if options.path is None:
        raise InputError("no diary: give one as `data.path`, or try the config named demo")
    path, skip_bad_photos, max_records = Path(options.path).expanduser(), options.skip_bad_photos, options.max_records
    folder = None if options.root is None else Path(options.root).expanduser()
    if folder and not folder.is_dir():
        raise InputError(f"`data.root` {options.root}: no such folder")
    problems = Problems()
    entries = read_people(path, options, problems)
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
            cause = f"none of the photos of {person!r} can be read. Check `data.root`, or choose other `data.people`"
            problems.add(pattern[0].row.file, pattern[0].row.number, f"{photos.of(pattern[0].row)}; {cause}")
    problems.raise_any()
    return Diary(path, patterns, bad_photos.lines(), ordered_by)


class _Photos:
    """Finds and inspects the photos that rows name, each file once."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._found: dict[Path, PhotoFile | InputError] = {}

    def inspect(self, rows: Iterable[Row]) -> None:
        self._found |= inspect_photos(self._locate(row) for row in rows if row.cells["image"])

    def of(self, row: Row) -> PhotoFile | InputError:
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
    for entry in entries:
        if len(records) == limit:
            break
        row, photo = entry.row, photos.of(entry.row)
        if isinstance(photo, InputError):
            bad_photos.add(row.file, row.number, str(photo))
            continue
        step = len(records) + 1
        records.append(Record(photo, (row.cells["label"],), entry.eaten_at, person, step, row.number, False))
    repeated = repeats([record.photo for record in records])
    return tuple(replace(record, repeated_photo=again) for record, again in zip(records, repeated, strict=True))
