"""SigLIP 2, which also finds the food in a photo."""

import torch.nn.functional as F
from torch import Tensor

from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.image_text import ImageTextEncoder
from pf_lightning.encoders.regions import REGIONS, close_ups, foodness, region_weights
from pf_lightning.encoders.siglip_towers import SiglipTowers


class SiglipEncoder(ImageTextEncoder):
    """An image-text model that, if it is a SigLIP or SigLIP 2 of fixed resolution, also gives a photo's regions.

    Args:
        name: A Hugging Face model, with `@REVISION` to pin its files, or a folder that holds one.
        weights: An adapted image tower saved by `fit`.
        precision: `auto` is bf16 where the hardware has it natively. Elsewhere it is int8 for the default model on
            an x86 CPU, and otherwise fp32.
    """

    def __init__(
        self, name: str = "google/siglip2-base-patch16-224", weights: str | None = None, precision: Precision = "auto"
    ) -> None:
        super().__init__(name, weights, precision)
        # They must suit the whole photo's feature, which a subclass may have changed.
        suits = isinstance(self._towers, SiglipTowers) and type(self).forward is ImageTextEncoder.forward
        self.regions = REGIONS if suits else 0

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.network.tokens(images)
        food = foodness(tokens, self.text_model if self.commit else "")
        whole_then_regions = F.pad(region_weights(food), (0, 0, 1, 0), value=1)
        return self.network.head(tokens, whole_then_regions), close_ups(food)
