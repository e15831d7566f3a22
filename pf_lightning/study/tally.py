"""What everyone has taught, kept in the file as sums, so that no one's meals need be read to help someone else."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from pf_lightning.core.tally import Contribution, FoodTally, Tally
from pf_lightning.files.formats import Format
from pf_lightning.personalizer.container import pack_arrays, unpack_arrays
from pf_lightning.study.database import Database

_LESSONS_KEPT = 2000


@dataclass(frozen=True)
class _Counts:
    """`foods` has each food's records by person and by spelling, in the order of the array of that name."""

    photos: dict[str, int]
    foods: dict[str, tuple[dict[str, int], dict[str, int]]]


_FORMAT = Format("tally", _Counts, key="version")


class StoredTally:
    """The sums take megabytes, so an answer adds a lesson: a point to add or take away. Use it in a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._tally: Tally | None = None
        self._last, self._epoch = 0, (-1, -1)

    def note(self, person: str, point: bytes, foods: tuple[str, ...], sign: int) -> None:
        self._database.run("INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?)", person, point, json.dumps(foods), sign)

    def current(self) -> Tally | None:
        """None until something has been taught."""
        database = self._database
        summed = database.value("SELECT last_lesson FROM tally") or 0
        if self._epoch != database.epoch or self._last < summed:
            self._tally = self._unpack(database.value("SELECT content FROM tally")) if summed else None
            self._last, self._epoch = summed, database.epoch
        if lessons := database.rows("SELECT * FROM lessons WHERE id > ? ORDER BY id", self._last):
            tally = self._tally or Tally.of(len(lessons[0][2]) // 2)
            for sign in (1, -1):
                tally = tally.plus(by_person(lesson[1:4] for lesson in lessons if lesson[4] == sign), sign)
            self._tally, self._last = tally, lessons[-1][0]
        return self._tally

    def version_without(self, person: str) -> tuple[int | None, int | None]:
        """It changes when anyone else teaches something."""
        others = self._database.value("SELECT id FROM lessons WHERE person != ? ORDER BY id DESC LIMIT 1", person)
        return self._database.value("SELECT last_lesson FROM tally"), others

    def sum_up(self, always: bool = False) -> None:
        """Put the lessons into the stored sums, if there are many."""
        database = self._database
        waiting = database.value("SELECT (SELECT max(id) FROM lessons) - (SELECT min(id) FROM lessons) + 1") or 0
        if waiting >= (1 if always else _LESSONS_KEPT) and (tally := self.current()):
            counts = _Counts(tally.photos, {key: (one.users, one.spellings) for key, one in tally.foods.items()})
            totals = np.array([tally.foods[key].total for key in sorted(tally.foods)], np.int64)
            arrays = {"total": tally.total.numpy(), "scatter": tally.scatter.numpy(), "foods": totals}
            self.clear()
            database.run("INSERT INTO tally VALUES (?, ?)", self._last, pack_arrays(_FORMAT, counts, arrays))

    def clear(self) -> None:
        self._database.run("DELETE FROM tally")
        self._database.run("DELETE FROM lessons")

    def _unpack(self, packed: bytes) -> Tally:
        counts, arrays = unpack_arrays(_FORMAT, packed, str(self._database.path))
        foods = {
            key: FoodTally(total, Counter(users), Counter(spellings), 0)
            for (key, (users, spellings)), total in zip(sorted(counts.foods.items()), arrays["foods"], strict=True)
        }
        total, scatter = (torch.from_numpy(arrays[name]) for name in ("total", "scatter"))
        return Tally(total, scatter, Counter(counts.photos), foods)


def points_of(packed: Iterable[bytes], count: int) -> np.ndarray:
    return np.frombuffer(bytearray().join(packed), "<i2").reshape(count, -1)


def by_person(lessons: Iterable[tuple[str, bytes, str]]) -> dict[str, Contribution]:
    given = defaultdict(list)
    for person, point, foods in lessons:
        given[person].append((point, tuple(json.loads(foods))))
    return {
        person: Contribution(points_of((point for point, _ in own), len(own)), [foods for _, foods in own])
        for person, own in given.items()
    }
