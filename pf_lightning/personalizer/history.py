"""One person's records, and the memory and classifier state that follow from them."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Integral

import torch
from torch import Tensor

from pf_lightning.classifiers import Classifier, Query, Scores
from pf_lightning.errors import InputError
from pf_lightning.memory import Memory, clock


@dataclass(frozen=True)
class LearntRecord:
    """A photo that has been learnt.

    Attributes:
        id: Survives saving, and is never given to another record of this person.
        hashes: Of the photo's file or picture; none for a PIL image.
    """

    id: int
    label: str
    eaten_at: datetime | None
    hashes: tuple[str, ...] = field(default=(), repr=False)


Entry = tuple[LearntRecord, Tensor]


class History:
    """The entries are the whole state. The rest is replayed from them, so a correction leaves no trace.

    Args:
        prepared: Never changed, so everyone can share it.
        entries: In the order of learning.
    """

    def __init__(self, prepared: Classifier, entries: Iterable[Entry] = (), next_id: int = 1) -> None:
        self.entries = {record.id: (record, feature) for record, feature in entries}
        self.next_id = next_id
        self._prepared = prepared
        self._replayed: tuple[Classifier, Memory] | None = None
        self._latest = -math.inf

    def find(self, record: LearntRecord | int) -> LearntRecord:
        number = record.id if isinstance(record, LearntRecord) else record
        if not isinstance(number, Integral) or isinstance(number, bool):
            raise InputError(f"a record is what `learn` returned, or its id, not {record!r}")
        if number not in self.entries:
            raise InputError(f"there is no record {number}: it was forgotten, or never learnt")
        found = self.entries[int(number)][0]
        if isinstance(record, LearntRecord) and record.hashes != found.hashes:
            raise InputError(f"record {number} is of another photo here, so the one given is someone else's")
        return found

    def add(self, feature: Tensor, label: str, eaten_at: datetime | None, hashes: tuple[str, ...]) -> LearntRecord:
        record = LearntRecord(self.next_id, label, eaten_at, hashes)
        replayed, self._replayed = self._replayed, None
        place = _place(record, self._latest)
        if replayed is not None and place >= self._latest:
            _teach(*replayed, record, feature)
            self._replayed, self._latest = replayed, place
        self.next_id += 1
        self.entries[record.id] = (record, feature)
        return record

    def replace(self, record: LearntRecord) -> None:
        self._replayed = None
        self.entries[record.id] = (record, self.entries[record.id][1])

    def remove(self, record: LearntRecord) -> None:
        self._replayed = None
        del self.entries[record.id]

    def in_order(self) -> list[Entry]:
        """By time, then by the order of learning. A record with no time follows all that were learnt before it."""
        return [self.entries[number] for _, number in self._places()]

    @torch.no_grad()
    def predict(self, feature: Tensor, eaten_at: datetime | None) -> Scores:
        if self._replayed is None:
            self._latest = max(self._places(), default=(-math.inf,))[0]
            self._replayed = self._replay()
        classifier, memory = self._replayed
        return classifier.predict(Query(feature, feature, eaten_at), memory)

    def _places(self) -> list[tuple[float, int]]:
        latest, places = -math.inf, []
        for record, _ in self.entries.values():
            place = _place(record, latest)
            latest = max(latest, place)
            places.append((place, record.id))
        return sorted(places)

    # Tensors made under a caller's inference mode could not grow once it has ended.
    @torch.inference_mode(False)
    def _replay(self) -> tuple[Classifier, Memory]:
        entries = self.in_order()
        stateless = type(self._prepared).learn is Classifier.learn
        if stateless and entries:
            features = torch.stack([feature for _, feature in entries])
            labels, times = [record.label for record, _ in entries], [record.eaten_at for record, _ in entries]
            return self._prepared, Memory.of(features, labels, times)
        replayed = (self._prepared if stateless else copy.deepcopy(self._prepared), Memory())
        for record, feature in entries:
            _teach(*replayed, record, feature)
        return replayed


def _place(record: LearntRecord, latest: float) -> float:
    return latest if record.eaten_at is None else clock(record.eaten_at)[0]


@torch.inference_mode(False)
@torch.no_grad()
def _teach(classifier: Classifier, memory: Memory, record: LearntRecord, feature: Tensor) -> None:
    memory.add(feature, record.label, record.eaten_at)
    classifier.learn(memory)
