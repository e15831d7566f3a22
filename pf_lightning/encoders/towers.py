"""The two halves of a Hugging Face image-text model, each loaded without keeping the other."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.uncopied import Uncopied
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.encoders.hardware import autocast
from pf_lightning.encoders.hub import PICKLED_WEIGHTS, ModelFiles, loading
from pf_lightning.encoders.imports import without_wandb
from pf_lightning.files.digests import digest, file_digest

TEXT_LENGTH = 64
_TEXT_BATCH = 8
_PIXEL_TOLERANCE = 0.1
_loading_lock = threading.Lock()


class Towers(Uncopied):
    """For a model with `get_image_features` and `get_text_features`, such as CLIP.

    Not a Module, so that the text tower stays out of an encoder's state dict and copies.
    """

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self._tokenizer: Any = None
        self._text: Any = None
        self._logit_scale: Tensor | None = None

    @cached_property
    def identity(self) -> str:
        name, folder, revision = self.files.name, self.files.folder, self.files.revision
        if revision:
            return f"{name}@{revision}"
        paths = [path for path in sorted(folder.iterdir()) if path.suffix in (".json", ".safetensors")]
        paths += [] if any(folder.glob("*.safetensors")) else [folder / PICKLED_WEIGHTS]
        return digest([file_digest(path) for path in paths])

    @property
    def temperature(self) -> float | None:
        return None if self._logit_scale is None else math.exp(-float(self._logit_scale))

    def image_tower(self) -> tuple[Any, Preprocessing, int]:
        """The network, how a photo becomes its input, and the length of its features."""
        network = self._load_without("text")
        self._logit_scale = network.state_dict().get("logit_scale")
        preprocessing = self._preprocessing()
        with torch.no_grad():
            dim = self.embed_images(network, torch.zeros(1, 3, preprocessing.size, preprocessing.size)).shape[1]
        return network, preprocessing, dim

    def release(self, network: Any) -> None:
        """Give back what memory can be of an image tower whose weights are still those of the files."""

    def embed_images(self, network: Any, images: Tensor) -> Tensor:
        return _pooled(network.get_image_features(pixel_values=images))

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str], device: torch.device, dtype: torch.dtype) -> Tensor:
        if self._text is None:
            self._text = self._load_without("vis")
        features = self._text.to(device).get_text_features
        # Kernels round differently for each batch shape, so every batch has the same one.
        tokens = self._tokens([*texts, *[""] * (-len(texts) % _TEXT_BATCH)]).to(device)
        batches = zip(tokens.input_ids.split(_TEXT_BATCH), tokens.attention_mask.split(_TEXT_BATCH), strict=True)
        with autocast(device, dtype):
            vectors = [_pooled(features(input_ids=ids, attention_mask=mask)) for ids, mask in batches]
        return torch.cat(vectors)[: len(texts)]

    def _tokens(self, texts: Sequence[str]) -> Any:
        """In lower case and padded to a fixed length, as SigLIP was trained."""
        if self._tokenizer is None:
            self._tokenizer = self._from_pretrained("AutoTokenizer")
        options = {"padding": "max_length", "max_length": TEXT_LENGTH, "truncation": True, "return_tensors": "pt"}
        return self._tokenizer([text.lower() for text in texts], return_attention_mask=True, **options)

    def _preprocessing(self) -> Preprocessing:
        """The model's own, as far as a resize, a centre crop and a normalisation describe it."""
        processor = self._from_pretrained("AutoImageProcessor")
        picture = Image.radial_gradient("L").resize((600, 400)).convert("RGB")
        theirs = processor(images=picture, return_tensors="pt").pixel_values
        size, resized = theirs.shape[-1], dict(processor.size or {}).get("shortest_edge")
        colours = (tuple(processor.image_mean or [0.0] * 3), tuple(processor.image_std or [1.0] * 3))
        steps = Preprocessing(size, resized and size / resized, *colours, Image.Resampling(processor.resample))
        if theirs.ndim != 4 or (steps.normalise(steps.pixels(picture)[None]) - theirs).abs().mean() > _PIXEL_TOLERANCE:
            raise InputError(
                f"{self.files.name} does more to a photo than resize, crop and normalise it, as NaFlex models do: "
                "choose a model of fixed resolution, or write an Encoder for this one"
            )
        return steps

    def _load_without(self, prefix: str) -> Any:
        model, report = self._from_pretrained("AutoModel", output_loading_info=True, dtype=torch.float32)
        if missing := report["missing_keys"]:
            raise InputError(f"{self.files.name}: not a whole image-text model: {len(missing)} weights are missing")
        if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
            raise InputError(f"{self.files.name}: not an image-text model, but a {type(model).__name__}")
        for name in [name for name, _ in model.named_children() if name.startswith(prefix)]:
            delattr(model, name)
        return model.eval()

    def _from_pretrained(self, kind: str, **options: Any) -> Any:
        with without_wandb():
            import transformers  # Takes seconds, and only these models need it.

            loader = getattr(transformers, kind)
        with loading(self.files.name, self.files.folder), _silenced(transformers.logging):
            return loader.from_pretrained(self.files.folder, local_files_only=True, trust_remote_code=False, **options)


def _pooled(outputs: Any) -> Tensor:
    return outputs if isinstance(outputs, Tensor) else outputs.pooler_output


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
