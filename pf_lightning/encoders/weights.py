"""Reading and writing weight files, without running any code from them."""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pf_lightning.errors import InputError, first_line
from pf_lightning.files import write_file

DESCRIPTION_KEY = "pf_lightning"
"""Where a checkpoint or a safetensors header keeps the encoder's `name`, `norm`, `image_size` and `labels`."""

# Where the network sits in a lightning-bolts SimSiam, a `fit` checkpoint, and our other weight files.
_PREFIXES = ("online_network.encoder.", "learner.encoder.encoder.network.", "encoder.network.", "network.")


def read_checkpoint(path: str | Path) -> Any:
    """A file written by `torch.save`, refused if it holds more than tensors and plain values."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: not loaded: it is damaged, or holds objects that could run code") from error
    except Exception as error:
        raise InputError(f"{path}: cannot be read as a checkpoint ({first_line(error)})") from error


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
    own = network.state_dict()
    wanted = {key: tensor for key, tensor in own.items() if "num_batches_tracked" not in key}
    unfit = [key for key, tensor in wanted.items() if getattr(given.get(key), "shape", None) != tensor.shape]
    # Surplus tensors inside the network's own layers mean a deeper network, or BatchNorm in place of GroupNorm.
    layers = {key.split(".")[0] for key in wanted}
    unfit += [key for key in given if key.split(".")[0] in layers and key not in own]
    if unfit:
        raise InputError(f"{path}: not weights for {name}: {len(unfit)} tensors do not fit, the first being {unfit[0]}")
    network.load_state_dict(given, strict=False)


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn a failed download into one line."""
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot load the pretrained weights of {name}: check the name and the network, "
            f"or give a local copy ({first_line(error)})"
        ) from error
    finally:
        hub_log.setLevel(level)
