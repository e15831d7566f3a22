"""What the tests of studies share."""

import hashlib
import random
from datetime import datetime, timedelta

import numpy as np
import torch
import yaml
from PIL import ExifTags, Image
from torchvision.transforms.v2.functional import center_crop

from pf_lightning.encoders import Encoder
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.simulation.plates import FOODS, draw_plate

MENU = ["peas", "blueberries", "beetroot"]
CODES = {"peas": "007", "blueberries": "1.10", "beetroot": "B2", "samosas": "12", "tofu": "0450"}
SYNONYMS = {"petits pois": "007"}


class Hues(Encoder):
    """The hues in the middle of a drawn plate, which tell its foods apart. It reads their names as their hues."""

    reads_names = True

    def __init__(self, bins: int = 24):
        super().__init__(f"hues{bins}", bins, Preprocessing(32, None, (0, 0, 0), (1, 1, 1)), precision="fp32")

    def forward(self, images):
        red, green, blue = center_crop(images, [16]).flatten(2).unbind(1)
        colours = torch.complex(2 * red - green - blue, 3**0.5 * (green - blue))
        return 1e-3 + (self._around(colours.angle()) * colours.abs()[..., None] ** 2).mean(1)

    def embed_names(self, texts, device, dtype):
        return torch.stack([self._name(text) for text in texts])

    def _name(self, text):
        if text in FOODS:
            return self._around(torch.tensor(2 * torch.pi * FOODS[text][0]))
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]))
        return torch.tensor(rng.normal(size=self.dim)).float()

    def _around(self, angles):
        return (20 * ((angles[..., None] - torch.arange(self.dim) * 2 * torch.pi / self.dim).cos() - 1)).exp()


def write_method(path, candidates="known", encoder="study_parts.Hues", **arguments):
    classifier = {"class_path": "pf_lightning.classifiers.Personal", "init_args": {"candidates": candidates}}
    model = {"encoder": {"class_path": encoder, "init_args": arguments}, "classifiers": {"personal": classifier}}
    path.write_text(yaml.safe_dump({"model": model}))
    return path


def write_photo(path, food, taken=None, offset=None, seed=None):
    exif = Image.Exif()
    tags = {
        ExifTags.Base.DateTimeOriginal: taken and f"{taken:%Y:%m:%d %H:%M:%S}",
        ExifTags.Base.OffsetTimeOriginal: offset,
    }
    exif.get_ifd(ExifTags.IFD.Exif).update({tag: value for tag, value in tags.items() if value})
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_plate(food, 1, random.Random(seed or f"{path.parent.name}/{path.name}")).save(path, quality=90, exif=exif)
    return path


def write_materials(folder, people=("ann", "bob"), photos=6):
    """`photos/PERSON/N-FOOD.jpg`, a day apart, with `foods.csv` and `method.yaml`."""
    for person in people:
        for number in range(photos):
            food, taken = MENU[number % len(MENU)], datetime(2024, 3, 4, 12, 30, 15) + timedelta(number)
            write_photo(folder / "photos" / person / f"{number}-{food}.jpg", food, taken, "+01:00")
    rows = [("name", "code"), *CODES.items(), *SYNONYMS.items()]
    (folder / "foods.csv").write_text("".join(f"{name},{code}\n" for name, code in rows))
    write_method(folder / "method.yaml")
    return folder


def truth(file):
    return str(file).rpartition("-")[2].removesuffix(".jpg")


def said(study):
    """What has been reviewed, by `PERSON/N`."""
    reviewed = (meal for meal in study.meals() if meal.origin)
    return {f"{meal.person}/{meal.path.name.partition('-')[0]}": (meal.label, meal.origin) for meal in reviewed}
