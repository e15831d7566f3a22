"""SigLIP 2: an encoder that also reads food names."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.encoders.base import Encoder, Preprocessing
from pf_lightning.encoders.hardware import Precision, autocast
from pf_lightning.encoders.hub import ModelFiles, fetch, loading
from pf_lightning.encoders.imports import without_wandb
from pf_lightning.encoders.regions import REGIONS, close_ups, foodness, region_weights
from pf_lightning.encoders.weights import load_network, read_weights
from pf_lightning.files.digests import digest, file_digest

# Without its tokenizer.json, transformers builds an all but empty tokenizer and says nothing.
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEXT_LENGTH = 64
_TEXT_BATCH = 8
_loading_lock = threading.Lock()


class SiglipEncoder(Encoder):
    """A fixed-resolution SigLIP or SigLIP 2 model. Its text tower is loaded when a name first needs it.

    Args:
        name: A Hugging Face model, with `@REVISION` to pin its files, or a folder that holds one.
        weights: An adapted image tower saved by `fit`.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    reads_names = True

    def __init__(
        self, name: str = "google/siglip2-base-patch16-224", weights: str | None = None, precision: Precision = "auto"
    ) -> None:
        files = fetch(name, _FILES)
        network = _load_tower("SiglipVisionModel", files)
        network = getattr(network, "vision_model", network)  # Early releases of transformers 5 wrap it.
        if weights:
            load_network(network, read_weights(weights)[0], weights, name)
        half = (0.5, 0.5, 0.5)
        preprocessing = Preprocessing(network.config.image_size, None, half, half, Image.Resampling.BILINEAR)
        super().__init__(files.name, network.config.hidden_size, preprocessing, precision)
        self.network = network
        self.regions = REGIONS if type(self).forward is SiglipEncoder.forward else 0  # They must suit the whole.
        self._text, self.commit = _TextTower(files), files.revision
        self.declare_published(self.text_model if files.revision and not weights else None)

    @property
    def text_model(self) -> str:
        return self._text.identity

    def forward(self, images: Tensor) -> Tensor:
        return self.network(pixel_values=images).pooler_output

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(pixel_values=images)
        food = foodness(outputs.last_hidden_state, self._text.identity if self.commit else "")
        regions = self.pool(outputs.last_hidden_state, region_weights(food))
        return torch.cat([outputs.pooler_output[:, None], regions], 1), close_ups(food)

    def pool(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """The model's own pooling head, with its attention weighted by each row of (batch, regions, tokens) in turn."""
        head = self.network.head
        mask = weights.log().repeat_interleave(head.attention.num_heads, 0)
        probes = head.probe.expand(*weights.shape[:2], -1)
        pooled = head.attention(probes, tokens, tokens, attn_mask=mask, need_weights=False)[0]
        return pooled + head.mlp(head.layernorm(pooled))

    def embed_names(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        return self._text.embed(texts, device, dtype)

    def last_block(self) -> str:
        return [name for name, layer in self.named_modules() if type(layer).__name__ == "SiglipEncoderLayer"][-1]


class _TextTower(Uncopied):
    """Not a Module, so that it stays out of the encoder's state dict and copies."""

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self.tokenizer: Any = None
        self.network: Any = None

    @cached_property
    def identity(self) -> str:
        name, folder, revision = self.files.name, self.files.folder, self.files.revision
        if revision:
            return f"{name}@{revision}"
        return digest(
            [file_digest(path) for path in sorted(folder.iterdir()) if path.suffix in (".json", ".safetensors")]
        )

    @torch.no_grad()
    def embed(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        if self.network is None:
            self.tokenizer = _from_pretrained("AutoTokenizer", self.files)
            self.network = _load_tower("SiglipTextModel", self.files)
        self.network.to(device)
        # The model was trained on lower case, padded to a fixed length, with no attention mask.
        lowered = [text.lower() for text in texts]
        options = {"padding": "max_length", "max_length": _TEXT_LENGTH, "truncation": True, "return_tensors": "pt"}
        tokens = self.tokenizer(lowered, **options).input_ids.to(device)
        # Kernels round differently for each batch shape, so every batch has the same one.
        batches = F.pad(tokens, (0, 0, 0, -len(tokens) % _TEXT_BATCH)).split(_TEXT_BATCH)
        with autocast(device, dtype):
            return torch.cat([self.network(input_ids=batch).pooler_output for batch in batches])[: len(texts)]


def _load_tower(kind: str, files: ModelFiles) -> Any:
    network, report = _from_pretrained(kind, files, output_loading_info=True, dtype=torch.float32)
    if report["missing_keys"]:
        raise InputError(f"{files.name}: not a SigLIP model: {len(report['missing_keys'])} of its weights are missing")
    return network.eval()


def _from_pretrained(kind: str, files: ModelFiles, **options: Any) -> Any:
    with without_wandb():
        import transformers  # Takes seconds, and only this encoder needs it.

        loader = getattr(transformers, kind)
    with loading(files.name, files.folder), _silenced(transformers.logging):
        return loader.from_pretrained(files.folder, local_files_only=True, trust_remote_code=False, **options)


@contextmanager
def _silenced(logging: Any) -> Iterator[None]:
    """Each tower would list all the other tower's weights as unexpected. The host's settings are put back."""
    with _loading_lock:
        level, bars = logging.get_logger().level, logging._tqdm_active
        logging.set_verbosity_error()
        logging._tqdm_active = False  # Its public switch would also turn the hub's bars off, and on again.
        try:
            yield
        finally:
            logging.set_verbosity(level)
            logging._tqdm_active = bars
