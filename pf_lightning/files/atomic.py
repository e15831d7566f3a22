"""Writing files so that a crash or a full disk leaves the previous content."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL_SUFFIX = ".partial"


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")


@contextmanager
def replacing(path: str | Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds.

    Args:
        path: The file to write. A link is followed, and an existing file keeps its permissions.
        durable: Flush to the disk first, so that the file also survives a power cut.
    """
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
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
