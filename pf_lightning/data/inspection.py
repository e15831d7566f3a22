"""Checking that photos decode, and hashing them, before any long work starts."""

import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pf_lightning.data.photos import decode_photo, read_photo_file
from pf_lightning.data.records import Photo
from pf_lightning.errors import InputError

_MAX_THREADS = 8
_HASHED_SIDE = 320  # lets a 12-megapixel JPEG decode at an eighth of its size, which still reads all of the file


def inspect_photos(paths: Iterable[str | Path]) -> dict[Path, Photo | InputError]:
    """Each distinct path's photo, or why it cannot be used."""
    distinct = list(dict.fromkeys(map(Path, paths)))
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        return dict(zip(distinct, pool.map(_inspect, distinct), strict=True))


def _inspect(path: Path) -> Photo | InputError:
    try:
        content = read_photo_file(path)
        picture = decode_photo(content, str(path), _HASHED_SIDE)
    except InputError as error:
        return InputError(str(error))  # a new one, because the traceback holds the file's content
    pixels = hashlib.sha256(repr(picture.size).encode())
    pixels.update(picture.tobytes())
    return Photo(path, hashlib.sha256(content).hexdigest(), pixels.hexdigest())
