"""Finding the food among a vision transformer's tokens, and the parts of a photo to pool."""

import json
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

PROBE = Path(__file__).with_name("food_probe.json")
_WINDOWS_A_SIDE, _WINDOW_SHARE = 3, 3 / 7
REGIONS = 1 + _WINDOWS_A_SIDE**2
_LEAST_FOODNESS = 0.02
# Single tokens in the background often stand for the whole picture, so food must fill a block of 2 × 2.
_BLOCK_LOWEST, _BLOCK_MEAN = 0.4, 0.55
_MARGIN = 0.5  # tokens
# A second pass doubles a photo's cost. With these, under 5% of Food-101's photos get one.
_SMALL_SHARE, _SMALL_BOX, _CLEARLY_FOOD = 0.32, 0.7, 0.8
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


def foodness(tokens: Tensor, model: str) -> Tensor:
    """(photos, side, side): near 1 for a token that shows food. Under a model with no probe, every token counts."""
    side = round(tokens.shape[1] ** 0.5)
    if (probe := _probe(model)) is None:
        return torch.ones(len(tokens), side, side, device=tokens.device)
    probe = probe.to(tokens.device)
    return ((tokens.float() * probe[:-1]).sum(2) + probe[-1]).view(-1, side, side)


def region_weights(food: Tensor) -> Tensor:
    """(photos, REGIONS, tokens): each token's weight in all of the food, then in each of nine overlapping windows."""
    side = food.shape[1]
    width = max(1, round(side * _WINDOW_SHARE))
    starts = torch.linspace(0, side - width, _WINDOWS_A_SIDE, device=food.device).round()[:, None]
    places = torch.arange(side, device=food.device)
    bands = (places >= starts) & (places < starts + width)
    windows = (bands[:, None, :, None] & bands[None, :, None, :]).flatten(2).flatten(0, 1)
    return F.pad(windows, (0, 0, 1, 0), value=True) * food.flatten(1)[:, None].clamp(_LEAST_FOODNESS, 1).square()


def food_boxes(food: Tensor) -> Tensor:
    """(photos, 4): left, top, right and bottom of all the food, side dishes too, as shares of the frame."""
    side = food.shape[1]
    blocks = (-F.max_pool2d(-food, 2, 1) > _BLOCK_LOWEST) & (F.avg_pool2d(food, 2, 1) > _BLOCK_MEAN)
    lines = torch.stack([blocks.any(1), blocks.any(2)], 1).float()  # With no food at all, this gives the whole frame.
    return (torch.cat([lines.argmax(2) - _MARGIN, side - lines.flip(2).argmax(2) + _MARGIN], 1) / side).clamp(0, 1)


def close_ups(food: Tensor) -> Tensor:
    """The box of food that is clearly there and small in the frame; for any other photo, the whole frame."""
    boxes = food_boxes(food)
    small = (food.clamp(0, 1).mean((1, 2)) < _SMALL_SHARE) & ((boxes[:, 2:] - boxes[:, :2]).prod(1) < _SMALL_BOX)
    clear = F.avg_pool2d(food, 2, 1).amax((1, 2)) > _CLEARLY_FOOD
    return torch.where((small & clear)[:, None], boxes, boxes.new_tensor(WHOLE_FRAME))


@cache
def _probe(model: str) -> Tensor | None:
    stored = json.loads(PROBE.read_bytes())
    return torch.tensor(stored["weights"]) if stored["model"] == model else None
