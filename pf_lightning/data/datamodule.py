"""One person's pattern as a Lightning data module."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from pytorch_lightning import LightningDataModule

from pf_lightning.data.collections import read_collection
from pf_lightning.data.diary import read_diary
from pf_lightning.data.records import Diary, Photo, Record
from pf_lightning.data.vocabulary import read_aliases, read_vocabulary
from pf_lightning.encoders.cache import cache_root
from pf_lightning.errors import InputError
from pf_lightning.simulation.plates import write_plates_diary


class PatternDataModule(LightningDataModule):
    """Streams one person's records, once and in order. `for_person` picks the person from a diary of several.

    Args:
        path: The diary: a table with `image` and `label`, or a folder with one table a person.
        root: What image paths are relative to; by default the diary's folder.
        people: Whom to run; by default everyone.
        base: A generic collection, one folder a class, that shares no photo with the diary.
        tuning: Other people's diary, on which the baselines' settings are chosen.
        vocabulary: Food names, one a line, in place of the shipped ones.
        aliases: A CSV of `name,label`: the diary's label for a base class or vocabulary name.
        columns: The diary's name for each of our columns, such as {"image": "file"}.
        day_first: Whether 01/02/2024 is in February; needed only where the diary does not settle it.
        skip_bad_photos: Leave out records whose photo is missing or unreadable, and count them in the summary.
        max_records: Keep only each person's first records.
        num_workers: Threads that decode photos; 0 is as many as torch uses. It changes no result.
        demo: Without a `path`, draw a synthetic diary of plates.
    """

    def __init__(
        self,
        path: str | None = None,
        root: str | None = None,
        people: list[str] | str | None = None,
        base: str | None = None,
        tuning: str | None = None,
        vocabulary: str | None = None,
        aliases: str | None = None,
        columns: dict[str, str] | None = None,
        day_first: bool | None = None,
        skip_bad_photos: bool = False,
        max_records: int | None = None,
        num_workers: int = 0,
        demo: bool = False,
    ) -> None:
        super().__init__()
        if path is None and not demo:
            raise InputError("no diary: give --data.path DIARY.csv, or try --config demo")
        self.path = path
        self.synthetic = path is None
        self.num_workers = num_workers
        self.vocabulary = None if vocabulary is None else read_vocabulary(vocabulary)
        self.aliases = {} if aliases is None else read_aliases(aliases)
        self._people = [people] if isinstance(people, str) else people
        self._base = base
        self._tuning = tuning
        self._max_records = max_records
        self._reading: dict[str, Any] = {
            "root": root,
            "columns": columns,
            "day_first": day_first,
            "skip_bad_photos": skip_bad_photos,
        }
        self.sources = object()
        """Shared by the copies made for each person, so that a module prepares once for them all."""

    @cached_property
    def diary(self) -> Diary:
        path = self.path or write_plates_diary(cache_root() / "plates")
        return read_diary(path, people=self._people, max_records=self._max_records, **self._reading)

    @cached_property
    def pattern(self) -> Sequence[Record]:
        if len(self.diary.patterns) != 1:
            raise InputError(
                f"{self.diary.path} has {len(self.diary.patterns)} people, and a Trainer runs one: use for_person(name)"
            )
        return next(iter(self.diary.patterns.values()))

    @cached_property
    def tuning(self) -> Diary | None:
        if self._tuning is None:
            return None
        tuning = read_diary(self._tuning, **self._reading)
        if tuning.path.samefile(self.diary.path):
            raise InputError(f"{self._tuning}: settings cannot be tuned on the diary being scored")
        others = {person: _successions(pattern) for person, pattern in tuning.patterns.items()}
        for person, pattern in self.diary.patterns.items():
            scored = _successions(pattern)
            for other, theirs in others.items():
                if 2 * len(scored & theirs) > min(len(scored), len(theirs)):
                    raise InputError(f"{self._tuning}: {other} is {person} of the diary being scored")
        return tuning

    @cached_property
    def base(self) -> dict[str, list[Photo]] | None:
        if self._base is None:
            return None
        base = read_collection(self._base)
        pictures = {photo.picture: photo for photos in base.values() for photo in photos}
        for diary in filter(None, (self.diary, self.tuning)):
            if shared := [record for record in diary.records() if record.photo.picture in pictures]:
                raise InputError(
                    f"{diary.path}, row {shared[0].row}: the base set has this photo too, as "
                    f"{pictures[shared[0].photo.picture].path} ({len(shared)} such records); they must share none"
                )
        return base

    def for_person(self, person: str) -> Self:
        """The same data for one person, with nothing read again."""
        if person not in self.diary.patterns:
            raise InputError(f"{self.diary.path} has no person {person!r}")
        return self.for_pattern(self.diary.patterns[person])

    def for_pattern(self, pattern: Sequence[Record]) -> Self:
        single = copy.copy(self)
        single.pattern = pattern
        return single

    def train_dataloader(self) -> "PatternStream":
        return PatternStream(self)

    def transfer_batch_to_device(self, batch: Record, device: object, dataloader_idx: int) -> Record:
        return batch


def _successions(pattern: Sequence[Record]) -> set[tuple[str, str]]:
    """Two people may share photos, but not the order in which they logged them."""
    return set(pairwise(record.photo.picture for record in pattern))


class PatternStream:
    """Not a DataLoader, whose workers would each repeat the stream, and which would start again on a resume."""

    def __init__(self, data: PatternDataModule) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data.pattern)

    def __iter__(self) -> Iterator[Record]:
        trainer = self._data.trainer
        learnt = 0 if trainer is None else len(getattr(trainer.lightning_module, "memory", ()))
        yield from self._data.pattern[learnt:]
