"""The bytes of a state or an embedding: safetensors with features, a checksum, and JSON in the header."""

import hashlib
import json
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pf_lightning.errors import InputError, first_line

VERSION = 1
MARKED_WITHIN = 64
_LENGTH_BYTES = 8


def is_marked(kind: str, start: bytes) -> bool:
    """Whether a file's first `MARKED_WITHIN` bytes say that it is of this kind."""
    return f'"{_key(kind)}"'.encode() in start[:MARKED_WITHIN]


def pack(kind: str, content: dict[str, Any], features: np.ndarray) -> bytes:
    # One metadata entry, because safetensors writes several in a random order.
    text = json.dumps({"version": VERSION, **content}, separators=(",", ":"), sort_keys=True)
    checksum = np.frombuffer(_checksum(text, features), dtype=np.uint8)
    return save({"features": features, "checksum": checksum}, {_key(kind): text})


def unpack(kind: str, packed: bytes, name: str) -> tuple[dict[str, Any], np.ndarray]:
    """The content and the (rows, dim) features. `name` stands for the bytes in errors."""
    if not is_marked(kind, packed):
        raise InputError(f"{name}: not a saved {kind}, or damaged")
    try:
        header = packed[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES], "little")]
        text = json.loads(header)["__metadata__"][_key(kind)]
        content = json.loads(text)
        if (version := content["version"]) == VERSION:
            tensors = load(packed)
            features = tensors["features"]
            if tensors["checksum"].tobytes() != _checksum(text, features):
                raise ValueError("its checksum does not match")
            if features.ndim != 2 or not np.isfinite(features).all():
                raise ValueError("its features are not rows of finite numbers")
            return content, features.astype(np.float32)
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name}: the {kind} is truncated or damaged ({first_line(error)})") from error
    raise InputError(f"{name}: the {kind} has format version {version}, and this release reads {VERSION}. Upgrade it")


def _key(kind: str) -> str:
    return f"pf_lightning {kind}"


def _checksum(text: str, features: np.ndarray) -> bytes:
    return hashlib.sha256(f"{text}{features.dtype}{features.shape}".encode() + features.tobytes()).digest()
