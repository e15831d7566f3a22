"""A benchmark's folder: it appears whole or not at all, and is never overwritten."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.data.records import Photo
from pf_lightning.errors import InputError
from pf_lightning.files import PARTIAL_SUFFIX, write_json
from pf_lightning.simulation.pools import Pools
from pf_lightning.spreadsheet import write_csv

RECORD = "simulation.json"

Meals = dict[str, list[tuple[str, Photo]]]
"""Each person's foods and photos, in the order eaten."""


def folder_name(label: str) -> str:
    """A label that can name its class's folder: VFN's come from a text file, and may hold a slash."""
    return re.sub(r"^\.|[/\\]", "-", label)


def earlier_record(out: Path, recipe: Mapping[str, Any]) -> dict[str, Any] | None:
    """The record of the benchmark in `out` if `recipe` made it, or None if `out` is free. Anything else is refused."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return None
    try:
        record: dict[str, Any] = json.loads((out / RECORD).read_bytes())
        changed = [name for name, value in recipe.items() if record["recipe"].get(name) != value]
        digests = {name: diary["sha256"] for name, diary in record["diaries"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{out} exists and is not a benchmark; choose another --out") from error
    if changed:
        raise InputError(f"{out} holds a benchmark that differs in {', '.join(changed)}; choose another --out")
    for name, digest in digests.items():
        if not (out / name).is_file() or _digest(out / name) != digest:
            raise InputError(f"{out / name} has changed since it was simulated; choose another --out")
    return record


def write_benchmark(out: Path, diaries: Mapping[str, Meals], base: Pools, record: dict[str, Any]) -> None:
    """Photos are copied, so that the folder can be moved. Each diary's hash is added to `record`."""
    out = out.resolve()
    scratch = out.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        for name, meals in diaries.items():
            rows = [
                (person, step, _copy(photo, scratch, f"images/{food}"), food)
                for person, pattern in meals.items()
                for step, (food, photo) in enumerate(pattern, start=1)
            ]
            write_csv(scratch / name, pd.DataFrame(rows, columns=["person", "step", "image", "label"]))
            record["diaries"][name]["sha256"] = _digest(scratch / name)
        for food, photos in base.items():
            for photo in photos:
                _copy(photo, scratch, f"base/{food}")
        write_json(scratch / RECORD, record)
        scratch.replace(out)  # Fails rather than replace a folder that has been filled meanwhile.
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _copy(photo: Photo, root: Path, folder: str) -> str:
    # A class's subfolders may repeat a file name.
    name = f"{folder}/{photo.path.stem}-{photo.digest[:8]}{photo.path.suffix}"
    if not (root / name).exists():
        (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, root / name)
    return name


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
