"""Linear layers in 8-bit integers, which an x86 processor without bf16 multiplies twice as fast as floats."""

import math
from functools import reduce

import torch
from torch import Tensor, nn

_MIXED_CHANNELS = 32
_ZERO, _INPUT_LEVELS = 128, 127
_WEIGHT_LEVELS = 63  # With more, AVX2's sum of two products can overflow.
_LEAST_STEP = 1e-12


class Int8Linear(nn.Module):
    """For inference. Each row has its own scale, so that no photo affects another's feature.

    A few channels of a transformer are far larger than the rest, and would leave those no levels. So inputs and
    weights are first turned by one orthogonal matrix, which spreads each channel over many and keeps the product.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._turn = _hadamard(math.gcd(_MIXED_CHANNELS, layer.in_features))
        weight, steps = self._turned(layer.weight.detach(), _WEIGHT_LEVELS)
        self._weight = torch.ops.onednn.qlinear_prepack(weight.div_(steps).round_().to(torch.int8), None)
        self._steps, self._zeros = steps.flatten(), torch.zeros(len(steps), dtype=torch.long)
        self._bias = torch.zeros(1) if layer.bias is None else layer.bias.detach().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, steps = self._turned(inputs.reshape(-1, inputs.shape[-1]), _INPUT_LEVELS)
        levels = torch.addcdiv(torch.tensor(_ZERO + 0.5), rows, steps, out=rows).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self._weight, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, products, steps, out=products).view(*inputs.shape[:-1], -1)

    def _turned(self, rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
        """The rows, and the step between each one's levels."""
        rows = (rows.reshape(-1, len(self._turn)) @ self._turn).view(rows.shape)
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        return rows, largest.div_(levels).clamp_(min=_LEAST_STEP)


def _hadamard(size: int) -> Tensor:
    doubling = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return reduce(torch.kron, [doubling] * (size.bit_length() - 1), torch.ones(1, 1))
