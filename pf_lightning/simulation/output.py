"""A benchmark's folder: it appears whole or not at all, and is never overwritten."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.files.atomic import make_folder
from pf_lightning.files.digests import Recipe, file_digest, require_same
from pf_lightning.files.formats import Format
from pf_lightning.files.spreadsheet import write_csv

RECORD = "simulation.json"

Meals = dict[str, list[tuple[str, PhotoFile]]]
"""Each person's foods and photos, in the order eaten."""


@dataclass(frozen=True)
class DiaryRecord:
    """What a simulated diary holds, and the hash of its file."""

    grown_from: Literal["survey", "generated"]
    people: int
    records: int
    mean_foods: float
    photos: int
    new_food_rate: float
    short_lengths: dict[str, int]
    diverted: dict[str, int]
    fidelity: dict[str, dict[str, float]]
    likeness: dict[str, float] | None
    sha256: str


@dataclass(frozen=True)
class BenchmarkRecord:
    """How a benchmark was made. `version` is the package's, and `base` counts each class's photos."""

    version: str
    recipe: dict[str, Any]
    style_encoder: dict[str, str]
    diaries: dict[str, DiaryRecord]
    base: dict[str, int]
    notes: list[str]
    rejected_photos: list[str]


FORMAT = Format("record of a benchmark", BenchmarkRecord, first_unnumbered=True)


def folder_name(label: str) -> str:
    """A label that can name its class's folder: VFN's come from a text file, and may hold a slash."""
    return re.sub(r"^\.|[/\\]", "-", label)


def earlier_record(out: Path, recipe: Recipe) -> BenchmarkRecord | None:
    """The record of the benchmark in `out` if `recipe` made it, or None if there is none. Another is refused."""
    if not (out / RECORD).exists():
        return None
    record = FORMAT.load(out / RECORD)
    require_same(record.recipe, recipe, f"{out} holds another benchmark")
    for name, diary in record.diaries.items():
        if not (out / name).is_file() or file_digest(out / name) != diary.sha256:
            raise InputError(f"{out / name} has changed since it was simulated; choose another `out`")
    return record


def write_diary(path: Path, meals: Meals) -> str:
    """Returns the file's hash. Photos are copied, so that the folder can be moved."""
    rows = [
        (person, step, copy_photo(photo, path.parent, f"images/{food}"), food)
        for person, pattern in meals.items()
        for step, (food, photo) in enumerate(pattern, start=1)
    ]
    write_csv(path, pd.DataFrame(rows, columns=["person", "step", "image", "label"]))
    return file_digest(path)


def copy_photo(photo: PhotoFile, root: Path, folder: str) -> str:
    # A class's subfolders may repeat a file name.
    name = f"{folder}/{photo.path.stem}-{photo.digest[:8]}{photo.path.suffix}"
    if not (root / name).exists():
        make_folder(root / folder)
        shutil.copyfile(photo.path, root / name)
    return name
