"""Which of a person's meals each arrival already is."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from pf_lightning.personalizer.matching import same_moment
from pf_lightning.study.meals import StudyMeal
from pf_lightning.study.sources import Arrival, file_name

Test = Callable[[StudyMeal, StudyMeal], bool]


def pair(arrivals: Sequence[Arrival], meals: Sequence[StudyMeal]) -> list[StudyMeal | None]:
    """One to one, so that two copies of a photo stay two meals, however often they are added."""
    known: defaultdict[Hashable, list[StudyMeal]] = defaultdict(list)
    for meal in meals:
        for mark in {*meal.photo.hashes, *meal.paths, *map(file_name, meal.paths)}:
            known[mark].append(meal)
    found: list[StudyMeal | None] = [None] * len(arrivals)
    taken: set[int] = set()

    def match(marks: Callable[[Arrival], Iterable[Hashable]], *tests: Test) -> None:
        for place, arrival in enumerate(arrivals):
            for meal in () if found[place] else (meal for mark in marks(arrival) for meal in known[mark]):
                if meal.id not in taken and all(test(arrival.meal, meal) for test in tests):
                    found[place] = meal
                    taken.add(meal.id)
                    break

    for when in (_same_time, _any_time, _same_day):
        match(lambda arrival: arrival.meal.photo.hashes, _same_place, when)
        match(lambda arrival: arrival.meal.photo.hashes, _same_file, when)
    # A photo that was edited where it lies, as by turning it. A camera that reuses a name gives another time.
    match(lambda arrival: arrival.meal.paths, _same_time)
    # A table that has been moved away from its photos.
    match(lambda arrival: [arrival.name] if arrival.fault and len(known[arrival.name]) == 1 else [], _same_day)
    return found


def _same_place(new: StudyMeal, old: StudyMeal) -> bool:
    return not set(new.paths).isdisjoint(old.paths)


def _same_file(new: StudyMeal, old: StudyMeal) -> bool:
    """A file that shows the same picture is another photo, unless it has taken the old one's place."""
    return new.photo.hashes[0] == old.photo.digest or not (old.path and old.path.is_file())


def _same_time(new: StudyMeal, old: StudyMeal) -> bool:
    return bool(new.eaten_at and old.eaten_at and same_moment(new.eaten_at, old.eaten_at))


def _any_time(new: StudyMeal, old: StudyMeal) -> bool:
    """Only times that someone gave tell two uses of one photo apart."""
    return any(meal.eaten_at is None or meal.time_from_exif for meal in (new, old))


def _same_day(new: StudyMeal, old: StudyMeal) -> bool:
    return _any_time(new, old) or bool(new.eaten_at and old.eaten_at and new.eaten_at.date() == old.eaten_at.date())
