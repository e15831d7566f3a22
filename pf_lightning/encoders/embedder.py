"""Running a frozen encoder."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.encoders.graph import frozen_copy
from pf_lightning.encoders.hardware import autocast, choose_device, chunk_size, compute_dtype
from pf_lightning.encoders.names import NameVectors
from pf_lightning.encoders.space import FeatureSpace, StoredSpace, format_1_fingerprint
from pf_lightning.files.terminal import track

_CHUNKS_DECODED_TOGETHER = 8


class Embedder(Uncopied):
    """Unit-length fp32 features, on the CPU, from an encoder that no longer changes. Threads may share one.

    Args:
        encoder: Must not be changed afterwards.
        device: By default a GPU where there is one.
    """

    def __init__(self, encoder: Encoder, device: torch.device | str | None = None) -> None:
        self.encoder = encoder.eval()
        self.device = choose_device(device)
        self.dtype = compute_dtype(encoder.precision, self.device)
        self.embed_names = NameVectors(encoder, self.device, self.dtype)

    @cached_property
    def space(self) -> FeatureSpace:
        return FeatureSpace.of(self.encoder)

    def require_space(self, space: StoredSpace, subject: str, encoder_name: str = "") -> None:
        """Refuse `subject`, which holds features of `space`, unless they can be compared with this encoder's."""
        if not (space == self._format_1_fingerprint if isinstance(space, str) else space.matches(self.space)):
            maker = f"the encoder {encoder_name}" if encoder_name else "another encoder"
            raise InputError(
                f"{subject} was made with {maker}, and this is {self.encoder.name}: "
                "their weights or preprocessing differ, so features cannot be compared"
            )

    def embed(self, photo: str | Path | bytes | Image.Image) -> Tensor:
        """One photo's feature. Nothing is written to the cache."""
        return self.encoder.finish(self._run(self._pixels(photo)[None]))[0]

    def embed_photos(self, photos: Sequence[PhotoFile], workers: int = 0) -> Tensor:
        """(photos, dim), embedding each distinct photo at most once, through the disk cache.

        Args:
            photos: From the diary or collection reader.
            workers: Decoding threads; 0 is as many as torch uses.
        """
        features = {key: self.encoder.finish(output[None])[0] for key, output in self.fill_cache(photos, workers)}
        return torch.stack([features[photo.digest] for photo in photos])

    def fill_cache(self, photos: Sequence[PhotoFile], workers: int = 0) -> Iterator[tuple[str, Tensor]]:
        """Yield each distinct photo's digest and the network's output, holding only a few at a time."""
        missing = []
        for photo in {photo.digest: photo for photo in photos}.values():
            if (output := self._cache.get(photo.digest)) is None:
                missing.append(photo)
            else:
                yield photo.digest, output
        outputs = track(self._outputs([photo.path for photo in missing], workers), "photos", len(missing))
        for output, photo in zip(outputs, missing, strict=True):
            self._cache.put(photo.digest, output)
            yield photo.digest, output

    def _outputs(self, paths: Sequence[Path], workers: int) -> Iterator[Tensor]:
        size = chunk_size(self.device)
        group = size * _CHUNKS_DECODED_TOGETHER
        with ThreadPoolExecutor(workers or torch.get_num_threads()) as pool:
            for start in range(0, len(paths), group):
                for chunk in torch.stack(list(pool.map(self._pixels, paths[start : start + group]))).split(size):
                    # Kernels round differently for each batch shape, so every batch has the same one.
                    yield from self._run(F.pad(chunk, (0, 0, 0, 0, 0, 0, 0, size - len(chunk))))[: len(chunk)]

    @cached_property
    def _format_1_fingerprint(self) -> str:
        return format_1_fingerprint(self.encoder)

    @cached_property
    def _cache(self) -> FeatureCache:
        """It holds the network's outputs, to which the power is applied afterwards."""
        layers = (type(self.encoder).__qualname__, repr(self.encoder), self.encoder.plain_settings)
        return FeatureCache((astuple(replace(self.space, power=1.0)), layers), self.device, self.dtype)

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
            outputs = network(self.encoder.preprocessing.normalise(pixels.to(self.device))).float().cpu()
        if not outputs.isfinite().all():
            raise InputError(f"{self.encoder.name} gives features that are not finite: its weights are damaged")
        return outputs
