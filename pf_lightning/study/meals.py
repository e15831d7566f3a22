"""A study's meals. Every change goes through here, which keeps the sums, the foods and the undo history in step."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Meal, Photo
from pf_lightning.core.memory import clock
from pf_lightning.core.tally import point_of
from pf_lightning.files.folders import relative_path
from pf_lightning.study.database import Database
from pf_lightning.study.tally import StoredTally

Origin = Literal["typed", "confirmed", "bulk"]


class Conflict(InputError):
    """A meal has changed since the caller read it, so nothing was saved."""


@dataclass(frozen=True)
class StudyMeal(Meal):
    """One person's photo. Its `foods` are only ever what a person gave or confirmed.

    Attributes:
        paths: Where the photo may be: as far from the study as it was when added, or else at the same full path.
        origin: How it got its foods; None until it is reviewed. A reviewed photo with no foods shows none.
        sheet: Stands for the exported sheet that its foods were last read from.
        revision: The study's clock when it last changed.
    """

    photo: Photo = field(repr=False)
    person: str
    paths: tuple[Path, ...] = field(default=(), repr=False)
    origin: Origin | None = None
    time_from_exif: bool = field(default=False, repr=False)
    sheet: str | None = field(default=None, repr=False)
    id: int = 0
    revision: int = field(default=0, repr=False)

    @property
    def path(self) -> Path | None:
        """None for a photo that came as bytes or in a state."""
        return next(filter(os.path.isfile, self.paths), self.paths[0] if self.paths else None)

    @property
    def taught(self) -> tuple[str, ...]:
        """A mistake that slips through in bulk is the classifier's own, and teaching it back would entrench it."""
        return () if self.origin == "bulk" else self.foods

    @property
    def place(self) -> tuple[float, int]:
        """Sorts meals by time, after those that have none."""
        return clock(self.eaten_at)[0] if self.eaten_at else -np.inf, self.id


