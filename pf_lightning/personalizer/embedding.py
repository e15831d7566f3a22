"""A photo's feature, kept so that the photo need not be."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pf_lightning.encoders import Embedder
from pf_lightning.errors import InputError
from pf_lightning.personalizer.container import pack, unpack

_HASH_LENGTH = 24


@dataclass(frozen=True)
class Embedding:
    """Stands for a photo in `predict` and `learn`, in any process that runs the same encoder.

    Attributes:
        encoder: The name of the encoder that made it.
        fingerprint: That encoder's `Embedder.fingerprint`.
        values: The feature, as float32.
        hashes: Of the photo's file or picture, by which a diary's row is known to be learnt already.
    """

    encoder: str
    fingerprint: str
    values: bytes = field(repr=False)
    hashes: tuple[str, ...] = ()

    @classmethod
    def of(cls, embedder: Embedder, feature: Tensor, *hashes: str) -> "Embedding":
        return cls(embedder.encoder.name, embedder.fingerprint, feature.numpy().tobytes(), shortened(*hashes))

    def feature_under(self, embedder: Embedder) -> Tensor:
        require_encoder(embedder, "the embedding", self.encoder, self.fingerprint)
        if len(self.values) != 4 * embedder.encoder.dim:
            raise InputError("the embedding is damaged: its length is not the encoder's")
        return torch.frombuffer(bytearray(self.values), dtype=torch.float32)

    def to_bytes(self) -> bytes:
        content = {"encoder": self.encoder, "fingerprint": self.fingerprint, "hashes": " ".join(self.hashes)}
        return pack("embedding", content, np.frombuffer(self.values, dtype=np.float32)[None])

    @classmethod
    def from_bytes(cls, packed: bytes | bytearray | memoryview) -> "Embedding":
        content, features = unpack("embedding", bytes(packed), "the bytes")
        match content:
            case {"encoder": str(encoder), "fingerprint": str(fingerprint), "hashes": str(hashes)}:
                return cls(encoder, fingerprint, features.tobytes(), tuple(hashes.split()))
        raise InputError("the bytes: the embedding is damaged (it does not name its encoder)")


def shortened(*hashes: str) -> tuple[str, ...]:
    return tuple(whole[:_HASH_LENGTH] for whole in hashes)


def require_encoder(embedder: Embedder, subject: str, name: str, fingerprint: str) -> None:
    if fingerprint != embedder.fingerprint:
        raise InputError(
            f"{subject} was made with the encoder {name} [{fingerprint[:8]}], and this is {embedder.encoder.name} "
            f"[{embedder.fingerprint[:8]}]: their weights or preprocessing differ, so features cannot be compared"
        )
