"""Decoding photos."""

import io
from pathlib import Path

from PIL import Image


def load_photo(source: str | Path | bytes | Image.Image, min_side: int | None = None) -> Image.Image:
    image = source if isinstance(source, Image.Image) else Image.open(io.BytesIO(source) if isinstance(source, bytes) else source)
    return image.convert("RGB")
