"""When two files are one picture: the same pixels, or a resized or recompressed copy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.photos import load_photo

# Differences are in levels of 255. The limits allow for a quarter of the side at a JPEG quality of 20.
_LEAST_SIDE, _LEAST_CONTRAST = 16, 5  # Below these, too little is left to tell a copy from another picture.
_THUMBNAIL_SIDE, _THUMBNAIL_ERROR = 12, 6
_GRID_SIDE, _GRID_ERROR, _GRID_STEP = 3, 4, 24
_MOST_OPENED = 3
_PIXELS_A_CELL, _MOST_CELLS = 3, 96  # Over 3 × 3 pixels, JPEG's noise is about the same for a copy of any size.
_MEAN_ERROR, _WORST_ERROR, _COLOUR_ERROR = 4, 20, 14
_ERROR_TO_CONTRAST = 0.25


def thumbnail(picture: Image.Image) -> bytes:
    """For `PhotoFile.thumbnail`."""
    small = np.asarray(picture.convert("L").resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BILINEAR))
    return small.tobytes() if min(picture.size) >= _LEAST_SIDE and small.std() >= _LEAST_CONTRAST else b""


class Pictures:
    """Photos among which a copy can be looked up.

    They are filed by their brightness on a coarse grid. Thumbnails shortlist those filed nearby, and only the closest
    are opened and compared in detail.
    """

    def __init__(self, photos: Iterable[PhotoFile] = ()) -> None:
        self._by_pixels: dict[str, PhotoFile] = {}
        self._photos: dict[tuple[int, ...], list[PhotoFile]] = defaultdict(list)
        self._thumbnails: dict[tuple[int, ...], bytearray] = defaultdict(bytearray)
        for photo in photos:
            self.add(photo)

    def add(self, photo: PhotoFile) -> None:
        if photo.picture not in self._by_pixels:
            self._by_pixels[photo.picture] = photo
            for key in _keys(photo, 0):
                self._photos[key].append(photo)
                self._thumbnails[key] += photo.thumbnail

    def find(self, photo: PhotoFile) -> PhotoFile | None:
        """One that shows the same picture."""
        if photo.picture in self._by_pixels:
            return self._by_pixels[photo.picture]
        own, close = np.frombuffer(photo.thumbnail, np.uint8).astype(np.float32), []
        for key in filter(self._photos.__contains__, _keys(photo, _GRID_ERROR)):
            gaps = np.frombuffer(self._thumbnails[key], np.uint8).reshape(-1, own.size) - own
            errors = np.einsum("ij,ij->i", gaps, gaps) / own.size
            best = errors.argsort(kind="stable")[:_MOST_OPENED]
            close += [(errors[at], self._photos[key][at]) for at in best if errors[at] <= _THUMBNAIL_ERROR**2]
        close.sort(key=lambda found: found[0])
        return next((other for _, other in close[:_MOST_OPENED] if _look_the_same(photo, other)), None)

    def meet(self, photo: PhotoFile) -> PhotoFile | None:
        """`find`, and then `add`."""
        earlier = self.find(photo)
        self.add(photo)
        return earlier


def repeats(photos: Sequence[PhotoFile]) -> list[bool]:
    """For each photo, whether an earlier one shows the same picture."""
    earlier = Pictures()
    return [earlier.meet(photo) is not None for photo in photos]


def _keys(photo: PhotoFile, error: int) -> Iterable[tuple[int, ...]]:
    """Everywhere that a photo is filed whose grid is within `error` of this one's."""
    if not photo.thumbnail:
        return ()
    block = _THUMBNAIL_SIDE // _GRID_SIDE
    grid = np.frombuffer(photo.thumbnail, np.uint8).reshape(_GRID_SIDE, block, _GRID_SIDE, block).sum((1, 3))
    levels = (grid // block**2).ravel().tolist()
    return product(*(range((level - error) // _GRID_STEP, (level + error) // _GRID_STEP + 1) for level in levels))


def _look_the_same(*photos: PhotoFile) -> bool:
    pictures = [load_photo(photo.path, _PIXELS_A_CELL * _MOST_CELLS).convert("YCbCr") for photo in photos]
    side = min(_MOST_CELLS, *(min(picture.size) // _PIXELS_A_CELL for picture in pictures))
    one, other = (_shrunk(picture, side)[..., 0] for picture in pictures)
    # JPEG keeps colour far more coarsely than brightness.
    colours, other_colours = (_shrunk(picture, max(1, side // 6))[..., 1:] for picture in pictures)
    return bool(
        np.sqrt(np.mean((one - other) ** 2)) <= min(_MEAN_ERROR, _ERROR_TO_CONTRAST * one.std())
        and np.abs(one - other).max() <= _WORST_ERROR
        and np.abs(colours - other_colours).max() <= _COLOUR_ERROR
    )


def _shrunk(picture: Image.Image, side: int) -> NDArray[np.float32]:
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR), np.float32)
