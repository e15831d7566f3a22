"""What a diary holds, in words, so that its owner can see that it was read as meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from rapidfuzz import process
from rapidfuzz.distance import OSA

from pf_lightning.core.accuracy import best_f1
from pf_lightning.core.labels import food_key, printable
from pf_lightning.data.columns import column_key
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.sources import Sources
from pf_lightning.files.terminal import counted, listed

PERSON_COLUMNS = ("person", "records", "foods", "repeated photos", "ordered by", "ceiling")
_SHOWN = 20
_LETTERS_A_SLIP = 5
_MOST_SLIPS = 2


def describe_reading(diary: Diary) -> str:
    """One line: whom the diary holds, and what ordered their records."""
    return reading_line(diary.path, diary.ordered_by, diary.person_column)


def describe_sources(sources: Sources) -> list[str]:
    """Such a line for each diary that a run reads, and for its food list and its aliases."""
    lines = [describe_reading(diary) for diary in (sources.diary, sources.tuning) if diary]
    lines += [f"The community, {describe_reading(diary)}" for diary in sources.community]
    (foods, aliases), options = sources.lists, sources.options
    if foods:
        found = f"{counted(len(foods.main_names), 'food')} ({listed(map(repr, foods.main_names))})"
        codes = ", with codes" if any(code for _, code in foods.entries) else ""
        lines.append(f"{Path(options.vocabulary or '').name}: {found}{codes}")
    if options.aliases is not None:
        pairs = listed(f"{name!r} is logged as {label!r}" for name, label in aliases.items()) or "none"
        lines.append(f"{Path(options.aliases).name}: {counted(len(aliases), 'alias', 'aliases')} ({pairs})")
    return lines


def reading_line(path: Path, ordered_by: Mapping[str, str], person_column: str) -> str:
    people = f"{counted(len(ordered_by), 'person', 'people')} ({listed(ordered_by)})"
    source = "" if column_key(person_column) in ("", "person") else f" from {person_column}"
    return printable(f"{path.name}: {people}{source}, ordered by {' or '.join(dict.fromkeys(ordered_by.values()))}")


def describe_people(diary: Diary) -> list[tuple[object, ...]]:
    """One row of `PERSON_COLUMNS` a person."""
    return [
        (
            person,
            len(pattern),
            len({food_key(food) for record in pattern for food in record.foods}),
            sum(record.repeated_photo for record in pattern),
            diary.ordered_by[person],
            _ceiling([pattern]),
        )
        for person, pattern in diary.patterns.items()
    ]


def describe_diary(diary: Diary, complete: bool = False) -> list[str]:
    """Unless `complete`, long lists are cut."""
    records = list(diary.records())
    foods = _spellings(food for record in records for food in record.foods)
    sizes = [len(record.foods) for record in records if record.foods]
    days = [record.eaten_at.date() for record in records if record.eaten_at]
    lines = [
        f"people: {len(diary.patterns)}",
        f"records: {len(records)}",
        f"foods: {len(foods)}",
        f"labelled meals: {len(sizes)}",
        f"foods a photo: {fmean(sizes or [0]):.2f} on average, {max(sizes, default=0)} at most",
        f"unlabelled records: {len(records) - len(sizes)}",
        f"distinct photos: {len({record.photo.picture for record in records})}",
        f"records with a time of day: {len(days)}" + (f", from {min(days)} to {max(days)}" if days else ""),
        f"columns not read: {listed(diary.unused_columns) or 'none'}",
        f"ceiling: {_ceiling(diary.patterns.values())} (the best F1, or accuracy, from foods logged before)",
    ]
    sections: dict[str, Sequence[str]] = {
        "foods with spellings merged": [", ".join(map(repr, group)) for group in foods if len(group) > 1],
        "similar spellings, not merged": list(_near_misses(foods)),
        "repeated photos, left out of the score": [_where(record) for record in records if record.repeated_photo],
    }
    for title, items in (sections | ({"skipped records": diary.skipped} if diary.skipped else {})).items():
        shown = items if complete else items[:_SHOWN]
        lines += [f"{title}: {len(items)}", *(f"  {item}" for item in shown)]
        if more := len(items) - len(shown):
            lines.append(f"  and {more} more, which --data.all_problems true lists")
    return [printable(line) for line in lines]


def _ceiling(patterns: Iterable[Sequence[Record]]) -> str:
    means = [fmean(scores) for pattern in patterns if (scores := list(_ceilings(pattern)))]
    return f"{fmean(means):.1%}" if means else "none"


def _ceilings(pattern: Sequence[Record]) -> Iterator[float]:
    """For each scored record, the F1 of naming just those of its foods that were logged before."""
    seen: set[str] = set()
    for record in pattern:
        foods = set(map(food_key, record.foods))
        if foods and not record.repeated_photo:
            yield best_f1(len(foods & seen), len(foods))
        seen |= foods


def _spellings(names: Iterable[str]) -> list[Counter[str]]:
    groups: dict[str, Counter[str]] = {}
    for name, count in Counter(names).items():
        groups.setdefault(food_key(name), Counter())[name] = count
    return list(groups.values())


def _near_misses(foods: list[Counter[str]]) -> Iterator[str]:
    """Pairs that are a slip or two apart, the rarer first. Labels that differ in their numbers are codes."""
    alike: dict[tuple[str, ...], dict[str, str]] = {}
    for food in sorted(foods, key=lambda food: -food.total()):
        key = food_key(name := next(iter(food)))
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFD", key))) or key
        commoner = alike.setdefault(tuple(re.findall(r"\d+", key)), {})
        shown = f"{name!r} ({food.total()})"
        found = process.extractOne(letters, commoner, scorer=OSA.distance, score_cutoff=_MOST_SLIPS)
        if found and found[1] * _LETTERS_A_SLIP <= max(len(letters), len(found[0])):
            yield f"{shown} and {found[2]}"
        commoner[shown] = letters


def _where(record: Record) -> str:
    return f"{record.person}, row {record.row}: {record.photo.path}"
