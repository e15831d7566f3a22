"""Which rows are one meal, and which foods a cell lists."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal

from pf_lightning.core.labels import food_key
from pf_lightning.data.entries import Entry
from pf_lightning.data.problems import Problems
from pf_lightning.data.tables import Row

_USUAL_SEPARATORS = ";|"


def group_meals(entries: Sequence[Entry], photo_of: Callable[[Row], Hashable]) -> Iterator[list[Entry]]:
    """One person's ordered entries, a list a meal. Photos are looked at only as far as the meals are taken."""
    for sitting in _sittings(entries, photo_of):
        meals: list[list[Entry]] = []
        known: dict[Hashable, list[Entry]] = {}
        for entry in sitting:
            keys = [(photo_of(entry.row), occasion) for occasion in entry.occasions or [None]]
            meal = next((known[key] for key in keys if key in known), [])
            if not meal:
                meals.append(meal)
            meal.append(entry)
            known |= dict.fromkeys(keys, meal)
        yield from meals


def _sittings(entries: Sequence[Entry], photo_of: Callable[[Row], Hashable]) -> Iterator[Sequence[Entry]]:
    """Runs of entries that share a step or a time or, where they have neither, a photo."""
    start = 0
    for end in range(1, len(entries)):
        before, after = (entry.occasions or {photo_of(entry.row)} for entry in entries[end - 1 : end + 1])
        if before.isdisjoint(after):
            yield entries[start:end]
            start = end
    if entries:
        yield entries[start:]


def check_steps(meals: Iterable[Entry], problems: Problems) -> None:
    """Two meals at one step have no order."""
    first: dict[Decimal, Row] = {}
    for entry in meals:
        if entry.step is not None and (earlier := first.setdefault(entry.step, entry.row)) is not entry.row:
            problems.add(entry.row.file, entry.row.number, f"step {entry.step} is repeated from row {earlier.number}")


def foods_of(rows: Iterable[Row], separator: str | None) -> tuple[str, ...]:
    """Each distinct food once, as it was first spelt."""
    foods: dict[str, str] = {}
    for row in rows:
        for label in row.cells["label"].split(separator) if separator else [row.cells["label"]]:
            foods.setdefault(food_key(label), label.strip())
    return tuple(label for key, label in foods.items() if key)


def check_separators(rows: Sequence[Row], problems: Problems) -> None:
    """A cell that lists several foods would be learnt as one new food. Its parts recur in other labels."""
    labels = {food_key(row.cells["label"]): row for row in reversed(rows)}.values()
    for separator in _USUAL_SEPARATORS:
        split = [(row, {*map(food_key, foods_of([row], separator))}) for row in labels]
        recurring = {food for food, count in Counter(f for _, foods in split for f in foods).items() if count > 1}
        lists = [row for row, foods in split if len(foods) > 1 and foods & recurring]
        if len(recurring) > 1 and lists:
            row = min(lists, key=lambda row: row.number)
            cure = f"Give `data.food_separator` '{separator}' to split such cells, or '' if each is one food"
            problems.add(row.file, row.number, f"label {row.cells['label']!r} seems to list several foods. {cure}")
