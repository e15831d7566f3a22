"""Sorting a diary's rows by person, from one file or from a folder with one file a person."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key, visible
from pf_lightning.data.columns import DIARY_COLUMNS, column_names
from pf_lightning.data.entries import Entry, read_entries
from pf_lightning.data.options import DataOptions
from pf_lightning.data.overlooked.advice import overlooked
from pf_lightning.data.problems import Problems
from pf_lightning.data.sheets import TABLE_SUFFIXES, read_sheets
from pf_lightning.data.tables import Row, about_file, find_header, no_header, read_rows
from pf_lightning.data.times import settle_day_first

DEFAULT_PERSON = "me"


def read_people(
    path: Path, options: DataOptions, problems: Problems, required: Collection[str] = DIARY_COLUMNS
) -> dict[str, list[Entry]]:
    """The chosen people's entries. People are in the order of their names, so shuffled rows change nothing."""
    columns, day_first = options.columns or {}, options.day_first
    wanted = ["*"] if options.people is None else wanted_people(options.people)
    if not wanted:
        raise InputError("`data.people` is empty. Leave it out to read everyone")
    files, everyone = _files(path), set()
    entries: dict[str, list[Entry]] = {}
    for file, owner in files.items():
        if owner and not choose_people([owner], wanted):
            everyone.add(owner)
            continue
        rows = _read_file(file, columns, required, bool(owner), problems)
        names = {row.number: person_name(row.cells.get("person", DEFAULT_PERSON)) for row in rows}
        if owner:
            if len(set(names.values()) - {""}) > 1:
                problems.add(file, 0, "names several people, but a folder holds one file a person. Give this file")
                continue
            names = dict.fromkeys(names, owner)
        _check_spellings(rows, names, problems)
        everyone.update(names.values())
        for number in (number for number, name in names.items() if not name):
            problems.add(file, number, "the person is empty")
        order = settle_day_first(row.cells.get("eaten_at", "") for row in rows) if day_first is None else day_first
        chosen = choose_people(everyone - {""}, wanted)
        kept = [row for row in rows if names[row.number] in chosen]
        for entry in read_entries(kept, order, options.time_format, problems):
            entries.setdefault(names[entry.row.number], []).append(entry)
    if everyone and (unknown := [name for name in wanted if not choose_people(everyone, [name])]):
        real = ", ".join(sorted(everyone - {""}, key=natural_order))
        problems.add(path, 0, f"no person {' or '.join(map(repr, sorted(unknown)))}. The people are: {real}")
    return {person: entries[person] for person in sorted(entries, key=natural_order)}


def _read_file(
    file: Path, columns: dict[str, str], required: Collection[str], has_owner: bool, problems: Problems
) -> list[Row]:
    names, rows = column_names(columns, required), []
    sought = [names[ours] for ours in names if ours in required or ours in columns]
    with about_file(file, problems):
        sheets = read_sheets(file)
        if not (found := find_header(sheets, sought)):
            example = "{person: user, label: food}" if "person" in required else "{image: file, label: food}"
            raise no_header(sheets, sought, f"Rename the column, or give its name as in `data.columns` '{example}'")
        known = len(problems.found)
        rows = read_rows(file, *found, names, problems)
        if not rows and len(problems.found) == known:
            raise InputError("no records below the header")
    if rows and (advice := overlooked(rows, columns, has_owner)):
        problems.add(file, rows[0].header.number, advice)
        return []
    return rows


def choose_people(everyone: Collection[str], wanted: Iterable[str]) -> set[str]:
    """Those named. A name that is nobody's may hold the wildcards `*` and `?`."""
    return {person for name in wanted for person in ([name] if name in everyone else _matching(everyone, name))}


def wanted_people(people: Iterable[str]) -> list[str]:
    names = [person_name(str(name)) for name in ([people] if isinstance(people, str) else people)]
    # The option parser hands `[1, 007]` over as one text, because numbers are not a list of names.
    if len(names) == 1 and names[0].startswith("[") and names[0].endswith("]"):
        with suppress(yaml.YAMLError):
            names = [person_name(str(name)) for name in yaml.load(names[0], yaml.BaseLoader)]
    return names


def _matching(everyone: Iterable[str], pattern: str) -> list[str]:
    return [person for person in everyone if fnmatchcase(person, pattern)]


def _files(path: Path) -> dict[Path, str | None]:
    """The diary's files, each with its person if the diary is a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such diary")
    if not path.is_dir():
        return {path: None}
    owners: dict[str, Path] = {}
    for file in sorted(path.iterdir()):
        if file.suffix.lower() not in TABLE_SUFFIXES or file.name.startswith((".", "~$")):  # ~$ is Excel's lock
            continue
        if (other := owners.setdefault(person_name(file.stem), file)) != file:
            raise InputError(f"{file}: {other.name} is the same person's file. Keep one of them")
    if not owners:
        raise InputError(f"{path}: no {', '.join(TABLE_SUFFIXES)} files in this folder")
    return {file: owner for owner, file in owners.items()}


def _check_spellings(rows: list[Row], names: dict[int, str], problems: Problems) -> None:
    """`ann` and `Ann` may be one person, whose history would be split. Two who share a step are two people."""
    rows_of: dict[str, list[Row]] = {}
    for row in rows:
        rows_of.setdefault(names[row.number], []).append(row)
    steps = {name: {row.cells.get("step") for row in own} - {None, ""} for name, own in rows_of.items()}
    usual: dict[str, str] = {}
    for name in sorted(rows_of.keys() - {""}, key=lambda name: (-len(rows_of[name]), rows_of[name][0].number)):
        other = usual.setdefault(food_key(name).rstrip("."), name)
        if other != name and steps[name].isdisjoint(steps[other]):
            row = rows_of[name][0]
            cause = f"person {name!r} may be {other!r}. Spell one person alike, or tell two apart more clearly"
            problems.add(row.file, row.number, cause)


def person_name(text: str) -> str:
    return unicodedata.normalize("NFC", visible(text)).strip()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sorts p2 before p10."""
    parts = re.split(r"(\d{1,100})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
