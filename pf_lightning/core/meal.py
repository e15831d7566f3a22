"""A meal: the one record that diaries, learners and saved states share."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

_HASH_LENGTH = 24


@dataclass(frozen=True)
class Photo:
    """What tells a photo from others, without the photo. A hash is empty where it is not known.

    Attributes:
        digest: Hash of the file's bytes; the feature cache's key.
        picture: Hash of what it shows, the same for a copy under another name or with other metadata.
    """

    digest: str = ""
    picture: str = ""

    @property
    def hashes(self) -> tuple[str, ...]:
        """The known hashes, as short as they are stored."""
        return tuple(whole[:_HASH_LENGTH] for whole in (self.digest, self.picture) if whole)


@dataclass(frozen=True, kw_only=True)
class PhotoFile(Photo):
    """A photo on disk that is known to decode. Its `thumbnail` finds resized copies; a flat or tiny photo has none."""

    path: Path
    thumbnail: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Meal:
    """A photo, its foods as the person spelt them (none while it is unlabelled), and when it was eaten."""

    photo: Photo
    foods: tuple[str, ...]
    eaten_at: datetime | None

    @property
    def label(self) -> str:
        """The foods as one text."""
        return " + ".join(self.foods)
