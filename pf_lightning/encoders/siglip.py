"""SigLIP 2: an encoder that also reads food names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from pf_lightning.encoders.base import Encoder, Preprocessing
from pf_lightning.encoders.graph import autocast
from pf_lightning.encoders.weights import fetching, load_network, read_weights
from pf_lightning.errors import InputError
from pf_lightning.hardware import Precision

_TEXT_LENGTH = 64
_TEXT_BATCH = 8


class SiglipEncoder(Encoder):
    """A fixed-resolution SigLIP or SigLIP 2 model. Its text tower is loaded when a name first needs it.

    Args:
        name: A Hugging Face model, or a folder that holds one.
        weights: An adapted image tower saved by `fit`.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    reads_names = True

    def __init__(
        self, name: str = "google/siglip2-base-patch16-224", weights: str | None = None, precision: Precision = "auto"
    ) -> None:
        network = _load_tower("SiglipVisionModel", name)
        if weights:
            load_network(network, read_weights(weights)[0], weights, name)
        half = (0.5, 0.5, 0.5)
        preprocessing = Preprocessing(network.config.image_size, None, half, half, Image.Resampling.BILINEAR)
        super().__init__(name, network.config.hidden_size, preprocessing, precision)
        self.network = network
        self._text = _TextTower(name)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(pixel_values=images).pooler_output

    def embed_names(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        return self._text.embed(texts, device, dtype)

    def last_block(self) -> str:
        return [name for name, layer in self.named_modules() if type(layer).__name__ == "SiglipEncoderLayer"][-1]


class _TextTower:
    """Not a Module, so that it stays out of the encoder's state dict, fingerprint and copies."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.tokenizer: Any = None
        self.network: Any = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "_TextTower":
        return self

    @torch.no_grad()
    def embed(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        if self.network is None:
            self.tokenizer = _from_pretrained("AutoTokenizer", self.name)
            self.network = _load_tower("SiglipTextModel", self.name)
        self.network.to(device)
        # The model was trained on lower case, padded to a fixed length, with no attention mask.
        lowered = [text.lower() for text in texts]
        options = {"padding": "max_length", "max_length": _TEXT_LENGTH, "truncation": True, "return_tensors": "pt"}
        tokens = self.tokenizer(lowered, **options).input_ids.to(device)
        # Kernels round differently for each batch shape, so every batch has the same one.
        batches = F.pad(tokens, (0, 0, 0, -len(tokens) % _TEXT_BATCH)).split(_TEXT_BATCH)
        with autocast(device, dtype):
            return torch.cat([self.network(input_ids=batch).pooler_output for batch in batches])[: len(texts)]


def _load_tower(kind: str, name: str) -> Any:
    network, report = _from_pretrained(kind, name, output_loading_info=True, dtype=torch.float32)
    if report["missing_keys"]:
        raise InputError(f"{name}: not a SigLIP model: {len(report['missing_keys'])} of its weights are missing")
    return network.eval()


def _from_pretrained(kind: str, name: str, **options: Any) -> Any:
    import transformers  # Takes seconds, and only this encoder needs it.

    # Otherwise each tower lists all the other tower's weights as unexpected.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = getattr(transformers, kind).from_pretrained
    with fetching(name):
        with suppress(OSError):  # A downloaded model opens without asking the hub again.
            return load(name, local_files_only=True, trust_remote_code=False, **options)
        return load(name, trust_remote_code=False, **options)
