"""Other people's diaries, and the records in them that each scored person must not see."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pf_lightning.data.copies import Pictures
from pf_lightning.data.records import Diary, Record

Hidden = Mapping[str, Sequence[int]]
"""By contributor, positions among their records."""


@dataclass(frozen=True)
class CommunityDiaries:
    """People of different files are different contributors.

    Attributes:
        records: Each contributor's labelled ones.
        hidden: For each scored person: their own records, and those of any picture that is in their pattern.
    """

    records: Mapping[str, Sequence[Record]]
    hidden: Mapping[str, Hidden]

    @classmethod
    def of(cls, diaries: Sequence[Diary], scored: Diary) -> "CommunityDiaries":
        files = dict(enumerate(diaries, 1))
        patterns = {f"{n}:{person}": own for n, diary in files.items() for person, own in diary.patterns.items()}
        records = {name: labelled for name, own in patterns.items() if (labelled := [r for r in own if r.foods])}
        likeness = Likeness(patterns, scored.records())
        places = defaultdict(list)
        for name, own in records.items():
            for position, record in enumerate(own):
                places[likeness.picture(record)].append((name, position))
        same_file = [number for number, diary in files.items() if diary.path.samefile(scored.path)]
        hidden = {}
        for person, pattern in scored.patterns.items():
            own_hidden = defaultdict(list)
            for picture in dict.fromkeys(map(likeness.picture, pattern)):
                for name, position in places.get(picture, ()):
                    own_hidden[name].append(position)
            selves = [f"{number}:{person}" for number in same_file] + likeness.same_people(pattern)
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
        self._successions = {name: self._successions_in(pattern) for name, pattern in others.items()}
        self._people = defaultdict(list)
        for name, successions in self._successions.items():
            for succession in successions:
                self._people[succession].append(name)

    def picture(self, record: Record) -> str:
        """The same for all copies of a picture."""
        return self._first[record.photo.picture]

    def same_people(self, pattern: Sequence[Record]) -> list[str]:
        """Two people may share photos, but not the order in which they logged them."""
        own = self._successions_in(pattern)
        shared = Counter(name for succession in own for name in self._people.get(succession, ()))
        return sorted(name for name, count in shared.items() if 2 * count > min(len(own), len(self._successions[name])))

    def _successions_in(self, pattern: Iterable[Record]) -> set[tuple[str, str]]:
        return set(pairwise(map(self.picture, pattern)))
