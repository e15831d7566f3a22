"""The bytes of a state or an embedding: safetensors with features, a checksum, and JSON in the header."""

import hashlib
import json
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.formats import Format

T = TypeVar("T")
MARKED_WITHIN = 64
_LENGTH_BYTES = 8


def is_marked(kind: Format, start: bytes) -> bool:
    """Whether a file's first `MARKED_WITHIN` bytes say that it is of this kind."""
    return f'"pf_lightning {kind.name}"'.encode() in start[:MARKED_WITHIN]


def pack(kind: Format[T], content: T, features: np.ndarray) -> bytes:
    # One metadata entry, because safetensors writes several in a random order.
    text = json.dumps(kind.dump(content), separators=(",", ":"), sort_keys=True)
    checksum = np.frombuffer(_checksum(text, features), dtype=np.uint8)
    return save({"features": features, "checksum": checksum}, {f"pf_lightning {kind.name}": text})


def unpack(kind: Format[T], packed: bytes, source: str) -> tuple[T, np.ndarray]:
    """The content and the (rows, dim) features. `source` stands for the bytes in errors."""
    if not is_marked(kind, packed):
        raise InputError(f"{source}: not a saved {kind.name}, or damaged")
    try:
        header = packed[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES], "little")]
        text = json.loads(header)["__metadata__"][f"pf_lightning {kind.name}"]
        content, tensors = json.loads(text), load(packed)
        features = tensors["features"]
        if tensors["checksum"].tobytes() != _checksum(text, features):
            raise ValueError("its checksum does not match")
        if features.ndim != 2 or not np.isfinite(features).all():
            raise ValueError("its features are not rows of finite numbers")
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise kind.damaged(source, first_line(error)) from error
    return kind.read(content, source), features.astype(np.float32)


def _checksum(text: str, features: np.ndarray) -> bytes:
    return hashlib.sha256(f"{text}{features.dtype}{features.shape}".encode() + features.tobytes()).digest()
