"""The cache folder as a whole. Its entries are `NAMESPACE/KEY[:2]/KEY`, and it may also hold other people's files."""

import hashlib
import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.files.atomic import PRIVATE_FOLDER, is_scratch, write_file
from pf_lightning.files.folders import cache_root
from pf_lightning.files.terminal import note_once

_DEFAULT_GB = "5"
_NAMESPACE = re.compile("[0-9a-f]{32}")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_ENTRIES_TRIED = 8
# The folder is measured about 50 times while the limit's worth is written, so the cost for each entry is constant.
# The chance that the 20% which a trim leaves free is filled before the next one is exp(-10).
_TRIMS_PER_LIMIT, _KEPT_SHARE = 50, 0.8


def size_limit() -> float:
    """In bytes."""
    text = os.environ.get("PF_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"PF_CACHE_GB is the cache's size limit in gigabytes, such as 5 or 0.5, not {text!r}")


def read_entry(path: Path) -> bytes | None:
    """None for one that is missing or damaged."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(path, content) else None


def write_entry(path: Path, content: bytes) -> None:
    checksum, limit = _checksum(path, content), size_limit()
    entry = checksum + content
    if len(entry) > limit:
        return
    with suppress(OSError):  # A full or read-only cache costs time, not results.
        write_file(path, entry, durable=False)
    # The checksum serves as a random draw, so processes need not share a count of what they wrote.
    if int.from_bytes(checksum) / 256 ** len(checksum) * limit < len(entry) * _TRIMS_PER_LIMIT:
        trim(limit * _KEPT_SHARE)


def namespaces() -> list[Path]:
    """Those that some release of this package wrote, as the checksum of an entry shows."""
    named = (Path(item) for item in _listed(cache_root()) if _NAMESPACE.fullmatch(item.name))
    return [folder for folder in named if _is_ours(folder)]


def make_private() -> None:
    """Release 0.1.0 left its namespaces readable by everyone."""
    for namespace in namespaces():
        with suppress(OSError):
            namespace.chmod(PRIVATE_FOLDER)


def stored_files() -> list[tuple[float, int, str]]:
    """When each of our files was last used, its size and its path, oldest first."""
    found = []
    for file in (file for namespace in namespaces() for file in _files(namespace)):
        with suppress(OSError):
            status = file.stat()
            found.append((max(status.st_atime, status.st_mtime), status.st_size, file.path))
    return sorted(found)


def trim(kept_bytes: float) -> None:
    """Delete the files that were used longest ago."""
    files = stored_files()
    excess = sum(size for _, size, _ in files) - kept_bytes
    for _, size, path in files:
        if excess <= 0:
            break
        _delete(path)
        excess -= size


def clear() -> None:
    ours = [namespace for namespace in namespaces() if any(_files(namespace))]
    trim(-math.inf)
    for namespace in ours:
        for folder in (*_shards(namespace), namespace):
            with suppress(OSError):  # It holds something of someone else's.
                folder.rmdir()


def erase(keys: Collection[str]) -> None:
    """Delete from every namespace the entries whose keys begin so, and any half-written file that may be one."""
    for namespace in namespaces() if keys else ():
        for key in filter(str.isalnum, keys):  # A key from someone else's state must not be a path.
            for file in _files_in(namespace / key[:2]):
                if file.name.startswith(key) or is_scratch(file.name):
                    _delete(file.path)


def _delete(path: str) -> None:
    try:
        Path(path).unlink(missing_ok=True)
    except OSError as error:
        note_once(f"cannot delete from the cache in {cache_root()} ({error.strerror}), so features stay there")


def _is_ours(namespace: Path) -> bool:
    tried = list(islice((file for file in _files(namespace) if not is_scratch(file.name)), _ENTRIES_TRIED))
    if tried:
        return any(read_entry(Path(file)) is not None for file in tried)
    return any(_files(namespace))


def _files(namespace: Path) -> Iterator[os.DirEntry[str]]:
    return (file for shard in _shards(namespace) for file in _files_in(shard))


def _shards(namespace: Path) -> Iterator[Path]:
    return (Path(item) for item in _listed(namespace) if len(item.name) == 2)


def _files_in(shard: Path) -> list[os.DirEntry[str]]:
    return [item for item in _listed(shard) if item.name.startswith(shard.name) or is_scratch(item.name)]


def _listed(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return [item for item in os.scandir(folder) if not item.is_symlink()]
    except OSError:
        return []


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.parent.name}/{path.name}".encode() + content).digest()
