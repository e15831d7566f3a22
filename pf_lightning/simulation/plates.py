"""A small synthetic diary of drawn plates, for the demo and for tests."""

import colorsys
import math
import random
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import pandas as pd
from PIL import ExifTags, Image, ImageDraw

from pf_lightning.data.options import DataOptions
from pf_lightning.files.atomic import replacing
from pf_lightning.files.folders import cache_root
from pf_lightning.files.spreadsheet import write_csv

# Each food's hue, number of sides a piece (0 is round), piece radius and number of pieces.
FOODS = {
    "peas": (0.30, 0, 0.035, 26),
    "meatballs": (0.04, 0, 0.09, 5),
    "samosas": (0.10, 3, 0.13, 3),
    "tofu": (0.14, 4, 0.07, 8),
    "blueberries": (0.66, 0, 0.04, 20),
    "watermelon": (0.98, 3, 0.12, 4),
    "spinach": (0.37, 5, 0.08, 9),
    "beetroot": (0.88, 4, 0.08, 7),
}
STYLES = 3


def draw_plate(food: str | Sequence[str], style: int, rng: random.Random, size: int = 96) -> Image.Image:
    """A plate of one food or several, on a table of any colour, which misleads an encoder that has not adapted."""
    foods = [food] if isinstance(food, str) else food
    photo = Image.new("RGB", (size, size), _colour(rng.random(), rng.uniform(0.2, 0.9), rng.uniform(0.3, 0.9)))
    draw = ImageDraw.Draw(photo)
    x, y = (size * rng.uniform(0.45, 0.55) for _ in range(2))
    draw.circle((x, y), size * rng.uniform(0.36, 0.44), _colour(rng.random(), rng.uniform(0, 0.25), 0.95))
    if len(foods) == 1:
        _draw_heap(draw, foods[0], style, rng, (x, y), size)
        return photo
    turn = rng.uniform(0, math.tau)
    for place, name in enumerate(foods):
        angle = turn + math.tau * place / len(foods)
        centre = (x + 0.21 * size * math.cos(angle), y + 0.21 * size * math.sin(angle))
        _draw_heap(draw, name, style, rng, centre, 0.85 * size / math.sqrt(len(foods)))
    return photo


def _draw_heap(
    draw: ImageDraw.ImageDraw, food: str, style: int, rng: random.Random, middle: tuple[float, float], size: float
) -> None:
    hue, sides, radius, pieces = FOODS[food]
    for _ in range(round(pieces * (0.7 + 0.3 * style))):
        angle, distance = rng.uniform(0, math.tau), size * 0.27 * math.sqrt(rng.random())
        centre = (middle[0] + distance * math.cos(angle), middle[1] + distance * math.sin(angle))
        fill = _colour(hue + 0.015 * (style - 1), rng.uniform(0.7, 0.9), 0.5 + 0.15 * style + rng.uniform(0, 0.1))
        piece = size * radius * (1.2 - 0.15 * style)
        if sides:
            draw.regular_polygon((*centre, piece), sides, rng.uniform(0, 360), fill)
        else:
            draw.circle(centre, piece, fill)


def write_plates_diary(
    folder: str | Path, people: int = 3, records: int = 80, seed: int = 0, foods_a_plate: int = 1
) -> Path:
    """Draw a diary in which each person has favourite foods and a favourite style of each, and return its CSV.

    A plate holds from one to `foods_a_plate` foods, and each has a row.
    """
    rows = []
    for number in range(1, people + 1):
        person, rng = f"synthetic{number}", random.Random(f"{seed} {number}")
        foods = rng.sample(list(FOODS), len(FOODS))
        favourite = {food: rng.randrange(STYLES) for food in foods}
        liking = [1 / (rank + 2) for rank in range(len(foods))]
        for step in range(1, records + 1):
            meal = list(dict.fromkeys(rng.choices(foods, liking, k=foods_a_plate)))
            style = favourite[meal[0]] if rng.random() < 0.6 else rng.randrange(STYLES)
            image = f"plates/{person}_{step:03}.png"
            with replacing(Path(folder, image), durable=False) as scratch:
                draw_plate(meal, style, rng).save(scratch, "PNG")
            rows += [{"person": person, "step": step, "image": image, "label": food} for food in meal]
    write_csv(Path(folder, "plates.csv"), pd.DataFrame(rows))
    return Path(folder, "plates.csv")


def write_plates_study(folder: Path, people: int = 4, days: int = 14, size: int = 640) -> tuple[Path, Path, Path]:
    """Draw a folder of photos a person, with times in their EXIF. Returns it, a few first labels and a food list."""
    rng, rows = random.Random("study"), []
    for number, day, hour in product(range(1, people + 1), range(days), (8, 13, 19)):
        foods = sorted(set(rng.choices(list(FOODS), k=rng.choice([1, 1, 2]))))
        plate, exif = draw_plate(foods, rng.randrange(STYLES), rng, 2 * size).reduce(2), Image.Exif()
        eaten_at = datetime(2024, 3, 4, hour, rng.randrange(60)) + timedelta(day)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{eaten_at:%Y:%m:%d %H:%M:%S}"
        person = f"synthetic{number}"
        with replacing(folder / (image := f"{person}/{eaten_at:%m%d_%H%M}.jpg"), durable=False) as scratch:
            plate.save(scratch, "JPEG", quality=90, exif=exif)
        rows += [{"person": person, "image": image, "label": food} for food in foods if day < days // 4]
    write_csv(folder / "labels.csv", pd.DataFrame(rows))
    write_csv(folder / "foods.csv", pd.DataFrame({"name": list(FOODS), "code": [f"{17 * n:04}" for n in range(1, 9)]}))
    return folder, folder / "labels.csv", folder / "foods.csv"


def with_demo_diary(options: DataOptions) -> DataOptions:
    """Options that ask for the demo and name no diary get a drawn one. `demo` then stays set only for them."""
    if options.demo and options.path is None:
        return replace(options, path=str(write_plates_diary(cache_root() / "plates")))
    return replace(options, demo=False)


def write_plates_collection(folder: str | Path, photos: int = 6, seed: int = 0) -> Path:
    """Draw a one-folder-a-class collection that shares no photo with a drawn diary."""
    rng = random.Random(f"collection {seed}")
    for food in FOODS:
        Path(folder, food).mkdir(parents=True, exist_ok=True)
        for number in range(photos):
            draw_plate(food, number % STYLES, rng).save(Path(folder, food, f"{number:04}.png"))
    return Path(folder)


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue % 1, saturation, value))
