"""The photos that a person has logged, ready for the encoder."""

from collections.abc import Callable, Sequence

import torch
from cachetools import RRCache
from PIL import ImageOps
from torch import Tensor

from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.seeding import seeded
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders import MovingEncoder
from pf_lightning.encoders.base import pixels_of
from pf_lightning.encoders.cache import FeatureCache

PHOTO_BYTES = 512 << 20
ACTIVATION_BYTES = 768 << 20


class Replay:
    """Gives the input of the encoder's trained layers for any earlier photo, plain or augmented.

    Decoded photos and the frozen trunk's activations are kept on the encoder's device, up to a bound. What is
    evicted is computed again to the same values, so the bound changes no result.

    Args:
        encoder: Whose trunk is applied.
        augment: From a decoded photo to one view.
        stored_views: None draws a new view each time. A number fixes that many views a photo, each of which passes
            through the trunk once; 0 means the plain photo.
        seed: Decides the stored views.
        cache: For a trunk that gives features. The photo alone then decides its views, so that runs can share them.
    """

    def __init__(
        self,
        encoder: MovingEncoder,
        augment: Callable[[Tensor], Tensor],
        stored_views: int | None,
        seed: object,
        cache: FeatureCache | None = None,
    ) -> None:
        self.photos: list[PhotoFile] = []
        self._cache = cache
        self._encoder = encoder
        self._augment = augment
        self._stored_views = stored_views
        self._seed = seed
        # Evicted at random: re-embedding reads them all in order, which would miss every time under LRU.
        self._photos: RRCache[int, tuple[Tensor, Tensor]] = RRCache(
            PHOTO_BYTES, getsizeof=lambda both: sum(p.nbytes for p in both)
        )
        self._activations: RRCache[int, Tensor] = RRCache(ACTIVATION_BYTES, getsizeof=lambda stored: stored.nbytes)

    def plain(self, positions: Sequence[int]) -> Tensor:
        return torch.cat([self._stored(position)[:1] for position in positions])

    def stored(self, positions: Sequence[int]) -> Tensor:
        """Each photo plain, and then its stored views."""
        return torch.cat([self._stored(position) for position in positions])

    def augmented(self, positions: Sequence[int]) -> Tensor:
        if self._stored_views is None:
            return self._encoder.trunk(torch.stack([self._augment(self._decoded(at)[1]) for at in positions]))
        if self._stored_views == 0:
            return self.plain(positions)
        views = torch.randint(1, self._stored_views + 1, (len(positions),)).tolist()
        return torch.cat([self._stored(at)[view : view + 1] for at, view in zip(positions, views, strict=True)])

    def _stored(self, position: int) -> Tensor:
        """The trunk's activations for the plain photo, then for each stored view."""
        if position not in self._activations:
            self._activations[position] = (
                self._computed(position, (self._seed, "views", position))
                if self._cache is None
                else self._cached(position, self._cache)
            )
        return self._activations[position]

    def _cached(self, position: int, cache: FeatureCache) -> Tensor:
        key = self.photos[position].digest
        if (features := cache.get(key)) is None:
            cache.put(key, features := self._computed(position, (key,)).flatten().cpu())
        return features.view(-1, self._encoder.dim).to(self._encoder.device)

    def _computed(self, position: int, seed: tuple[object, ...]) -> Tensor:
        plain, source = self._decoded(position)
        with seeded(*seed, device=self._encoder.device):
            views = [self._augment(source) for _ in range(self._stored_views or 0)]
        return self._encoder.trunk(torch.stack([plain, *views]))

    def _decoded(self, position: int) -> tuple[Tensor, Tensor]:
        """The encoder's plain input, and the whole photo to crop views from."""
        if position not in self._photos:
            preprocessing, device = self._encoder.encoder.preprocessing, self._encoder.device
            photo = load_photo(self.photos[position].path, min_side=preprocessing.short_side)
            enough = round(1.5 * preprocessing.short_side)
            source = ImageOps.cover(photo, (enough, enough)) if min(photo.size) > enough else photo
            self._photos[position] = preprocessing.pixels(photo).to(device), pixels_of(source).to(device)
        return self._photos[position]
