"""A network as it runs fastest once it no longer learns."""

import copy

import torch
from torch import fx, nn

from pf_lightning.encoders.folded import folded_convs, split
from pf_lightning.encoders.fused import fuse
from pf_lightning.encoders.hardware import floats_beside, has_onednn_kernels
from pf_lightning.encoders.int8 import Int8Linear


def frozen_copy(network: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """A copy for inference alone, its weights folded and cast once. Call it under `autocast`."""
    floats, made = floats_beside(dtype), dict[int, object]()
    # Each is made straight from its original, so that there is never a second fp32 copy of them all.
    for layer in network.modules():
        if type(layer) is nn.Linear and dtype == torch.int8:
            made[id(layer)] = Int8Linear(layer)
        elif type(layer) is nn.GELU and dtype == torch.int8:
            made[id(layer)] = nn.GELU()  # Four times as fast as its tanh form, and they differ by less than a step.
        elif isinstance(layer, nn.Linear):
            for weight in layer.parameters():
                made[id(weight)] = nn.Parameter(weight.detach().to(device, floats, copy=True))
    frozen = copy.deepcopy(network, made).eval().requires_grad_(False).to(device)
    if not folded_convs(frozen):
        frozen = split(frozen)[1]
    for conv in folded_convs(frozen):
        conv.fold(floats)
    if isinstance(frozen, fx.GraphModule) and has_onednn_kernels(device, floats):
        fuse(frozen)
    for layer in frozen.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(floats)
    return frozen
