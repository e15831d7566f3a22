"""A photo's feature, kept so that the photo need not be."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import Photo
from pf_lightning.data.exif import taken_at
from pf_lightning.data.photos import read_photo_file
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.embedder import Named
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.files.formats import Content, Format
from pf_lightning.personalizer.container import pack, unpack
from pf_lightning.personalizer.records import IsoTime

_READ_TOGETHER = 64


@dataclass(frozen=True)
class _Origin:
    encoder: str
    space: StoredSpace
    photo: Photo
    taken_at: IsoTime | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Embedding(_Origin):
    """Stands for a photo in `predict` and `learn`, in any process that runs the same encoder.

    Attributes:
        encoder: The name of the encoder that made it.
        space: That encoder's feature space.
        photo: The photo's hashes, by which a meal is known to be learnt already.
        taken_at: The time in the photo's EXIF, if it has one.
        values: The whole photo's feature and then its regions', as float32.
        dim: The length of each.
    """

    values: bytes = field(repr=False)
    dim: int

    @classmethod
    def of(
        cls, embedder: Embedder, features: Tensor, photo: Photo | None = None, taken_at: datetime | None = None
    ) -> Embedding:
        """A photo that came from no file is known by its whole feature."""
        photo = photo or Photo(hashlib.sha256(features[0].numpy().tobytes()).hexdigest())
        values = features.numpy().tobytes()
        return cls(
            embedder.encoder.name, embedder.space, Photo(*photo.hashes), values, features.shape[1], taken_at=taken_at
        )

    def features_under(self, embedder: Embedder) -> Tensor:
        embedder.require_space(self.space, "the embedding", self.encoder)
        if not embedder.could_give(features := self._features()):
            raise InputError("the embedding is damaged: its length is not the encoder's")
        return features

    def to_bytes(self) -> bytes:
        return pack(_FORMAT, self, [self._features()], self.dim)

    @classmethod
    def from_bytes(cls, packed: bytes | bytearray | memoryview) -> Embedding:
        origin, photos = unpack(_FORMAT, bytes(packed), "the bytes")
        if len(photos) != 1:
            raise _FORMAT.damaged("the bytes", "they are not one photo's")
        return cls(**vars(origin), values=photos[0].numpy().tobytes(), dim=photos[0].shape[1])

    def _features(self) -> Tensor:
        return torch.frombuffer(bytearray(self.values), dtype=torch.float32).view(-1, self.dim)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the versioned bytes."""
        return Embedding.from_bytes, (self.to_bytes(),)

    def __setstate__(self, fields: Content) -> None:
        """A pickle of version 1 holds the fields."""
        content = fields | {"version": 1, "hashes": " ".join(fields["hashes"])}
        values = fields["values"]
        vars(self).update(vars(_FORMAT.read(content, "the pickle")), values=values, dim=len(values) // 4)


PhotoSource = str | Path | bytes | Image.Image | Embedding


def embed_all(embedder: Embedder, photos: Iterable[PhotoSource]) -> list[Embedding]:
    """Only a bounded number of the files is held at a time."""
    embeddings, numbered = [], enumerate(photos, 1)
    while group := [_opened(photo, number) for number, photo in islice(numbered, _READ_TOGETHER)]:
        looks = iter(list(embedder.look_each([one for one in group if not isinstance(one, Embedding)])))
        for one in group:
            if not isinstance(one, Embedding):
                known = Photo(hashlib.sha256(one[0]).hexdigest()) if isinstance(one[0], bytes) else None
                one = Embedding.of(embedder, next(looks), known, taken_at(one[0]))
            embeddings.append(one)
    return embeddings


def _opened(photo: PhotoSource, number: int) -> Named | Embedding:
    if isinstance(photo, Embedding):
        return photo
    if isinstance(photo, str | Path):
        return read_photo_file(Path(photo)), str(photo)
    name = "the photo" if number == 1 else f"photo {number}"
    return bytes(photo) if isinstance(photo, bytearray | memoryview) else photo, name


def photo_of_version_1(hashes: str) -> Content:
    return dict(zip(("digest", "picture"), hashes.split(), strict=False))


def _from_version_1(content: Content) -> None:
    content |= {"space": content["fingerprint"], "photo": photo_of_version_1(content["hashes"])}


_FORMAT = Format("embedding", _Origin, [_from_version_1], key="version")
