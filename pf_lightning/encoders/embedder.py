"""Running a frozen encoder."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import Any, Self

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from pf_lightning.data.photos import load_photo
from pf_lightning.data.records import Photo
from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.encoders.graph import autocast, frozen_copy
from pf_lightning.errors import InputError
from pf_lightning.hardware import chunk_size, compute_dtype, default_device, precision_name

# Raise this whenever decoding or preprocessing changes what the network sees.
_CACHE_VERSION = 1
_RELEASED_CODE = ("pf_lightning", "torch", "abc", "builtins")
_TEXTS_IN_MEMORY = 20_000
_CHUNKS_DECODED_TOGETHER = 8


class Embedder:
    """Unit-length fp32 features, on the CPU, from an encoder that no longer changes. Threads may share one.

    Args:
        encoder: Must not be changed afterwards.
        device: By default a GPU where there is one.
    """

    def __init__(self, encoder: Encoder, device: torch.device | str | None = None) -> None:
        self.encoder = encoder.eval()
        self.device = default_device() if device is None else torch.device(device)
        self.dtype = compute_dtype(encoder.precision, self.device)
        self._texts: LRUCache[str, Tensor] = LRUCache(_TEXTS_IN_MEMORY)
        self._texts_lock = threading.Lock()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and preprocessing. Features with the same one are comparable, rounding aside."""
        encoder = self.encoder
        steps = encoder.preprocessing
        settings = (steps.size, steps.crop, steps.mean, steps.std, int(steps.resample), float(encoder.power))
        digest = hashlib.sha256(repr(settings).encode())
        for _, weights in sorted(encoder.state_dict().items()):
            digest.update(weights.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]

    def embed(self, photo: str | Path | bytes | Image.Image) -> Tensor:
        """One photo's feature. Nothing is written to the cache."""
        return self._run(self._pixels(photo)[None])[0]

    def embed_photos(
        self, photos: Sequence[Photo], workers: int = 0, advance: Callable[[int], object] = lambda count: None
    ) -> Tensor:
        """(photos, dim), embedding each distinct photo at most once, through the disk cache.

        Args:
            photos: From the diary or collection reader.
            workers: Decoding threads; 0 is as many as torch uses.
            advance: Called with the number of distinct photos just finished.
        """
        features = {}
        for digest, feature in self.fill_cache(photos, workers):
            features[digest] = feature
            advance(1)
        return torch.stack([features[photo.digest] for photo in photos])

    def fill_cache(self, photos: Sequence[Photo], workers: int = 0) -> Iterator[tuple[str, Tensor]]:
        """Yield each distinct photo's digest and feature, holding only a few at a time."""
        missing = []
        for photo in {photo.digest: photo for photo in photos}.values():
            if (feature := self._cache.get(photo.digest)) is None:
                missing.append(photo)
            else:
                yield photo.digest, feature
        size = chunk_size(self.device)
        group = size * _CHUNKS_DECODED_TOGETHER
        with ThreadPoolExecutor(workers or torch.get_num_threads()) as pool:
            for start in range(0, len(missing), group):
                photos = missing[start : start + group]
                decoded = torch.stack(list(pool.map(self._pixels, [photo.path for photo in photos])))
                for first in range(0, len(photos), size):
                    chunk = decoded[first : first + size]
                    # Kernels round differently for each batch shape, so every batch has the same one.
                    padded = F.pad(chunk, (0, 0, 0, 0, 0, 0, 0, size - len(chunk)))
                    for photo, feature in zip(photos[first : first + size], self._run(padded), strict=False):
                        self._cache.put(photo.digest, feature)
                        yield photo.digest, feature

    def embed_names(self, texts: Sequence[str]) -> Tensor:
        """(texts, dim). The encoder is asked only about texts that are in neither the memory nor the disk cache."""
        with self._texts_lock:
            keys = {text: "t" + hashlib.sha256(text.encode()).hexdigest() for text in texts if text not in self._texts}
            found = {text: self._texts[text] for text in texts if text not in keys}
            found |= {text: vector for text, key in keys.items() if (vector := self._cache.get(key)) is not None}
            if missing := [text for text in keys if text not in found]:
                vectors = F.normalize(self.encoder.embed_names(missing, self.device, self.dtype).float().cpu(), dim=1)
                for text, vector in zip(missing, vectors, strict=True):
                    self._cache.put(keys[text], vector)
                    found[text] = vector
            self._texts.update({text: found[text] for text in keys})
        return torch.stack([found[text] for text in texts])

    @cached_property
    def _cache(self) -> FeatureCache:
        code = (type(self.encoder).__qualname__, self.encoder.name, repr(self.encoder), torch.__version__)
        identity: tuple[object, ...] = (
            _CACHE_VERSION,
            self.fingerprint,
            code,
            self.device.type,
            precision_name(self.dtype),
        )
        if plugged_in := _plug_in_code(self.encoder):
            identity = (*identity, plugged_in)
        return FeatureCache(hashlib.sha256(repr(identity).encode()).hexdigest()[:32])

    @cached_property
    def _network(self) -> nn.Module:
        return frozen_copy(self.encoder, self.device, self.dtype)

    def _pixels(self, photo: str | Path | bytes | Image.Image) -> Tensor:
        preprocessing = self.encoder.preprocessing
        return preprocessing.pixels(load_photo(photo, min_side=preprocessing.short_side))

    @torch.no_grad()
    def _run(self, pixels: Tensor) -> Tensor:
        network = self._network
        with autocast(self.device, self.dtype):
            outputs = network(self.encoder.preprocessing.normalise(pixels.to(self.device)))
        features = self.encoder.finish(outputs).cpu()
        if not features.isfinite().all():
            raise InputError(f"{self.encoder.name} gives features that are not finite: its weights are damaged")
        return features


def _plug_in_code(encoder: Encoder) -> list[object]:
    """The methods and plain settings of a user's own encoder, which can change features and leave the weights alone."""
    classes = [kind for kind in type(encoder).__mro__ if kind.__module__.split(".")[0] not in _RELEASED_CODE]
    methods = [member.__code__ for kind in classes for member in vars(kind).values() if inspect.isfunction(member)]
    settings = [item for item in vars(encoder).items() if isinstance(item[1], int | float | str)]
    return [*map(_behaviour, methods), *settings] if classes else []


def _behaviour(code: CodeType) -> object:
    return code.co_code, code.co_names, [_behaviour(c) if inspect.iscode(c) else c for c in code.co_consts]
