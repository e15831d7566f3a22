"""Writing files for their owner alone, and so that a crash or a full disk leaves the previous content."""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pf_lightning.files.digests import digest

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
_SCRATCH = re.compile(r"\.[0-9a-f]{32}(?:\.(?P<target>[0-9a-f]+))?\.partial")
_ABANDONED_AFTER = 3.0  # seconds


def is_scratch(name: str) -> bool:
    return bool(_SCRATCH.fullmatch(name))


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.{digest(path.name)}.partial")


def make_folder(path: Path) -> None:
    """Make it, and any that are missing above it, for their owner alone."""
    if not path.is_dir():
        if not path.parent.exists() and path.parent != path:
            make_folder(path.parent)
        path.mkdir(PRIVATE_FOLDER, exist_ok=True)


def remove_leftovers(path: Path, is_alike: Callable[[Path], bool]) -> None:
    """Delete what killed writers of `path` left. A writer that is still at work is given time to finish.

    Args:
        path: A link is followed.
        is_alike: Judges a scratch file by its content where, as in release 0.1.0, its name does not tell its target.
    """
    path = path.resolve()
    for scratch in path.parent.glob(".*.partial"):
        with suppress(FileNotFoundError, PermissionError):
            named = _SCRATCH.fullmatch(scratch.name)
            if named and (named["target"] == digest(path.name) if named["target"] else is_alike(scratch)):
                deadline = min(scratch.stat().st_mtime, time.time()) + _ABANDONED_AFTER
                while time.time() < deadline and scratch.exists():
                    time.sleep(0.005)
                scratch.unlink()


@contextmanager
def replacing(path: str | Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds.

    Args:
        path: The file to write. A link is followed, and an existing file keeps its permissions.
        durable: Flush to the disk first, so that the file also survives a power cut.
    """
    path = Path(path).resolve()
    make_folder(path.parent)
    scratch = _scratch_beside(path)
    try:
        scratch.touch(PRIVATE_FILE)
        yield scratch
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        with suppress(PermissionError):  # Some file systems have no permissions.
            scratch.chmod(path.stat().st_mode if path.exists() else PRIVATE_FILE)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: str | Path, content: str | bytes, durable: bool = True) -> None:
    with replacing(path, durable) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: str | Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder's path. If the block makes it, it becomes `path`, which must be missing or empty."""
    path = path.resolve()
    scratch = _scratch_beside(path)
    try:
        yield scratch
        if scratch.exists():
            if path.exists():
                path.rmdir()  # Windows does not rename onto a folder, even an empty one.
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
