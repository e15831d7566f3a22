"""What a diary holds, in words, so that its owner can see that it was read as meant."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from pf_lightning.core.labels import food_key, printable
from pf_lightning.data.records import Diary, Record
from pf_lightning.files.terminal import counted, listed

PERSON_COLUMNS = ("person", "records", "foods", "repeated photos", "ordered by", "ceiling")


def describe_reading(diary: Diary) -> str:
    """One line: whom the diary holds, and what ordered their records."""
    people = f"{counted(len(diary.patterns), 'person', 'people')} ({listed(diary.patterns)})"
    return f"{diary.path.name}: {people}, ordered by {' or '.join(dict.fromkeys(diary.ordered_by.values()))}"


def describe_people(diary: Diary) -> list[tuple[object, ...]]:
    """One row of `PERSON_COLUMNS` a person."""
    return [
        (
            person,
            len(pattern),
            len({food_key(record.label) for record in pattern}),
            sum(record.repeated_photo for record in pattern),
            diary.ordered_by[person],
            f"{_ceiling(pattern):.1%}",
        )
        for person, pattern in diary.patterns.items()
    ]


def describe_diary(diary: Diary) -> list[str]:
    records = list(diary.records())
    foods = _spellings(record.label for record in records)
    days = [record.eaten_at.date() for record in records if record.eaten_at]
    lines = [
        f"people: {len(diary.patterns)}",
        f"records: {len(records)}",
        f"foods: {len(foods)}",
        f"distinct photos: {len({record.photo.picture for record in records})}",
        f"records with a time of day: {len(days)}" + (f", from {min(days)} to {max(days)}" if days else ""),
        f"ceiling: {fmean(map(_ceiling, diary.patterns.values())):.1%} (the best accuracy from foods logged before)",
        *_section("foods with spellings merged", _alike(foods)),
        *_section("repeated photos, scored as misses", [_where(record) for record in records if record.repeated_photo]),
    ]
    if diary.skipped:
        lines += _section("skipped records", diary.skipped)
    return [printable(line) for line in lines]


def _ceiling(pattern: Sequence[Record]) -> float:
    seen: set[str] = set()
    reachable = 0
    for record in pattern:
        reachable += food_key(record.label) in seen and not record.repeated_photo
        seen.add(food_key(record.label))
    return reachable / len(pattern)


def _spellings(names: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(food_key(name), []).append(name)
    return list(groups.values())


def _alike(groups: list[list[str]]) -> list[str]:
    return [", ".join(map(repr, group)) for group in groups if len(group) > 1]


def _where(record: Record) -> str:
    return f"{record.person}, row {record.row}: {record.photo.path}"


def _section(title: str, items: Sequence[str]) -> list[str]:
    return [f"{title}: {len(items)}", *(f"  {item}" for item in items)]
