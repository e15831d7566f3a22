"""Where output may go. Nothing that a command did not write is written over."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from pf_lightning.core.errors import InputError
from pf_lightning.files.atomic import is_scratch, make_folder

_LOCK = ".pf_lightning.lock"


def cache_root() -> Path:
    return Path(os.environ.get("PF_CACHE_DIR") or platformdirs.user_cache_dir("pf_lightning")).expanduser()


def new_folder(parent: str) -> Path:
    """A path in `parent` that sorts by time, and that no other process chooses."""
    return Path(parent, f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")


@contextmanager
def claim(out: Path, kind: str, marker: str | None, resume: bool = True) -> Iterator[None]:
    """Hold an output folder against other processes. If the block writes nothing, no folder is left.

    Args:
        out: Must be new, empty, or hold earlier output of this kind.
        kind: What errors call the output, such as "run".
        marker: The entry by which earlier output is known; None for output that may lie beside other files.
        resume: Whether earlier output may be gone on with.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: not a folder; choose another `out`")
    if marker and out.exists() and not (out / marker).exists() and any(map(_is_content, out.iterdir())):
        raise InputError(f"{out} is not empty and holds no {kind}: choose another `out`")
    created = not out.exists()
    make_folder(out)
    lock = FileLock(out / _LOCK)  # It ends with the process, however that ends.
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"{out} is in use by another {kind}") from None
    try:
        if marker and (out / marker).exists() and not resume:
            raise InputError(f"{out} already holds a {kind}: add `resume` to go on with it, or choose another `out`")
        for leftover in filter(Path.is_file, out.rglob(".*") if marker else ()):
            if is_scratch(leftover.name):
                leftover.unlink()
        yield
    finally:
        with suppress(OSError):
            (out / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            if created:
                out.rmdir()


def require_outside(out: Path, collection: Path) -> None:
    if out.resolve().is_relative_to(collection.resolve()):
        raise InputError(f"{out} is inside the collection {collection}; choose another `out`")


def require_free(out: Path, overwrite: bool) -> None:
    """For output that is one file."""
    if out.is_dir():
        raise InputError(f"{out} is a folder: name a file as `out`")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: choose another `out`, or add `overwrite`")


def relative_path(path: Path, folder: Path) -> str:
    """`path` as a table in `folder` names it."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.absolute().as_posix()


def _is_content(path: Path) -> bool:
    if path.name == ".lock":  # Release 0.1.0 left an empty one behind.
        return path.lstat().st_size > 0
    return path.name != _LOCK and not is_scratch(path.name)
