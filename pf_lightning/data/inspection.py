"""Checking that photos decode, and hashing them, before any long work starts."""

import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.copies import thumbnail
from pf_lightning.data.photos import decode_photo, read_photo_file
from pf_lightning.data.problems import Problems
from pf_lightning.files.terminal import say, track

_MAX_THREADS = 8
_HASHED_SIDE = 320  # lets a 12-megapixel JPEG decode at an eighth of its size, which still reads all of the file

Inspected = dict[Path, PhotoFile | InputError]
"""Each distinct path's photo, or why it cannot be used."""


def inspect_photos(paths: Iterable[str | Path]) -> Inspected:
    distinct = list(dict.fromkeys(map(Path, paths)))
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        return dict(zip(distinct, track(pool.map(_inspect, distinct), "reading photos", len(distinct)), strict=True))


def readable(inspected: Inspected, skip_bad_photos: bool, problems: Problems | None = None) -> dict[Path, PhotoFile]:
    """The photos that can be used. The others are `problems`: in one error, or on standard error if skipped."""
    photos = {path: photo for path, photo in inspected.items() if isinstance(photo, PhotoFile)}
    problems = problems or Problems()
    for path, error in inspected.items():
        if path not in photos:
            problems.add(path, 0, str(error).removeprefix(f"{path}: "))
    bad = problems.shown()
    if bad and not (skip_bad_photos and photos):
        raise InputError(
            "\n".join([*bad, *(["`data.skip_bad_photos` true goes on with the others"] if photos else [])])
        )
    named = set(problems.lines())
    for line in bad:
        say(f"skipped {line}" if line in named else line, stderr=True)
    return photos


def _inspect(path: Path) -> PhotoFile | InputError:
    try:
        content = read_photo_file(path)
        picture = decode_photo(content, str(path), _HASHED_SIDE)
    except InputError as error:
        return InputError(str(error))  # a new one, because the traceback holds the file's content
    pixels = hashlib.sha256(repr(picture.size).encode())
    pixels.update(picture.tobytes())
    return PhotoFile(hashlib.sha256(content).hexdigest(), pixels.hexdigest(), path=path, thumbnail=thumbnail(picture))
