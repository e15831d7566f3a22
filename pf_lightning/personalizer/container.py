"""A state, an embedding or a community as bytes and as a file: safetensors with a checksum, and JSON in the header."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import Tensor

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.atomic import remove_leftovers, write_file
from pf_lightning.files.formats import Format

_MARKED_WITHIN = 64
_LENGTH_BYTES = 8


def _is_marked(kind: Format, start: bytes) -> bool:
    """Whether a file's first `_MARKED_WITHIN` bytes say that it is of this kind."""
    return f'"pf_lightning {kind.name}"'.encode() in start[:_MARKED_WITHIN]


def pack[T](kind: Format[T], content: T, photos: Sequence[Tensor], dim: int) -> bytes:
    """Each of `photos` is (1 + regions, dim). Regions are kept in half precision, and a photo may have none."""
    arrays = {"features": torch.cat([torch.empty(0, dim), *(rows[:1] for rows in photos)]).numpy()}
    if any(counts := [len(rows) - 1 for rows in photos]):
        arrays["regions"] = torch.cat([rows[1:].half() for rows in photos]).numpy()
        arrays["region_counts"] = np.array(counts, dtype=np.uint16)
    return pack_arrays(kind, content, arrays)


def unpack[T](kind: Format[T], packed: bytes, source: str) -> tuple[T, list[Tensor]]:
    """The content and the photos that `pack` was given. `source` stands for the bytes in errors."""
    content, arrays = unpack_arrays(kind, packed, source)
    try:
        return content, _photos(**arrays)
    except (ValueError, TypeError, RuntimeError) as error:
        raise kind.damaged(source, first_line(error)) from error


def pack_arrays[T](kind: Format[T], content: T, arrays: dict[str, np.ndarray]) -> bytes:
    # One metadata entry, because safetensors writes several in a random order.
    text = json.dumps(kind.dump(content), separators=(",", ":"), sort_keys=True)
    checksum = np.frombuffer(_checksum(text, arrays), dtype=np.uint8)
    return save(arrays | {"checksum": checksum}, {f"pf_lightning {kind.name}": text})


def unpack_arrays[T](kind: Format[T], packed: bytes, source: str) -> tuple[T, dict[str, np.ndarray]]:
    if not _is_marked(kind, packed):
        raise InputError(f"{source}: not a saved {kind.name}, or damaged")
    try:
        header = packed[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES], "little")]
        text = json.loads(header)["__metadata__"][f"pf_lightning {kind.name}"]
        content, arrays = json.loads(text), load(packed)
        if arrays.pop("checksum").tobytes() != _checksum(text, arrays):
            raise ValueError("its checksum does not match")
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise kind.damaged(source, first_line(error)) from error
    return kind.read(content, source), arrays


def read_stored(kind: Format, source: object) -> tuple[bytes, str]:
    """The bytes that were given or that a file holds, and what to call them in errors."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), f"the {kind.name}"
    if not isinstance(source, str | Path):
        raise InputError(f"a {kind.name} is a path or bytes, not {type(source).__name__}")
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            raise InputError(f"{path}: " + (f"not a {kind.name} file" if path.exists() else f"no such {kind.name}"))
        return path.read_bytes() if _holds(kind, path) else b"", str(source)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def write_stored(kind: Format, path: str | Path, packed: bytes) -> None:
    """A failure leaves the previous file. A success leaves no earlier one, not even from a save that was killed."""
    path = Path(path).expanduser()
    if path.exists() and (not path.is_file() or (path.stat().st_size and not _holds(kind, path))):
        raise InputError(f"{path}: exists and is not a saved {kind.name}, so it is not replaced")
    try:
        write_file(path, packed)
    except OSError as error:
        raise OSError(error.errno, f"{path}: not saved, and left as it was ({error.strerror})") from error
    remove_leftovers(path, partial(_holds, kind))


def _holds(kind: Format, path: Path) -> bool:
    with path.open("rb") as file:
        return _is_marked(kind, file.read(_MARKED_WITHIN))


def _photos(
    features: np.ndarray, regions: np.ndarray | None = None, region_counts: np.ndarray | None = None
) -> list[Tensor]:
    if not all(rows.ndim == 2 and np.isfinite(rows).all() for rows in (features, regions) if rows is not None):
        raise ValueError("its features are not rows of finite numbers")
    wholes = torch.from_numpy(features).float()[:, None]
    if regions is None or region_counts is None:
        return list(wholes)
    parts = torch.from_numpy(regions).split(region_counts.tolist())
    return [torch.cat([whole, own.float()]) for whole, own in zip(wholes, parts, strict=True)]


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> bytes:
    checksum = hashlib.sha256(text.encode())
    for _, array in sorted(arrays.items()):
        checksum.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return checksum.digest()
