"""Reading and writing weight files, without running any code from them."""

import hashlib
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.atomic import write_file

DESCRIPTION_KEY = "pf_lightning"
"""Where a checkpoint or a safetensors header keeps the encoder's `name`, `norm`, `image_size`, `crop` and `labels`."""

# What precedes the network's own names in a lightning-bolts SimSiam, a `fit` checkpoint, and our other weight files.
_PREFIXES = (
    "online_network.encoder.",
    *(f"{trainer}.encoder.encoder.network." for trainer in ("adapter", "learner")),
    "encoder.network.",
    "network.",
)
_LARGE_PRIME = 2_654_435_761


def read_checkpoint(path: str | Path) -> Any:
    """A file written by `torch.save`, refused if it holds more than tensors and plain values, or is damaged."""
    try:
        _check_sums(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: not loaded: it is damaged, or holds objects that could run code") from error
    except Exception as error:
        raise InputError(f"{path}: cannot be read as a checkpoint ({first_line(error)})") from error


def _check_sums(path: str | Path) -> None:
    """torch writes a checksum for each tensor, and does not look at it when loading."""
    if zipfile.is_zipfile(path):  # Files from before torch 1.6 are not.
        with zipfile.ZipFile(path) as archive:
            # They are all 0 in a file that was saved with checksums switched off.
            if any(entry.CRC for entry in archive.infolist()) and (damaged := archive.testzip()):
                raise ValueError(f"{damaged} is damaged")


def read_weights(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """All the tensors in a safetensors file or a checkpoint, and what the file says of its encoder."""
    if Path(path).suffix != ".safetensors":
        content = read_checkpoint(path)
        if not isinstance(content, dict):
            raise InputError(f"{path}: holds no named weights")
        return content.get("state_dict", content), content.get(DESCRIPTION_KEY, {})
    try:
        with safe_open(path, "pt") as file:
            return file.get_tensors(), json.loads((file.metadata() or {}).get(DESCRIPTION_KEY, "{}"))
    except Exception as error:
        raise InputError(f"{path}: cannot be read as weights ({first_line(error)})") from error


def write_weights(path: str | Path, encoder: nn.Module, description: dict[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in encoder.state_dict().items()}
    write_file(path, save(tensors, {DESCRIPTION_KEY: json.dumps(description)}))


def load_network(network: nn.Module, tensors: dict[str, Tensor], path: str | Path, name: str) -> None:
    """Fill every weight of `network`, or refuse: none is left random. A classifier on top is ignored."""
    prefix = next((prefix for prefix in _PREFIXES if any(key.startswith(prefix) for key in tensors)), "")
    given = {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
    # Early releases of transformers 5 wrap SigLIP's image tower in one more module.
    own = network.state_dict()
    given = {key if key in own else key.removeprefix("vision_model."): tensor for key, tensor in given.items()}
    wanted = {key: tensor for key, tensor in own.items() if "num_batches_tracked" not in key}
    unfit = [key for key, tensor in wanted.items() if getattr(given.get(key), "shape", None) != tensor.shape]
    # Surplus tensors inside the network's own layers mean a deeper network, or BatchNorm in place of GroupNorm.
    layers = {key.split(".")[0] for key in wanted}
    unfit += [key for key in given if key.split(".")[0] in layers and key not in own]
    if unfit:
        raise InputError(f"{path}: not weights for {name}: {len(unfit)} tensors do not fit, the first being {unfit[0]}")
    network.load_state_dict(given, strict=False)


def weights_digest(network: nn.Module, seed: str = "", samples: int | None = None) -> str:
    """Of every weight in the order of their names, or of about `samples` values of each."""
    total = hashlib.sha256(seed.encode())
    for _, weights in sorted(network.state_dict().items()):
        values = weights.flatten()
        if samples and len(values) > samples:
            values = values[torch.arange(samples) * _LARGE_PRIME % len(values)]  # So that they share no column.
        total.update(values.cpu().clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy().data)
    return total.hexdigest()[:32]
