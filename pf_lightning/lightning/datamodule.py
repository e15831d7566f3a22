"""One person's pattern as a Lightning data module."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from pytorch_lightning import LightningDataModule

from pf_lightning.core.errors import InputError
from pf_lightning.data.options import DataOptions
from pf_lightning.data.records import Diary, Record
from pf_lightning.data.sources import Sources
from pf_lightning.simulation.plates import with_demo_diary


class PatternDataModule(LightningDataModule):
    """Streams one person's records, once and in order. `for_person` picks the person from a diary of several.

    It takes the settings of a config's `data` section.
    """

    def __init__(self, path: str | None = None, **options: Any) -> None:
        super().__init__()
        self.sources = Sources(with_demo_diary(DataOptions(path, **options)))

    @property
    def diary(self) -> Diary:
        return self.sources.diary

    @cached_property
    def pattern(self) -> Sequence[Record]:
        if len(self.diary.patterns) != 1:
            raise InputError(
                f"{self.diary.path} has {len(self.diary.patterns)} people, and a Trainer runs one: use for_person(name)"
            )
        return next(iter(self.diary.patterns.values()))

    def for_person(self, person: str) -> Self:
        """The same data for one person, with nothing read again."""
        if person not in self.diary.patterns:
            raise InputError(f"{self.diary.path} has no person {person!r}")
        return self.for_pattern(self.diary.patterns[person])

    def for_pattern(self, pattern: Sequence[Record]) -> Self:
        single = copy.copy(self)
        single.pattern = pattern
        return single

    def train_dataloader(self) -> PatternStream:
        return PatternStream(self)

    def transfer_batch_to_device(self, batch: Record, device: object, dataloader_idx: int) -> Record:
        return batch


class PatternStream:
    """Not a DataLoader, whose workers would each repeat the stream, and which would start again on a resume."""

    def __init__(self, data: PatternDataModule) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data.pattern)

    def __iter__(self) -> Iterator[Record]:
        learner = getattr(self._data.trainer and self._data.trainer.lightning_module, "learner", None)
        yield from self._data.pattern[learner.shown if learner else 0 :]
