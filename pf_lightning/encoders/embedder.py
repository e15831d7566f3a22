"""Running a frozen encoder."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.data.photos import decode_photo, load_photo
from pf_lightning.encoders.base import Encoder, pixels_of
from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.encoders.frozen import frozen_copy
from pf_lightning.encoders.hardware import autocast, choose_device, compute_dtype, floats_beside, frozen_batch_size
from pf_lightning.encoders.names import NameVectors
from pf_lightning.encoders.regions import WHOLE_FRAME
from pf_lightning.encoders.space import FeatureSpace, StoredSpace, format_1_fingerprint
from pf_lightning.encoders.threads import map_ahead
from pf_lightning.files.terminal import track

PhotoSource = str | Path | bytes | Image.Image
Named = tuple[PhotoSource, str]
"""A photo, and what errors call it if it is a file's bytes."""


class Embedder(Uncopied):
    """Unit-length fp32 features, on the CPU, from an encoder that no longer changes. Threads may share one.

    Args:
        encoder: Must not be changed afterwards.
        device: By default a GPU where there is one.
    """

    def __init__(self, encoder: Encoder, device: torch.device | str | None = None) -> None:
        self.encoder = encoder.eval()
        self.device = choose_device(device)
        self.dtype = compute_dtype(encoder.precision, self.device, encoder.suits_int8)
        self.embed_names = NameVectors(encoder, self.device, floats_beside(self.dtype))
        self._network: nn.Module | None = None
        self._lock = threading.Lock()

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

    def could_give(self, features: Tensor) -> bool:
        """Whether they have the shape of what `look` gives, with or without the regions."""
        return features.shape[1] == self.encoder.dim and len(features) in (1, 1 + self.encoder.regions)

    def embed(self, photo: PhotoSource) -> Tensor:
        """One whole photo's feature. Nothing is written to the cache."""
        return self.encoder.finish(self._run(self._pixels(photo)[None])[0][:, 0])[0]

    def look(self, photo: PhotoSource) -> Tensor:
        """(1 + regions, dim): the whole photo's feature, then its regions'. Nothing is written to the cache."""
        return next(self.look_each([(photo, "the photo")]))

    def look_each(self, photos: Sequence[Named]) -> Iterator[Tensor]:
        """What `look` gives for each, on all the cores. Nothing is written to the cache."""
        if len(photos) == 1:  # It needs neither threads nor padding.
            return map(self._features, self._looked_at(self._pixels(*photos[0])[None], [photos[0][0]]))
        return map(self._features, self._outputs(photos))

    def embed_photos(self, photos: Sequence[PhotoFile], workers: int = 0) -> Tensor:
        """(photos, dim): the whole photos' features from `look_at`, without holding their regions."""
        features = {key: own[0].clone() for key, own in self.looks(photos, workers)}
        return torch.stack([features[photo.digest] for photo in photos])

    def look_at(self, photos: Sequence[PhotoFile], workers: int = 0) -> Tensor:
        """(photos, 1 + regions, dim), embedding each distinct photo at most once, through the disk cache.

        Args:
            photos: From the diary or collection reader.
            workers: Decoding threads for a GPU; 0 is as many as torch uses.
        """
        features = dict(self.looks(photos, workers))
        return torch.stack([features[photo.digest] for photo in photos])

    def looks(self, photos: Sequence[PhotoFile], workers: int = 0) -> Iterator[tuple[str, Tensor]]:
        """Yield each distinct photo's digest and features, holding only a few at a time."""
        missing = []
        for photo in {photo.digest: photo for photo in photos}.values():
            if (output := self._cache.get(photo.digest)) is None:
                missing.append(photo)
            else:
                yield photo.digest, self._features(output)
        outputs = track(self._outputs([(photo.path, "") for photo in missing], workers), "photos", len(missing))
        for output, photo in zip(outputs, missing, strict=True):
            self._cache.put(photo.digest, output.flatten())
            yield photo.digest, self._features(output)

    def _outputs(self, photos: Sequence[Named], workers: int = 0) -> Iterator[Tensor]:
        size, threads = frozen_batch_size(self.device, self.encoder.preprocessing.size), torch.get_num_threads()
        batches = [photos[start : start + size] for start in range(0, len(photos), size)]

        def decode(photo: Named) -> Tensor:
            return self._pixels(*photo)

        def run(batch: Sequence[Named], pixels: Iterable[Tensor]) -> list[Tensor]:
            # Kernels round differently for each batch shape, so every batch has the same one.
            padded = F.pad(torch.stack(list(pixels)), (0, 0, 0, 0, 0, 0, 0, size - len(batch)))
            return list(self._looked_at(padded, [photo for photo, _ in batch]))

        # A core that has a batch of its own never waits for another. A plug-in's forward may not be safe in threads.
        if self.device.type == "cpu" and len(batches) >= threads and not self.encoder.is_plug_in:
            self.prepare()
            return chain.from_iterable(map_ahead(lambda batch: run(batch, map(decode, batch)), batches, threads))
        decoded = map_ahead(decode, photos, workers or threads, lead=2 * size)
        return chain.from_iterable(run(batch, islice(decoded, len(batch))) for batch in batches)

    def _looked_at(self, pixels: Tensor, photos: Sequence[PhotoSource]) -> Iterator[Tensor]:
        """Where the food is small in the frame, its regions come from a second pass over it alone."""
        outputs, boxes = self._run(pixels)
        for photo, own, (left, top, right, bottom) in zip(photos, outputs, boxes.tolist(), strict=False):
            if (left, top, right, bottom) != WHOLE_FRAME:
                steps = self.encoder.preprocessing
                whole = load_photo(photo, round(steps.short_side / min(right - left, bottom - top)))
                box = (left * whole.width, top * whole.height, right * whole.width, bottom * whole.height)
                close_up = pixels_of(whole.resize((steps.size, steps.size), steps.resample, box))
                own[1:] = self._run(close_up[None])[0][0, 1:]
            yield own

    def _features(self, outputs: Tensor) -> Tensor:
        features = self.encoder.finish(outputs.view(1 + self.encoder.regions, -1))
        features[1:] = features[1:].half()  # as states keep them
        return features

    @cached_property
    def _format_1_fingerprint(self) -> str:
        return format_1_fingerprint(self.encoder)

    @cached_property
    def _cache(self) -> FeatureCache:
        """It holds the network's outputs, to which the power is applied afterwards."""
        return self.cache_of()

    def cache_of(self, *further: object) -> FeatureCache:
        """For vectors that the network and these further settings decide."""
        layers = (
            type(self.encoder).__qualname__,
            repr(self.encoder),
            self.encoder.plain_settings,
            self.encoder.regions,
        )
        return FeatureCache((astuple(replace(self.space, power=1.0)), layers, *further), self.device, self.dtype)

    def prepare(self) -> nn.Module:
        """Build the network that runs, if that has not been done. The first photo does it otherwise."""
        with self._lock:
            if self._network is None:
                self._network = frozen_copy(self.encoder, self.device, self.dtype)
            return self._network

    def _pixels(self, photo: PhotoSource, name: str = "the photo") -> Tensor:
        preprocessing, side = self.encoder.preprocessing, self.encoder.preprocessing.short_side
        picture = decode_photo(photo, name, side) if isinstance(photo, bytes) else load_photo(photo, side)
        return preprocessing.pixels(picture)

    @torch.no_grad()
    def _run(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """What `Encoder.look` gives, also for an encoder that has no regions."""
        network: Any = self.prepare()
        images = self.encoder.preprocessing.normalise(pixels.to(self.device))
        with autocast(self.device, self.dtype):
            if self.encoder.regions:
                outputs, boxes = network.look(images)
            else:
                outputs, boxes = network(images)[:, None], torch.tensor(WHOLE_FRAME).expand(len(images), -1)
        if not outputs.isfinite().all():
            raise InputError(f"{self.encoder.name} gives features that are not finite: its weights are damaged")
        return outputs.float().cpu(), boxes.cpu()
