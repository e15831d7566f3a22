"""Other people's diaries, and the records in them that each scored person must not see."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pf_lightning.data.copies import Pictures
from pf_lightning.data.records import Diary, Record

Hidden = Mapping[str, Sequence[int]]
"""By contributor, positions among their records."""
_LEAST_IN_ORDER = 5  # Fewer could be chance.


@dataclass(frozen=True)
class CommunityDiaries:
    """People are told apart by their photos, not by their names. One who is there twice is one contributor.

    Attributes:
        records: Each contributor's labelled ones.
        hidden: For each scored person: their own records, and those of any picture that is in their pattern.
    """

    records: Mapping[str, Sequence[Record]]
    hidden: Mapping[str, Hidden]

    @classmethod
    def of(cls, diaries: Sequence[Diary], scored: Diary) -> CommunityDiaries:
        files = dict(enumerate(diaries, 1))
        patterns = {f"{n}:{person}": own for n, diary in files.items() for person, own in diary.patterns.items()}
        likeness = Likeness(patterns, scored.records())
        contributor: dict[str, str] = {}
        records: dict[str, list[Record]] = {}
        for name, pattern in patterns.items():
            same = (contributor[other] for other in likeness.same_people(pattern) if other in contributor)
            contributor[name] = first = next(same, name)
            given = set(map(likeness.picture, records.get(first, ())))
            if new := [record for record in pattern if record.foods and likeness.picture(record) not in given]:
                records.setdefault(first, []).extend(new)
        places = defaultdict(list)
        for name, own in records.items():
            for position, record in enumerate(own):
                places[likeness.picture(record)].append((name, position))
        same_file = [number for number, diary in files.items() if diary.path.samefile(scored.path)]
        hidden = {}
        for person, pattern in scored.patterns.items():
            own_hidden = defaultdict(list)
            for picture in (pictures := likeness.order_of(pattern)):
                for name, position in places.get(picture, ()):
                    own_hidden[name].append(position)
            names = [f"{number}:{person}" for number in same_file] + likeness.same_people(pattern)
            if len(pictures) == 1:  # It has no order, so anyone who starts with that picture may be this person.
                names += [name for name, own in patterns.items() if likeness.picture(own[0]) == pictures[0]]
            selves = [contributor[name] for name in names]
            hidden[person] = {**own_hidden, **{name: range(len(records[name])) for name in selves if name in records}}
        return cls(records, hidden)

    def size_for(self, person: str) -> tuple[int, int]:
        """How many people and records the person can read."""
        counts = [len(own) - len(self.hidden[person].get(name, ())) for name, own in self.records.items()]
        return sum(map(bool, counts)), sum(counts)


class Likeness:
    """Which pictures and which people of a scored diary are also among other people's patterns."""

    def __init__(self, others: Mapping[str, Sequence[Record]], scored: Iterable[Record] = ()) -> None:
        met, self._first = Pictures(), dict[str, str]()
        for record in (*scored, *(record for pattern in others.values() for record in pattern)):
            if (picture := record.photo.picture) not in self._first:
                earlier = met.meet(record.photo)
                self._first[picture] = self._first[earlier.picture] if earlier else picture
        self._orders = {name: self.order_of(pattern) for name, pattern in others.items()}
        self._people = defaultdict(list)
        for name, order in self._orders.items():
            for picture in order:
                self._people[picture].append(name)

    def picture(self, record: Record) -> str:
        """The same for all copies of a picture."""
        return self._first[record.photo.picture]

    def same_people(self, pattern: Sequence[Record]) -> list[str]:
        """Two people may share photos, but not the order in which they logged them."""
        own = self.order_of(pattern)
        shared = Counter(name for picture in own for name in self._people.get(picture, ()))
        alike = (name for name, count in shared.items() if 2 * count > min(len(own), len(self._orders[name])))
        return sorted(name for name in alike if _in_one_order(own, self._orders[name]))

    def order_of(self, pattern: Iterable[Record]) -> list[str]:
        """Each of its pictures once."""
        return list(dict.fromkeys(map(self.picture, pattern)))


def _in_one_order(*orders: list[str]) -> bool:
    """Whether most of the shorter one is in the other, where other pictures may come between, as beside a sample."""
    both, half = set(orders[0]) & set(orders[1]), (min(map(len, orders)) - 1) / 2
    adjacent = set.intersection(*(set(pairwise(order)) for order in orders))
    spread = set.intersection(*(set(pairwise(filter(both.__contains__, order))) for order in orders))
    return len(adjacent) > half or len(spread) > max(half, _LEAST_IN_ORDER - 1)
