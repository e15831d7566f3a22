"""A meal that has been learnt, and the marker that one leaves when it is forgotten."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated, Self

from pydantic import BeforeValidator, PlainSerializer

from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Meal, Photo
from pf_lightning.files.digests import digest

IsoTime = Annotated[
    datetime,
    BeforeValidator(lambda text: datetime.fromisoformat(text)),
    PlainSerializer(lambda time: time.isoformat(), when_used="json"),
]
_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Taught:
    """What a diary or a call of `learn` said of a meal. `foods` is a hash, so a corrected label cannot be read."""

    foods: str
    eaten_at: IsoTime | None


@dataclass(frozen=True)
class LearntRecord(Meal):
    """A meal that has been learnt. Its `id` survives saving, and is never given to another record of this person.

    Attributes:
        key: The caller's own name for the meal, if they gave one.
        time_from_exif: Nobody gave `eaten_at`: it is the photo's own.
        overruled: What was last taught, where the record now says something else.
    """

    photo: Photo = field(repr=False)
    eaten_at: IsoTime | None
    id: int
    key: str | None = None
    time_from_exif: bool = field(default=False, repr=False)
    overruled: Taught | None = field(default=None, repr=False, compare=False)

    @property
    def taught(self) -> Taught:
        return self.overruled or Taught(self.hash_of(self.foods), self.given_time)

    @property
    def given_time(self) -> datetime | None:
        return None if self.time_from_exif else self.eaten_at

    def hash_of(self, foods: Iterable[str]) -> str:
        return digest((self.id, sorted(map(food_key, foods))), 12)

    def saying(self, foods: tuple[str, ...], eaten_at: datetime | None, taught: Taught | None = None) -> Self:
        """With other foods and another time. What was taught stays as it is, unless it is given."""
        taught = taught or self.taught
        from_exif = self.time_from_exif and eaten_at is self.eaten_at and taught.eaten_at is None
        changed = replace(self, foods=foods, eaten_at=eaten_at, time_from_exif=from_exif, overruled=None)
        return changed if changed.taught == taught else replace(changed, overruled=taught)


@dataclass
class Forgotten:
    """Lets a diary's row be known as a forgotten meal. Without its photo, a marker tells nothing of the meal.

    Attributes:
        markers: By a hash of a photo's hash and then by record id, the time on the clock, masked by another such hash.
    """

    markers: dict[str, dict[int, int]] = field(default_factory=dict)

    def add(self, record: LearntRecord) -> None:
        time = record.taught.eaten_at
        seconds = 0 if time is None else (time.replace(tzinfo=None) - datetime.min) // _SECOND + 1
        for photo in record.photo.hashes:
            self.markers.setdefault(digest(photo), {})[record.id] = seconds ^ _mask(photo, record.id)

    def of(self, photo: Photo) -> list[LearntRecord]:
        """The forgotten meals of this photo, as records with no foods."""
        seconds = {
            number: masked ^ _mask(known, number)
            for known in photo.hashes
            for number, masked in self.markers.get(digest(known), {}).items()
        }
        return [
            LearntRecord(photo, (), datetime.min + (count - 1) * _SECOND if count else None, number)
            for number, count in sorted(seconds.items())
        ]

    def without(self, number: int) -> Forgotten:
        kept = {
            photo: {other: masked for other, masked in meals.items() if other != number}
            for photo, meals in self.markers.items()
        }
        return Forgotten({photo: meals for photo, meals in kept.items() if meals})


def _mask(photo: str, number: int) -> int:
    return int(digest((photo, number), 12), 16)
