"""Features on disk, one small file each, so that runs can share the folder without locks."""

import hashlib
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from pf_lightning.files.atomic import write_file
from pf_lightning.files.digests import digest
from pf_lightning.files.folders import cache_root

# Raise this whenever decoding or preprocessing changes what the network sees.
_VERSION = 2
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class FeatureCache:
    """Vectors by key, from one source on one runtime."""

    def __init__(self, source: object, device: torch.device, dtype: torch.dtype) -> None:
        self.folder = cache_root() / digest((_VERSION, source, str(torch.__version__), device.type, dtype), 32)

    def get(self, key: str) -> Tensor | None:
        """None for an entry that is missing or damaged."""
        try:
            entry = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, values = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != self._checksum(key, values):
            return None
        return torch.frombuffer(bytearray(values), dtype=torch.float32)

    def put(self, key: str, feature: Tensor) -> None:
        values = feature.numpy().tobytes()
        with suppress(OSError):  # A full or read-only cache costs time, not results.
            write_file(self._path(key), self._checksum(key, values) + values, durable=False)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _checksum(self, key: str, values: bytes) -> bytes:
        return hashlib.sha256(f"{self.folder.name}/{key}".encode() + values).digest()