class Meals:
    """Call what changes anything in a transaction."""

    def __init__(self, database: Database) -> None:
        self.database, self.tally = database, StoredTally(database)

    def where(self, condition: str = "1", *values: object) -> list[StudyMeal]:
        return list(map(self._meal, self.database.rows(f"SELECT * FROM meals WHERE {condition} ORDER BY id", *values)))

    def having(self, food: str) -> list[StudyMeal]:
        return self.where("EXISTS (SELECT 1 FROM json_each(foods) WHERE food_key(value) = ?)", food_key(food))

    def find(self, meal: StudyMeal | int) -> StudyMeal:
        """Given a meal and not its id, it must still be as it was read."""
        number = meal.id if isinstance(meal, StudyMeal) else meal
        if not isinstance(number, int) or isinstance(number, bool):
            raise InputError(f"a meal is one that the study gave, or its id, not {meal!r}")
        if not 0 < number < 2**63 or not (found := self.where("id = ?", number)):
            raise Conflict(f"the study has no meal {number}")
        if isinstance(meal, StudyMeal) and meal.revision != found[0].revision:
            raise Conflict(f"this photo was changed elsewhere, and is now {found[0].label or 'without a food'}")
        return found[0]

    def features(self, condition: str, *values: object) -> dict[int, Tensor]:
        """What `Embedder.look` gave. A meal whose photo was lost before a change of encoder has none."""
        statement = f"SELECT id, whole, regions FROM meals JOIN features ON meal = id WHERE {condition}"
        return {number: _unpack(*parts) for number, *parts in self.database.rows(statement, *values)}

    def insert(self, meal: StudyMeal, features: Tensor) -> StudyMeal:
        row = self._row(meal)
        number = self.database.value(f"INSERT INTO meals VALUES (NULL{', ?' * len(row)}) RETURNING id", *row)
        self._store_features(number, features)
        self._count(added := replace(meal, id=number, revision=row[-1]), 1)
        return added

    def update(self, old: StudyMeal, new: StudyMeal, features: Tensor | None = None, undoable: bool = True) -> None:
        self._count(old, -1)
        columns = "person, digest, picture, path, full_path, eaten_at, time_from_exif, foods, origin, sheet, revision"
        row = self._row(new)
        self.database.run(f"UPDATE meals SET ({columns}) = (?{', ?' * (len(row) - 1)}) WHERE id = ?", *row, old.id)
        if features is not None:
            self._store_features(old.id, features)
        self._count(new, 1)
        if undoable and _said(old) != _said(new):
            self.database.run("INSERT INTO changes VALUES (?, ?, ?, ?)", self.step(), old.id, _said(old), _said(new))

    def step(self) -> int:
        """What this transaction changes is undone together, by this number."""
        self.database.run("INSERT OR IGNORE INTO steps (id) VALUES (?)", now := self.database.tick())
        return now

    def undo(self, step: int) -> list[StudyMeal]:
        if not self.database.value("SELECT 1 FROM steps WHERE id = ?", step):
            raise Conflict("that step was undone already, or never taken")
        restored = []
        for number, before, after in self.database.rows("SELECT meal, before, after FROM changes WHERE step = ?", step):
            meal = self.find(number)
            if _said(meal) == after:
                foods, origin, time, from_exif = json.loads(before)
                earlier = replace(meal, foods=tuple(foods), origin=origin, sheet=None)
                self.update(meal, replace(earlier, eaten_at=_time(time), time_from_exif=from_exif), undoable=False)
                restored.append(self.find(number))
            elif not self.database.value("SELECT old_name FROM steps WHERE id = ?", step):
                raise Conflict(f"a photo has changed since, and is now {meal.label or 'without a food'}")
        self.database.run("DELETE FROM steps WHERE id = ?", step)
        self.database.tick()
        return restored

    def earlier_foods(self, meal: StudyMeal) -> list[list[str]]:
        return [
            json.loads(said)[0] for (said,) in self.database.rows("SELECT before FROM changes WHERE meal = ?", meal.id)
        ]

    def remove(self, meals: Iterable[StudyMeal]) -> None:
        """With all that was computed from them, and the steps that changed nothing else."""
        database = self.database
        for meal in meals:
            self._count(meal, -1)
            for (step,) in database.rows("DELETE FROM changes WHERE meal = ? RETURNING step", meal.id):
                database.run(
                    "DELETE FROM steps WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM changes WHERE step = ?1)", step
                )
            database.run("DELETE FROM meals WHERE id = ?", meal.id)
        self.tally.sum_up(always=True)
        database.tick(reset=True)

    def _count(self, meal: StudyMeal, sign: int) -> None:
        database = self.database
        for food in meal.foods:
            change = "ON CONFLICT (key) DO UPDATE SET uses = uses + ?3, label = iif(?3 > 0, ?2, label) RETURNING uses"
            if not database.value(f"INSERT INTO foods VALUES (?1, ?2, ?3) {change}", food_key(food), food, sign):
                database.run("DELETE FROM foods WHERE key = ?", food_key(food))
        if meal.taught and (point := database.value("SELECT point FROM features WHERE meal = ?", meal.id)):
            self.tally.note(meal.person, point, meal.taught, sign)
            database.tick(taught=True)

    def _store_features(self, number: int, features: Tensor) -> None:
        rows = features.numpy()
        parts = (point_of(features).astype("<i2"), rows[0].astype("<f4"), rows[1:].astype("<f2"))
        self.database.run("REPLACE INTO features VALUES (?, ?, ?, ?)", number, *(part.tobytes() for part in parts))

    def _row(self, meal: StudyMeal) -> tuple[Any, ...]:
        path = meal.path
        paths = (os.fsencode(relative_path(path, self.database.folder)), os.fsencode(path)) if path else (None, None)
        said = (meal.eaten_at and meal.eaten_at.isoformat(), meal.time_from_exif, json.dumps(meal.foods), meal.origin)
        return meal.person, *(*meal.photo.hashes, "")[:2], *paths, *said, meal.sheet, self.database.tick()

    def _meal(self, row: Sequence[Any]) -> StudyMeal:
        number, person, digest, picture, path, full_path, time, from_exif, foods, origin, sheet, revision = row
        places = (os.path.normpath(self.database.folder / os.fsdecode(one)) for one in (path, full_path) if one)
        given = (Photo(digest, picture), tuple(json.loads(foods)), _time(time), person)
        return StudyMeal(
            *given, tuple(map(Path, dict.fromkeys(places))), origin, bool(from_exif), sheet, number, revision
        )


def _said(meal: StudyMeal) -> str:
    return json.dumps([meal.foods, meal.origin, meal.eaten_at and meal.eaten_at.isoformat(), meal.time_from_exif])


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _unpack(whole: bytes, regions: bytes) -> Tensor:
    first, rest = np.frombuffer(bytearray(whole), "<f4"), np.frombuffer(bytearray(regions), "<f2")
    return torch.cat([torch.from_numpy(first), torch.from_numpy(rest).float()]).view(-1, len(first))
