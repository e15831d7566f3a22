"""A benchmark's folder: it appears whole or not at all, and is never overwritten."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.files.atomic import write_json
from pf_lightning.files.digests import Recipe, file_digest, require_same
from pf_lightning.files.spreadsheet import write_csv
from pf_lightning.simulation.pools import Pools

RECORD = "simulation.json"

Meals = dict[str, list[tuple[str, PhotoFile]]]
"""Each person's foods and photos, in the order eaten."""


def folder_name(label: str) -> str:
    """A label that can name its class's folder: VFN's come from a text file, and may hold a slash."""
    return re.sub(r"^\.|[/\\]", "-", label)


def earlier_record(out: Path, recipe: Recipe) -> dict[str, Any] | None:
    """The record of the benchmark in `out` if `recipe` made it, or None if there is none. Another is refused."""
    if not (out / RECORD).exists():
        return None
    try:
        record: dict[str, Any] = json.loads((out / RECORD).read_bytes())
        before = dict(record["recipe"])
        digests = {name: diary["sha256"] for name, diary in record["diaries"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{out} exists and is not a benchmark; choose another `out`") from error
    require_same(before, recipe, f"{out} holds another benchmark")
    for name, digest in digests.items():
        if not (out / name).is_file() or file_digest(out / name) != digest:
            raise InputError(f"{out / name} has changed since it was simulated; choose another `out`")
    return record


def write_benchmark(out: Path, diaries: Mapping[str, Meals], base: Pools, record: dict[str, Any]) -> None:
    """Photos are copied, so that the folder can be moved. Each diary's hash is added to `record`."""
    for name, meals in diaries.items():
        rows = [
            (person, step, _copy(photo, out, f"images/{food}"), food)
            for person, pattern in meals.items()
            for step, (food, photo) in enumerate(pattern, start=1)
        ]
        write_csv(out / name, pd.DataFrame(rows, columns=["person", "step", "image", "label"]))
        record["diaries"][name]["sha256"] = file_digest(out / name)
    for food, photos in base.items():
        for photo in photos:
            _copy(photo, out, f"base/{food}")
    write_json(out / RECORD, record)


def _copy(photo: PhotoFile, root: Path, folder: str) -> str:
    # A class's subfolders may repeat a file name.
    name = f"{folder}/{photo.path.stem}-{photo.digest[:8]}{photo.path.suffix}"
    if not (root / name).exists():
        (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, root / name)
    return name
