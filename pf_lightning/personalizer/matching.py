"""Which record a meal already is, and what teaching it again changes.

A meal is a photo at a time. Times less than a minute apart are the same, and a missing time is any time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, pairwise

from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Meal, Photo
from pf_lightning.personalizer.history import History
from pf_lightning.personalizer.records import LearntRecord, Taught

_MINUTE = timedelta(minutes=1)
Test = Callable[[Meal, LearntRecord], bool]


class Matches:
    """Pairs meals with records, forgotten ones included, one to one.

    Attributes:
        records: For each meal, the record that it is, or None.
    """

    def __init__(self, history: History, meals: Sequence[Meal]) -> None:
        self.records: list[LearntRecord | None] = [None] * len(meals)
        self._history, self._meals = history, meals
        by_photo = {photo: history.of_photo(photo) for photo in {meal.photo for meal in meals}}
        self._of_photo = [by_photo[meal.photo] for meal in meals]
        self._pair(self._of_photo, _same_time, _same_foods)
        self._pair(self._of_photo, _same_time)
        self._pair(self._of_photo, lambda meal, record: None in (meal.eaten_at, record.taught.eaten_at))

    def with_edits(self) -> Matches:
        """For a diary: a row that is left over corrects a record that the diary should list, and no longer does."""
        clocks = [_on_clock(meal.eaten_at) for meal in self._meals if meal.eaten_at]
        by_day = defaultdict(list)
        for record, _ in self._history.entries.values():
            for day in {time.date() for time in _times(record)}:
                by_day[day].append(record)
        of_day = [by_day[meal.eaten_at.date()] if meal.eaten_at else [] for meal in self._meals]
        first, last = min(clocks, default=datetime.max), max(clocks, default=datetime.min)
        pause = max((later - earlier for earlier, later in pairwise(sorted(clocks))), default=timedelta.max)
        uses = Counter(meal.photo.hashes for meal in self._meals)

        def moved(meal: Meal, record: LearntRecord) -> bool:
            # A forgotten meal's row may just have been deleted, and a later use of its stock photo is then new.
            unmistakable = bool(record.foods) or uses[meal.photo.hashes] == 1
            return unmistakable and any(first <= _on_clock(time) <= last for time in _times(record))

        def misdated(meal: Meal, record: LearntRecord) -> bool:
            # A meal that has only dropped out of a rolling export lies about as near as the others do to each other.
            now, then = meal.eaten_at, record.taught.eaten_at
            if not (now and then and record.foods) or uses[meal.photo.hashes] > 1:
                return False
            far = max(first - _on_clock(then), _on_clock(then) - last) > pause
            return far and _near(datetime.combine(now.date(), then.time()), _on_clock(now))

        self._pair(of_day, _same_time, _same_foods)
        self._pair(self._of_photo, _same_day)
        self._pair(self._of_photo, moved)
        listed = {record.id for record in chain(self.records, *self._of_photo) if record}
        if listed >= self._history.entries.keys():
            self._pair(self._of_photo, misdated)
        return self

    def parts(self) -> list[LearntRecord]:
        """Records left over that are one food of a matched meal. Release 0.1.0 made a record of each of its rows."""
        taken = {record.id for record in self.records if record}
        parts = {
            record.id: record
            for meal, match, records in zip(self._meals, self.records, self._of_photo, strict=True)
            if len(meal.foods) > 1 and match and match.foods and not _same_foods(meal, match)
            for record in records
            if record.id not in taken and record.key is None and len(record.foods) == 1
            if _same_time(meal, record) and food_key(record.label) in map(food_key, meal.foods)
        }
        return list(parts.values())

    def _pair(self, candidates: Sequence[Iterable[LearntRecord]], *tests: Test) -> None:
        taken = {record.id for record in self.records if record}
        for place, meal in enumerate(self._meals):
            for record in () if self.records[place] else candidates[place]:
                if record.id not in taken and all(test(meal, record) for test in tests):
                    self.records[place] = record
                    taken.add(record.id)
                    break


def taught_again(record: LearntRecord, meal: Meal, take_offset: bool) -> LearntRecord:
    """The record with whatever differs from last time, so a repeat undoes no correction and loses no detail.

    Args:
        record: Has the same `key` as `meal`, or is its match.
        meal: What is said now.
        take_offset: Whether a time that only gained a UTC offset counts as different.
    """
    said, time, now = record.taught.eaten_at, record.eaten_at, meal.eaten_at
    if now and said and now.tzinfo and said.tzinfo and _near(said, now):
        if now.tzinfo != said.tzinfo:
            said, time = now, time.astimezone(now.tzinfo) if time and time.tzinfo else time
    elif now and not (said and _near(_on_clock(said), _on_clock(now))):
        said = time = now
    elif now and said and now.tzinfo and now.tzinfo != said.tzinfo and (said.tzinfo or take_offset):
        said, time = said.replace(tzinfo=now.tzinfo), time and time.replace(tzinfo=now.tzinfo)
    foods = record.foods if _same_foods(meal, record) else meal.foods
    changed = record.saying(foods, time, Taught(record.hash_of(meal.foods), said))
    return changed if _same_photo(meal.photo, record.photo) else replace(changed, photo=Photo(*meal.photo.hashes))


def _same_photo(one: Photo, other: Photo) -> bool:
    return not set(one.hashes).isdisjoint(other.hashes)


def _same_foods(meal: Meal, record: LearntRecord) -> bool:
    return record.hash_of(meal.foods) == record.taught.foods


def _same_time(meal: Meal, record: LearntRecord) -> bool:
    if (now := meal.eaten_at) is None:
        return record.taught.eaten_at is None
    return any(same_moment(now, time) for time in _times(record))


def same_moment(one: datetime, other: datetime) -> bool:
    """On the clock, as when a time gains or loses its offset; or as instants, as when it is given in another zone."""
    return _near(_on_clock(one), _on_clock(other)) or bool(one.tzinfo and other.tzinfo and _near(one, other))


def _same_day(meal: Meal, record: LearntRecord) -> bool:
    return meal.eaten_at is not None and meal.eaten_at.date() in {time.date() for time in _times(record)}


def _times(record: LearntRecord) -> list[datetime]:
    return [time for time in (record.eaten_at, record.overruled and record.overruled.eaten_at) if time]


def _on_clock(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _near(one: datetime, other: datetime) -> bool:
    return abs(one - other) < _MINUTE
