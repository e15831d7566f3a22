"""Features on disk, one small file each, so that runs can share the folder without locks."""

import os
from pathlib import Path

import torch
from torch import Tensor

from pf_lightning.files.cache import make_private, read_entry, write_entry
from pf_lightning.files.digests import digest
from pf_lightning.files.folders import cache_root

# Raise this whenever decoding or preprocessing changes what the network sees, or a photo's regions change.
_VERSION = 2


class FeatureCache:
    """Vectors by key, from one source on one runtime. `forget` finds a photo's by a key that begins with its digest."""

    def __init__(self, source: object, device: torch.device, dtype: torch.dtype) -> None:
        owner = os.getuid() if os.name == "posix" else None  # Users who share a folder cannot open each other's files.
        self.folder = cache_root() / digest((_VERSION, source, str(torch.__version__), device.type, dtype, owner), 32)
        make_private()

    def get(self, key: str) -> Tensor | None:
        """None for an entry that is missing or damaged."""
        values = read_entry(self.path(key))
        return None if values is None else torch.frombuffer(bytearray(values), dtype=torch.float32)

    def put(self, key: str, feature: Tensor) -> None:
        write_entry(self.path(key), feature.numpy().tobytes())

    def path(self, key: str) -> Path:
        return self.folder / key[:2] / key
