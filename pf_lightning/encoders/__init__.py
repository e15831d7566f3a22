"""Photo to feature."""

from pf_lightning.encoders.base import Encoder
from pf_lightning.encoders.embedder import Embedder
from pf_lightning.encoders.image_text import ImageTextEncoder
from pf_lightning.encoders.moving import MovingEncoder
from pf_lightning.encoders.siglip import SiglipEncoder
from pf_lightning.encoders.timm_encoder import TimmEncoder

__all__ = ["Embedder", "Encoder", "ImageTextEncoder", "MovingEncoder", "SiglipEncoder", "TimmEncoder"]
