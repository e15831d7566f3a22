"""The bytes of a state or an embedding: safetensors with features, a checksum, and JSON in the header."""

import hashlib
import json
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import Tensor

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.formats import Format

T = TypeVar("T")
MARKED_WITHIN = 64
_LENGTH_BYTES = 8


def is_marked(kind: Format, start: bytes) -> bool:
    """Whether a file's first `MARKED_WITHIN` bytes say that it is of this kind."""
    return f'"pf_lightning {kind.name}"'.encode() in start[:MARKED_WITHIN]


def pack(kind: Format[T], content: T, photos: Sequence[Tensor], dim: int) -> bytes:
    """Each of `photos` is (1 + regions, dim). Regions are kept in half precision, and a photo may have none."""
    arrays = {"features": torch.cat([torch.empty(0, dim), *(rows[:1] for rows in photos)]).numpy()}
    if any(counts := [len(rows) - 1 for rows in photos]):
        arrays["regions"] = torch.cat([rows[1:].half() for rows in photos]).numpy()
        arrays["region_counts"] = np.array(counts, dtype=np.uint16)
    # One metadata entry, because safetensors writes several in a random order.
    text = json.dumps(kind.dump(content), separators=(",", ":"), sort_keys=True)
    checksum = np.frombuffer(_checksum(text, arrays), dtype=np.uint8)
    return save(arrays | {"checksum": checksum}, {f"pf_lightning {kind.name}": text})


def unpack(kind: Format[T], packed: bytes, source: str) -> tuple[T, list[Tensor]]:
    """The content and the photos that `pack` was given. `source` stands for the bytes in errors."""
    if not is_marked(kind, packed):
        raise InputError(f"{source}: not a saved {kind.name}, or damaged")
    try:
        header = packed[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES], "little")]
        text = json.loads(header)["__metadata__"][f"pf_lightning {kind.name}"]
        content, arrays = json.loads(text), load(packed)
        if arrays.pop("checksum").tobytes() != _checksum(text, arrays):
            raise ValueError("its checksum does not match")
        photos = _photos(**arrays)
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise kind.damaged(source, first_line(error)) from error
    return kind.read(content, source), photos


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
