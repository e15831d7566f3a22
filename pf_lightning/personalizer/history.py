"""One person's records, and the learner that follows from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from numbers import Integral

import torch
from torch import Tensor

from pf_lightning.classifiers import Query, Scores
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Photo
from pf_lightning.core.memory import clock
from pf_lightning.core.tally import Tally
from pf_lightning.files.cache import erase
from pf_lightning.files.digests import digest
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.method import PreparedMethod
from pf_lightning.personalizer.inputs import checked_foods
from pf_lightning.personalizer.records import Forgotten, LearntRecord
from pf_lightning.personalizer.state import State

Entry = tuple[LearntRecord, Tensor]


class History:
    """The learner is replayed from the entries, so a correction leaves no trace in a prediction.

    Args:
        prepared: Never changed, so everyone can share it.
        state: What was saved, if anything.
        features: What `Embedder.look` gave for each of its records.

    Attributes:
        entries: By id, in the order of learning.
        offsets: How many records were given a time with a UTC offset (True), and how many one without (False).
    """

    def __init__(self, prepared: PreparedMethod, state: State | None = None, features: Iterable[Tensor] = ()) -> None:
        self.entries: dict[int, Entry] = {}
        self.next_id = state.next_id if state else 1
        self.forgotten = state.forgotten if state else Forgotten()
        self.renamed = state.renamed if state else {}
        self.offsets: Counter[bool] = Counter()
        self._foods: Counter[str] = Counter()
        self._ids: defaultdict[tuple[str, str | None], Counter[int]] = defaultdict(Counter)
        self._prepared = prepared
        self._learner: Learner | None = None
        self._latest = -math.inf
        for record, feature in zip(state.records if state else (), features, strict=True):
            self.entries[record.id] = (record, feature)
            self._count(record, 1)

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

    def of_key(self, key: str) -> LearntRecord | None:
        return next((self.entries[number][0] for number in +self._ids["key", key]), None)

    def of_photo(self, photo: Photo) -> list[LearntRecord]:
        """Its records, and then the forgotten ones, which have no foods."""
        numbers = {number for known in photo.hashes for number in +self._ids["photo", known]}
        return [self.entries[number][0] for number in sorted(numbers)] + self.forgotten.of(photo)

    def like_the_rest(self, taken_at: datetime | None) -> datetime | None:
        """A camera's time, with a UTC offset if the latest record that has a time has one, and otherwise without."""
        times = (record.eaten_at for record, _ in reversed(self.entries.values()) if record.eaten_at)
        if taken_at is None or (latest := next(times, None)) is None:
            return taken_at
        return taken_at.replace(tzinfo=latest.tzinfo and (taken_at.tzinfo or latest.tzinfo))

    def store(
        self, records: Sequence[LearntRecord], features: Mapping[int, Tensor] | None = None, may_mix: bool = False
    ) -> None:
        """Add records, and put others in the place of those with their ids.

        Args:
            records: New ones take their ids from `next_id` on.
            features: By id, for those whose photo is new.
            may_mix: Whether times with and without a UTC offset may come together.
        """
        replaced = [self.entries[record.id][0] for record in records if record.id in self.entries]
        self._require_listed(food for record in records for food in record.foods)
        if not may_mix and len(+self.offsets) < 2 <= len(self.offsets + _offsets(records) - _offsets(replaced)):
            raise _mixed_offsets(records, usual=next(iter(+self.offsets), True))
        for record in records:
            old = self.entries[record.id][0] if record.id in self.entries else None
            feature = features[record.id] if features and record.id in features else self.entries[record.id][1]
            entry = self.entries[record.id] = (record, feature)
            self._count(record, 1)
            if old is None:
                self.next_id = record.id + 1
                self._follow(entry)
            elif (old.photo, old.foods, str(old.eaten_at)) != (record.photo, record.foods, str(record.eaten_at)):
                self._learner = None
        self._let_go(replaced)

    def remove(self, record: LearntRecord) -> None:
        self._learner = None
        del self.entries[record.id]
        self._let_go([record])

    def rename(self, names: Mapping[str, str]) -> list[LearntRecord]:
        """Give foods new names, all at once. Returns the records that changed."""
        known = set(map(food_key, self._foods))
        if missing := [old for old in names if food_key(old) not in known]:
            raise InputError(f"no record has the food {missing[0]!r}")
        self._require_listed(names.values())
        by_key = {food_key(new): new for new in names.values()} | {food_key(old): new for old, new in names.items()}
        changed = []
        for record, _ in self.entries.values():
            if (foods := checked_foods([by_key.get(food_key(food), food) for food in record.foods])) != record.foods:
                changed.append(record.saying(foods, record.eaten_at))
        self.renamed = {old: by_key.get(food_key(new), new) for old, new in self.renamed.items()}
        self.renamed |= {digest(food_key(old)): new for old, new in names.items()}
        self.store(changed)
        return changed

    def as_renamed(self, foods: Iterable[str]) -> tuple[str, ...]:
        return checked_foods([self.renamed.get(digest(food_key(food)), food) for food in foods])

    def _require_listed(self, foods: Iterable[str]) -> None:
        """Foods from before the list was closed may stay."""
        listed, aliases = self._prepared.context.vocabulary, self._prepared.context.aliases
        for food in foods if self._prepared.context.closed_list else ():
            if listed and not self._foods[food] and (refusal := listed.refusal(food, aliases)):
                raise InputError(refusal)

    def _count(self, record: LearntRecord, change: int) -> None:
        for name in (("key", record.key), *(("photo", known) for known in record.photo.hashes)):
            self._ids[name][record.id] += change
        for food in record.foods:
            self._foods[food] += change
        if record.given_time:
            self.offsets[record.given_time.tzinfo is not None] += change

    def _follow(self, entry: Entry) -> None:
        learner, self._learner = self._learner, None
        place = _place(entry[0], self._latest)
        if learner is not None and place >= self._latest:
            self._learner, self._latest = _taught(learner, [entry]), place

    def _let_go(self, records: Sequence[LearntRecord]) -> None:
        """Keep nothing that only these needed, here or in the cache."""
        for record in records:
            self._count(record, -1)
        if unused := {food for record in records for food in record.foods if not self._foods[food]}:
            self._foods = +self._foods
            self._prepared.embedder.embed_names.forget(unused, kept=self._foods)
        photos = [r.photo for r in records if r.id not in self.entries or self.entries[r.id][0].photo != r.photo]
        erase([known for photo in photos for known in photo.hashes])
        if self.renamed:
            used = {digest(food_key(food)) for food in self._foods}
            self.renamed = {
                old: new for old, new in self.renamed.items() if old not in used and digest(food_key(new)) in used
            }

    def in_order(self) -> list[Entry]:
        """By time, then by the order of learning. A record with no time follows all that were learnt before it."""
        return [self.entries[number] for _, number in self._places()]

    def predict(self, features: Tensor, eaten_at: datetime | None, community: Tally | None = None) -> Scores:
        if self._learner is None:
            self._latest = max(self._places(), default=(-math.inf,))[0]
            with torch.inference_mode(False):
                self._learner = _taught(self._prepared.learner(), self.in_order())
        (scores,) = self._learner.answer(Query.of(features, eaten_at, community)).values()
        return scores

    def _places(self) -> list[tuple[float, int]]:
        latest, places = -math.inf, []
        for record, _ in self.entries.values():
            place = _place(record, latest)
            latest = max(latest, place)
            places.append((place, record.id))
        return sorted(places)


def _offsets(records: Iterable[LearntRecord]) -> Counter[bool]:
    return Counter(record.given_time.tzinfo is not None for record in records if record.given_time)


def _mixed_offsets(records: Iterable[LearntRecord], usual: bool) -> InputError:
    odd = next(record for record in records if _offsets([record])[not usual])
    return InputError(
        f"eaten_at {odd.eaten_at} has {'no' if usual else 'a'} UTC offset, unlike this person's other times, so their "
        "order is unknown. Give offsets always or never. To change over, teach the earlier meals again with theirs"
    )


def _place(record: LearntRecord, latest: float) -> float:
    return latest if record.eaten_at is None else clock(record.eaten_at)[0]


# Tensors made under a caller's inference mode could not grow once it has ended.
@torch.inference_mode(False)
def _taught(learner: Learner, entries: Iterable[Entry]) -> Learner:
    for record, feature in entries:
        learner.tell(learner.show(record.photo, feature, record.eaten_at), record.foods)
    return learner
