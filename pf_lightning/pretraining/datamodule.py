"""A photo collection as training and held-out batches."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler
from torchvision.transforms import v2

from pf_lightning.data.collections import read_collection
from pf_lightning.data.photos import load_photo
from pf_lightning.data.records import Photo
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.errors import InputError
from pf_lightning.seeding import seeded

Example = tuple[Photo, int]
_CROP_AREA = (0.35, 1.0)


@dataclass(frozen=True)
class DataSettings:
    """The collection and its batches.

    Attributes:
        path: Food-101, VFN or ISIA Food-500 as it unpacks, or one folder a class.
        val_share: Share of each class that is held out.
        batch_size: Photos a step on each device.
        workers: Decoding processes for each device; null is one fewer than torch's threads, and at most 8.
    """

    path: str
    val_share: float = 0.1
    batch_size: int = 64
    workers: int | None = None

    def __post_init__(self) -> None:
        if not (0 < self.val_share < 1 and self.batch_size >= 2 and (self.workers or 0) >= 0):
            raise InputError("data: val_share must be between 0 and 1, batch_size at least 2, and workers at least 0")


class CollectionDataModule(LightningDataModule):
    """Holds out a share of each class. A picture is used once, so no copy of a held-out photo is trained on.

    Give the Trainer `reload_dataloaders_every_n_epochs=1` and `use_distributed_sampler=False`: an epoch's order and
    crops are seeded by its number, so that a resumed run equals an unbroken one.
    """

    def __init__(self, settings: DataSettings, image_size: int, seed: int = 0) -> None:
        super().__init__()
        self.settings, self.seed = settings, seed
        self.preprocessing = Preprocessing(image_size)
        self.labels: list[str] = []
        self.training: list[Example] = []
        self.held_out: list[Example] = []
        taken: set[str] = set()
        for label, photos in sorted(read_collection(Path(settings.path)).items()):
            fresh = {photo.picture: photo for photo in photos if photo.picture not in taken}
            taken.update(fresh)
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
        return hashlib.sha256(repr((self.labels, split)).encode()).hexdigest()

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
        workers = min(torch.get_num_threads() - 1, 8) if self.settings.workers is None else self.settings.workers
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        size = min(self.settings.batch_size, len(order))
        return DataLoader(photos, size, sampler=order, num_workers=workers, drop_last=drop_last, pin_memory=on_gpu)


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
