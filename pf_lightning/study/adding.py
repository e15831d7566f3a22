"""Bringing arrivals and a sheet's edits into the study, all or none."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Photo
from pf_lightning.data.problems import Problems
from pf_lightning.files.digests import digest
from pf_lightning.personalizer.matching import same_moment
from pf_lightning.study.meals import Meals, Origin, StudyMeal
from pf_lightning.study.names import Names, as_saved
from pf_lightning.study.pairing import pair
from pf_lightning.study.sheet import Edit, foods_mark
from pf_lightning.study.sources import Arrival


@dataclass
class Added:
    """What `add` did: counts of photos, and lines for the user to read.

    Attributes:
        labelled: How many of the known photos got their first label.
        corrections: The labels and times that were replaced.
        conflicts: The labels that were not taken, because the study has a later answer.
        skipped: Photos that cannot be read, people who have withdrawn, and edits outside a sheet's `label`.
        unlisted: The foods that are new to the study and not on its food list, as a mistyped code would be.
    """

    new: int = 0
    known: int = 0
    labelled: int = 0
    corrections: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)


def withdrawal_markers(meals: Iterable[StudyMeal]) -> set[str]:
    """Without the name and the photo, one tells nothing."""
    return {digest((as_saved(meal.person), known)) for meal in meals for known in meal.photo.hashes}


class Plan:
    """What would change. Nothing does until `carry_out`, which must be in the same transaction.

    Attributes:
        unseen: The photos whose features are needed.
    """

    def __init__(self, meals: Meals, names: Names, overwrite: bool, problems: Problems) -> None:
        self.added, self.unseen = Added(), list[Photo]()
        self._meals, self._names, self._overwrite, self._problems = meals, names, overwrite, problems
        self._changes: list[tuple[StudyMeal | None, StudyMeal, bool]] = []
        self._restored: set[str] = set()

    def take_edits(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            old = new = self._meals.find(edit.meal)
            # A sheet may be edited and added again and again, without another export between.
            follows = old.sheet == edit.sheet
            edited = follows or foods_mark(edit.labels) != edit.exported
            if edited and _keys(foods := self._read(edit.labels, edit.source)) != _keys(old.foods):
                confirmed = foods_mark(edit.labels) == foods_mark(filter(None, edit.suggestions))
                later = not follows and foods_mark(map(self._names.written, old.foods)) != edit.exported
                new = self._labelled(old, foods, "confirmed" if confirmed else "typed", edit.source, later)
                new = new if new is old else replace(new, sheet=edit.sheet)
            if not edited and any(self._differ(food, name) for food, name in edit.named):
                cause = "its suggestion or food_name was changed, but corrections are read only from label"
                self.added.skipped.append(f"{_place(edit.source)}: {cause}")
            self._known(old, self._timed(new, replace(new, eaten_at=edit.eaten_at, time_from_exif=False), edit.source))

    def take_arrivals(self, arrivals: Iterable[Arrival], members: Collection[str], restore: bool) -> None:
        """A person who is new to the study, but for their case or leading zeros, is the one who is in it."""
        people, written = defaultdict[str, list[Arrival]](list), defaultdict(list)
        for arrival in arrivals:
            written[arrival.meal.person].append(arrival)
        for name, own in written.items():
            alike = [name] if name in members else [one for one in members if as_saved(one) == as_saved(name)]
            people[alike[0] if len(alike) == 1 and alike[0] not in written else name] += own
        withdrawn = {marker for (marker,) in self._meals.database.rows("SELECT marker FROM withdrawn")}
        for person, own in people.items():
            markers = withdrawal_markers(arrival.meal for arrival in own) & withdrawn if withdrawn else set()
            if markers and not restore:
                self.added.skipped.append(f"{person}, who has withdrawn. `restore_withdrawn` adds them again")
                continue
            self._restored |= markers
            for arrival, old in zip(own, pair(own, self._meals.where("person = ?", person)), strict=True):
                self._take(replace(arrival, meal=replace(arrival.meal, person=person)), old)

    def carry_out(self, features: Mapping[str, Tensor]) -> None:
        """`features` has each of `unseen`, by its digest."""
        foods = dict.fromkeys(food for _, new, _ in self._changes for food in new.foods)
        self.added.unlisted = list(filter(self._names.is_stranger, foods))
        for old, new, unseen in self._changes:
            if old is None:
                self._meals.insert(new, features[new.photo.digest])
            else:
                self._meals.update(old, new, features[new.photo.digest] if unseen else None)
        for marker in self._restored:
            self._meals.database.run("DELETE FROM withdrawn WHERE marker = ?", marker)

    def _take(self, arrival: Arrival, old: StudyMeal | None) -> None:
        meal = arrival.meal
        if old is None and arrival.fault:
            self.added.skipped.append(
                f"{_place(arrival.source)}: {arrival.fault}" if arrival.source[1] else arrival.fault
            )
            return
        foods = self._read(meal.foods, arrival.source)
        if old is None:
            self.added.new += 1
            self.unseen.append(meal.photo)
            self._changes.append((None, replace(meal, foods=foods), True))
            return
        new, unseen = old, False
        if foods and _keys(foods) != _keys(old.foods):
            earlier = [_keys(map(self._names.renamed, one)) for one in self._meals.earlier_foods(old)]
            origin = "typed" if old.origin else meal.origin or "typed"
            new = self._labelled(old, foods, origin, arrival.source, later=_keys(foods) in earlier)
        if not arrival.fault:
            has_features = self._meals.database.value("SELECT 1 FROM features WHERE meal = ?", old.id)
            unseen = not has_features or set(old.photo.hashes).isdisjoint(meal.photo.hashes)
            if unseen or (meal.paths and (old.photo.hashes != meal.photo.hashes or not _is_there(old))):
                new = replace(new, photo=meal.photo, paths=meal.paths or old.paths)
            self.unseen += [meal.photo] * unseen
        elif not arrival.source[1]:
            self.added.skipped.append(arrival.fault)
        self._known(old, self._timed(new, meal, arrival.source), unseen)

    def _known(self, old: StudyMeal, new: StudyMeal, unseen: bool = False) -> None:
        self.added.known += 1
        if new != old:
            self._changes.append((old, new, unseen))

    def _labelled(
        self, old: StudyMeal, foods: tuple[str, ...], origin: Origin, source: tuple[Path, int], later: bool
    ) -> StudyMeal:
        before, now = _quoted(old.foods), _quoted(foods)
        if later and not self._overwrite:
            self.added.conflicts.append(f"{_place(source)}: has {now}, but the study has since been told {before}")
            return old
        if old.origin:
            self.added.corrections.append(f"{_place(source)}: the label was {before} and is now {now}")
        self.added.labelled += old.origin is None
        return replace(old, foods=foods, origin=origin if foods else None, sheet=None)

    def _timed(self, old: StudyMeal, given: StudyMeal, source: tuple[Path, int]) -> StudyMeal:
        """A camera's time never replaces one that someone gave."""
        before, now = old.eaten_at, given.eaten_at
        if now is None or (before and (same_moment(before, now) or given.time_from_exif > old.time_from_exif)):
            return old
        if before:
            self.added.corrections.append(f"{_place(source)}: the time was {before} and is now {now}")
        return replace(old, eaten_at=now, time_from_exif=given.time_from_exif)

    def _differ(self, food: str, name: str) -> bool:
        """As when a correction was typed into a column that is not read."""
        return bool(food and name) and as_saved(food) not in (as_saved(name), as_saved(self._names.written(name)))

    def _read(self, labels: Sequence[str], source: tuple[Path, int]) -> tuple[str, ...]:
        try:
            return self._names.checked(map(self._names.read, labels))
        except InputError as error:
            self._problems.add(*source, str(error))
            return ()


def _is_there(meal: StudyMeal) -> bool:
    return bool(meal.paths) and meal.paths[0].is_file()


def _keys(foods: Iterable[str]) -> set[str]:
    return set(map(food_key, foods))


def _quoted(foods: Sequence[str]) -> str:
    return " + ".join(map(repr, foods)) or "nothing"


def _place(source: tuple[Path, int]) -> str:
    return f"{source[0].name}, row {source[1]}" if source[1] else source[0].name
