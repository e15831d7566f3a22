"""Reading a diary: each person's photos and labels, in the order of eating."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pf_lightning.data.entries import Entry, put_in_order, read_entries
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.problems import Problems
from pf_lightning.data.records import Diary, Photo, Record
from pf_lightning.data.tables import TABLE_SUFFIXES, Row, read_table
from pf_lightning.data.times import parse_time, settle_day_first
from pf_lightning.errors import InputError

__all__ = ["DEFAULT_PERSON", "OrderedDiary", "parse_time", "read_diary"]

DEFAULT_PERSON = "me"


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
    entries = _read_people(path, people, columns or {}, day_first, problems)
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


def _read_people(
    path: Path, people: Iterable[str] | None, columns: Mapping[str, str], day_first: bool | None, problems: Problems
) -> dict[str, list[Entry]]:
    """The chosen people's entries. People are in the order of their names, so shuffled rows change nothing."""
    chosen = None if people is None else {_name(str(p)) for p in ([people] if isinstance(people, str) else people)}
    if chosen == set():
        raise InputError("--data.people is empty. Leave it out to read everyone")
    files, everyone = _files(path), set()
    entries: dict[str, list[Entry]] = {}
    for file, owner in files.items():
        if owner and chosen and owner not in chosen:
            everyone.add(owner)
            continue
        rows = read_table(file, columns, problems)
        names = {row.number: _name(row.cells.get("person", DEFAULT_PERSON)) for row in rows}
        if owner:
            if len(set(names.values()) - {""}) > 1:
                problems.add(file, 0, "names several people, but a folder holds one file a person. Give this file")
                continue
            names = dict.fromkeys(names, owner)
        everyone.update(names.values())
        for number in (number for number, name in names.items() if not name):
            problems.add(file, number, "the person is empty")
        order = settle_day_first(row.cells.get("eaten_at", "") for row in rows) if day_first is None else day_first
        kept = [row for row in rows if names[row.number] in (chosen or everyone) and names[row.number]]
        for entry in read_entries(kept, order, problems):
            entries.setdefault(names[entry.row.number], []).append(entry)
    if chosen and everyone and (unknown := chosen - everyone):
        real = ", ".join(sorted(everyone - {""}, key=_natural))
        problems.add(path, 0, f"no person {' or '.join(map(repr, sorted(unknown)))}. The people are: {real}")
    return {person: entries[person] for person in sorted(entries, key=_natural)}


def _files(path: Path) -> dict[Path, str | None]:
    """The diary's files, each with its person if the diary is a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such diary")
    if not path.is_dir():
        return {path: None}
    owners: dict[str, Path] = {}
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in TABLE_SUFFIXES and not file.name.startswith((".", "~$")):  # ~$ is Excel's lock
            if (other := owners.setdefault(_name(file.stem), file)) != file:
                raise InputError(f"{file}: {other.name} is the same person's file. Keep one of them")
    if not owners:
        raise InputError(f"{path}: no {', '.join(TABLE_SUFFIXES)} files in this folder")
    return {file: owner for owner, file in owners.items()}


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts p2 before p10."""
    parts = re.split(r"(\d{1,100})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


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
