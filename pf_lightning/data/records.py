"""What the diary reader returns."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class Photo:
    """A photo file that is known to decode.

    Attributes:
        digest: Hash of the file's bytes; the feature cache's key.
        picture: Hash of what it shows, the same for a copy under another name or with other metadata.
    """

    path: Path
    digest: str
    picture: str


@dataclass(frozen=True)
class Record:
    """One logged photo.

    Attributes:
        step: Position in the person's pattern, from 1, with no gaps.
        label: As spelt in the diary.
        row: Row in the diary file, as a spreadsheet numbers it.
        repeated_photo: This person logged the same picture at an earlier step.
    """

    person: str
    step: int
    photo: Photo
    label: str
    eaten_at: datetime | None
    row: int
    repeated_photo: bool


@dataclass(frozen=True)
class Diary:
    """Each person's pattern, and a message for every record that was skipped on request."""

    path: Path
    patterns: dict[str, tuple[Record, ...]]
    skipped: tuple[str, ...] = ()

    def records(self) -> Iterator[Record]:
        for pattern in self.patterns.values():
            yield from pattern


def pattern_digest(pattern: Iterable[Record]) -> str:
    """The same for patterns with the same photos, labels and times in the same order, wherever they are stored."""
    content = [(r.photo.digest, r.label, r.eaten_at and r.eaten_at.isoformat()) for r in pattern]
    return hashlib.sha256(repr(content).encode()).hexdigest()[:24]
