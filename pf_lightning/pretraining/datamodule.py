"""A photo collection as training and held-out batches."""

import hashlib
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import suggested_max_num_workers
from torch import Tensor, distributed
from torch.utils.data import DataLoader, Dataset, DistributedSampler
from torchvision.transforms import v2

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.seeding import seeded
from pf_lightning.data.collections import read_collection
from pf_lightning.data.copies import Pictures
from pf_lightning.data.inspection import Inspected, inspect_photos
from pf_lightning.data.photos import load_photo
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.files.digests import digest

Example = tuple[PhotoFile, int]
_MOST_WORKERS = 8
_CROP_AREA = (0.35, 1.0)


@dataclass(frozen=True)
class DataSettings:
    """The collection and its batches.

    Attributes:
        path: Food-101, VFN or ISIA Food-500 as it unpacks, or one folder a class.
        val_share: Share of each class that is held out.
        batch_size: Photos a step on each device.
        workers: Decoding processes for each device; null shares out the machine's cores, up to 8 each.
        skip_bad_photos: Leave out photos that cannot be read, and name them.
    """

    path: str
    val_share: float = 0.1
    batch_size: int = 64
    workers: int | None = None
    skip_bad_photos: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.val_share < 1 and self.batch_size >= 2 and (self.workers or 0) >= 0):
            raise InputError("data: val_share must be between 0 and 1, batch_size at least 2, and workers at least 0")


class CollectionDataModule(LightningDataModule):
    """Holds out a share of each class. A picture is used once, so no copy of a held-out photo is trained on.

    Give the Trainer `reload_dataloaders_every_n_epochs=1` and `use_distributed_sampler=False`: an epoch's order and
    crops are seeded by its number, so that a resumed run equals an unbroken one. Without `resized_copies`, only photos
    with the same pixels are one picture.
    """

    def __init__(self, settings: DataSettings, image_size: int, seed: int = 0, resized_copies: bool = True) -> None:
        super().__init__()
        self.settings, self.seed = settings, seed
        self.preprocessing = Preprocessing(image_size)
        self.labels: list[str] = []
        self.training: list[Example] = []
        self.held_out: list[Example] = []
        taken = Pictures()
        for label, photos in sorted(
            read_collection(settings.path, settings.skip_bad_photos, _inspect_together).items()
        ):
            known_by = photos if resized_copies else [replace(photo, thumbnail=b"") for photo in photos]
            fresh = {photo.picture: photo for photo in known_by if not taken.meet(photo)}
            if examples := [(fresh[picture], len(self.labels)) for picture in sorted(fresh, key=self._lot)]:
                held = min(max(round(settings.val_share * len(examples)), 1), len(examples) - 1)
                self.held_out += examples[:held]
                self.training += examples[held:]
                self.labels.append(label)
        if len(self.labels) < 2:
            raise InputError(f"{settings.path}: pretraining needs at least two classes with photos")

    def fingerprint(self) -> str:
        """The same for the same pictures, classes and split, wherever they are stored."""
        split = [[(photo.picture, target) for photo, target in part] for part in (self.training, self.held_out)]
        return digest((self.labels, split), 64)

    def require_photos_for(self, devices: int) -> None:
        if len(self.held_out) < devices or len(self.training) < 2 * devices:
            raise InputError(
                f"{self.settings.path}: {len(self.training)} photos to train on and {len(self.held_out)} to hold out "
                "are too few: each device needs two and one"
            )

    def train_dataloader(self) -> DataLoader:
        epoch = self.trainer.current_epoch if self.trainer else 0
        photos = _Photos(self.training, self.preprocessing, (self.seed, epoch))
        rank, devices = self._place()
        sampler: DistributedSampler = DistributedSampler(photos, devices, rank, seed=self.seed, drop_last=True)
        sampler.set_epoch(epoch)
        return self._loader(photos, list(sampler), drop_last=True)

    def val_dataloader(self) -> DataLoader:
        rank, devices = self._place()
        # DistributedSampler would repeat photos to even out the devices, and they would count twice.
        share = list(range(rank, len(self.held_out), devices))
        return self._loader(_Photos(self.held_out, self.preprocessing, None), share, drop_last=False)

    def _lot(self, picture: str) -> bytes:
        return hashlib.sha256(f"{self.seed} {picture}".encode()).digest()

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _loader(self, photos: Dataset, order: list[int], drop_last: bool) -> DataLoader:
        # Not from torch's threads, which torchrun sets to one.
        spare = suggested_max_num_workers(self.trainer.num_devices if self.trainer else 1)
        workers = min(spare, _MOST_WORKERS) if self.settings.workers is None else self.settings.workers
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        size = min(self.settings.batch_size, len(order))
        # Workers start anew in each epoch, and under Python's own choice each would import torch again.
        start = "fork" if workers and sys.platform == "linux" else None
        options: dict[str, Any] = {"num_workers": workers, "multiprocessing_context": start, "pin_memory": on_gpu}
        return DataLoader(photos, size, sampler=order, drop_last=drop_last, **options)


def _inspect_together(paths: list[Path]) -> Inspected:
    """Where several processes train, each decodes its share of the photos, and tells the others."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return inspect_photos(paths)
    shares: list[Inspected] = [{}] * distributed.get_world_size()
    distributed.all_gather_object(shares, inspect_photos(paths[distributed.get_rank() :: len(shares)]))
    return {path: shares[number % len(shares)][path] for number, path in enumerate(paths)}


class _Photos(Dataset):
    """Random crops and flips under `augment_seed`; without one, the centre crop that the encoder will use."""

    def __init__(self, examples: list[Example], preprocessing: Preprocessing, augment_seed: object) -> None:
        self.examples, self.preprocessing, self.augment_seed = examples, preprocessing, augment_seed
        crop = v2.RandomResizedCrop(preprocessing.size, _CROP_AREA, interpolation=v2.InterpolationMode.BICUBIC)
        self.augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.PILToTensor()])

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        photo, target = self.examples[index]
        if self.augment_seed is None:
            return self.preprocessing.pixels(load_photo(photo.path, self.preprocessing.short_side)), target
        with seeded(self.augment_seed, index):
            return self.augment(load_photo(photo.path, round(self.preprocessing.size / _CROP_AREA[0] ** 0.5))), target
