"""One person's records, and the learner that follows from them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Integral
from typing import Annotated

import torch
from pydantic import BeforeValidator, PlainSerializer
from torch import Tensor

from pf_lightning.classifiers import Query, Scores
from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import Meal, Photo
from pf_lightning.core.memory import clock
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.method import PreparedMethod

IsoTime = Annotated[
    datetime,
    BeforeValidator(lambda text: datetime.fromisoformat(text)),
    PlainSerializer(lambda time: time.isoformat(), when_used="json"),
]


@dataclass(frozen=True)
class LearntRecord(Meal):
    """A meal that has been learnt. Its `id` survives saving, and is never given to another record of this person."""

    photo: Photo = field(repr=False)
    eaten_at: IsoTime | None
    id: int


Entry = tuple[LearntRecord, Tensor]


class History:
    """The entries are the whole state. The rest is replayed from them, so a correction leaves no trace.

    Args:
        prepared: Never changed, so everyone can share it.
        entries: In the order of learning.
    """

    def __init__(self, prepared: PreparedMethod, entries: Iterable[Entry] = (), next_id: int = 1) -> None:
        self.entries = {record.id: (record, feature) for record, feature in entries}
        self.next_id = next_id
        self._prepared = prepared
        self._learner: Learner | None = None
        self._latest = -math.inf

    def find(self, record: LearntRecord | int) -> LearntRecord:
        number = record.id if isinstance(record, LearntRecord) else record
        if not isinstance(number, Integral) or isinstance(number, bool):
            raise InputError(f"a record is what `learn` returned, or its id, not {record!r}")
        if number not in self.entries:
            raise InputError(f"there is no record {number}: it was forgotten, or never learnt")
        found = self.entries[int(number)][0]
        if isinstance(record, LearntRecord) and record.photo != found.photo:
            raise InputError(f"record {number} is of another photo here, so the one given is someone else's")
        return found

    def add(self, meal: Meal, feature: Tensor) -> LearntRecord:
        record = LearntRecord(meal.photo, meal.foods, meal.eaten_at, self.next_id)
        learner, self._learner = self._learner, None
        place = _place(record, self._latest)
        if learner is not None and place >= self._latest:
            self._learner, self._latest = _taught(learner, [(record, feature)]), place
        self.next_id += 1
        self.entries[record.id] = (record, feature)
        return record

    def replace(self, record: LearntRecord) -> None:
        self._learner = None
        self.entries[record.id] = (record, self.entries[record.id][1])

    def remove(self, record: LearntRecord) -> None:
        self._learner = None
        del self.entries[record.id]

    def in_order(self) -> list[Entry]:
        """By time, then by the order of learning. A record with no time follows all that were learnt before it."""
        return [self.entries[number] for _, number in self._places()]

    def predict(self, feature: Tensor, eaten_at: datetime | None) -> Scores:
        if self._learner is None:
            self._latest = max(self._places(), default=(-math.inf,))[0]
            with torch.inference_mode(False):
                self._learner = _taught(self._prepared.learner(), self.in_order())
        (scores,) = self._learner.answer(Query(feature, feature, eaten_at)).values()
        return scores

    def _places(self) -> list[tuple[float, int]]:
        latest, places = -math.inf, []
        for record, _ in self.entries.values():
            place = _place(record, latest)
            latest = max(latest, place)
            places.append((place, record.id))
        return sorted(places)


def _place(record: LearntRecord, latest: float) -> float:
    return latest if record.eaten_at is None else clock(record.eaten_at)[0]


# Tensors made under a caller's inference mode could not grow once it has ended.
@torch.inference_mode(False)
def _taught(learner: Learner, entries: Iterable[Entry]) -> Learner:
    for record, feature in entries:
        learner.tell(learner.show(record.photo, feature, record.eaten_at), record.foods)
    return learner
