"""Which device and number format the encoder runs in."""

from typing import Literal

import torch

Precision = Literal["auto", "bf16", "fp32"]


def default_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def compute_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """With `auto`, bf16 only where it is native: emulated, it is slower than fp32."""
    if precision == "auto":
        precision = "bf16" if _has_native_bf16(device) else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


def precision_name(dtype: torch.dtype) -> str:
    return "bf16" if dtype == torch.bfloat16 else "fp32"


def chunk_size(device: torch.device) -> int:
    """Photos a forward pass: on a CPU, few enough that the activations stay in its cache."""
    return 64 if device.type == "cuda" else 16


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
