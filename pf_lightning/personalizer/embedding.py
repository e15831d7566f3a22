"""A photo's feature, kept so that the photo need not be."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import Photo
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.files.formats import Content, Format
from pf_lightning.personalizer.container import pack, unpack


@dataclass(frozen=True)
class _Origin:
    encoder: str
    space: StoredSpace
    photo: Photo


@dataclass(frozen=True)
class Embedding(_Origin):
    """Stands for a photo in `predict` and `learn`, in any process that runs the same encoder.

    Attributes:
        encoder: The name of the encoder that made it.
        space: That encoder's feature space.
        photo: The photo's hashes, by which a meal is known to be learnt already.
        values: The feature, as float32.
    """

    values: bytes = field(repr=False)

    @classmethod
    def of(cls, embedder: Embedder, feature: Tensor, photo: Photo | None = None) -> "Embedding":
        """A photo that came from no file is known by its feature."""
        values = feature.numpy().tobytes()
        photo = photo or Photo(hashlib.sha256(values).hexdigest())
        return cls(embedder.encoder.name, embedder.space, Photo(*photo.hashes), values)

    def feature_under(self, embedder: Embedder) -> Tensor:
        embedder.require_space(self.space, "the embedding", self.encoder)
        if len(self.values) != 4 * embedder.encoder.dim:
            raise InputError("the embedding is damaged: its length is not the encoder's")
        return torch.frombuffer(bytearray(self.values), dtype=torch.float32)

    def to_bytes(self) -> bytes:
        return pack(_FORMAT, self, np.frombuffer(self.values, dtype=np.float32)[None])

    @classmethod
    def from_bytes(cls, packed: bytes | bytearray | memoryview) -> "Embedding":
        origin, features = unpack(_FORMAT, bytes(packed), "the bytes")
        return cls(**vars(origin), values=features.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the versioned bytes."""
        return Embedding.from_bytes, (self.to_bytes(),)

    def __setstate__(self, fields: Content) -> None:
        """A pickle of version 1 holds the fields."""
        content = fields | {"version": 1, "hashes": " ".join(fields["hashes"])}
        vars(self).update(vars(_FORMAT.read(content, "the pickle")), values=fields["values"])


def photo_of_version_1(hashes: str) -> Content:
    return dict(zip(("digest", "picture"), hashes.split(), strict=False))


def _from_version_1(content: Content) -> None:
    content |= {"space": content["fingerprint"], "photo": photo_of_version_1(content["hashes"])}


_FORMAT = Format("embedding", _Origin, [_from_version_1], key="version")
