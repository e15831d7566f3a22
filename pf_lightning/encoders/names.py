"""Food names as vectors in the space of the photos."""

import hashlib
import json
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from safetensors import safe_open
from torch import Tensor

from pf_lightning.core.labels import food_key
from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.encoders.space import summed_up
from pf_lightning.files.cache import erase
from pf_lightning.files.terminal import track

SHIPPED_VECTORS = Path(__file__).with_name("names.safetensors")
_TEXTS_IN_MEMORY = 20_000
_TEXTS_TOGETHER = 16
_MARK_OF_RELEASE_0_1 = "t"


class NameVectors:
    """Asks the encoder only about texts that are not in memory, not shipped and not in the disk cache.

    Args:
        encoder: One that reads names.
        device: Where it runs.
        dtype: The precision that it runs in.
    """

    def __init__(self, encoder: Encoder, device: torch.device, dtype: torch.dtype) -> None:
        self._encoder, self._device, self._dtype = encoder, device, dtype
        self._recent: LRUCache[str, Tensor] = LRUCache(_TEXTS_IN_MEMORY)
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """(texts, dim), each of unit length."""
        with self._lock:
            found = {text: self._stored(text) for text in texts}
            missing = [text for text, vector in found.items() if vector is None]
            groups = (missing[start : start + _TEXTS_TOGETHER] for start in range(0, len(missing), _TEXTS_TOGETHER))
            vectors = (vector for group in groups for vector in self.compute(group))
            for vector, text in (
                zip(track(vectors, "food names", len(missing)), missing, strict=True) if missing else ()
            ):
                self._cache.put(text_key(text), vector)
                found[text] = self._recent[text] = vector
        return torch.stack([found[text] for text in texts])  # type: ignore[misc]

    def forget(self, labels: Iterable[str], kept: Iterable[str]) -> None:
        """Drop the vectors that only `labels` need, from memory and from every encoder's part of the disk cache."""
        with self._lock:
            for text in erase_names(labels, kept):
                self._recent.pop(text, None)

    def compute(self, texts: Sequence[str]) -> Tensor:
        return F.normalize(self._encoder.embed_names(texts, self._device, self._dtype).float().cpu(), dim=1)

    @cached_property
    def reader(self) -> str:
        """What the vectors depend on: the text tower and the tokenizer."""
        encoder = self._encoder
        probe = summed_up(self.compute(["rice, 2 eggs"])[0]) if encoder.is_plug_in else ""
        return f"{encoder.text_model}{encoder.plain_settings}{probe}"

    def _stored(self, text: str) -> Tensor | None:
        vector = self._recent.get(text, self._shipped.get(text))
        if vector is None and (vector := self._cache.get(text_key(text))) is not None:
            self._recent[text] = vector
        return vector

    @cached_property
    def _cache(self) -> FeatureCache:
        return FeatureCache(("names", self.reader), self._device, self._dtype)

    @cached_property
    def _shipped(self) -> dict[str, Tensor]:
        with safe_open(SHIPPED_VECTORS, "pt") as file:
            reader, texts = json.loads(file.metadata()["names"])
            if reader != self.reader:
                return {}
            return dict(zip(texts, F.normalize(file.get_tensor("vectors").float(), dim=1), strict=True))


def erase_names(labels: Iterable[str], kept: Iterable[str]) -> set[str]:
    """The part of `NameVectors.forget` that needs no encoder. Returns the texts."""
    texts = _texts_of(labels) - _texts_of(kept)
    erase([mark + text_key(text) for text in texts for mark in ("", _MARK_OF_RELEASE_0_1)])
    return texts


def _texts_of(labels: Iterable[str]) -> set[str]:
    """What may have been embedded for these labels."""
    return {text for label in labels for text in (label, food_key(label), _food_key_of_release_0_1(label))}


def _food_key_of_release_0_1(label: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
    return " ".join(folded.replace("_", " ").split())


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
