"""Linear layers in 8-bit integers, which an x86 processor without bf16 multiplies twice as fast as floats."""

import math
from functools import reduce

import torch
from torch import Tensor, nn

_MIXED_CHANNELS = 32
_OFFSET, _INPUT_LEVELS = 128, 127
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
        weight, steps = self._in_steps(layer.weight.detach(), _WEIGHT_LEVELS)
        self._weight = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
        self._steps, self._zeros = steps.flatten(), torch.zeros(len(steps), dtype=torch.long)
        # Inputs must be unsigned. oneDNN would work out at every call what their offset adds.
        self._undo_offset = -_OFFSET * weight.sum(1) * self._steps
        self._bias = torch.zeros(1) if layer.bias is None else layer.bias.detach().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, steps = self._in_steps(inputs.reshape(-1, inputs.shape[-1]), _INPUT_LEVELS)
        unsigned = rows.to(torch.int8).view(torch.uint8).bitwise_xor_(_OFFSET)
        weight = (self._weight, self._steps, self._zeros, self._undo_offset)
        products = torch.ops.onednn.qlinear_pointwise(unsigned, 1.0, 0, *weight, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self._bias, products, steps, out=products).view(*inputs.shape[:-1], -1)

    def _in_steps(self, rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
        """The turned rows as whole numbers of steps, and each row's step."""
        rows = (rows.reshape(-1, len(self._turn)) @ self._turn).view(rows.shape)
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        steps = largest.div_(levels).clamp_(min=_LEAST_STEP)
        return rows.mul_(1 / steps).round_(), steps


def _hadamard(size: int) -> Tensor:
    doubling = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return reduce(torch.kron, [doubling] * (size.bit_length() - 1), torch.ones(1, 1))
