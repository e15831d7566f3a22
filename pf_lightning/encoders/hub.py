"""A published model's files: fetched as one set, at one revision, and used only when the set is whole."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.terminal import say

WEIGHTS = "model.safetensors"
PICKLED_WEIGHTS = "pytorch_model.bin"
_SHARDS = f"{WEIGHTS}.index.json"
_LONGEST_WAIT = 24 * 3600

PINS = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}
"""What these models mean when they are named without a revision, as they are in files of release 0.1.0."""


@dataclass(frozen=True)
class ModelFiles:
    """A whole set on disk. `revision` is the hub's commit, or None for the user's own folder."""

    name: str
    folder: Path
    revision: str | None

    @property
    def weights(self) -> list[Path]:
        return [self.folder / name for name in _weight_files(self.folder, or_pickled=True)]


def split_revision(name: str) -> tuple[str, str | None]:
    """`model@revision` as its two parts."""
    model, _, revision = name.partition("@")
    return model, revision or None


def pinned(name: str) -> str:
    return f"{name}@{PINS[name]}" if name in PINS else name


def fetch(name: str, others: Sequence[str] = (), or_pickled: bool = False) -> ModelFiles:
    """The weights and the `others` of `model`, `model@revision` or a folder. A whole set needs no network.

    With `or_pickled`, a model that has no safetensors gives `PICKLED_WEIGHTS`, of which torch reads only the tensors.
    """
    if (folder := Path(name).expanduser()).is_dir():
        files = ModelFiles(name, folder, None)
    else:
        model, revision = split_revision(pinned(name))
        wanted: dict[str, Any] = {
            "revision": revision,
            "allow_patterns": [*others, WEIGHTS, _SHARDS, "model-*-of-*.safetensors"],
        }
        with loading(name):
            with suppress(OSError):
                folder = Path(snapshot_download(model, local_files_only=True, **wanted))
                if not _missing(folder, others, or_pickled):
                    return ModelFiles(model, folder, folder.name)
            say(f"Fetching {model}. It is kept for next time.", stderr=True)
            folder = Path(snapshot_download(model, **wanted))
            if or_pickled and _missing(folder, others, or_pickled) == [WEIGHTS]:
                snapshot_download(model, revision=folder.name, allow_patterns=[PICKLED_WEIGHTS])
        files = ModelFiles(model, folder, folder.name)
    if missing := _missing(folder, others, or_pickled):
        cure = "Check the network and try again" if files.revision else "Copy the whole model there"
        raise InputError(f"{name} is incomplete: {folder} has no {', '.join(missing)}. {cure}")
    return files


@contextmanager
def loading(name: str, folder: Path | None = None) -> Iterator[None]:
    """Turn a failed download, or a damaged file in the model's `folder`, into one line."""
    # A mirror's users are told to set this to decades, which overflows the timer of the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cure = (
            f"a file in {folder} may be damaged" if folder else "check the name and the network, or give a local copy"
        )
        raise InputError(f"cannot load the pretrained weights of {name}: {cure} ({first_line(error)})") from error
    finally:
        hub_log.setLevel(level)


def _missing(folder: Path, others: Sequence[str], or_pickled: bool) -> list[str]:
    return [name for name in (*others, *_weight_files(folder, or_pickled)) if not (folder / name).is_file()]


def _weight_files(folder: Path, or_pickled: bool) -> list[str]:
    if (folder / _SHARDS).is_file():
        return sorted(set(json.loads((folder / _SHARDS).read_bytes())["weight_map"].values()))
    pickled = or_pickled and (folder / PICKLED_WEIGHTS).is_file() and not (folder / WEIGHTS).is_file()
    return [PICKLED_WEIGHTS if pickled else WEIGHTS]
