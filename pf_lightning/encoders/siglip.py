"""SigLIP 2, which also finds the food in a photo."""

import torch
from torch import Tensor

from pf_lightning.encoders.hardware import Precision
from pf_lightning.encoders.image_text import ImageTextEncoder
from pf_lightning.encoders.regions import REGIONS, close_ups, foodness, region_weights
from pf_lightning.encoders.towers import SiglipTowers


class SiglipEncoder(ImageTextEncoder):
    """An image-text model that, if it is a SigLIP or SigLIP 2 of fixed resolution, also gives a photo's regions.

    Args:
        name: A Hugging Face model, with `@REVISION` to pin its files, or a folder that holds one.
        weights: An adapted image tower saved by `fit`.
        precision: `auto` is bf16 where the hardware has it natively, and fp32 elsewhere.
    """

    def __init__(
        self, name: str = "google/siglip2-base-patch16-224", weights: str | None = None, precision: Precision = "auto"
    ) -> None:
        super().__init__(name, weights, precision)
        # They must suit the whole photo's feature, which a subclass may have changed.
        suits = isinstance(self._towers, SiglipTowers) and type(self).forward is ImageTextEncoder.forward
        self.regions = REGIONS if suits else 0

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(pixel_values=images)
        food = foodness(outputs.last_hidden_state, self.text_model if self.commit else "")
        regions = self.pool(outputs.last_hidden_state, region_weights(food))
        return torch.cat([outputs.pooler_output[:, None], regions], 1), close_ups(food)

    def pool(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """The model's own pooling head, with its attention weighted by each row of (batch, regions, tokens) in turn."""
        head = self.network.head
        mask = weights.log().repeat_interleave(head.attention.num_heads, 0)
        probes = head.probe.expand(*weights.shape[:2], -1)
        pooled = head.attention(probes, tokens, tokens, attn_mask=mask, need_weights=False)[0]
        return pooled + head.mlp(head.layernorm(pooled))
