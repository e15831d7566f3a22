"""What the diary reader returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pf_lightning.core.meal import Meal, PhotoFile
from pf_lightning.files.digests import digest


@dataclass(frozen=True)
class Record(Meal):
    """A meal at its place in a diary.

    Attributes:
        step: Position in the person's pattern, from 1, with no gaps.
        row: Its first row in the diary file, as a spreadsheet numbers it.
        repeated_photo: This person logged the same picture at an earlier step.
    """

    photo: PhotoFile
    person: str
    step: int
    row: int
    repeated_photo: bool


@dataclass(frozen=True)
class Diary:
    """Each person's pattern.

    Attributes:
        skipped: A message for every record that was left out on request.
        ordered_by: What ordered each person's records: a column, as the file names it, or `row`.
        person_column: The file's name for the column of people, if it has one.
        unused_columns: The file's columns that were not read.
    """

    path: Path
    patterns: dict[str, tuple[Record, ...]]
    skipped: tuple[str, ...]
    ordered_by: dict[str, str]
    person_column: str = ""
    unused_columns: tuple[str, ...] = ()

    def records(self) -> Iterator[Record]:
        for pattern in self.patterns.values():
            yield from pattern


def pattern_digest(pattern: Iterable[Meal]) -> str:
    """The same for patterns with the same photos, foods and times in the same order, wherever they are stored."""
    return digest([(meal.photo.digest, *meal.foods, meal.eaten_at and meal.eaten_at.isoformat()) for meal in pattern])
