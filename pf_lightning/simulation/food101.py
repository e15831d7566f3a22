"""Downloading Food-101."""

import shutil
import tarfile
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock
from torchvision.datasets import Food101

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.atomic import replacing_folder


def download_food101(folder: Path) -> None:
    """Unpack Food-101 as `folder`, unless that already holds something. The folder appears whole or not at all."""
    folder = folder.resolve()
    if _holds_files(folder):
        return
    staging = folder.with_name(f".{folder.name}.download")
    staging.mkdir(parents=True, exist_ok=True)
    with FileLock(staging / "lock"):
        if not _holds_files(folder):
            # torchvision takes a half-unpacked set for a whole one. A finished archive is checked and used again.
            shutil.rmtree(staging / "food-101", ignore_errors=True)
            try:
                Food101(staging, download=True)
            except (OSError, RuntimeError, HTTPException, tarfile.TarError) as error:
                raise InputError(f"Food-101 was not downloaded ({first_line(error)}); run the command again") from error
            with replacing_folder(folder) as scratch:
                (staging / "food-101").rename(scratch)
    shutil.rmtree(staging, ignore_errors=True)


def _holds_files(folder: Path) -> bool:
    return folder.exists() and any(folder.iterdir())
