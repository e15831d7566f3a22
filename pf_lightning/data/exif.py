"""When a photo was taken, as its camera recorded it."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from pf_lightning.data.photos import open_photo, read_photo_file

_TAGS = ExifTags.Base
# Each time with its UTC offset. An editor rewrites the last, so that one counts only where it is alone.
_TIMES = (
    (_TAGS.DateTimeOriginal, _TAGS.OffsetTimeOriginal),
    (_TAGS.DateTimeDigitized, _TAGS.OffsetTimeDigitized),
    (_TAGS.DateTime, _TAGS.OffsetTime),
)
_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d:\d\d(?::\d\d)?)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):?[0-5]\d|Z")
_UNSET_YEAR = 1970


def taken_at(photo: object) -> datetime | None:
    """For a path, a file's bytes or an image. It has a UTC offset if the camera gave one."""
    tags = _tags(photo)
    for time, offset in _TIMES:
        if found := _TIME.search(str(tags.get(time))):
            zone = _OFFSET.search(str(tags.get(offset)))
            with suppress(ValueError):  # as for 0000:00:00, from a clock that was never set
                moment = datetime.fromisoformat("{}-{}-{} {}".format(*found.groups()) + (zone[0] if zone else ""))
                if moment.year > _UNSET_YEAR:
                    return moment
    return None


def _tags(photo: object) -> dict[int, object]:
    with suppress(Exception):  # Broken metadata must not stop a good picture.
        if isinstance(photo, str | Path):
            photo = read_photo_file(Path(photo))
        if isinstance(photo, bytes | bytearray | memoryview):
            photo = open_photo(bytes(photo))
        if isinstance(photo, Image.Image):
            exif = photo.getexif()
            return {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    return {}
