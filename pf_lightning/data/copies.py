"""When two files are one picture."""

from collections.abc import Sequence

from pf_lightning.core.meal import PhotoFile


def repeats(photos: Sequence[PhotoFile]) -> list[bool]:
    """For each photo, whether an earlier one shows the same picture."""
    first: dict[str, int] = {}
    return [first.setdefault(photo.picture, place) != place for place, photo in enumerate(photos)]
